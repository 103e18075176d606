//go:build linux

package cluster_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"slipway.dev/slipway/internal/cluster/engine"
	"slipway.dev/slipway/internal/cluster/image"
	"slipway.dev/slipway/internal/testcluster"
)

func engineOf(m *testcluster.Machine) engine.Engine {
	return engine.Engine(cmp.Or(os.Getenv("SLIPWAY_ENGINE_DIR"), filepath.Dir(m.Bin)))
}

// webProgram differs by its entrypoint, so that no image is mistaken for one that the node has.
func webProgram(m *testcluster.Machine, imageName, entrypoint string) image.Program {
	return image.Program{Name: imageName, File: engineOf(m).Path("web"), Entrypoint: entrypoint}
}

func webImage(t *testing.T, m *testcluster.Machine, entrypoint string) v1.Image {
	img, err := webProgram(m, "", entrypoint).Image()
	must(t, err)
	return img
}

func tempFile(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func testImageImport(t *testing.T, m *testcluster.Machine) {
	var oci, docker, nameless bytes.Buffer
	must(t, image.WriteArchive(&oci, webProgram(m, "example.test/oci:1", "oci")))
	var imported []image.Imported
	must(t, json.Unmarshal([]byte(m.Slipway(t, "image", "import", "-o", "json", tempFile(t, "oci.tar.zst", zstd.EncodeTo(nil, oci.Bytes())))), &imported))
	if digest, _ := webImage(t, m, "oci").Digest(); len(imported) != 1 || imported[0] != (image.Imported{Name: "example.test/oci:1", Digest: digest.String()}) {
		t.Errorf("imported %v", imported)
	}

	compressed := gzip.NewWriter(&docker)
	must(t, tarball.Write(name.MustParseReference("saved:1"), webImage(t, m, "saved"), compressed))
	must(t, compressed.Close())
	piped := m.Command("image", "import", "-")
	piped.Stdin = &docker
	if result := testcluster.Capture(t, piped); !strings.HasPrefix(result.Stdout, "docker.io/library/saved:1 sha256:") {
		t.Errorf("%s", result)
	}
	m.Apply(t, pod("oci", "example.test/oci:1")+pod("saved", "saved:1"))
	waitForPods(t, m, "oci", "saved")

	must(t, image.WriteArchive(&nameless, webProgram(m, "", "nameless")))
	fails(t, m.Run(t, "image", "import", tempFile(t, "nameless.tar", nameless.Bytes())), 1, "nameless.tar", "no image with a name")
	fails(t, m.Run(t, "image", "import", tempFile(t, "cut.tar", oci.Bytes()[:oci.Len()/2])), 1, "cut.tar", "did not load")
	fails(t, m.Run(t, "image", "import", tempFile(t, "notes.txt", []byte("no archive"))), 1, "notes.txt", "did not load")
	fails(t, m.Run(t, "image", "import", "/no/such.tar"), 1, "/no/such.tar")

	ctr := status(t, m).Engine.Command(t.Context(), "ctr",
		"--address", fmt.Sprintf("/proc/%d/root/run/containerd/containerd.sock", m.PID("containerd")),
		"--namespace", "k8s.io", "images", "list", "--quiet", `labels."io.cri-containerd.pinned"==pinned`)
	pinned := testcluster.Capture(t, ctr)
	for _, want := range []string{image.Pause, image.Web, "example.test/oci:1"} {
		if !strings.Contains(pinned.Stdout, want) {
			t.Errorf("%s is not pinned: %s", want, pinned)
		}
	}
}

// newRegistry holds one image, as repository:1.
func newRegistry(t *testing.T, img v1.Image, repository string) http.Handler {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	push := func(method, path, mediaType string, body []byte, err error) {
		must(t, err)
		request, reply := httptest.NewRequest(method, "/v2/"+repository+path, bytes.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", mediaType)
		if handler.ServeHTTP(reply, request); reply.Code != http.StatusCreated {
			t.Fatalf("push %s: %d %s", path, reply.Code, reply.Body)
		}
	}
	manifest, err := img.Manifest()
	must(t, err)
	layer, err := img.LayerByDigest(manifest.Layers[0].Digest)
	must(t, err)
	content, err := layer.Compressed()
	must(t, err)
	data, err := io.ReadAll(content)
	push(http.MethodPost, "/blobs/uploads/?digest="+manifest.Layers[0].Digest.String(), "", data, err)
	data, err = img.RawConfigFile()
	push(http.MethodPost, "/blobs/uploads/?digest="+manifest.Config.Digest.String(), "", data, err)
	data, err = img.RawManifest()
	push(http.MethodPut, "/manifests/1", string(manifest.MediaType), data, err)
	return handler
}

func withLogin(password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "puller" || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// TestKeptSettings gives its flags to the first start only, and uses them after the second.
func TestKeptSettings(t *testing.T) {
	testcluster.NeedRoot(t)
	lan := newNeighbour(t, 73)
	m := testcluster.NewMachine(t)
	start := func(handler http.Handler) string {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		return strings.TrimPrefix(serve(t, listener, handler), "http://")
	}
	local := strings.Replace(start(newRegistry(t, webImage(t, m, "local"), "local")), "127.0.0.1", "localhost", 1)
	private := start(withLogin("pass:word", newRegistry(t, webImage(t, m, "private"), "private")))
	mirror := httptest.NewTLSServer(withLogin("other", newRegistry(t, webImage(t, m, "mirrored"), "library/mirrored")))
	defer mirror.Close()
	mirrorHost := mirror.Listener.Addr().String()
	// No such host exists, so its image can only come from the proxy.
	behindProxy := newRegistry(t, webImage(t, m, "proxied"), "proxied")
	proxy := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host == "far.test" {
			behindProxy.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	logins, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(fmt.Appendf(nil,
		"{\"auths\": {%q: {\"auth\": \"cHVsbGVyOnBhc3M6d29yZA==\"},\r\n%q: {\"username\": \"puller\", \"password\": \"other\"}}}", private, mirror.URL))
	must(t, err)

	m.Up(t, "--listen", "0.0.0.0:9443", "--api-port", "7443", "--node-name", "dock",
		"--pod-range", "10.90.0.0/20", "--service-range", "10.91.0.0/24",
		"--registry-auth", tempFile(t, "config.json", logins),
		"--registry-mirror", "docker.io="+mirror.URL, "--registry-mirror", "example.test=http://far.test",
		"--registry-ca", mirrorHost+"="+tempFile(t, "ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw})),
		"--http-proxy", "http://"+proxy)
	fails(t, m.Run(t, "up", "--detach", "--api-port", "7444"), 1, "already running with other settings")
	m.Down(t)
	fails(t, m.Run(t, "up", "--detach", "--pod-range", "10.92.0.0/16"), 1, "10.90.0.0/20", "cannot change")
	m.Up(t)

	if s := status(t, m); s.Server != "https://127.0.0.1:9443" || s.Kubernetes != "https://127.0.0.1:7443" || s.Node.Name != "dock" || s.Node.Address.String() != "10.90.0.1" {
		t.Errorf("resumed as %+v with %+v", s, s.Node)
	}
	m.Apply(t, pod("local", local+"/local:1")+pod("private", private+"/private:1")+pod("mirrored", "mirrored:1")+pod("proxied", "example.test/proxied:1"))
	waitForPods(t, m, "local", "private", "mirrored", "proxied")
	if environ := read(t, fmt.Sprintf("/proc/%d/environ", m.PID("server"))); !strings.Contains(environ, "HTTP_PROXY=http://"+proxy) {
		t.Errorf("the server's environment is %q", environ)
	}

	m.Apply(t, service("open", "LoadBalancer", "local", 80))
	answers(t, lan.client, "http://"+lan.gateway, "local")
	prints(t, m, "Active", "kubectl", "--server", "https://"+lan.gateway+":7443", "get", "namespace", "default")
	lan.client.Transport.(*http.Transport).TLSClientConfig = trusting(t, m.Dir.CAFile())
	if _, err := get(lan.client, "https://"+lan.gateway+":9443/readyz"); err != nil {
		t.Errorf("a neighbour cannot call the server: %v", err)
	}
}

func trusting(t *testing.T, caFile string) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(read(t, caFile)))
	return config
}
