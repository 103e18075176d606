//go:build linux

package cluster

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/remote"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/cluster/supervisor"
	"slipway.dev/slipway/internal/cluster/volume"
)

// The names of the components that tie a machine to its cluster.
const (
	registration = "registration"
	following    = "membership"
	apiRelay     = "api-relay"
)

// addManagement has this manager keep its own record, answer other machines and take its turn as steward.
func (m *machine) addManagement() error {
	access, accessErr := m.manager.Access(controlplane.SupervisorUser)
	raft, raftErr := m.manager.EtcdClient()
	if err := errors.Join(accessErr, raftErr); err != nil {
		return err
	}
	members, err := roster.New(access.RESTConfig())
	if err != nil {
		return err
	}
	manager, r := m.manager, m.record.get()
	desk := &membership.Desk{Roster: members, Etcd: raft, Cluster: r.Cluster, Keys: m.keys.Load}
	desk.Equip = func(ctx context.Context, member *clusterapi.ClusterMember, keys *pki.Keyring, tuning controlplane.Tuning) (membership.Credentials, error) {
		manager := manager
		manager.Keys, manager.Tuning = keys, tuning
		return equip(ctx, manager, desk, member)
	}
	porter := &membership.Porter{Desk: desk}
	period := 30 * time.Second
	if r.Address.IsValid() {
		period = followPeriod
		authorizer, err := manager.Authorizer(porter.IsMember)
		if err != nil {
			return err
		}
		m.components = append(m.components, authorizer, supervisor.Component{Name: "standing", Run: func(ctx context.Context) error { return m.watchStanding(ctx, raft) }})
	}
	m.components = append(m.components,
		// The server installs the definitions of the records, so on a first start this waits for it.
		supervisor.Component{Name: registration, Needs: []string{controlplane.Roles}, Ready: func(ctx context.Context) error { return m.register(ctx, desk) }})
	f := &follower{machine: m, roster: members, raft: raft, issued: issuedNow(manager.Keys.Revision, r.Tuning.Lifetime(), time.Now().Add(r.Tuning.Lifetime()))}
	if manager.Keys.External != nil {
		f.issued.due = time.Time{} // it starts with certificates of its own making
	}
	m.addFollower(f, registration, func(ctx context.Context, view *membership.View) {
		steward := &membership.Steward{Desk: desk, Name: manager.Name}
		porter.View.Store(view)
		var both sync.WaitGroup
		both.Go(func() { f.keepLocked(ctx, view) })
		both.Go(func() { steward.RotateKeys(ctx, view, min(period, 10*time.Second)) })
		both.Go(func() { steward.Audit(ctx, view) })
		steward.Run(ctx, view, period)
		both.Wait()
	})
	m.addBackups(desk)
	return nil
}

// register needs no token: that etcd answers shows this machine to be a manager.
func (m *machine) register(ctx context.Context, desk *membership.Desk) error {
	status, err := m.noteSeat(ctx, desk.Etcd)
	if err != nil {
		return err
	}
	r, name := m.record.get(), m.Settings.NodeName
	member, err := desk.Roster.Members.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		member = &clusterapi.ClusterMember{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterapi.MemberSpec{Role: clusterapi.Manager},
			Status: clusterapi.MemberStatus{
				Raft:        &clusterapi.RaftStatus{ID: status.Header.ID.String(), Leader: status.Leads(), Reachable: true},
				Attestation: clusterapi.AttestationStatus{State: clusterapi.Unattested, Message: "the cluster has no reference values"},
			},
		}
	} else if err != nil {
		return err
	}
	if member.Spec.Key != m.fingerprint() {
		member.Status.Attestation.EndorsementKey = "" // a restore has put another machine in this place
	}
	member.Spec.Key, member.Spec.Subnet, member.Spec.APIPort = m.fingerprint(), r.Subnet.String(), int32(m.Settings.APIPort)
	if r.Address.IsValid() {
		// Without a time, it is attested again.
		member.Spec.Address, member.Spec.Port, member.Status.Attestation.Time = r.Address.String(), int32(m.agent.settings.Listen.Port()), metav1.Time{}
	}
	if member.ResourceVersion == "" {
		member, err = desk.Roster.Members.Create(ctx, member, metav1.CreateOptions{})
	} else {
		member, err = desk.Roster.Members.Update(ctx, member, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("record this machine as a member: %w", err)
	}
	_, err = desk.Roster.ChangeSettings(ctx, func(s *clusterapi.ClusterSettings) error {
		s.Status = clusterapi.SettingsStatus{
			Name: r.Cluster.Name, ClusterID: hex.EncodeToString(r.Cluster.ID), OwnerID: hex.EncodeToString(r.Cluster.OwnerID), ConformanceMode: r.Cluster.Conformance,
			Keys: s.Status.Keys,
		}
		return nil
	})
	if err == nil && m.WithNode() {
		err = errors.Join(publishDNS(ctx, desk, member), volume.EnsureClass(ctx, desk.Roster.Kube))
	}
	if err != nil || !r.Address.IsValid() {
		return err
	}
	return m.openOffice(desk)
}

// noteSeat keeps this machine's ID in etcd, and tells etcd of an address that a one-machine cluster has gained.
func (m *machine) noteSeat(ctx context.Context, raft *etcd.Client) (etcd.Status, error) {
	status, statusErr := raft.Status(ctx)
	group, err := raft.Members(ctx)
	if err := errors.Join(statusErr, err); err != nil {
		return status, err
	}
	url := controlplane.PeerURL(m.manager.Peer, m.manager.Ports.EtcdPeer)
	if _, ok := group.At(url); !ok {
		err = raft.Move(ctx, status.Header.ID, url)
	}
	return status, errors.Join(err, m.record.change(func(r *record) { r.RaftID, r.Pins = status.Header.ID, membership.Pins(m.keys.Load()) }))
}

// openOffice sends the roots along with the certificate, because a joining machine has only the hash of one.
// A worker that was off during a rotation has that of a former root.
func (m *machine) openOffice(desk *membership.Desk) error {
	manager := m.manager.Present()
	serving := manager.Keys.Serving
	pair, err := serving.Issue(pki.Subject{Name: m.Settings.NodeName, Hosts: []string{nodepb.ManagerName}, Lifetime: manager.Tuning.Lifetime()})
	if err != nil {
		return err
	}
	certificate, err := pair.TLS()
	certificate.Certificate = slices.Concat(certificate.Certificate, serving.Roots(), serving.FormerRoots())
	if err == nil {
		m.agent.office.Store(&office{desk, certificate})
	}
	return err
}

func (m *machine) renewOffice() error {
	if m.agent == nil || m.agent.office.Load() == nil {
		return nil
	}
	return m.openOffice(m.agent.office.Load().desk)
}

// watchStanding learns of a demotion, which stops this machine's own etcd and API server before they can tell.
func (m *machine) watchStanding(ctx context.Context, raft *etcd.Client) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followPeriod):
		}
		if _, err := raft.Members(ctx); err == nil || !m.unseated(ctx) {
			continue
		}
		if err := m.record.change(func(r *record) { r.Role = clusterapi.Worker }); err != nil {
			return err
		}
		m.end(errChanged)
	}
}

// unseated is true only on the word of a manager that has a quorum.
func (m *machine) unseated(ctx context.Context) bool {
	id, asked := m.record.get().RaftID, m.renewal()
	for _, address := range asked.managers {
		manager, err := remote.DialManager(ctx, remote.WithPort(address), m.key, asked.pins)
		if err != nil {
			continue
		}
		answer, err := nodepb.NewMembershipClient(manager).Standing(ctx, &nodepb.StandingRequest{RaftId: uint64(id)})
		if _ = manager.Close(); err == nil {
			return id != 0 && !answer.GetInRaft()
		}
	}
	return false
}
