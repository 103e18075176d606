package arbiter

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// world drives the arbiter as the daemon does.
type world struct {
	*State
	policy Policy
	now    time.Time
}

func newWorld(p Policy, cpus ...float64) *world {
	p.Accepted = []string{"*"}
	w := &world{NewState(), p, time.Unix(1e9, 0)}
	for i, cpu := range cpus {
		w.Apply(Change{Nodes: []Node{{ID: fmt.Sprint("n", i), Offer: Offer{Place: Place{Pool: fmt.Sprint("p", i%2)}, Capacity: Resources{cpu, 8, 8}}}}})
	}
	w.pass(0)
	return w
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	for _, n := range w.nodes {
		w.Heard(n.ID, w.now)
	}
}

func (w *world) commit(claims ...Claim) {
	w.Apply(Change{Claims: claims})
	w.Apply(Change{Claims: Decide(w.State, w.policy, w.now)})
	w.pass(time.Second)
}

func (w *world) ask(workspace string, need Need) Key {
	c, _, err := Request(w.State, w.policy, Key{workspace, fmt.Sprint("c", len(w.claims))}, need, time.Hour, w.now)
	if err != nil {
		panic(err)
	}
	w.commit(c)
	return c.Key
}

func (w *world) release(key Key) { w.commit(w.claims[key].Ended(Released, w.now)) }

func cpus(n float64) Need { return Need{Resources: Resources{CPU: n}} }

func TestPriorityStarvesNobody(t *testing.T) {
	w := newWorld(Policy{Priority: map[string]int{"high": 1}}, 1)
	holder, low, overtaken := w.ask("high", cpus(1)), w.ask("low", cpus(1)), 0
	for ; w.claims[low].Phase == Queued && overtaken < 100; overtaken++ {
		next := w.ask("high", cpus(1))
		if overtaken == 0 && (w.Position(w.policy, *w.claims[next]) != 1 || w.Position(w.policy, *w.claims[low]) != 2) {
			t.Error("the later claim of the higher workspace is not first in the queue")
		}
		w.pass(time.Minute)
		w.release(holder)
		holder = next
	}
	if overtaken != 6 {
		t.Errorf("the low claim was granted at release %d, want the first after the head start", overtaken)
	}
}

func TestSmallClaimsDoNotShutOutALargeOne(t *testing.T) {
	for _, need := range []Need{cpus(2), {Resources: Resources{CPU: 1}, Exclusive: true}} {
		w := newWorld(Policy{}, 2)
		first, large, later := w.ask("a", cpus(1)), w.ask("b", need), w.ask("a", cpus(1))
		if w.release(first); w.claims[large].Phase != Granted || w.claims[later].Phase != Queued {
			t.Errorf("%+v is %s, and the later claim %s", need, w.claims[large].Phase, w.claims[later].Phase)
		}
	}
}

func TestWarmNodeFirstThenSpill(t *testing.T) {
	w := newWorld(Policy{}, 2, 2, 2)
	other, first := w.ask("other", cpus(1)), w.ask("a", cpus(1))
	w.release(other)
	w.release(first)
	var got []string
	for range 3 {
		got = append(got, w.claims[w.ask("a", cpus(1))].Node)
	}
	if want := []string{"n1", "n1", "n0"}; !slices.Equal(got, want) {
		t.Errorf("granted %v, want %v", got, want)
	}
}

func TestUnreadyNodesAreNotGranted(t *testing.T) {
	w := newWorld(Policy{}, 1, 1, 1)
	w.nodes[0].Cordoned, w.nodes[1].Problem, w.nodes[2].seen = true, "down", w.now.Add(-2*Silence)
	if key := w.ask("a", cpus(1)); w.claims[key].Phase != Queued {
		t.Errorf("granted %s", w.claims[key].Node)
	}
}

func TestRandomHistories(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(Policy{Quotas: map[string]int{"w0": 1, "w1": 3}, Priority: map[string]int{"w2": 2, "w1": 1}}, 1, 2, 4, 3.5)
		release := func() bool {
			held := slices.DeleteFunc(w.Export().Claims, func(c Claim) bool { return c.Phase != Granted })
			if len(held) > 0 {
				w.release(held[r.IntN(len(held))].Key)
			}
			return len(held) > 0
		}
		for range 120 {
			if r.IntN(5) < 2 {
				release()
			} else {
				w.ask(fmt.Sprint("w", r.IntN(4)), Need{Place{Pool: []string{"", "p0", "p1"}[r.IntN(3)]}, Resources{0.5 * float64(1+r.IntN(6)), float64(r.IntN(6)), 0}, r.IntN(9) == 0})
			}
			held := map[string]int{}
			for _, n := range w.nodes {
				var cpu, ram float64
				for _, c := range w.Held(n.ID) {
					cpu, ram, held[c.Workspace] = cpu+c.Need.CPU, ram+c.Need.RAMGB, held[c.Workspace]+1
					if cpu > n.Capacity.CPU || ram > 8 || c.Need.Exclusive && len(n.held) > 1 || c.Need.Pool != "" && c.Need.Pool != n.Pool || held["w0"] > 1 || held["w1"] > 3 {
						t.Fatalf("seed %d: %+v may not be on %+v", seed, c, n)
					}
				}
			}
		}
		before, copied := w.Export(), &world{NewState(), w.policy, w.now}
		copied.Apply(before)
		copied.pass(0)
		if !reflect.DeepEqual(Decide(w.State, w.policy, w.now), Decide(copied.State, w.policy, w.now)) || !reflect.DeepEqual(before, w.Export()) {
			t.Fatalf("seed %d: Decide changed the state, or depends on more than it", seed)
		}
		for release() {
		}
		if len(w.lines) > 0 {
			t.Fatalf("seed %d: claims are queued while every node is free", seed)
		}
	}
}
