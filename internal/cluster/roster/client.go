package roster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"slipway.dev/slipway/internal/cluster/pki"
)

// RenewClient gets a new key and certificate for the subject of old. It needs the right to approve the request.
func (r *Roster) RenewClient(ctx context.Context, old *x509.Certificate) (pki.Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pki.Pair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return pki.Pair{}, err
	}
	text, err := cert.MakeCSRFromTemplate(key, &x509.CertificateRequest{RawSubject: old.RawSubject})
	if err != nil {
		return pki.Pair{}, err
	}
	requests := r.Kube.CertificatesV1().CertificateSigningRequests()
	request, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "slipway-kubeconfig-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: text, SignerName: certificatesv1.KubeAPIServerClientSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return pki.Pair{}, fmt.Errorf("ask for a certificate: %w", err)
	}
	name := request.Name
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "RenewedByHolder"}}
	if _, err := requests.UpdateApproval(ctx, name, request, metav1.UpdateOptions{}); err != nil {
		return pki.Pair{}, fmt.Errorf("approve the request %s: %w", name, err)
	}
	pair := pki.Pair{Key: string(keyPEM)}
	err = await(ctx, func(string) {}, func() (string, error) {
		request, err := requests.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		if pair.Cert = string(request.Status.Certificate); pair.Cert == "" {
			return "the controller manager has not signed " + name, nil
		}
		return "", nil
	})
	return pair, err
}
