//go:build linux

package controlplane_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func TestAdminHasRightsWithoutSystemMasters(t *testing.T) {
	client := kubernetes.NewForConfigOrDie(testcluster.Shared(t))
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if user := review.Status.UserInfo; user.Username != controlplane.AdminUser || slices.Contains(user.Groups, "system:masters") {
		t.Errorf("the administrator is %+v", user)
	}
	if _, err := client.CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Error(err)
	}
}

func TestAPIServerRefusesOthers(t *testing.T) {
	plane := testcluster.SharedControlPlane(t)
	keys := plane.Manager.Keys
	as := func(by pki.Authority, name string) *rest.Config {
		pair, err := by.Issue(pki.Subject{Name: name, Client: true})
		if err != nil {
			t.Fatal(err)
		}
		return pki.Access{Server: plane.Config.Host, Trust: keys.Serving.Bundle, Pair: pair}.RESTConfig()
	}
	for name, test := range map[string]struct {
		config  *rest.Config
		refused func(error) bool
	}{
		"anonymous":         {rest.AnonymousClientConfig(plane.Config), apierrors.IsUnauthorized},
		"etcd authority":    {as(keys.Etcd, controlplane.AdminUser), apierrors.IsUnauthorized},
		"serving authority": {as(keys.Serving, controlplane.AdminUser), apierrors.IsUnauthorized},
		"Slipway authority": {as(keys.SlipwayClient, controlplane.AdminUser), apierrors.IsUnauthorized},
		"the scheduler":     {as(keys.Client, "system:kube-scheduler"), apierrors.IsForbidden},
	} {
		_, err := kubernetes.NewForConfigOrDie(test.config).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
		if !test.refused(err) {
			t.Errorf("%s listed Secrets: error %v", name, err)
		}
	}
}

func TestEtcdWantsItsOwnAuthority(t *testing.T) {
	manager := testcluster.SharedControlPlane(t).Manager
	address := fmt.Sprintf("127.0.0.1:%d/health", manager.Ports.Etcd)
	call := func(by pki.Authority) error {
		pair, _ := by.Issue(pki.Subject{Name: "test", Client: true})
		certificate, err := pair.TLS()
		if err != nil {
			t.Fatal(err)
		}
		return supervisor.HTTPProbe("https://"+address, &tls.Config{RootCAs: manager.Keys.Etcd.Pool(), Certificates: []tls.Certificate{certificate}})(t.Context())
	}
	if err := call(manager.Keys.Etcd); err != nil {
		t.Errorf("etcd refused its own client: %v", err)
	}
	if call(manager.Keys.Client) == nil {
		t.Error("etcd accepted a Kubernetes client")
	}
	if supervisor.HTTPProbe("http://"+address, nil)(t.Context()) == nil {
		t.Error("etcd answered in plaintext")
	}
}

func TestSecretsAreEncryptedAndSurviveARestart(t *testing.T) {
	plane := testcluster.New(t)
	client := kubernetes.NewForConfigOrDie(plane.Config).CoreV1()
	secret, public := rand.Text(), rand.Text()
	meta := metav1.ObjectMeta{Name: "planted"}
	if _, err := client.Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"k": secret}}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if _, err := client.ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"k": public}}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	plane.Stop()

	foundPublic := false
	err := filepath.WalkDir(plane.Manager.Dir.Path(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		foundPublic = foundPublic || bytes.Contains(data, []byte(public))
		if bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s holds the Secret in the clear", path)
		}
		if info, _ := entry.Info(); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	})
	if err != nil || !foundPublic {
		t.Fatalf("the search did not even find the ConfigMap: %v", err)
	}

	plane.Restart(t)
	got, err := client.Secrets("default").Get(t.Context(), "planted", metav1.GetOptions{})
	if err != nil || string(got.Data["k"]) != secret {
		t.Errorf("after a restart the Secret is %v, error %v", got, err)
	}
}

func TestNoNewKeysForOldData(t *testing.T) {
	dir := datadir.Dir(t.TempDir())
	if err := os.MkdirAll(dir.Path("etcd", "member"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := controlplane.OpenKeyring(dir); err == nil || !strings.Contains(err.Error(), "keyring.json is missing") {
		t.Errorf("error %v", err)
	}
}
