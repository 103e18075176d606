package pki

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
)

// ErrWrongKey is returned for what was sealed under another key, or has been changed since.
var ErrWrongKey = errors.New("it was sealed under another key")

// Sealer encrypts for one purpose, under a key that it derives from a secret of full strength.
type Sealer struct {
	Secret, Purpose string
}

func (s Sealer) cipher() (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(s.Secret), nil, s.Purpose, secretKeySize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal encrypts and authenticates data.
func (s Sealer) Seal(data []byte) ([]byte, error) {
	aead, err := s.cipher()
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, data, nil), nil
}

// Open undoes Seal.
func (s Sealer) Open(sealed []byte) ([]byte, error) {
	aead, err := s.cipher()
	if err != nil {
		return nil, err
	}
	data, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return data, nil
}
