package cli

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/remote"
)

// target is the blank machine that a command acts on, and the means of knowing it.
type target struct {
	secretFile, fingerprint string
	referenceFiles          []string

	secret []byte
	policy clusterapi.AttestationPolicy
}

func targetFlags(cmd *cobra.Command) *target {
	t := new(target)
	cmd.Flags().StringVar(&t.secretFile, "init-secret-file", "", "`FILE` with the machine's init secret")
	cmd.Flags().StringArrayVar(&t.referenceFiles, "reference", nil, "`FILE` that 'slipway node measure' wrote, to attest the machine against (repeatable)")
	cmd.Flags().StringVar(&t.fingerprint, "fingerprint", "", "`FINGERPRINT` that the machine showed, to go on without attestation")
	cmd.MarkFlagsMutuallyExclusive("reference", "fingerprint")
	_ = cmd.MarkFlagRequired("init-secret-file")
	return t
}

func (t *target) read() (err error) {
	if t.fingerprint != "" {
		key, err := attest.ParseFingerprint(t.fingerprint)
		if err != nil {
			return usageError{err}
		}
		t.policy.UnattestedKeys = []clusterapi.Fingerprint{key}
	}
	if t.policy.Reference, err = readReferences(t.referenceFiles); err != nil {
		return err
	}
	secret, err := datadir.ReadSecret(t.secretFile)
	if t.secret = []byte(secret); err != nil {
		return fmt.Errorf("read the init secret: %w", err)
	}
	return nil
}

// verify must succeed before any secret is sent. clusterID is asked only if the machine says that it is in a cluster.
func verify(ctx context.Context, machine *remote.Machine, policy clusterapi.AttestationPolicy, clusterID func() ([]byte, error), say func(string)) error {
	if slices.Contains(policy.UnattestedKeys, machine.Fingerprint()) {
		say("the machine has the pinned key, and is NOT attested")
		return nil
	}
	if policy.Empty() {
		return fmt.Errorf("the machine's key is %s, which is not the one given with --fingerprint; no secret was sent", machine.Fingerprint())
	}
	proof, err := machine.Attest(ctx)
	if errors.Is(err, attest.ErrNoTPM) {
		return fmt.Errorf("%w; to use it unattested, give --fingerprint with what 'slipway status' shows on it", err)
	}
	var id []byte
	if err == nil && len(proof.ClusterID) > 0 {
		if id, err = clusterID(); err == nil && !slices.Equal(id, proof.ClusterID) {
			err = fmt.Errorf("the machine already belongs to another cluster, with the ID %.32x", proof.ClusterID)
		}
	}
	var state string
	if err == nil {
		state, err = attest.Match(policy.Reference, proof, id)
	}
	if err != nil {
		return fmt.Errorf("%w; no secret was sent", remote.Plain(err))
	}
	say("the machine is attested, and matches the state " + state)
	return nil
}

func clusterJoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join ADDRESS",
		Short: "Join a blank machine to the cluster",
		Long: `Attest the machine that runs 'slipway node run' at ADDRESS, and send it a join token.
It is checked against the cluster's reference values, or against --reference or
--fingerprint, which are then added to them.`,
		Example: `  slipway cluster join 192.0.2.11 --role manager --init-secret-file secret
  slipway cluster join 192.0.2.20 --init-secret-file secret --reference worker.json`,
		Args: machineAddress,
	}
	t, output := targetFlags(cmd), outputFlag(cmd)
	role := cmd.Flags().String("role", string(clusterapi.Worker), "`ROLE` of the machine: worker or manager")
	return withRoster(cmd, func(ctx context.Context, o *operator, args []string) error {
		if *role != string(clusterapi.Worker) && *role != string(clusterapi.Manager) {
			return usagef("%q is no role; use worker or manager", *role)
		}
		if err := t.read(); err != nil {
			return err
		}
		settings, err := o.Settings(ctx)
		if err != nil {
			return err
		}
		machine, err := remote.Dial(ctx, remote.WithPort(args[0]))
		if err != nil {
			return fmt.Errorf("%w; is 'slipway node run' running there?", err)
		}
		defer func() { _ = machine.Close() }()
		policy, say := t.policy, timedLines(cmd)
		if t.fingerprint == "" && policy.Empty() {
			if policy = settings.Spec.Attestation; policy.Empty() && !slices.Contains(policy.UnattestedKeys, machine.Fingerprint()) {
				return usagef("the cluster has no reference values; give --reference, or --fingerprint for a machine that is not to be attested")
			}
		}
		if err := verify(ctx, machine, policy, func() ([]byte, error) { return hex.DecodeString(settings.Status.ClusterID) }, say); err != nil {
			return err
		}
		if err := machine.CheckSecret(ctx, t.secret); err != nil {
			return err
		}
		invitation, err := o.Invite(ctx, clusterapi.Role(*role), false)
		if err == nil {
			err = o.trust(ctx, t.policy, machine.Fingerprint())
		}
		if err != nil {
			return err
		}
		name, err := machine.Join(ctx, &nodepb.JoinRequest{InitSecret: t.secret, Token: invitation.Token, Managers: invitation.Managers}, say)
		if err == nil {
			err = o.AwaitRole(ctx, name, say)
		}
		if err != nil {
			return err
		}
		n, err := o.Get(ctx, name)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), n, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "%s has joined as a %s, %s.\n", n.Name, n.Role, n.Attestation.State)
			return err
		})
	})
}
