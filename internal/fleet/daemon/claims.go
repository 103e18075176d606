package daemon

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
	"slipway.dev/slipway/internal/fleet/pki"
)

// listed is the most claims in a status.
const listed = 500

func (t *term) claim(who caller, r fleet.ClaimRequest, now time.Time) (view fleet.Claim, err error) {
	if r.PublicKey != nil && len(r.PublicKey) != ed25519.PublicKeySize {
		return view, errors.New("the public key is not an Ed25519 key")
	}
	key := arbiter.Key{Workspace: who.name, ID: r.ID}
	c, created, err := arbiter.Request(t.state, t.policy, key, r.Need, time.Duration(r.TTLSeconds*float64(time.Second)), now)
	if err != nil {
		return view, err
	} else if created {
		t.commit(arbiter.Change{Claims: []arbiter.Claim{c}}, now)
	}
	if view, err = t.renew(who, r, now); err != nil || view.Phase != arbiter.Granted || r.PublicKey == nil {
		return view, err
	}
	node, _ := t.state.Node(view.Node)
	view.Access = &fleet.Access{Endpoint: node.Endpoint, ServerName: pki.ServerName(node.ID), CA: t.authority.Bundle}
	view.Access.Certificate, err = t.authority.Client(r.PublicKey, fleet.GrantName(view.Claim), node.ID, t.Config.PKI, now)
	return view, err
}

func (t *term) renew(who caller, r fleet.ClaimRequest, now time.Time) (fleet.Claim, error) {
	key := arbiter.Key{Workspace: who.name, ID: r.ID}
	t.state.Renew(key, now)
	c, ok := t.state.Claim(key)
	if !ok {
		return fleet.Claim{}, fmt.Errorf("workspace %s has no claim %.63q", who.name, r.ID)
	}
	return t.view(c, now), nil
}

func (t *term) release(who caller, r fleet.ClaimRequest, now time.Time) (fleet.Claim, error) {
	key := arbiter.Key{Workspace: who.name, ID: r.ID}
	c, known := t.state.Claim(key)
	if !known {
		// The request may still be on its way, and must then find the claim ended.
		var err error
		if c, _, err = arbiter.Request(t.state, t.policy, key, arbiter.Need{Resources: arbiter.Resources{CPU: 1}}, fleet.DefaultTTL, now); err != nil {
			return fleet.Claim{}, err
		}
		c.Need = arbiter.Need{}
	}
	if c.Phase.Open() {
		c = c.Ended(arbiter.Released, now)
		t.commit(arbiter.Change{Claims: []arbiter.Claim{c}}, now)
	}
	return fleet.Claim{Claim: c}, nil
}

func (t *term) view(c arbiter.Claim, now time.Time) fleet.Claim {
	return fleet.Claim{Claim: c, Position: t.state.Position(t.policy, c), Waiting: t.state.Obstacle(t.policy, c, now)}
}

func (t *term) status(who caller, _ struct{}, now time.Time) (fleet.Status, error) {
	if who.role != fleet.RoleOperator && !t.policy.Accepts(who.name) {
		return fleet.Status{}, fmt.Errorf("workspace %s is not in access_policy.claims_accepted_from", who.name)
	}
	s := fleet.Status{Daemon: t.Name, CA: t.authority.Bundle, Nodes: t.state.Nodes(now), Workspaces: []fleet.Workspace{}, Claims: []fleet.Claim{}}
	visible := func(workspace string) bool { return who.role == fleet.RoleOperator || who.name == workspace }
	tallies := t.state.Tallies()
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		w := fleet.Workspace{Name: name, Granted: tallies[name].Granted, Queued: tallies[name].Queued}
		if quota, limited := t.policy.Quotas[name]; limited {
			w.Quota = &quota
		}
		if visible(name) {
			s.Workspaces = append(s.Workspaces, w)
		}
	}
	for _, c := range t.state.Export().Claims {
		switch {
		case !c.Phase.Open() || !visible(c.Workspace):
		case len(s.Claims) < listed:
			s.Claims = append(s.Claims, t.view(c, now))
		default:
			s.Omitted++
		}
	}
	return s, nil
}
