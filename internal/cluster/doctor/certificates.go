package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	notice    = 30 * 24 * time.Hour
	backdated = time.Hour // by which our certificates begin before they are issued

	renewRemedy = "restart Slipway on that machine, which gets it new ones; its logs/supervisor.log says why they were not renewed"
	clockRemedy = "set the clocks by NTP, as with 'sudo timedatectl set-ntp true'"
)

// Held is a certificate, and where it is in use.
type Held struct {
	*x509.Certificate
	Where  string
	Remedy string // if restarting a machine is none
}

// ParseHeld returns the certificates in PEM text.
func ParseHeld(text []byte, where, remedy string) (held []Held) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			held = append(held, Held{certificate, where, remedy})
		}
	}
	return held
}

// HeldIn reads the certificates and kubeconfigs beneath a folder.
func HeldIn(folder string) (held []Held, err error) {
	err = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		kind := filepath.Ext(path)
		if err != nil || (kind != ".crt" && kind != ".pem" && kind != ".kubeconfig") {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil || kind != ".kubeconfig" {
			held = append(held, ParseHeld(data, path, "")...)
			return err
		}
		config, err := clientcmd.Load(data)
		if err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		for _, user := range config.AuthInfos {
			held = append(held, ParseHeld(user.ClientCertificateData, path, "")...)
		}
		for _, cluster := range config.Clusters {
			held = append(held, ParseHeld(cluster.CertificateAuthorityData, path, "")...)
		}
		return nil
	})
	return held, err
}

// Served returns the certificate that a port presents. It trusts nothing and sends nothing, so an expired one can be read.
func Served(ctx context.Context, address, what string) ([]Held, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var held []Held
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		held = []Held{{Certificate: state.PeerCertificates[0], Where: what + " at " + address}}
		return nil
	}}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	// The server may go on to refuse a caller with no certificate.
	if held != nil {
		return held, nil
	}
	return nil, err
}

// CheckCertificates reports those that are not valid, or have less left than 30 days and a sixth of their life.
// Renewal is due when half is left.
func CheckCertificates(held []Held, now time.Time) []Finding {
	if len(held) == 0 {
		return nil
	}
	slices.SortStableFunc(held, func(a, b Held) int { return a.NotAfter.Compare(b.NotAfter) })
	var findings []Finding
	seen := map[string]bool{}
	for _, h := range held {
		if seen[string(h.Raw)] {
			continue
		}
		seen[string(h.Raw)] = true
		life, left := h.NotAfter.Sub(h.NotBefore), h.NotAfter.Sub(now)
		if life > backdated {
			life -= backdated
		}
		remedy, name := h.Remedy, fmt.Sprintf("the certificate %q of %s", h.Subject.CommonName, h.Where)
		if h.IsCA {
			remedy = "replace the authorities with 'slipway cluster ca rotate'"
		} else if remedy == "" {
			remedy = renewRemedy
		}
		switch {
		case now.Before(h.NotBefore):
			findings = append(findings, Certificates.Found(Problem, clockRemedy, "%s is not valid for another %s", name, duration.HumanDuration(h.NotBefore.Sub(now))))
		case left <= 0:
			findings = append(findings, Certificates.Found(Problem, remedy, "%s expired %s ago", name, duration.HumanDuration(-left)))
		case left < min(life/6, notice):
			findings = append(findings, Certificates.Found(Problem, remedy, "%s expires in %s", name, duration.HumanDuration(left)))
		}
	}
	return Certificates.Or(findings, "the first of %d expires in %s", len(seen), duration.HumanDuration(held[0].NotAfter.Sub(now)))
}
