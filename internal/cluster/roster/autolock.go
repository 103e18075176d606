package roster

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
)

// unlockSecret is where the managers get the unlock key. On their disks it is encrypted by a key that it locks.
const unlockSecret = "slipway-unlock-key"

var unlockKeyForm = regexp.MustCompile(`SLWKEY-1-[0-9a-f]{64}\b`)

// FindUnlockKey returns the one key in text, which may be all that a command printed. Its error does not quote the text.
func FindUnlockKey(text string) (string, error) {
	switch keys := slices.Compact(unlockKeyForm.FindAllString(text, -1)); len(keys) {
	case 0:
		return "", errors.New("it holds no whole unlock key; one is SLWKEY-1- and 64 hex digits")
	case 1:
		return keys[0], nil
	}
	return "", errors.New("it holds several unlock keys; give one")
}

// UnlockKey returns the present key.
func (r *Roster) UnlockKey(ctx context.Context) (string, error) {
	secret, err := r.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, unlockSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", fault.NotFound.Errorf("there is no unlock key; 'slipway cluster autolock on' makes one")
	} else if err != nil {
		return "", fmt.Errorf("read the unlock key: %w", err)
	}
	key, err := FindUnlockKey(string(secret.Data["key"]))
	if err != nil {
		return "", fmt.Errorf("the Secret %s/%s: %w", metav1.NamespaceSystem, unlockSecret, err)
	}
	return key, nil
}

// NewUnlockKey stores a new key, and changes settings, which the caller then stores, so that the managers lock with it.
func (r *Roster) NewUnlockKey(ctx context.Context, settings *clusterapi.ClusterSettings) error {
	if settings.Status.Keys.Root == "" {
		return ErrForeign
	}
	random := make([]byte, 32)
	_, _ = rand.Read(random) // it cannot fail
	settings.Spec.Encryption.Autolock = true
	settings.Spec.Encryption.UnlockKeyGeneration++
	return r.putSecret(ctx, unlockSecret, map[string][]byte{"key": []byte("SLWKEY-1-" + hex.EncodeToString(random))})
}

// AwaitLocks returns once every manager that answers keeps its keys as wanted, with the names of those that do not answer.
func (r *Roster) AwaitLocks(ctx context.Context, wanted clusterapi.EncryptionSettings, progress func(string)) (absent []string, err error) {
	err = await(ctx, progress, func() (string, error) {
		nodes, err := r.List(ctx)
		absent = nil
		for _, n := range nodes {
			switch lock := n.Lock; {
			case n.Raft == nil:
			case !n.Raft.Reachable:
				absent = append(absent, n.Name)
			case lock != nil && lock.Message != "" && wanted.Autolock && lock.UnlockKeyGeneration == wanted.UnlockKeyGeneration:
				return "", fault.Precondition.Errorf("%s: %s", n.Name, lock.Message)
			case (lock != nil) != wanted.Autolock, lock != nil && (lock.UnlockKeyGeneration != wanted.UnlockKeyGeneration || lock.TPM != wanted.UnlockByTPM):
				return "waiting for " + n.Name, nil
			}
		}
		return "", err
	})
	return absent, err
}
