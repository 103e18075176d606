//go:build linux

// Package membership decides which machines are in a cluster, and in which role.
//
// A ClusterMember ties a name and a role to a node key. A Desk on each manager
// makes that record for a machine with a token, and gives its holder a Ticket
// whenever it asks, so no credential is ever needed to get the next one. A
// Steward makes etcd's group follow the records.
package membership

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/component"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/pki"
)

const ticketVersion = 1

// Charter is what was fixed when a cluster was made. Every member has a copy.
type Charter struct {
	Name              string                `json:"name"`
	ID                []byte                `json:"id"`
	OwnerID           []byte                `json:"ownerID,omitempty"`
	Ranges            network.Ranges        `json:"ranges"`
	Hosts             []string              `json:"hosts,omitempty"` // further names of every API server
	KubernetesVersion string                `json:"kubernetesVersion,omitempty"`
	Conformance       bool                  `json:"conformance,omitempty"`
	Components        []component.Component `json:"components,omitempty"`
}

// Credentials are all that a machine needs to run pods. None is an authority's key.
type Credentials struct {
	Node     node.Credentials `json:"node"`
	Member   pki.Access       `json:"member"` // reads the members and the settings
	Volumes  pki.Access       `json:"volumes"`
	Balancer pki.Access       `json:"balancer"`
}

// Accesses lists those that lead to the API server.
func (c *Credentials) Accesses() []*pki.Access {
	return []*pki.Access{&c.Node.Kubelet, &c.Node.Proxy, &c.Node.DNS, &c.Member, &c.Volumes, &c.Balancer}
}

// Expires returns when the first of them ends.
func (c *Credentials) Expires() time.Time {
	ends := []time.Time{c.Node.Serving.Expires()}
	for _, access := range c.Accesses() {
		ends = append(ends, access.Pair.Expires())
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

// Peer is where a manager answers.
type Peer struct {
	Node netip.AddrPort `json:"node"`
	API  netip.AddrPort `json:"api"`
}

// Ticket is a manager's answer to a member.
type Ticket struct {
	Version  int                 `json:"version"`
	Cluster  Charter             `json:"cluster"`
	Subnet   netip.Prefix        `json:"subnet"`
	Tuning   controlplane.Tuning `json:"tuning"`
	Pins     []string            `json:"pins"` // of the roots that managers may have
	Managers []Peer              `json:"managers"`
	// KeysRevision is that of the keyring with which it was made.
	KeysRevision int64 `json:"keysRevision,omitempty"`

	// A worker gets credentials that last for Lifetime.
	Credentials *Credentials  `json:"credentials,omitempty"`
	Lifetime    time.Duration `json:"lifetime,omitempty"`

	// A manager gets the keys, and its place as a learner in etcd.
	Keys      *pki.Keyring `json:"keys,omitempty"`
	UnlockKey string       `json:"unlockKey,omitempty"` // under autolock, so that they never reach its disk in the clear
	RaftID    etcd.ID      `json:"raftID,string,omitempty"`
	RaftPeers string       `json:"raftPeers,omitempty"`
}

// ParseTicket reads what a Desk sent.
func ParseTicket(data []byte) (ticket Ticket, err error) {
	if err = json.Unmarshal(data, &ticket); ticket.Version > ticketVersion {
		return ticket, fmt.Errorf("the managers run a newer slipway, whose tickets have version %d; upgrade this machine", ticket.Version)
	}
	return ticket, err
}

// Managers lists those that can be reached, but for the one named.
func Managers(members []*clusterapi.ClusterMember, except string) []Peer {
	var peers []Peer
	for _, m := range members {
		address, err := netip.ParseAddr(m.Spec.Address)
		if err == nil && m.Name != except && m.Spec.Role == clusterapi.Manager && !m.Spec.Pending {
			peers = append(peers, Peer{netip.AddrPortFrom(address, uint16(m.Spec.Port)), netip.AddrPortFrom(address, uint16(m.Spec.APIPort))})
		}
	}
	return peers
}

// Digest tells one value of a setting from another.
func Digest[T clusterapi.RaftSettings | clusterapi.AttestationPolicy](setting T) string {
	data, _ := json.Marshal(setting) // both are plain data
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:8])
}

func peerURL(member *clusterapi.ClusterMember) string {
	address, _ := netip.ParseAddr(member.Spec.Address)
	return controlplane.PeerURL(address, controlplane.DefaultPorts.EtcdPeer)
}
