package docker

import (
	"math"

	"github.com/moby/moby/api/types/swarm"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/service/manage"
)

func tlsInfo(keys clusterapi.KeysStatus) swarm.TLSInfo {
	root, err := pki.ParseCertificate(keys.Root)
	if err != nil {
		return swarm.TLSInfo{}
	}
	return swarm.TLSInfo{TrustRoot: keys.Root, CertIssuerSubject: root.RawSubject, CertIssuerPublicKey: root.RawSubjectPublicKeyInfo}
}

// withRoots returns nodeOut for a list from which docker tells how far a rotation has come.
func (c *call) withRoots(leader string) func(manage.Node) swarm.Node {
	settings, err := c.session.Roster.Settings(c)
	return func(n manage.Node) swarm.Node {
		out := nodeOut(n, leader)
		if err != nil {
			return out // The caller may not read the settings.
		}
		keys := settings.Status.Keys
		info, step, done := tlsInfo(keys), clusterapi.StepTrust, n.Machine.KeysRevision >= keys.Revision
		if keys.Rotation != nil && keys.Rotation.Kind == clusterapi.RotateCA {
			step = keys.Rotation.Step
		}
		switch {
		case !roster.CAPending(settings) || (step == clusterapi.StepDrop && done):
		case step == clusterapi.StepTrust || (step == clusterapi.StepUse && !done):
			info = swarm.TLSInfo{}
		default:
			info.TrustRoot = ""
		}
		out.Description.TLSInfo = info
		return out
	}
}

func keysOut(out *swarm.Spec, s clusterapi.SettingsSpec) {
	out.EncryptionConfig.AutoLockManagers, out.CAConfig.ForceRotate = s.Encryption.Autolock, uint64(s.CA.Generation)
	if external := s.CA.External; external != nil {
		for _, url := range external.URLs {
			out.CAConfig.ExternalCAs = append(out.CAConfig.ExternalCAs, &swarm.ExternalCA{
				Protocol: swarm.ExternalCAProtocolCFSSL, URL: url, CACert: external.CACert, Options: map[string]string{"profile": external.Profile, "label": external.Label},
			})
		}
	}
}

// externalIn takes several addresses of one CA.
func externalIn(given []*swarm.ExternalCA) (external *clusterapi.ExternalCA, err error) {
	for _, ca := range given {
		if ca == nil || ca.Protocol != swarm.ExternalCAProtocolCFSSL {
			return nil, fault.Invalid.Errorf("the protocol of an external CA must be cfssl")
		}
		this := &clusterapi.ExternalCA{Profile: ca.Options["profile"], Label: ca.Options["label"]}
		if this.CACert, err = pki.AuthorityCertificate(ca.CACert); err != nil {
			return nil, fault.Invalid.Errorf("the certificate of the external CA: %w", err)
		}
		for option := range ca.Options {
			if option != "profile" && option != "label" {
				return nil, fault.Invalid.Errorf("%.40q is no option of an external CA; there are profile and label", option)
			}
		}
		if external == nil {
			external = this
		} else if this.CACert != external.CACert || this.Profile != external.Profile || this.Label != external.Label {
			return nil, fault.Invalid.Errorf("the external CAs must differ in their URLs alone")
		}
		external.URLs = append(external.URLs, ca.URL)
	}
	return external, nil
}

// keysIn may store a supplied root or a new unlock key, so it is called last.
func (c *call) keysIn(settings *clusterapi.ClusterSettings, in swarm.Spec) (err error) {
	spec, ca, newKey := &settings.Spec, in.CAConfig, c.flag("rotateManagerUnlockKey")
	if spec.CA.External, err = externalIn(ca.ExternalCAs); err != nil {
		return err
	}
	var root *pki.Pair
	switch {
	case newKey && !in.EncryptionConfig.AutoLockManagers:
		return fault.Precondition.Errorf("there is no unlock key to rotate while autolock is off")
	case ca.SigningCAKey != "":
		root = &pki.Pair{Cert: ca.SigningCACert, Key: ca.SigningCAKey}
	case ca.SigningCACert != "" && !pki.SameRoot(spec.CA.External, &clusterapi.ExternalCA{CACert: ca.SigningCACert}):
		return fault.Invalid.Errorf("a new root needs its key, or an external CA that signs under it")
	case spec.CA.External != nil && pki.SameRoot(spec.CA.External, &clusterapi.ExternalCA{CACert: settings.Status.Keys.Root}):
		return fault.Invalid.Errorf("an external CA needs a root of its own; name it with 'docker swarm ca --rotate --ca-cert'")
	}
	if root != nil || int64(min(ca.ForceRotate, math.MaxInt64)) > spec.CA.Generation {
		c.Notef("began to rotate the authorities")
		if err := c.session.Roster.AskForRoots(c, settings, root); err != nil {
			return err
		}
	}
	if in.EncryptionConfig.AutoLockManagers && (newKey || !spec.Encryption.Autolock) {
		c.Notef("made a new unlock key")
		return c.session.Roster.NewUnlockKey(c, settings)
	}
	spec.Encryption.Autolock = in.EncryptionConfig.AutoLockManagers
	return nil
}

func showUnlockKey(c *call) error {
	var out struct{ UnlockKey string }
	settings, err := c.session.Roster.Settings(c)
	if err == nil && settings.Spec.Encryption.Autolock {
		out.UnlockKey, err = c.session.Roster.UnlockKey(c)
	}
	if err != nil {
		return err
	}
	return c.reply(out)
}
