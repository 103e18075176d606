//go:build linux

package stack_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/source/sourcetest"
)

// overTCP points docker at the server's TLS port, with the certificates in a folder.
func (b bench) overTCP(t *testing.T, certificates string) bench {
	c, err := b.Dir.Connection()
	must(t, err)
	return b.with("DOCKER_HOST=tcp://"+strings.TrimPrefix(c.Server, "https://"), "DOCKER_TLS_VERIFY=1", "DOCKER_CERT_PATH="+certificates)
}

// onlyCA returns a folder with which docker trusts the server, and proves nothing.
func (b bench) onlyCA(t *testing.T) string {
	ca, err := os.ReadFile(b.Dir.CAFile())
	must(t, err)
	return write(t, t.TempDir(), files{"ca.pem": string(ca)})
}

// certificate returns a folder with which docker is admin, within one project.
func (b bench) certificate(t *testing.T, project string) string {
	keys, err := pki.LoadKeyring(b.Dir.KeyringFile())
	must(t, err)
	// The authority's own key will do for the client's too.
	signer, err := keys.SlipwayClient.Signer.TLS()
	must(t, err)
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "admin", OrganizationalUnit: []string{project}}, NotAfter: time.Now().Add(time.Hour),
	}, signer.Leaf, signer.Leaf.PublicKey, signer.PrivateKey)
	must(t, err)
	dir := b.onlyCA(t)
	must(t, os.WriteFile(filepath.Join(dir, "cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "key.pem"), []byte(keys.SlipwayClient.Signer.Key), 0o600))
	return dir
}

func testOverTCP(t *testing.T, b bench) {
	socket, _ := b.Dir.DockerSocket()
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is not private: %v, %v", info, err)
	}
	fails(t, b.overTCP(t, b.onlyCA(t)).try(t, "service", "ls"), "no client certificate")
	b = b.overTCP(t, b.Dir.DockerCertificates())
	b.docker(t, "service", "create", "-d", "--no-resolve-image", "--name", "remote", "--replicas", "0", "-p", "8099:80", busybox)
	fails(t, b.try(t, "service", "create", "-d", "--no-resolve-image", "-p", "8099:81", busybox), "port 8099 is already in use by service remote")
	stale := b.service(t, "remote")
	b.docker(t, "service", "update", "-d", "--label-add", "a=b", "remote")

	// The client reads a service right before it writes it, so only a request of our own is stale for certain.
	pair, err := tls.LoadX509KeyPair(b.Dir.ClientCertificate())
	must(t, err)
	ca, err := os.ReadFile(b.Dir.CAFile())
	must(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(ca)
	c, _ := b.Dir.Connection()
	spec, _ := json.Marshal(stale.Spec)
	for _, request := range []struct{ path, body, want string }{
		{"/v1.41/services/remote/update?version=" + stale.Version.String(), string(spec), "update out of sequence"},
		{"/v1.41/services/remote/update", string(spec), "invalid version"},
		{"/v1.41/services/create", `{"Name": 7}`, "malformed request"},
		{"/v1.41/services/create", `{"Name": "empty"}`, "image"},
		{"/v1.24/services/create", string(spec), "too old"},
	} {
		answer, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config}}).Post(c.Server+request.path, "application/json", strings.NewReader(request.body))
		must(t, err)
		body, _ := io.ReadAll(answer.Body)
		if _ = answer.Body.Close(); answer.StatusCode/100 != 4 || !strings.Contains(string(body), request.want) {
			t.Errorf("%s answers %s %s", request.path, answer.Status, body)
		}
	}
	if now := b.service(t, "remote"); now.Spec.Labels["a"] != "b" {
		t.Errorf("the stale update went through: %+v", now.Spec)
	}
	b.docker(t, "service", "rm", "remote")
}

func testProjects(t *testing.T, b bench) {
	b.Apply(t, `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: team, namespace: slipway},
  spec: {destinations: [{server: "*", namespace: swarm-team}], roles: [{name: ci}]}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: closed, namespace: slipway}, spec: {}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: swarm-team}}`)
	token := strings.TrimSpace(b.Slipway(t, "token", "create", "docker", "--project", "team", "--role", "ci"))
	withHeaders := func(b bench, headers string) bench {
		return b.with("DOCKER_CONFIG=" + write(t, t.TempDir(), files{"config.json": `{"HttpHeaders": {` + headers + `}}`}))
	}
	bearer := fmt.Sprintf(`"Authorization": "Bearer %s"`, token)
	ci := withHeaders(b.overTCP(t, b.onlyCA(t)), bearer)
	create := []string{"service", "create", "-d", "--no-resolve-image", "--name", "ours", "--replicas", "0", busybox}
	fails(t, ci.try(t, create...), "slipway:proj:team:ci", "forbidden", "needs a RoleBinding")

	b.Kubectl(t, "create", "rolebinding", "ci", "-n", "swarm-team", "--clusterrole", "admin", "--user", "slipway:proj:team:ci")
	ci.docker(t, "stack", "deploy", "--detach=false", "--resolve-image", "never", "-c", shopFile(t), "team")
	ci.logs(t, "team_probe", "up")
	has(t, ci.docker(t, "service", "ps", "team_probe"), "Running")
	fails(t, ci.try(t, "node", "update", "--availability", "drain", strings.TrimSpace(ci.docker(t, "node", "ls", "-q"))), "forbidden")
	fails(t, b.try(t, "service", "inspect", "team_probe"), "no such service")
	has(t, b.Slipway(t, "service", "ls", "--project", "team"), "team_probe")
	has(t, b.overTCP(t, b.certificate(t, "team")).docker(t, "service", "ls"), "team_probe")
	fails(t, withHeaders(ci, bearer+`, "Slipway-Project": "default"`).try(t, "service", "ls"), "for project team only")
	fails(t, withHeaders(b, `"Slipway-Project": "closed"`).try(t, create...), "swarm-closed", "destinations")
	ci.docker(t, "stack", "rm", "team")
}

func testPrivateRegistry(t *testing.T, b bench) {
	host := strings.Replace(sourcetest.Registry(t, "puller", "secret"), "127.0.0.1", "localhost", 1)
	image, folder := host+"/private:1", t.TempDir()
	saved, err := layout.Write(folder, empty.Index)
	must(t, err)
	must(t, saved.AppendImage(privateBusybox(t), layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "1"})))
	sourcetest.Run(t, folder, "oras", "cp", "--from-oci-layout", folder+":1", "--to-plain-http", "--to-username", "puller", "--to-password", "secret", image)
	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("puller:secret")))
	b = b.with("DOCKER_CONFIG=" + write(t, t.TempDir(), files{"config.json": login}))

	b.docker(t, "service", "create", "--with-registry-auth", "--update-monitor", "1s", "--name", "private", image, "sh", "-c", "echo pulled $V; "+stay)
	has(t, b.service(t, "private").Spec.TaskTemplate.ContainerSpec.Image, "/private:1@sha256:")
	b.docker(t, "service", "update", "--env-add", "V=again", "private")
	b.logs(t, "private", "pulled again")
	pullSecrets := func() string {
		return b.Kubectl(t, "get", "secrets", "-n", "swarm-default", "--field-selector", "type=kubernetes.io/dockerconfigjson", "-o", "name")
	}
	has(t, b.Kubectl(t, "get", "pods", "-n", "swarm-default", "-o", "jsonpath={..imagePullSecrets}"), strings.TrimSpace(strings.TrimPrefix(pullSecrets(), "secret/")))
	b.docker(t, "service", "rm", "private")
	if left := pullSecrets(); left != "" {
		t.Errorf("the login outlives its service: %s", left)
	}
}
