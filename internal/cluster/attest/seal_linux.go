package attest

import (
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
)

// Sealed is a secret that one TPM gives back while some of its registers hold what they held when it was sealed.
type Sealed struct {
	PCRs    []uint `json:"pcrs"`
	Public  []byte `json:"public"`
	Private []byte `json:"private"`
}

func (s Sealed) policy(device transport.TPM, session tpm2.TPMISHPolicy, _ tpm2.TPM2BNonce) error {
	_, err := tpm2.PolicyPCR{PolicySession: session, Pcrs: tpm2.TPMLPCRSelection{
		PCRSelections: []tpm2.TPMSPCRSelection{{Hash: tpm2.TPMAlgSHA256, PCRSelect: tpm2.PCClientCompatible.PCRs(s.PCRs...)}},
	}}.Execute(device)
	return err
}

// withStorageKey gives work the option by which a session keeps a secret off the TPM's bus.
func (t TPM) withStorageKey(work func(device transport.TPM, parent tpm2.NamedHandle, salted tpm2.AuthOption) error) error {
	return t.use(func(device transport.TPM) error {
		key, err := tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(tpm2.ECCSRKTemplate)}.Execute(device)
		if err != nil {
			return fmt.Errorf("derive the storage key: %w", err)
		}
		defer func() { _, _ = tpm2.FlushContext{FlushHandle: key.ObjectHandle}.Execute(device) }()
		public, err := key.OutPublic.Contents()
		if err != nil {
			return err
		}
		return work(device, named(key), tpm2.Salted(key.ObjectHandle, *public))
	})
}

// Seal binds a secret of at most 128 bytes to the present values of pcrs.
func (t TPM) Seal(secret []byte, pcrs []uint) (*Sealed, error) {
	sealed := &Sealed{PCRs: pcrs}
	err := t.withStorageKey(func(device transport.TPM, parent tpm2.NamedHandle, salted tpm2.AuthOption) error {
		trial, end, err := tpm2.PolicySession(device, tpm2.TPMAlgSHA256, 16, tpm2.Trial())
		if err != nil {
			return err
		}
		policyErr := sealed.policy(device, trial.Handle(), tpm2.TPM2BNonce{})
		digest, err := tpm2.PolicyGetDigest{PolicySession: trial.Handle()}.Execute(device)
		if err := errors.Join(policyErr, err, end()); err != nil {
			return err
		}
		made, err := tpm2.Create{
			ParentHandle: tpm2.AuthHandle{Handle: parent.Handle, Name: parent.Name, Auth: tpm2.HMAC(tpm2.TPMAlgSHA256, 16, salted, tpm2.AESEncryption(128, tpm2.EncryptIn))},
			InSensitive: tpm2.TPM2BSensitiveCreate{Sensitive: &tpm2.TPMSSensitiveCreate{
				Data: tpm2.NewTPMUSensitiveCreate(&tpm2.TPM2BSensitiveData{Buffer: secret}),
			}},
			InPublic: tpm2.New2B(tpm2.TPMTPublic{
				Type: tpm2.TPMAlgKeyedHash, NameAlg: tpm2.TPMAlgSHA256, AuthPolicy: digest.PolicyDigest,
				ObjectAttributes: tpm2.TPMAObject{FixedTPM: true, FixedParent: true, AdminWithPolicy: true, NoDA: true},
			}),
		}.Execute(device)
		if err == nil {
			sealed.Public, sealed.Private = made.OutPublic.Bytes(), made.OutPrivate.Buffer
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return sealed, nil
}

// Unseal undoes Seal.
func (t TPM) Unseal(sealed Sealed) (secret []byte, err error) {
	err = t.withStorageKey(func(device transport.TPM, parent tpm2.NamedHandle, salted tpm2.AuthOption) error {
		object, err := tpm2.Load{
			ParentHandle: parent, InPublic: tpm2.BytesAs2B[tpm2.TPMTPublic](sealed.Public), InPrivate: tpm2.TPM2BPrivate{Buffer: sealed.Private},
		}.Execute(device)
		if err != nil {
			return fmt.Errorf("another TPM sealed the key: %w", err)
		}
		defer func() { _, _ = tpm2.FlushContext{FlushHandle: object.ObjectHandle}.Execute(device) }()
		opened, err := tpm2.Unseal{ItemHandle: tpm2.AuthHandle{
			Handle: object.ObjectHandle, Name: object.Name,
			Auth: tpm2.Policy(tpm2.TPMAlgSHA256, 16, sealed.policy, salted, tpm2.AESEncryption(128, tpm2.EncryptOut)),
		}}.Execute(device)
		if errors.Is(err, tpm2.TPMRCPolicyFail) {
			return fmt.Errorf("one of the PCRs %v differs from when the key was sealed", sealed.PCRs)
		} else if err == nil {
			secret = opened.OutData.Buffer
		}
		return err
	})
	return secret, err
}
