package attest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
	"github.com/google/go-tpm/tpm2/transport/linuxtpm"
	"github.com/google/go-tpm/tpm2/transport/linuxudstpm"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/nodepb"
)

// Device is the kernel's TPM, behind its resource manager.
const Device = "/dev/tpmrm0"

// TPM is the path of a device or of a software TPM's socket. Nothing is stored
// in it: both keys are derived anew from its endorsement seed for each use.
type TPM string

// busy keeps this process within the three objects that a TPM must be able to hold.
var busy sync.Mutex

var attestationTemplate = tpm2.TPMTPublic{
	Type: tpm2.TPMAlgECC, NameAlg: tpm2.TPMAlgSHA256,
	ObjectAttributes: tpm2.TPMAObject{
		FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true, UserWithAuth: true, NoDA: true, Restricted: true, SignEncrypt: true,
	},
	Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
		CurveID: tpm2.TPMECCNistP256,
		Scheme: tpm2.TPMTECCScheme{
			Scheme:  tpm2.TPMAlgECDSA,
			Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA256}),
		},
	}),
}

func (t TPM) use(work func(transport.TPM) error) error {
	busy.Lock()
	defer busy.Unlock()
	open := linuxtpm.Open
	if info, err := os.Stat(string(t)); err == nil && info.Mode()&fs.ModeSocket != 0 {
		open = linuxudstpm.Open
	}
	device, err := open(string(t))
	if err == nil {
		err = work(device)
		_ = device.Close()
	}
	if err != nil {
		return fmt.Errorf("use the TPM at %s: %w", t, err)
	}
	return nil
}

func (t TPM) withKeys(work func(device transport.TPM, endorsement, attestation *tpm2.CreatePrimaryResponse) error) error {
	return t.use(func(device transport.TPM) error {
		var keys []*tpm2.CreatePrimaryResponse
		for _, template := range []tpm2.TPMTPublic{tpm2.ECCEKTemplate, attestationTemplate} {
			key, err := tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHEndorsement, InPublic: tpm2.New2B(template)}.Execute(device)
			if err != nil {
				return fmt.Errorf("derive a key: %w", err)
			}
			defer func() { _, _ = tpm2.FlushContext{FlushHandle: key.ObjectHandle}.Execute(device) }()
			keys = append(keys, key)
		}
		return work(device, keys[0], keys[1])
	})
}

func named(key *tpm2.CreatePrimaryResponse) tpm2.NamedHandle {
	return tpm2.NamedHandle{Handle: key.ObjectHandle, Name: key.Name}
}

// readPCRs asks twice, because a TPM returns eight at a time.
func readPCRs(device transport.TPM) ([][]byte, error) {
	var values [][]byte
	for _, half := range [][]byte{{0xff, 0, 0}, {0, 0xff, 0}} {
		read, err := tpm2.PCRRead{PCRSelectionIn: tpm2.TPMLPCRSelection{
			PCRSelections: []tpm2.TPMSPCRSelection{{Hash: tpm2.TPMAlgSHA256, PCRSelect: half}},
		}}.Execute(device)
		if err != nil {
			return nil, err
		}
		for _, value := range read.PCRValues.Digests {
			values = append(values, value.Buffer)
		}
	}
	if len(values) != pcrCount {
		return nil, errors.New("it has no SHA-256 bank of PCRs; turn that on in the firmware's settings")
	}
	return values, nil
}

// PCRs returns registers 0 to 15.
func (t TPM) PCRs() (values [][]byte, err error) {
	err = t.use(func(device transport.TPM) (err error) {
		values, err = readPCRs(device)
		return err
	})
	return values, err
}

// Extend measures data into a register.
func (t TPM) Extend(pcr int, data []byte) error {
	return t.use(func(device transport.TPM) error {
		_, err := tpm2.PCREvent{
			PCRHandle: tpm2.AuthHandle{Handle: tpm2.TPMHandle(pcr), Auth: tpm2.PasswordAuth(nil)},
			EventData: tpm2.TPM2BEvent{Buffer: data},
		}.Execute(device)
		return err
	})
}

// EndorsementKey returns the fingerprint of the TPM's ECC endorsement key.
func (t TPM) EndorsementKey() (fingerprint clusterapi.Fingerprint, err error) {
	err = t.withKeys(func(_ transport.TPM, endorsement, _ *tpm2.CreatePrimaryResponse) error {
		_, fingerprint, err = parseEndorsementKey(endorsement.OutPublic.Bytes())
		return err
	})
	return fingerprint, err
}

// Quote vouches for tlsKey, a SubjectPublicKeyInfo in DER, and the present PCRs.
func (t TPM) Quote(tlsKey, nonce []byte) (response *nodepb.QuoteResponse, err error) {
	err = t.withKeys(func(device transport.TPM, endorsement, attestation *tpm2.CreatePrimaryResponse) error {
		// The kernel may extend a register at any time, as IMA does, and then the values do not fit the quote.
		for range 5 {
			values, err := readPCRs(device)
			if err != nil {
				return err
			}
			quote, err := tpm2.Quote{
				SignHandle: named(attestation), QualifyingData: tpm2.TPM2BData{Buffer: binding(tlsKey, nonce)},
				InScheme: tpm2.TPMTSigScheme{Scheme: tpm2.TPMAlgNull}, PCRSelect: quoted,
			}.Execute(device)
			if err != nil {
				return err
			}
			response = &nodepb.QuoteResponse{
				EndorsementKey: endorsement.OutPublic.Bytes(), AttestationKey: attestation.OutPublic.Bytes(),
				Quote: quote.Quoted.Bytes(), Signature: tpm2.Marshal(quote.Signature), Pcrs: values,
			}
			if checkQuoted(response, binding(tlsKey, nonce)) == nil {
				return nil
			}
		}
		return errors.New("its PCRs keep changing")
	})
	return response, err
}

// Activate decrypts a verifier's secret.
func (t TPM) Activate(request *nodepb.ActivateRequest) (secret []byte, err error) {
	// The standard endorsement key is usable by whoever may use its hierarchy.
	policy := tpm2.Policy(tpm2.TPMAlgSHA256, 16, func(device transport.TPM, session tpm2.TPMISHPolicy, nonce tpm2.TPM2BNonce) error {
		_, err := tpm2.PolicySecret{AuthHandle: tpm2.TPMRHEndorsement, PolicySession: session, NonceTPM: nonce}.Execute(device)
		return err
	})
	err = t.withKeys(func(device transport.TPM, endorsement, attestation *tpm2.CreatePrimaryResponse) error {
		activated, err := tpm2.ActivateCredential{
			ActivateHandle: named(attestation),
			KeyHandle:      tpm2.AuthHandle{Handle: endorsement.ObjectHandle, Name: endorsement.Name, Auth: policy},
			CredentialBlob: tpm2.TPM2BIDObject{Buffer: request.GetCredential()},
			Secret:         tpm2.TPM2BEncryptedSecret{Buffer: request.GetSeed()},
		}.Execute(device)
		if err == nil {
			secret = activated.CertInfo.Buffer
		}
		return err
	})
	return secret, err
}
