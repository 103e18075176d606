package roster

import (
	"context"
	"slices"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/cluster/attest"
)

// Trust adds to the attestation policy. With the first reference values, the
// members that got in without any would be shut out at their next boot, so their
// keys are pinned. It returns their names. attested is a key that needs no pin.
func (r *Roster) Trust(ctx context.Context, more clusterapi.AttestationPolicy, attested clusterapi.Fingerprint) (pinned []string, err error) {
	nodes, err := r.List(ctx)
	if err != nil {
		return nil, err
	}
	_, err = r.ChangeSettings(ctx, func(settings *clusterapi.ClusterSettings) error {
		policy := &settings.Spec.Attestation
		pinned = nil
		policy.UnattestedKeys = append(policy.UnattestedKeys, more.UnattestedKeys...)
		for _, n := range nodes {
			if policy.Empty() && !more.Empty() && n.Key != "" && n.Key != attested && n.State != Pending && !slices.Contains(policy.UnattestedKeys, n.Key) {
				policy.UnattestedKeys, pinned = append(policy.UnattestedKeys, n.Key), append(pinned, n.Name)
			}
		}
		slices.Sort(policy.UnattestedKeys)
		policy.UnattestedKeys, policy.Reference = slices.Compact(policy.UnattestedKeys), attest.Merge(policy.Reference, more.Reference)
		return nil
	})
	return pinned, err
}

// AwaitAttested returns once the managers have attested a machine themselves.
func (r *Roster) AwaitAttested(ctx context.Context, key clusterapi.Fingerprint) error {
	return await(ctx, func(string) {}, func() (string, error) {
		nodes, err := r.List(ctx)
		for _, n := range nodes {
			// A one-machine cluster has no address to be called back on.
			if n.Key == key && n.API != "" && n.Attestation.State != clusterapi.Attested {
				return "the cluster has not attested " + n.Name + ": " + n.Attestation.Message, nil
			}
		}
		return "", err
	})
}

// Distrust takes states, by name, and keys out of the attestation policy.
func (r *Roster) Distrust(ctx context.Context, names []string) error {
	_, err := r.ChangeSettings(ctx, func(settings *clusterapi.ClusterSettings) error {
		p := &settings.Spec.Attestation
		wasEmpty, size := p.Empty(), func() int { return len(p.States) + len(p.EndorsementKeys) + len(p.UnattestedKeys) }
		for _, name := range names {
			before, named := size(), func(key clusterapi.Fingerprint) bool { return string(key) == name }
			p.States = slices.DeleteFunc(p.States, func(state clusterapi.BootState) bool { return state.Name == name })
			p.EndorsementKeys, p.UnattestedKeys = slices.DeleteFunc(p.EndorsementKeys, named), slices.DeleteFunc(p.UnattestedKeys, named)
			if size() == before {
				return fault.NotFound.Errorf("the policy has no state or key %q; 'slipway cluster settings' shows it", name)
			}
		}
		if p.Empty() && !wasEmpty {
			return fault.Precondition.Errorf("with no reference values left, any machine with a token would get in; add the new ones first")
		}
		return nil
	})
	return err
}
