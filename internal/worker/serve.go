package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"
	_ "time/tzdata" // Templates name time zones, and a worker cannot open the host's.
)

const (
	// entry is the first argument of a worker process. The second is its memory limit in bytes.
	entry = "__worker"

	maxStack = 256 << 20
	// keepBelow is the most memory that a worker may hold and still be reused.
	keepBelow = 96 << 20
	// Most jobs are tiny, and a tight heap keeps their worker small. One that runs long gets room to be fast.
	quickGC, longGC = 50, 200
)

// MaybeServe turns this process into a worker, and never returns, if a pool
// started it. It must be the first call of main and of TestMain.
func MaybeServe() {
	if len(os.Args) != 3 || os.Args[1] != entry {
		return
	}
	limit, err := strconv.ParseUint(os.Args[2], 10, 63)
	if err == nil {
		err = serve(limit)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(memory uint64) error {
	host := &Host{link: newLink(os.Stdin, os.Stdout)}
	os.Stdout = os.Stderr // What a library prints must not land among the frames.
	signal.Ignore(os.Interrupt)
	time.Local = time.UTC
	runtime.GOMAXPROCS(1)
	debug.SetMemoryLimit(int64(memory / 4 * 3))
	debug.SetMaxStack(maxStack)
	confine(memory)
	if err := host.link.send(frame{kind: kindReady}); err != nil {
		return err
	}

	watch := time.NewTicker(time.Hour)
	go guard(watch.C, memory)
	for {
		watch.Stop()
		debug.SetGCPercent(quickGC)
		request, err := host.link.receive()
		if err != nil {
			return nil //nolint:nilerr // The pool dismisses a worker by closing its input.
		}
		watch.Reset(100 * time.Millisecond)
		reply := answer(host.run(request))
		if host.retire || memoryInUse() > keepBelow {
			if err := host.link.send(frame{kind: kindRetire}); err != nil {
				return err
			}
		}
		if err := host.link.send(reply); err != nil {
			return err
		}
	}
}

// guard ends a busy worker whose server has died, and holds the memory limit
// where the kernel does not.
func guard(tick <-chan time.Time, memory uint64) {
	parent := os.Getppid()
	for range tick {
		debug.SetGCPercent(longGC)
		if os.Getppid() != parent {
			os.Exit(1)
		}
		if memoryInUse() > memory {
			fmt.Fprintln(os.Stderr, "fatal error: out of memory")
			os.Exit(1)
		}
	}
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

// Host is a job's way back to the server. It is not safe for concurrent use.
type Host struct {
	link   link
	retire bool
}

// Call asks the [Handler] that the job was run with.
func (h *Host) Call(method string, arg []byte) ([]byte, error) {
	if err := h.link.send(frame{kindCall, method, arg}); err != nil {
		return nil, err
	}
	reply, err := h.link.receive()
	switch {
	case err != nil:
		return nil, err
	case reply.kind == kindError:
		return nil, errors.New(string(reply.data))
	}
	return reply.data, nil
}

// Retire makes this job the worker's last. It is for a job that changes a library's global state.
func (h *Host) Retire() { h.retire = true }

func (h *Host) run(request frame) (data []byte, err error) {
	job := jobs[request.name]
	if job == nil {
		return nil, fmt.Errorf("no job is named %q", request.name)
	}
	defer func() {
		if cause := recover(); cause != nil {
			h.retire = true
			// Only the runtime's messages are sure not to quote the job's input.
			if bug, ok := cause.(runtime.Error); ok {
				err = fmt.Errorf("%s crashed on this input: %w", request.name, bug)
			} else {
				err = fmt.Errorf("%s crashed on this input", request.name)
			}
		}
	}()
	return job(context.Background(), h, request.data)
}
