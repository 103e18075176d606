package attest

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/google/go-tpm/tpm2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/nodepb"
)

// ErrNoTPM is returned by Challenge for a machine that says it has none.
var ErrNoTPM = errors.New("the machine has no TPM")

// ErrFalse is in the errors of Challenge that come from the machine's answers, and not from reaching it.
var ErrFalse = errors.New("attestation failed")

// Proof is what a TPM has shown of the holder of a TLS key. Whether that is to be trusted is for Match to say.
type Proof struct {
	EndorsementKey clusterapi.Fingerprint
	PCRs           [][]byte
	// ClusterID is only the machine's word. ClusterPCR bears it out, or not.
	ClusterID []byte
}

// Challenge has a machine attest. tlsKey is the SubjectPublicKeyInfo to which the connection is pinned.
func Challenge(ctx context.Context, machine nodepb.NodeClient, tlsKey []byte) (Proof, error) {
	nonce, secret := random(), random()
	quote, err := machine.Quote(ctx, &nodepb.QuoteRequest{Nonce: nonce})
	if status.Code(err) == codes.NotFound {
		return Proof{}, ErrNoTPM
	} else if err != nil {
		return Proof{}, answerError(err)
	}
	fingerprint, challenge, err := check(quote, binding(tlsKey, nonce), secret)
	if err != nil {
		return Proof{}, fmt.Errorf("%w: %w", ErrFalse, err)
	}
	answer, err := machine.Activate(ctx, challenge)
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled {
		return Proof{}, err
	}
	if subtle.ConstantTimeCompare(answer.GetSecret(), secret) != 1 {
		return Proof{}, fmt.Errorf("%w: the key that signed the quote is not in the TPM of the endorsement key", ErrFalse)
	}
	return Proof{EndorsementKey: fingerprint, PCRs: quote.GetPcrs(), ClusterID: quote.GetClusterId()}, nil
}

func answerError(err error) error {
	if status.Code(err) == codes.Internal {
		return fmt.Errorf("%w: %s", ErrFalse, status.Convert(err).Message())
	}
	return err
}

func random() []byte {
	value := make([]byte, NonceSize)
	_, _ = rand.Read(value) // it cannot fail
	return value
}

// check verifies a quote, and encrypts secret for the TPM that the quote names.
func check(quote *nodepb.QuoteResponse, bound, secret []byte) (clusterapi.Fingerprint, *nodepb.ActivateRequest, error) {
	endorsement, fingerprint, err := parseEndorsementKey(quote.GetEndorsementKey())
	if err != nil {
		return "", nil, err
	}
	attestation, err := tpm2.Unmarshal[tpm2.TPMTPublic](quote.GetAttestationKey())
	if err != nil {
		return "", nil, fmt.Errorf("read the attestation key: %w", err)
	}
	// Any other key would sign a quote that the host made up.
	if a := attestation.ObjectAttributes; !a.Restricted || !a.SignEncrypt || a.Decrypt || !a.FixedTPM || !a.SensitiveDataOrigin || attestation.NameAlg != tpm2.TPMAlgSHA256 {
		return "", nil, errors.New("the attestation key is not a restricted signing key that was made in the TPM")
	}
	if err := checkSignature(attestation, quote); err != nil {
		return "", nil, err
	}
	if err := checkQuoted(quote, bound); err != nil {
		return "", nil, err
	}
	name, nameErr := tpm2.ObjectName(attestation)
	recipient, err := tpm2.ImportEncapsulationKey(endorsement)
	if err := errors.Join(nameErr, err); err != nil {
		return "", nil, err
	}
	challenge := new(nodepb.ActivateRequest)
	challenge.Credential, challenge.Seed, err = tpm2.CreateCredential(rand.Reader, recipient, name.Buffer, secret)
	return fingerprint, challenge, err
}

// parseEndorsementKey takes only the point from the machine. The rest is the standard template's.
func parseEndorsementKey(data []byte) (*tpm2.TPMTPublic, clusterapi.Fingerprint, error) {
	given, err := tpm2.Unmarshal[tpm2.TPMTPublic](data)
	if err != nil || given.Type != tpm2.TPMAlgECC {
		return nil, "", errors.New("the endorsement key is not an ECC key")
	}
	public := tpm2.ECCEKTemplate
	public.Unique = given.Unique
	key, err := tpm2.Pub(public)
	if err != nil {
		return nil, "", fmt.Errorf("read the endorsement key: %w", err)
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return nil, "", fmt.Errorf("read the endorsement key: %w", err)
	}
	return &public, Fingerprint(der), nil
}

func checkSignature(attestation *tpm2.TPMTPublic, quote *nodepb.QuoteResponse) error {
	wrong := errors.New("the quote is not signed by the attestation key")
	key, keyErr := tpm2.Pub(*attestation)
	signature, err := tpm2.Unmarshal[tpm2.TPMTSignature](quote.GetSignature())
	public, ok := key.(*ecdsa.PublicKey)
	if keyErr != nil || err != nil || !ok {
		return wrong
	}
	pair, err := signature.Signature.ECDSA()
	if err != nil || !ecdsa.Verify(public, digest(quote.GetQuote()), new(big.Int).SetBytes(pair.SignatureR.Buffer), new(big.Int).SetBytes(pair.SignatureS.Buffer)) {
		return wrong
	}
	return nil
}

func checkQuoted(quote *nodepb.QuoteResponse, bound []byte) error {
	statement, err := tpm2.Unmarshal[tpm2.TPMSAttest](quote.GetQuote())
	if err != nil || statement.Magic != tpm2.TPMGeneratedValue || statement.Type != tpm2.TPMSTAttestQuote {
		return errors.New("what was signed is not a TPM's quote")
	}
	if !bytes.Equal(statement.ExtraData.Buffer, bound) {
		return errors.New("the quote was made for another nonce or TLS key, so it is replayed or relayed")
	}
	info, err := statement.Attested.Quote()
	if err != nil {
		return err
	}
	values := quote.GetPcrs()
	if len(values) != pcrCount || slices.ContainsFunc(values, func(value []byte) bool { return len(value) != len(bound) }) ||
		!bytes.Equal(tpm2.Marshal(info.PCRSelect), tpm2.Marshal(quoted)) || !bytes.Equal(info.PCRDigest.Buffer, digest(values...)) {
		return errors.New("the PCR values are not those that were quoted")
	}
	return nil
}
