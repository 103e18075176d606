//go:build linux

package membership

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/roster"
)

// Desk answers the machines that call a manager. It writes nothing until a caller has passed every check.
type Desk struct {
	Roster  *roster.Roster
	Etcd    *etcd.Client
	Cluster Charter
	Keys    func() *pki.Keyring // those in force
	// Equip makes a worker's credentials, and what it needs in the cluster.
	Equip func(ctx context.Context, member *clusterapi.ClusterMember, keys *pki.Keyring, tuning controlplane.Tuning) (Credentials, error)
}

// notYet is a reason for a caller that has a record to ask again.
type notYet struct{ error }

// Enroll answers the holder of key. A refusal has one of the kinds Invalid, Denied and Unauthenticated.
func (d *Desk) Enroll(ctx context.Context, key clusterapi.Fingerprint, request *nodepb.EnrollRequest) (*nodepb.EnrollResponse, error) {
	ticket, err := d.enroll(ctx, key, request)
	if reason, ok := errors.AsType[notYet](err); ok {
		return &nodepb.EnrollResponse{Wait: reason.Error()}, nil
	} else if err != nil {
		slog.Warn("did not enrol a machine", "key", key, "error", err)
		// The API server's refusal of this manager is no verdict on the caller.
		if _, ok := errors.AsType[*apierrors.StatusError](err); ok {
			return nil, fault.Unavailable.Errorf("%w", err)
		}
		return nil, err
	}
	data, err := json.Marshal(ticket)
	return &nodepb.EnrollResponse{Ticket: data}, err
}

func (d *Desk) enroll(ctx context.Context, key clusterapi.Fingerprint, request *nodepb.EnrollRequest) (*Ticket, error) {
	members, err := d.members(ctx)
	if err != nil {
		return nil, err
	}
	member, err := d.identify(ctx, members, key, request)
	if err != nil {
		return nil, err
	}
	if err := clash(members, member); err != nil {
		return nil, fault.Denied.Errorf("%w", err)
	}
	settings, err := d.Roster.Settings(ctx)
	if err != nil {
		return nil, err
	}
	if member.Status.Attestation, err = examine(ctx, member, settings.Spec.Attestation, d.Cluster.ID); err != nil {
		return nil, fault.Denied.Errorf("%w", err)
	}
	if member.ResourceVersion == "" {
		member.Spec.Pending = slices.Contains(settings.Spec.Join.Approve, member.Spec.Role)
		member, err = d.admit(ctx, members, member)
	} else if !member.Spec.Pending {
		member, err = d.Roster.Members.Update(ctx, member, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	if member.Spec.Pending {
		return nil, notYet{fmt.Errorf("waiting for approval: slipway node approve %s (its key is %s)", member.Name, key)}
	}

	keys := d.Keys()
	ticket := &Ticket{
		Version: ticketVersion, Cluster: d.Cluster, Tuning: controlplane.TuningOf(settings.Spec),
		KeysRevision: keys.Revision, Pins: Pins(keys), Managers: Managers(members, member.Name),
	}
	if ticket.Subnet, err = netip.ParsePrefix(member.Spec.Subnet); err != nil {
		return nil, fmt.Errorf("the subnet of %s: %w", member.Name, err)
	}
	if member.Spec.Role == clusterapi.Manager {
		if ticket.Keys = keys; settings.Spec.Encryption.Autolock {
			if ticket.UnlockKey, err = d.Roster.UnlockKey(ctx); err != nil {
				return nil, notYet{err}
			}
		}
		return ticket, d.seat(ctx, member, ticket)
	}
	ticket.Lifetime = ticket.Tuning.Lifetime()
	credentials, err := d.Equip(ctx, member, keys, ticket.Tuning)
	ticket.Credentials = &credentials
	return ticket, err
}

// Pins names every root under which a manager may answer.
func Pins(keys *pki.Keyring) (pins []string) {
	for _, root := range keys.Serving.Roots() {
		pins = append(pins, roster.Pin(root))
	}
	return pins
}

func (d *Desk) members(ctx context.Context) ([]*clusterapi.ClusterMember, error) {
	list, err := d.Roster.Members.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	members := make([]*clusterapi.ClusterMember, len(list.Items))
	for i := range list.Items {
		members[i] = &list.Items[i]
	}
	return members, nil
}

// identify returns the caller's record, or one that is not stored yet. The role is the record's or the token's.
func (d *Desk) identify(ctx context.Context, members []*clusterapi.ClusterMember, key clusterapi.Fingerprint, request *nodepb.EnrollRequest) (*clusterapi.ClusterMember, error) {
	member := &clusterapi.ClusterMember{ObjectMeta: metav1.ObjectMeta{Name: request.GetName()}, Spec: clusterapi.MemberSpec{Key: key}}
	if i := slices.IndexFunc(members, func(m *clusterapi.ClusterMember) bool { return m.Spec.Key == key }); i >= 0 {
		member = members[i].DeepCopy()
	} else if request.GetToken() == "" {
		return nil, fault.Unauthenticated.Errorf("this machine has been removed from the cluster; to use it again, run 'slipway down --purge' on it")
	} else {
		var err error
		if member.Spec.Role, err = d.Roster.RoleOf(ctx, request.GetToken()); err != nil {
			return nil, err
		}
	}
	address, err := netip.ParseAddr(request.GetAddress())
	switch {
	case request.GetRole() != "" && request.GetRole() != string(member.Spec.Role):
		return nil, fault.Denied.Errorf("the token is for a %s, not for a %.20s", member.Spec.Role, request.GetRole())
	case member.Name != request.GetName():
		return nil, fault.Denied.Errorf("this machine is a member under the name %s, which cannot change", member.Name)
	case len(validation.IsDNS1123Label(member.Name)) > 0:
		return nil, fault.Invalid.Errorf("%.80q cannot name a node", member.Name)
	case err != nil || !address.Is4() || !address.IsGlobalUnicast() || d.Cluster.Ranges.Pods.Contains(address) || d.Cluster.Ranges.Services.Contains(address):
		return nil, fault.Invalid.Errorf("other machines cannot reach this one at %.40q; give it an IPv4 address outside the cluster's ranges with --advertise", request.GetAddress())
	case len(validation.IsValidPortNum(int(request.GetPort()))) > 0 || len(validation.IsValidPortNum(int(request.GetApiPort()))) > 0:
		return nil, fault.Invalid.Errorf("a port must be between 1 and 65535")
	case member.Status.Raft != nil && member.Spec.Address != address.String():
		return nil, fault.Denied.Errorf("the address of a manager cannot change from %s; demote it first", member.Spec.Address)
	}
	member.Spec.Address, member.Spec.Port, member.Spec.APIPort = address.String(), request.GetPort(), request.GetApiPort()
	return member, nil
}

func clash(members []*clusterapi.ClusterMember, member *clusterapi.ClusterMember) error {
	for _, other := range members {
		switch {
		case other.Spec.Key == member.Spec.Key:
		case other.Name == member.Name:
			return fmt.Errorf("another machine has the name %s; give this one its own with --node-name, or remove the other with 'slipway node rm %[1]s'", other.Name)
		case other.Spec.Address == member.Spec.Address:
			return fmt.Errorf("the node %s has the address %s; if that is this machine's past, remove it with 'slipway node rm %[1]s'", other.Name, other.Spec.Address)
		case other.Spec.Subnet == member.Spec.Subnet:
			return fmt.Errorf("the node %s has the subnet %s", other.Name, other.Spec.Subnet)
		}
	}
	return nil
}

// admit stores a new member. Two managers may pick one subnet at once, so each looks again afterwards and steps back.
func (d *Desk) admit(ctx context.Context, members []*clusterapi.ClusterMember, member *clusterapi.ClusterMember) (*clusterapi.ClusterMember, error) {
	for subnet := range d.Cluster.Ranges.Subnets() {
		if !slices.ContainsFunc(members, func(m *clusterapi.ClusterMember) bool { return m.Spec.Subnet == subnet.String() }) {
			member.Spec.Subnet = subnet.String()
			break
		}
	}
	if member.Spec.Subnet == "" {
		return nil, fault.Denied.Errorf("the pod range %s has no room for another node", d.Cluster.Ranges.Pods)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	member, err := d.Roster.Members.Create(ctx, member, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	if members, err = d.members(ctx); err == nil {
		err = clash(members, member)
	}
	if err != nil {
		return nil, fault.Unavailable.Errorf("%w", errors.Join(err, d.Roster.Members.Delete(ctx, member.Name, metav1.DeleteOptions{})))
	}
	slog.Info("admitted a machine", "name", member.Name, "role", member.Spec.Role, "attestation", member.Status.Attestation.State)
	return member, nil
}

// seat makes the member a learner. It asks only while it has no data of etcd's, so a seat that it has used before is void.
func (d *Desk) seat(ctx context.Context, member *clusterapi.ClusterMember, ticket *Ticket) error {
	url := peerURL(member)
	group, err := d.Etcd.Members(ctx)
	if old, ok := group.At(url); ok && old.Name != "" {
		err, group = d.Etcd.Remove(ctx, old.ID), nil
	}
	if _, ok := group.At(url); !ok && err == nil {
		group, err = d.Etcd.AddLearner(ctx, url)
	}
	if err != nil {
		return notYet{fmt.Errorf("etcd takes no new member at the moment: %w", err)}
	}
	seat, _ := group.At(url)
	var peers []string
	for _, m := range group {
		if m.ID == seat.ID {
			m.Name = member.Name
		}
		for _, url := range m.PeerURLs {
			peers = append(peers, cmp.Or(m.Name, m.ID.String())+"="+url)
		}
	}
	ticket.RaftID, ticket.RaftPeers = seat.ID, strings.Join(peers, ",")
	return nil
}

// InRaft reports whether a quorum of etcd still counts a member.
func (d *Desk) InRaft(ctx context.Context, id etcd.ID) (bool, error) {
	group, err := d.Etcd.Members(ctx)
	return slices.ContainsFunc(group, func(m etcd.Member) bool { return m.ID == id }), err
}
