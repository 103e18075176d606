//go:build linux

package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
	"slipway.dev/slipway/internal/fleet/daemon"
)

type recorder struct {
	mu      sync.Mutex
	history []hold
}

func (r *recorder) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.history)
}

type holder struct {
	hold
	recorder *recorder
	client   *fleet.Client
	lease    *fleet.Lease
}

func (r *recorder) acquire(ctx context.Context, c *fleet.Client, request fleet.ClaimRequest) (*holder, error) {
	lease, err := c.Acquire(ctx, request, func(fleet.Claim) {})
	if err != nil {
		return nil, err
	}
	return &holder{hold{key: lease.Key, node: lease.Node, cpu: request.Need.CPU, exclusive: request.Need.Exclusive, from: time.Now()}, r, c, lease}, nil
}

func (h *holder) release(ctx context.Context) error {
	now, err := h.client.Renew(ctx, h.key.ID)
	if err != nil && !errors.As(err, new(fleet.Refusal)) {
		return err
	} else if now.Phase != arbiter.Granted || now.Node != h.node || !now.Granted.Equal(h.lease.Granted) {
		h.lost = fmt.Sprintf("%+v, %v", now.Claim, err)
	}
	h.until = time.Now()
	h.recorder.mu.Lock()
	h.recorder.history = append(h.recorder.history, h.hold)
	h.recorder.mu.Unlock()
	_, err = h.client.Release(ctx, h.key.ID)
	return err
}

func (r *rig) streamInfo() (*jetstream.StreamInfo, error) {
	conn := must(r.root.Connect(r.config.NATS.URL))
	defer conn.Close()
	stream, err := must(jetstream.New(conn)).Stream(context.Background(), daemon.StreamName(fleet.Subjects(r.config.NATS.SubjectPrefix)))
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

func (r *rig) logLength() uint64 { return must(r.streamInfo()).State.Msgs }

func TestHistoryUnderKills(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Node.CPU, r.config.TickIntervalSeconds = 3, 1
	servers := r.nats(3, "2m")
	daemons := []*process{r.daemon(freeAddress()), r.daemon(freeAddress()), r.daemon(freeAddress())}
	agents := []*process{r.agent("n1", ""), r.agent("n2", ""), r.agent("n3", "")}
	operator := r.client(fleet.RoleOperator, "admin")

	var recorder recorder
	// These are held from before the first fault until after the last.
	lasting := []*holder{must(recorder.acquire(t.Context(), r.client(fleet.RoleWorkspace, "shop"), oneCPU("lasting", 3600)))}
	running, stop := context.WithCancel(t.Context())
	defer stop()
	var clients errgroup.Group
	for i := range 12 {
		c, random := r.client(fleet.RoleWorkspace, []string{"shop", "docs"}[i%2]), rand.New(rand.NewPCG(uint64(i), 0))
		clients.Go(func() error {
			for n := 0; running.Err() == nil; n++ {
				request := oneCPU(fmt.Sprint("c", i, "-", n), 3600)
				request.Need.CPU, request.Need.Exclusive = float64(1+random.IntN(2)), random.IntN(10) == 0
				h, err := recorder.acquire(t.Context(), c, request)
				if err == nil {
					time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond) // The build.
					err = h.release(t.Context())
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	progress := func() {
		wanted := recorder.count() + 30
		r.until("more claims to be served", func() bool { return recorder.count() >= wanted })
	}
	deciding := func() (found *process) {
		r.until("a daemon to decide", func() bool {
			name := must(operator.Status(t.Context())).Daemon
			for _, d := range daemons {
				if strings.HasSuffix(name, fmt.Sprint("/", d.cmd.Process.Pid)) {
					found = d
				}
			}
			return found != nil
		})
		return found
	}
	storing := func() (found *process) {
		r.until("the stream to have a leader and two current replicas", func() bool {
			info, err := r.streamInfo()
			if err != nil || len(info.Cluster.Replicas) != 2 || !info.Cluster.Replicas[0].Current || !info.Cluster.Replicas[1].Current {
				return false
			}
			for _, s := range servers {
				if strings.HasSuffix(s.args[2], "/"+info.Cluster.Leader+".conf") {
					found = s
				}
			}
			return found != nil
		})
		return found
	}

	progress()
	for round := range 2 {
		for _, victim := range []func() *process{deciding, func() *process { return agents[round] }, storing} {
			p := victim()
			p.stop(syscall.SIGKILL)
			progress()
			p.restart()
		}
		// A daemon that comes back from a pause believes that it still decides.
		paused := deciding().cmd.Process
		_ = paused.Signal(syscall.SIGSTOP)
		func() { defer func() { _ = paused.Signal(syscall.SIGCONT) }(); progress() }()
		progress()
	}
	stop()
	if err := errors.Join(clients.Wait(), lasting[0].release(t.Context()), checkHistory(recorder.history, 3, map[string]int{"docs": 2})); err != nil {
		t.Fatal(err)
	}
	if claims := must(operator.Status(t.Context())).Claims; len(claims) > 0 {
		t.Errorf("released claims are open again: %+v", claims)
	}
	t.Logf("%d grants checked", len(recorder.history))
}
