package sops

import (
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
)

const (
	maxStanzas = 256
	maxWrapped = 8 << 10
)

// DataKey opens the first stanza that one of the identities fits. If there is none, it returns the recipients that it tried.
func DataKey(stanzas []Stanza, identities []age.Identity) (key []byte, tried []string, err error) {
	for _, stanza := range stanzas[:min(len(stanzas), maxStanzas)] {
		wrapped := io.LimitReader(strings.NewReader(stanza.Wrapped), maxWrapped)
		if plain, err := age.Decrypt(armor.NewReader(wrapped), identities...); err == nil {
			key, err = io.ReadAll(plain)
			return key, nil, err
		}
		tried = append(tried, stanza.Recipient)
	}
	if len(stanzas) > maxStanzas {
		return nil, tried, fmt.Errorf("the file is encrypted with SOPS for %d age recipients, and no key fits the first %d, which is the limit: "+
			"encrypt it for fewer, or list yours earlier", len(stanzas), maxStanzas)
	}
	return nil, tried, nil
}
