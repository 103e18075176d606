package wireguard_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/wireguard"
)

// pair plays Kubernetes and the clock for two machines.
type pair struct {
	*testing.T
	a, b     *machine
	settings clusterapi.EncryptionSettings
	ahead    time.Duration
	others   []wireguard.Peer // members that do not run
	offline  bool             // nothing can be published
}

func newPair(t *testing.T) *pair {
	p := &pair{T: t, settings: clusterapi.EncryptionSettings{PodTraffic: true}}
	p.a, p.b = newMachines(t)
	p.until("a session", func() bool {
		p.sync(p.a, p.b.Peer)
		p.sync(p.b, p.a.Peer)
		return len(p.a.notice.Unreached)+len(p.b.notice.Unreached) == 0
	})
	t.Log("WireGuard:", p.a.notice.Implementation)
	return p
}

func (p *pair) until(what string, done func() bool) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("waited for %s:\n%+v\n%+v", what, p.a.notice, p.b.notice)
		}
	}
}

func (p *pair) sync(m *machine, peers ...wireguard.Peer) {
	p.Helper()
	m.notice = m.ask(p.T, order{
		Network: network.Network{Underlay: m.Underlay, Subnet: m.Subnet}, Ahead: p.ahead,
		Cluster: wireguard.Cluster{Settings: p.settings, Peers: slices.Concat(p.others, peers), Own: m.Keys},
	})
	if m.notice.Error != "" {
		p.Fatal(m.notice.Error)
	}
	if !p.offline {
		m.Keys = m.notice.Keys
	}
}

// step syncs one machine, after which no datagram may be lost in either direction.
func (p *pair) step(m, other *machine) {
	p.Helper()
	p.sync(m, other.Peer)
	if lost := m.ask(p.T, order{Echo: other.Address()}).Error + other.ask(p.T, order{Echo: m.Address()}).Error; lost != "" {
		p.Fatalf("%s\n%+v\n%+v", lost, p.a.notice, p.b.notice)
	}
}

// settle steps both machines until each has one key, of the epoch.
func (p *pair) settle(epoch uint64) {
	p.Helper()
	done := func(m *machine) bool { return len(m.notice.Keys) == 1 && m.notice.Keys[0].Epoch == epoch }
	p.until("the end of a rotation", func() bool {
		p.step(p.a, p.b)
		p.step(p.b, p.a)
		p.ahead += 100 * time.Millisecond
		return done(p.a) && done(p.b)
	})
}

func TestRotationsLoseNoPacket(t *testing.T) {
	p := newPair(t)
	seen := map[string]bool{}
	for i, cause := range []func(){
		func() {},
		func() { p.settings.PodKeyGeneration++ },
		func() { p.settings.PodKeyLifetime.Duration, p.ahead = time.Minute, p.ahead+time.Minute },
	} {
		cause()
		p.settle(uint64(i + 1))
		seen[p.a.Keys[0].Public], seen[p.b.Keys[0].Public] = true, true
	}
	if len(seen) != 6 {
		t.Errorf("two machines had %d keys in three epochs", len(seen))
	}
}

func TestKeysThatCannotBePublishedCutNobodyOff(t *testing.T) {
	p := newPair(t)
	p.offline, p.settings.PodKeyLifetime.Duration = true, 10*time.Second
	for range 3 {
		p.ahead += 31 * time.Second
		p.step(p.a, p.b)
		p.step(p.b, p.a)
	}
	if !slices.Equal(p.a.notice.Behind, []string{"n2"}) {
		t.Errorf("%+v", p.a.notice)
	}
	p.offline, p.settings.PodKeyLifetime.Duration = false, 0
	p.settle(2)
}

func TestAMemberCannotDisturbOthersByItsKeys(t *testing.T) {
	p := newPair(t)
	p.others = []wireguard.Peer{peer(3), peer(4), peer(5)}
	p.others[0].Keys = p.b.Keys
	p.others[1].Keys = []wireguard.Key{{Epoch: math.MaxUint64, Public: p.b.Keys[0].Public}}
	p.others[2].Keys = []wireguard.Key{{Epoch: 1, Public: "no key"}}
	p.settle(1)
	if !slices.Equal(p.a.notice.Unreached, []string{"n3", "n4", "n5"}) {
		t.Errorf("%+v", p.a.notice)
	}
}

func TestARemovedMemberIsDropped(t *testing.T) {
	p := newPair(t)
	p.settle(1)
	p.sync(p.a)
	if p.b.ask(t, order{Echo: p.a.Address()}).Error == "" || p.a.ask(t, order{Echo: p.b.Address()}).Error == "" {
		t.Error("the two still talk")
	}
}
