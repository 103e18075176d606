//go:build linux

package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/remote"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

const (
	renewTimeout = 15 * time.Second
	// doubtPause spaces the requests of a worker that is refused although its credentials seem good.
	doubtPause = 10 * time.Second
)

// issued describes the certificates that a machine has written last.
type issued struct {
	revision int64 // of the cluster's keys
	lifetime time.Duration
	expires  time.Time
	at, due  time.Time
}

func issuedNow(revision int64, lifetime time.Duration, expires time.Time) issued {
	return issued{revision, lifetime, expires.Truncate(time.Second), time.Now(), pki.Halfway(expires)}
}

// renewer keeps a running machine's certificates fresh, and takes it through the steps of a rotation.
//
// New certificates go into the files that the components read for each connection, so a
// renewal restarts nothing. Roots are read only at a start, for which the machine waits its turn.
type renewer struct {
	*follower
	view       *membership.View
	components []supervisor.Component // as of the last renewal
	restarting bool
}

func (f *follower) keepRenewing(ctx context.Context, view *membership.View) {
	r, complain := &renewer{follower: f, view: view}, membership.Complainer(ctx, "certificates")
	view.Repeat(ctx, followPeriod, func() {
		renew := r.renewWorker
		if r.raft != nil {
			renew = r.renewManager
		}
		complain(errors.Join(renew(ctx), r.settle(ctx)))
	})
}

func (r *renewer) renewManager(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	// Certificates are renewed whatever becomes of this, since etcd and the API may be waiting for them.
	adoptErr := r.adoptKeys(ctx)
	var revoked []clusterapi.Fingerprint
	for _, holder := range r.view.Keys().Holders {
		if holder.Former {
			revoked = append(revoked, holder.Key)
		}
	}
	if !slices.Equal(revoked, r.record.get().Revoked) {
		r.issued.due = time.Time{}
	}
	if err := r.record.change(func(now *record) { now.Revoked, now.Tuning.CertExpiry = revoked, r.view.Settings().CA.NodeCertExpiry }); err != nil {
		return err
	}
	manager := r.manager.Present()
	lifetime := manager.Tuning.Lifetime()
	if manager.Keys.Revision == r.issued.revision && lifetime == r.issued.lifetime && time.Now().Before(r.issued.due) {
		return adoptErr
	}
	expires := time.Now().Add(lifetime)
	if r.node != nil {
		credentials, err := r.ownCredentials(ctx, manager, manager.Keys.External != nil)
		if err != nil {
			return err
		}
		if r.credentials.Store(&credentials); credentials.Expires().Before(expires) {
			expires = credentials.Expires()
		}
	}
	return errors.Join(adoptErr, r.write(issuedNow(manager.Keys.Revision, lifetime, expires)))
}

// adoptKeys has the new keyring on disk before anything is signed with it.
func (r *renewer) adoptKeys(ctx context.Context) error {
	have := r.keys.Load()
	if r.view.Keys().Revision <= have.Revision {
		return nil
	}
	keys, err := membership.NewestKeys(ctx, r.raft, have)
	if err != nil || keys == have {
		return err
	}
	// A client of the API server's drops the connection on which it first sees a new certificate, so none is made without need.
	unchanged := r.issued.revision == have.Revision && keys.SameKeys(have)
	if err := r.vault.SaveKeyring(keys); err != nil {
		return err
	}
	if r.keys.Store(keys); unchanged {
		r.issued.revision = keys.Revision
	}
	return r.record.change(func(now *record) { now.Pins = membership.Pins(keys) })
}

// renewWorker gets the next ticket while the last still works, so that nothing stops if no manager answers.
// The ticket also tells of a promotion or a removal.
func (r *renewer) renewWorker(ctx context.Context) error {
	self := r.view.Member(r.Settings.NodeName)
	listed, doubted := self != nil && self.Spec.Key == r.fingerprint(), r.refused.Load() && time.Since(r.issued.at) > doubtPause
	// The view of a worker that is refused has stopped.
	outdated := !r.refused.Load() && r.view.Lifetime() != r.issued.lifetime
	if listed && !doubted && !outdated && self.Spec.Role == clusterapi.Worker && r.view.Keys().Revision <= r.issued.revision && time.Now().Before(r.issued.due) {
		return nil
	}
	ticket, err := r.askForTicket(ctx, r.renewal())
	switch {
	case errors.As(err, new(refusal)) && (!listed || isRemoval(err)):
		r.end(err)
		return err
	case err != nil:
		return err
	case ticket.Credentials == nil:
		r.ticket = &ticket
		r.end(errChanged)
		return nil
	}
	if err := r.record.change(func(now *record) { now.Pins, now.Managers = ticket.Pins, ticket.Managers }); err != nil {
		return err
	}
	r.credentials.Store(ticket.Credentials)
	return r.write(issuedNow(ticket.KeysRevision, ticket.Lifetime, ticket.Credentials.Expires()))
}

func (r *renewer) write(next issued) (err error) {
	if r.components, err = r.rewrite(); err == nil {
		r.issued = next
		slog.Info("renewed the certificates", "expires", next.expires, "keys", next.revision)
	}
	return err
}

// refresh reports whether every component runs with the present keys. It returns in time for the next renewal.
func (r *renewer) refresh(ctx context.Context, s *supervisor.Supervisor) bool {
	// Once begun, it goes on whatever becomes of the turn: the API server may be stopped.
	r.restarting = r.restarting || membership.MayRestartFor(r.view.Keys(), r.Settings.NodeName, r.issued.revision)
	for began := time.Now(); !s.Refresh(r.components, r.restarting); time.Sleep(100 * time.Millisecond) {
		if !r.restarting || ctx.Err() != nil || time.Since(began) > renewTimeout/2 {
			return false
		}
	}
	r.restarting = false
	return true
}

// settle restarts what has old roots, and then tells the cluster.
func (r *renewer) settle(ctx context.Context) error {
	name, s := r.Settings.NodeName, r.supervisor.Load()
	if s == nil || ctx.Err() != nil {
		return nil
	}
	self, status := r.view.Member(name), clusterapi.CertificatesStatus{KeysRevision: r.issued.revision, Expires: metav1.NewTime(r.issued.expires)}
	if self == nil {
		return nil
	}
	if !r.refresh(ctx, s) {
		status.KeysRevision = min(self.Status.Certificates.KeysRevision, r.issued.revision)
	}
	if equality.Semantic.DeepEqual(self.Status.Certificates, status) || (r.raft != nil && !s.IsReady(controlplane.APIServer)) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, renewTimeout/3)
	defer cancel()
	if r.raft != nil {
		return r.roster.PatchMember(ctx, name, "status", "certificates", status)
	}
	asked := r.renewal()
	if len(asked.managers) == 0 {
		return nil
	}
	// The list is shuffled, so the next pass tries another.
	manager, err := remote.DialManager(ctx, remote.WithPort(asked.managers[0]), r.key, asked.pins)
	if err != nil {
		return err
	}
	defer func() { _ = manager.Close() }()
	_, err = nodepb.NewMembershipClient(manager).Report(ctx, &nodepb.ReportRequest{KeysRevision: status.KeysRevision, Expires: status.Expires.Unix()})
	return remote.Plain(err)
}

// rewrite writes every certificate and configuration afresh, and returns the components that would start with them.
func (m *machine) rewrite() (components []supervisor.Component, err error) {
	m.writing.Lock()
	defer m.writing.Unlock()
	if m.manager.Keys != nil {
		if components, err = m.manager.Present().Components(); err != nil {
			return nil, err
		}
		server := m.server
		server.Stamp, err = m.writeServerKeys()
		if err := errors.Join(err, m.writeKubeconfig(), m.writeClientCertificate(), m.renewOffice()); err != nil {
			return nil, err
		}
		components = append(components, server)
	}
	if m.node == nil {
		return components, nil
	}
	m.node.Heartbeat, m.node.Credentials = m.record.get().Tuning.Heartbeat.Duration, m.followCredentials().Node
	more, err := m.node.Components()
	return append(components, more...), err
}

// reload restarts those of the named components that run here, with the present settings.
func (m *machine) reload(names ...string) error {
	components, err := m.rewrite()
	for _, component := range components {
		if err == nil && slices.Contains(names, component.Name) {
			m.supervisor.Load().Replace(component)
		}
	}
	return err
}
