// Package sops decrypts files in the format of SOPS whose data key is wrapped with age.
//
// It stands in for the SOPS library, which links the SDK of every cloud. Each
// value is sealed with AES-GCM and bound to its path, and a MAC covers all the
// values in order. Nothing is returned unless that MAC is present and right,
// and no error quotes a plaintext.
package sops

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"strings"
	"time"
)

const marker = "ENC[AES256_GCM,"

// Stanza is the data key as wrapped for one age recipient.
type Stanza struct {
	Recipient string `yaml:"recipient"`
	Wrapped   string `yaml:"enc"`
}

// Unwrap returns the data key from any one of the stanzas.
type Unwrap func([]Stanza) ([]byte, error)

// File is a decrypted file.
type File struct {
	Data []byte
	// Secrets are the strings that were encrypted.
	Secrets []string
}

// Options adjust Decrypt.
type Options struct {
	Unwrap Unwrap
	// Mask puts a placeholder in the place of each secret.
	Mask bool
}

// Placeholder stands for a masked string. It is also valid base64.
const Placeholder = "redacted"

// IsCiphertext reports whether a single value is still encrypted.
func IsCiphertext(value string) bool { return strings.HasPrefix(value, marker) }

// Suspect is a quick test that every encrypted file passes.
func Suspect(data []byte) bool { return bytes.Contains(data, []byte(marker)) }

// Decrypt tells YAML, JSON, dotenv, INI and binary files apart by their content.
// It returns nil for a file that is not encrypted. Lines must end in LF.
func Decrypt(name string, data []byte, options Options) (*File, error) {
	switch text := "\n" + string(data); {
	case !Suspect(data):
		return nil, nil
	case strings.Contains(text, "\nsops_lastmodified=") || strings.Contains(text, "\nsops_mac="):
		return decryptLines(data, false, options)
	case strings.Contains(text, "\n[sops]\n"):
		return decryptLines(data, true, options)
	case strings.Contains(text, "\nsops:") || strings.Contains(text, `"sops"`):
		return decryptTree(name, data, options)
	}
	return nil, nil
}

type keyGroup struct {
	Age []Stanza `yaml:"age"`
}

type metadata struct {
	keyGroup         `yaml:",inline"`
	Groups           []keyGroup `yaml:"key_groups"`
	LastModified     string     `yaml:"lastmodified"`
	MAC              string     `yaml:"mac"`
	MACOnlyEncrypted bool       `yaml:"mac_only_encrypted"`
}

// opener decrypts the values that one MAC covers.
type opener struct {
	metadata
	block cipher.Block
	sum   hash.Hash
}

func newOpener(m metadata, unwrap Unwrap) (*opener, error) {
	if len(m.Groups) == 1 {
		m.Age = append(m.Age, m.Groups[0].Age...)
	}
	switch {
	case len(m.Groups) > 1:
		return nil, errors.New("SOPS key_groups that split the key are not supported")
	case len(m.Age) == 0:
		return nil, errors.New("the file is encrypted with SOPS, but not for an age key; PGP, KMS and Vault keys are not supported")
	case m.MAC == "":
		return nil, errors.New("the SOPS metadata has no mac")
	}
	key, err := unwrap(m.Age)
	if err != nil {
		return nil, err
	}
	o := &opener{metadata: m, sum: sha512.New()}
	if o.block, err = aes.NewCipher(key); err != nil {
		return nil, errors.New("the SOPS data key has the wrong size")
	}
	if m.MACOnlyEncrypted {
		seed := sha256.Sum256([]byte("sops"))
		o.sum.Write(seed[:])
	}
	return o, nil
}

var sealed = regexp.MustCompile(`^ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:(\w+)\]$`)

func (o *opener) unseal(value, boundTo string) (plain, kind string, ok bool) {
	m := sealed.FindStringSubmatch(value)
	if m == nil {
		return "", "", false
	}
	data, err1 := base64.StdEncoding.DecodeString(m[1])
	nonce, err2 := base64.StdEncoding.DecodeString(m[2])
	tag, err3 := base64.StdEncoding.DecodeString(m[3])
	gcm, err4 := cipher.NewGCMWithNonceSize(o.block, len(nonce))
	if errors.Join(err1, err2, err3, err4) != nil {
		return "", "", false
	}
	opened, err := gcm.Open(nil, nonce, append(data, tag...), []byte(boundTo))
	return string(opened), m[4], err == nil
}

// value decrypts one value and adds it to the MAC. kind is "" for one that was in the clear.
func (o *opener) value(text string, path []string, line int) (plain, kind string, err error) {
	if !IsCiphertext(text) {
		if !o.MACOnlyEncrypted {
			o.sum.Write([]byte(text))
		}
		return text, "", nil
	}
	if strings.HasSuffix(text, ",type:comment]") {
		return "", "comment", nil
	}
	plain, kind, ok := o.unseal(text, strings.Join(path, ":")+":")
	if !ok {
		return "", "", fmt.Errorf("line %d: the value of %s does not decrypt: it was moved or edited without sops", line, strings.Join(path, "."))
	}
	o.sum.Write([]byte(plain))
	return plain, kind, nil
}

func (o *opener) verify() error {
	modified, err := time.Parse(time.RFC3339, o.LastModified)
	want, _, ok := o.unseal(o.MAC, modified.Format(time.RFC3339))
	if err != nil || !ok || subtle.ConstantTimeCompare([]byte(want), fmt.Appendf(nil, "%X", o.sum.Sum(nil))) != 1 {
		return errors.New("the SOPS MAC does not match: the file was edited without sops")
	}
	return nil
}
