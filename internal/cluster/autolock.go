//go:build linux

package cluster

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/membership"
)

// lockWish is what the settings ask of a manager's vault.
type lockWish struct {
	on, tpm    bool
	generation int64
}

// keepLocked has this manager's keys at rest follow the settings. It seals them anew at each
// start, which is how a TPM learns the state of a machine that had to be unlocked by hand.
func (f *follower) keepLocked(ctx context.Context, view *membership.View) {
	var done *lockWish
	var status *clusterapi.LockStatus
	complain := membership.Complainer(ctx, "autolock")
	view.Repeat(ctx, followPeriod, func() {
		ctx, cancel := context.WithTimeout(ctx, renewTimeout)
		defer cancel()
		spec := view.Settings()
		if wish := (lockWish{spec.Encryption.Autolock, spec.Encryption.UnlockByTPM, spec.Encryption.UnlockKeyGeneration}); done == nil || *done != wish {
			err := f.lock(ctx, wish, sealedPCRs(spec.Attestation))
			encrypted, sealed := f.vault.Encrypted()
			if status = nil; wish.on || encrypted {
				status = &clusterapi.LockStatus{Encrypted: encrypted, UnlockKeyGeneration: wish.generation, TPM: sealed != nil}
			}
			if complain(err); err == nil || errors.As(err, new(unsealable)) {
				done = &wish
			}
			if err != nil && status != nil {
				status.Message = err.Error()
			}
		}
		if self := view.Member(f.Settings.NodeName); self != nil {
			if was := self.Status.Lock; (was == nil) != (status == nil) || (was != nil && *was != *status) {
				complain(f.roster.PatchMember(ctx, self.Name, "status", "lock", status))
			}
		}
	})
}

// unsealable says why keys that have been locked will need the unlock key, although the TPM was to give it.
type unsealable struct{ error }

func (u unsealable) Error() string { return "locked, but its TPM cannot unlock it: " + u.error.Error() }

func (f *follower) lock(ctx context.Context, wish lockWish, pcrs []uint) error {
	if encrypted, _ := f.vault.Encrypted(); !wish.on && !encrypted {
		return nil
	} else if !wish.on {
		return errors.Join(f.vault.Decrypt(), f.moveClientFolder(ctx))
	}
	if mounts, err := host.Mounts(f.Dir.Keys()); err != nil || len(mounts) == 0 {
		return errors.Join(err, errors.New("autolock needs root, which alone can keep the keys that are in use off the disk"))
	}
	key, err := f.roster.UnlockKey(ctx)
	if err != nil {
		return err
	}
	var sealed *attest.Sealed
	var tpmErr error
	if wish.tpm {
		var tpm attest.TPM
		if tpm, tpmErr = f.sealingTPM(); tpmErr == nil {
			sealed, tpmErr = tpm.Seal([]byte(key), pcrs)
		}
	}
	if err := f.vault.Encrypt(key, sealed); err != nil {
		return err
	}
	if err := errors.Join(f.record.change(func(r *record) { r.Kubeconfig = "" }), f.moveClientFolder(ctx)); err != nil || tpmErr == nil {
		return err
	}
	return unsealable{tpmErr}
}

// sealedPCRs are the registers that the policy looks at, else the firmware's. The cluster's own is
// left out, since it differs between a boot and a restart of the supervisor.
func sealedPCRs(policy clusterapi.AttestationPolicy) (pcrs []uint) {
	for _, state := range policy.States {
		for name := range state.PCRs {
			if pcr, err := strconv.Atoi(name); err == nil && pcr >= 0 && pcr < attest.ClusterPCR {
				pcrs = append(pcrs, uint(pcr))
			}
		}
	}
	if len(pcrs) == 0 {
		return []uint{0, 1, 2, 3, 4, 5, 6, 7}
	}
	return slices.Compact(slices.Sorted(slices.Values(pcrs)))
}

// moveClientFolder writes the credentials again if autolock has just gone on or off.
func (f *follower) moveClientFolder(ctx context.Context) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	if _, moved, err := f.clientFolder(); err != nil || (!moved && exists(f.Dir.PasswordFile())) {
		return err
	}
	if err := f.writeKubeconfig(); err != nil {
		return err
	}
	return f.connectClients(ctx, f.roster.Kube)
}
