package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) {
	MaybeServe()
	os.Exit(m.Run())
}

type order struct{ Do, With string }

func descend(n int) int {
	if n < 0 {
		return 0
	}
	return descend(n+1) + 1
}

var testJob = Define("test", func(_ context.Context, host *Host, o order) (string, error) {
	var err error
	switch o.Do {
	case "call":
		reply, err := host.Call("echo", []byte(o.With))
		return string(reply), err
	case "spin":
		_, _ = host.Call("started", nil)
		for {
			runtime.Gosched()
		}
	case "grow":
		for hoard := []string{}; len(hoard) >= 0; {
			hoard = append(hoard, strings.Repeat("x", 1<<20))
		}
	case "grab":
		return strings.Repeat("x", 1<<36), nil
	case "recurse":
		return fmt.Sprint(descend(0)), nil
	case "panic":
		panic(o.With)
	case "exit":
		os.Exit(7)
	case "retire":
		host.Retire()
	case "print":
		fmt.Println("noise")
	case "environ":
		return strings.Join(os.Environ(), " "), nil
	case "read":
		_, err = os.ReadFile(o.With)
	case "dial":
		_, err = net.Dial("tcp", o.With)
	case "exec":
		err = exec.Command(o.With).Run()
	case "zone":
		_, err = time.LoadLocation(o.With)
	}
	return fmt.Sprint(os.Getpid()), err
})

func newPool(t testing.TB, options Options) *Pool {
	pool := NewPool(options)
	t.Cleanup(pool.Close)
	return pool
}

func pidOf(t testing.TB, pool *Pool, do string) (pid int) {
	t.Helper()
	text, err := testJob.Run(t.Context(), pool, order{Do: do})
	if err == nil {
		_, err = fmt.Sscan(text, &pid)
	}
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestWorkersAreReused(t *testing.T) {
	pool := newPool(t, Options{Idle: time.Hour})
	first := pidOf(t, pool, "print")
	if first == os.Getpid() || pidOf(t, pool, "retire") != first {
		t.Error("the second job did not get the first one's worker")
	}
	last := pidOf(t, pool, "")
	if last == first {
		t.Error("a retired worker got a job")
	}
	pool.Close()
	if syscall.Kill(last, 0) == nil {
		t.Error("a worker outlived Close")
	}
	if _, err := testJob.Run(t.Context(), pool, order{}); !errors.Is(err, errClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestIdleWorkersExit(t *testing.T) {
	pool := newPool(t, Options{Idle: 10 * time.Millisecond})
	pid := pidOf(t, pool, "")
	testcluster.Eventually(t, "the worker to exit", func() error {
		if syscall.Kill(pid, 0) == nil {
			return errors.New("it runs")
		}
		return nil
	})
	pidOf(t, pool, "")
}

func TestCallsBack(t *testing.T) {
	pool := newPool(t, Options{})
	echo := WithHandler(func(_ context.Context, method string, arg []byte) ([]byte, error) {
		if len(arg) == 0 {
			return nil, errors.New("nothing to echo")
		}
		return append([]byte(method), arg...), nil
	})
	var jobs sync.WaitGroup
	for i := range 20 {
		jobs.Go(func() {
			text := strings.Repeat(fmt.Sprint(i), 1+i*10_000)
			if got, err := testJob.Run(t.Context(), pool, order{"call", text}, echo); err != nil || got != "echo"+text {
				t.Errorf("got %.20q, %v", got, err)
			}
		})
	}
	jobs.Wait()
	_, err := testJob.Run(t.Context(), pool, order{Do: "call"}, echo)
	if failure, ok := errors.AsType[*Failure](err); !ok || failure.Message != "nothing to echo" {
		t.Errorf("got %v", err)
	}
	if _, err := testJob.Run(t.Context(), pool, order{"call", "x"}); err == nil {
		t.Error("a job with no handler was answered")
	}
}

func TestOnlyTheBadJobFails(t *testing.T) {
	for _, c := range []struct {
		do, want string
		options  Options
		limit    bool
	}{
		{"spin", "time limit exceeded", Options{Timeout: 200 * time.Millisecond}, true},
		{"grow", "memory limit exceeded", Options{Memory: 128 << 20, Timeout: time.Hour}, true},
		{"grab", "memory limit exceeded", Options{Memory: 128 << 20, Timeout: time.Hour}, true},
		{"recurse", "nesting limit exceeded", Options{Timeout: time.Hour}, true},
		{"panic", "crashed", Options{}, false},
		{"exit", "exit status 7", Options{}, false},
	} {
		t.Run(c.do, func(t *testing.T) {
			pool := newPool(t, c.options)
			_, err := testJob.Run(t.Context(), pool, order{c.do, "hunter2"})
			if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrLimit) != c.limit || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if _, err := testJob.Run(t.Context(), pool, order{}, WithTimeout(time.Hour)); err != nil {
				t.Errorf("the next job: %v", err)
			}
		})
	}
}

func TestStuckJobDelaysNoOther(t *testing.T) {
	pool := newPool(t, Options{Size: 1, Timeout: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	started, result := make(chan struct{}), make(chan error)
	go func() {
		_, err := testJob.Run(ctx, pool, order{Do: "spin"}, WithHandler(func(context.Context, string, []byte) ([]byte, error) {
			close(started)
			return nil, nil
		}))
		result <- err
	}()
	<-started
	pidOf(t, pool, "")
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("the stuck job ended with %v", err)
	}
}

func TestWorkerIsConfined(t *testing.T) {
	pool := newPool(t, Options{})
	t.Setenv("SLIPWAY_TEST_SECRET", "x")
	if environ, err := testJob.Run(t.Context(), pool, order{Do: "environ"}); environ != "" || err != nil {
		t.Errorf("the environment is %q: %v", environ, err)
	}
	if _, err := testJob.Run(t.Context(), pool, order{"zone", "Europe/Oslo"}); err != nil {
		t.Error(err)
	}
	if runtime.GOOS != "linux" {
		t.Skip("files and sockets are closed off only on Linux")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	script := t.TempDir() + "/script"
	if err := os.WriteFile(script, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, o := range []order{{"read", script}, {"exec", script}, {"dial", listener.Addr().String()}} {
		if _, err := testJob.Run(t.Context(), pool, o); err == nil || !strings.Contains(err.Error(), "operation not permitted") {
			t.Errorf("%s: %v", o.Do, err)
		}
	}
}

func BenchmarkJob(b *testing.B) {
	pool := newPool(b, Options{})
	for b.Loop() {
		pidOf(b, pool, "")
	}
}
