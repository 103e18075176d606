package daemon

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
	"slipway.dev/slipway/internal/fleet/pki"
)

func (t *term) checkOffer(o arbiter.Offer) error {
	address, isTCP := strings.CutPrefix(o.Endpoint, "tcp://")
	switch _, err := netip.ParseAddrPort(address); {
	case err != nil || !isTCP || len(address) > 100:
		return errors.New("a node's endpoint must be tcp://IP:PORT")
	case slices.ContainsFunc([]string{o.Fleet, o.Pool, o.Arch, o.Tier}, func(s string) bool { return !arbiter.ValidName(s) }):
		return errors.New("a fleet, pool, architecture or tier must be " + arbiter.NameRule)
	case !t.policy.Serves(o.Fleet):
		return fmt.Errorf("there is no fleet %s; the daemon has %s", o.Fleet, strings.Join(t.policy.Fleets, ", "))
	case o.Capacity.CPU <= 0 || o.Capacity.RAMGB < 0 || o.Capacity.DiskGB < 0:
		return errors.New("a node's capacity must be positive")
	}
	return nil
}

func (t *term) heartbeat(who caller, h fleet.Heartbeat, now time.Time) (orders fleet.Orders, err error) {
	if err := t.checkOffer(h.Offer); err != nil {
		return orders, err
	}
	h.Offer.Problem = fmt.Sprintf("%.200s", h.Offer.Problem)
	var change arbiter.Change
	if node, _ := t.state.Node(who.name); node.Offer != h.Offer {
		node.ID, node.Offer = who.name, h.Offer
		change.Nodes = []arbiter.Node{node}
		t.state.Apply(change)
	}
	if back := t.state.Heard(who.name, now); back || change.Nodes != nil {
		t.commit(change, now)
	}
	orders = fleet.Orders{Grants: map[string]float64{}, Sequence: t.journal.last, CA: t.authority.Bundle}
	for _, c := range t.state.Held(who.name) {
		orders.Grants[fleet.GrantName(c)] = c.Expires.Sub(now).Seconds()
	}
	if h.PublicKey != nil {
		orders.Certificate, orders.RenewAt, err = t.authority.Server(h.PublicKey, pki.ServerName(who.name), t.Config.PKI, now)
	}
	return orders, err
}

func (t *term) changeNode(who caller, r fleet.NodeRequest, now time.Time) (int, error) {
	node, ok := t.state.Node(r.ID)
	held := t.state.Held(r.ID)
	var change arbiter.Change
	switch {
	case !ok && r.Action == "remove":
		return 0, nil
	case !ok:
		return 0, fmt.Errorf("there is no node %.63q", r.ID)
	case r.Action == "remove" && len(held) > 0:
		return 0, fmt.Errorf("node %s has %d claims; drain it first", r.ID, len(held))
	case r.Action == "remove":
		change.DropNodes = []string{r.ID}
	case r.Action == "evict":
		for _, c := range held {
			change.Claims = append(change.Claims, c.Ended(arbiter.Revoked, now))
		}
	case r.Action != "cordon" && r.Action != "uncordon":
		return 0, fmt.Errorf("%.63q is not cordon, uncordon, evict or remove", r.Action)
	}
	if cordoned := r.Action != "uncordon"; node.Cordoned != cordoned {
		node.Cordoned = cordoned
		change.Nodes = []arbiter.Node{node}
	}
	if len(change.Nodes)+len(change.Claims)+len(change.DropNodes) > 0 {
		t.Log.Info("changing a node", "node", r.ID, "action", r.Action, "operator", who.name)
		t.commit(change, now)
	}
	return len(t.state.Held(r.ID)), nil
}
