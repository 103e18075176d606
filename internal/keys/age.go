package keys

import (
	"bytes"
	"context"
	"fmt"

	"filippo.io/age"

	"slipway.dev/slipway/internal/store"
)

// The Secret and key that hold the age identities which decrypt SOPS files.
const (
	AgeSecret = "slipway-age"
	AgeKey    = "keys.txt"
)

// EnsureAge makes an age identity if there is none.
func EnsureAge(ctx context.Context, s *store.Store) error {
	return Edit(ctx, s, AgeSecret, func(data Data) error {
		if len(data[AgeKey]) > 0 {
			return nil
		}
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			return err
		}
		data[AgeKey] = fmt.Appendf(nil, "# public key: %s\n%s\n", identity.Recipient(), identity)
		return nil
	})
}

// AgeRecipients returns the public halves of the age identities.
func AgeRecipients(s *store.Store) ([]string, error) {
	identities, err := age.ParseIdentities(bytes.NewReader(Read(s, AgeSecret, AgeKey)))
	if err != nil {
		// The parser's message could quote a key.
		return nil, fmt.Errorf("%s of Secret %s is not a list of age identities", AgeKey, AgeSecret)
	}
	var recipients []string
	for _, identity := range identities {
		switch identity := identity.(type) {
		case *age.X25519Identity:
			recipients = append(recipients, identity.Recipient().String())
		case *age.HybridIdentity:
			recipients = append(recipients, identity.Recipient().String())
		}
	}
	return recipients, nil
}
