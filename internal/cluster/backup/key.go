package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"filippo.io/age"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// NewKey writes a private key to a new file, as age-keygen does, and returns its recipient.
func NewKey(path string) (recipient string, err error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s exists, and may be the only key to a backup; name another file", path)
	} else if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(file, "# public key: %s\n%s\n", identity.Recipient(), identity)
	return identity.Recipient().String(), errors.Join(err, file.Sync(), file.Close())
}

// ReadKey reads a file of private keys.
func ReadKey(path string) ([]age.Identity, error) {
	data, err := datadir.ReadText(path)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("age1")) {
		return nil, fmt.Errorf("%s holds a public key; give the file that 'slipway cluster backup keygen' was told to write", path)
	}
	identities, err := age.ParseIdentities(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s is not a key that 'slipway cluster backup keygen' or age-keygen wrote: %w", path, err)
	}
	return identities, nil
}

// CheckRecipients returns an error unless a backup can be encrypted to all of them.
func CheckRecipients(recipients []string) error {
	_, err := parseRecipients(recipients)
	return err
}

// parseRecipients quotes none of them, since a private key may have been given by mistake.
func parseRecipients(recipients []string) (parsed []age.Recipient, err error) {
	if len(recipients) == 0 {
		return nil, errors.New("a backup needs a recipient; 'slipway cluster backup keygen FILE' prints one, to give with --recipient")
	}
	for i, text := range recipients {
		one, err := age.ParseRecipients(strings.NewReader(text))
		if err != nil || len(one) != 1 || !strings.HasPrefix(text, "age1") {
			return nil, fmt.Errorf("recipient %d is not a public key of age, such as 'slipway cluster backup keygen' prints; give the key itself, which begins with age1, and not its file", i+1)
		}
		if postQuantum(text) != postQuantum(recipients[0]) {
			return nil, errors.New("age does not mix post-quantum recipients with others")
		}
		parsed = append(parsed, one[0])
	}
	return parsed, nil
}

func postQuantum(recipient string) bool { return strings.HasPrefix(recipient, "age1pq1") }

// passingKey makes a key that can stand beside a recipient, and is never stored.
func passingKey(beside string) (age.Identity, string, error) {
	if postQuantum(beside) {
		identity, err := age.GenerateHybridIdentity()
		if err != nil {
			return nil, "", err
		}
		return identity, identity.Recipient().String(), nil
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, "", err
	}
	return identity, identity.Recipient().String(), nil
}
