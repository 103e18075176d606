//go:build linux

package membership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/remote"
)

const (
	auditPeriod = 10 * time.Minute
	auditRetry  = 15 * time.Second
)

// examine calls a machine back, which shows that its address is its own, and holds it to the policy.
// An error that is attest.ErrFalse is a verdict. Any other means that there is none.
func examine(ctx context.Context, member *clusterapi.ClusterMember, policy clusterapi.AttestationPolicy, clusterID []byte) (clusterapi.AttestationStatus, error) {
	address, known := net.JoinHostPort(member.Spec.Address, fmt.Sprint(member.Spec.Port)), member.Status.Attestation.EndorsementKey
	result := clusterapi.AttestationStatus{State: clusterapi.Unattested, EndorsementKey: known, Time: metav1.Now()}
	machine, err := remote.Dial(ctx, address)
	if err != nil {
		return result, fmt.Errorf("the manager cannot call the machine back (%w); open that port, or name another address with --advertise", err)
	}
	defer func() { _ = machine.Close() }()
	switch {
	case machine.Fingerprint() != member.Spec.Key:
		return result, fmt.Errorf("%w: another key answers at %s", attest.ErrFalse, address)
	case policy.Empty():
		result.Message = "the cluster has no reference values"
		return result, nil
	}
	var state string
	proof, err := machine.Attest(ctx)
	switch {
	case errors.Is(err, attest.ErrNoTPM):
		err = fmt.Errorf("%w: %w", attest.ErrFalse, err)
	case err != nil:
	case known != "" && proof.EndorsementKey != known:
		err = fmt.Errorf("%w: the node key has moved to another TPM", attest.ErrFalse)
	default:
		state, err = attest.Match(policy.Reference, proof, clusterID)
	}
	switch {
	case err == nil:
		result.State, result.Message, result.EndorsementKey = clusterapi.Attested, "it matches the state "+state, proof.EndorsementKey
	case !errors.Is(err, attest.ErrFalse):
		return result, remote.Plain(err)
	case slices.Contains(policy.UnattestedKeys, member.Spec.Key) && errors.Is(err, attest.ErrNoTPM):
		result.Message = "it has no TPM, and is let in by its pinned key"
	case slices.Contains(policy.UnattestedKeys, member.Spec.Key):
		result.Message = "let in by its pinned key; " + err.Error()
	case errors.Is(err, attest.ErrNoTPM):
		return result, fmt.Errorf("%w; to let it in unattested, run: slipway cluster trust --fingerprint %s", err, member.Spec.Key)
	default:
		return result, err
	}
	return result, nil
}

// Audit attests the members again until ctx ends: when one has restarted, when
// the policy has changed, and now and then. It records the result and stops nothing.
func (s *Steward) Audit(ctx context.Context, view *View) {
	type visit struct {
		policy string
		at     time.Time
		next   time.Duration
	}
	visits := map[string]*visit{}
	view.Repeat(ctx, auditRetry, func() {
		members, policy := view.Members(), view.Settings().Attestation
		var all errgroup.Group
		all.SetLimit(8)
		for _, member := range members {
			if member.Spec.Address == "" || member.Spec.Pending || auditor(members, member) != s.Name {
				continue
			}
			if last := visits[member.Name]; last != nil && last.policy == Digest(policy) && time.Since(last.at) < last.next &&
				(!member.Status.Attestation.Time.IsZero() || time.Since(last.at) < auditRetry) {
				continue
			}
			this := &visit{Digest(policy), time.Now(), auditPeriod}
			visits[member.Name] = this
			all.Go(func() error {
				result, err := examine(ctx, member, policy, s.Cluster.ID)
				if errors.Is(err, attest.ErrFalse) {
					slog.Warn("a member no longer attests", "name", member.Name, "error", err)
					result.State, result.Message, err = clusterapi.AttestationFailed, err.Error(), nil
				}
				if err != nil || s.Roster.PatchMember(ctx, member.Name, "status", "attestation", result) != nil {
					this.next = auditRetry
				}
				return nil
			})
		}
		_ = all.Wait()
	})
}

// auditor names the manager that attests a member: the leader, and for the leader another if there is one.
func auditor(members []*clusterapi.ClusterMember, member *clusterapi.ClusterMember) string {
	name := member.Name
	for _, m := range members {
		switch raft := m.Status.Raft; {
		case raft == nil || m.Name == member.Name || !raft.Reachable || raft.Learner:
		case raft.Leader:
			return m.Name
		default:
			name = m.Name
		}
	}
	return name
}
