// Package attest proves with a TPM 2.0 which machine holds a TLS key, and how it booted.
//
// The machine quotes its PCRs with an attestation key, over the TLS key and the
// verifier's nonce. It then decrypts a secret that only a TPM holding both that
// key and the endorsement key can read. The verifier compares the endorsement key
// and the PCRs with reference values that the operator took beforehand; no
// vendor's certificate is consulted.
package attest

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"slipway.dev/slipway/internal/api/clusterapi"
)

const (
	// ClusterPCR is extended with the cluster ID on every boot.
	ClusterPCR = 15
	// NonceSize is the length of a verifier's nonce.
	NonceSize = 32

	pcrCount = 16
)

// quoted selects PCRs 0 to 15 of the SHA-256 bank. The higher ones can be reset without a reboot.
var quoted = tpm2.TPMLPCRSelection{PCRSelections: []tpm2.TPMSPCRSelection{{Hash: tpm2.TPMAlgSHA256, PCRSelect: []byte{0xff, 0xff, 0}}}}

// Fingerprint names a public key, given as a SubjectPublicKeyInfo in DER.
func Fingerprint(publicKey []byte) clusterapi.Fingerprint {
	return clusterapi.Fingerprint("sha256:" + hex.EncodeToString(digest(publicKey)))
}

// Extended returns what a PCR holds once the cluster ID has been measured into it.
func Extended(before, clusterID []byte) []byte { return digest(before, digest(clusterID)) }

func binding(tlsKey, nonce []byte) []byte { return digest(digest(tlsKey), nonce) }

func digest(parts ...[]byte) []byte {
	sum := sha256.Sum256(slices.Concat(parts...))
	return sum[:]
}
