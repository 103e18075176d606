package controller

import (
	"maps"
	"time"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
)

// peerPatience bounds the wait for other applications before a prune.
const peerPatience = 30 * time.Second

// OthersCaughtUp implements apply.Host.
func (p *pass) OthersCaughtUp() bool {
	if p.st.barrier.IsZero() {
		p.st.barrier, p.st.children = time.Now(), map[string]uint64{}
		for _, object := range p.scope.Cache.Owned(p.app.Name) {
			if version := object.ResourceVersion(); object.GroupKind() == live.KindApplication && !object.Terminating && version != nil &&
				object.Namespace == p.app.Namespace && p.binding.Cluster.Server == v1alpha1.InClusterServer {
				p.st.children[object.Name] = live.Revision(*version)
			}
		}
	}
	// A child that has gone since then has nothing to say.
	maps.DeleteFunc(p.st.children, func(name string, _ uint64) bool {
		return p.scope.Cache.Get(live.Key{Group: live.KindApplication.Group, Kind: live.KindApplication.Kind, Namespace: p.app.Namespace, Name: name}) == nil
	})
	since := p.st.headSince
	if p.app.DeletionTimestamp != nil {
		since = p.st.barrier
	}
	return p.c.peers.caughtUp(p.app.Name, since, p.st.children) || time.Since(p.st.barrier) > peerPatience
}
