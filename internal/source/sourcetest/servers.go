package sourcetest

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/crypto/ssh"

	"slipway.dev/slipway/internal/testcluster"
)

// Server is a program that is started for each connection.
type Server struct {
	// URL is the address of the served folder, without a final slash.
	URL         string
	Connections atomic.Int64
}

func inetd(t testing.TB, program string, args ...string) (*Server, string) {
	t.Helper()
	path, env := Tool(t, program), environment(t.TempDir())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	server := &Server{}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	})
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			server.Connections.Add(1)
			running.Go(func() {
				defer func() { _ = conn.Close() }()
				socket, err := conn.(*net.TCPConn).File()
				if err != nil {
					return
				}
				defer func() { _ = socket.Close() }()
				cmd := exec.CommandContext(ctx, path, args...)
				cmd.Stdin, cmd.Stdout, cmd.Env = socket, socket, env
				cmd.Cancel = conn.(*net.TCPConn).CloseRead // The program and its children end with their input.
				_ = cmd.Run()                              // A failure shows at the client.
			})
		}
	})
	return server, listener.Addr().String()
}

// Daemon serves the repositories beneath root with git daemon.
func Daemon(t testing.TB, root string) *Server {
	t.Helper()
	server, address := inetd(t, "git", "daemon", "--inetd", "--export-all", "--log-destination=none", "--base-path="+root)
	server.URL = "git://" + address
	return server
}

// HTTPBackend serves the repositories beneath root with git http-backend.
func HTTPBackend(t testing.TB, root string) http.Handler {
	t.Helper()
	return &cgi.Handler{
		Path: Tool(t, "git"), Args: []string{"http-backend"}, Stderr: t.Output(),
		Env: append(environment(t.TempDir()), "GIT_PROJECT_ROOT="+root, "GIT_HTTP_EXPORT_ALL=1"),
	}
}

// HTTPS starts a server and returns its address and, in PEM, its CA.
func HTTPS(t testing.TB, handler http.Handler) (url, ca string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(t.Output(), "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// Password lets only this user and password through.
func Password(user, password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u, p, _ := r.BasicAuth(); u != user || p != password {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// SSHKey makes a key pair, in the formats of OpenSSH.
func SSHKey(t testing.TB) (private, public string) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	Must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	Must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	Must(t, err)
	return string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

// SSH serves root with sshd to the current user, whose only key is the one
// returned. With v2 it passes on the variable that selects protocol version 2.
func SSH(t testing.TB, root string, v2 bool) (server *Server, key, knownHosts string) {
	t.Helper()
	me, err := user.Current()
	Must(t, err)
	if os.Geteuid() == 0 {
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			t.Skipf("sshd cannot separate its privileges in a user namespace; run the tests as root: %v", err)
		}
	}
	dir := t.TempDir()
	key, public := SSHKey(t)
	hostKey, hostPublic := SSHKey(t)
	config := fmt.Sprintf("HostKey %[1]s/host\nAuthorizedKeysFile %[1]s/authorized\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM no\nPermitUserRC no\nSetEnv HOME=%[1]s\n", dir)
	if v2 {
		config += "AcceptEnv GIT_PROTOCOL\n"
	}
	for name, content := range map[string]string{"host": hostKey, "authorized": public, "config": config} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	server, address := inetd(t, "sshd", "-i", "-f", filepath.Join(dir, "config"), "-E", filepath.Join(dir, "log"))
	server.URL = "ssh://" + me.Username + "@" + address + root
	_, port, _ := net.SplitHostPort(address)
	return server, key, "[127.0.0.1]:" + port + " " + hostPublic
}

// Registry starts an OCI registry on plain HTTP that wants a password, and returns its host and port.
func Registry(t testing.TB, user, password string) string {
	t.Helper()
	testcluster.Isolated(t)
	hashed, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	Must(t, err)
	dir, address := t.TempDir(), fmt.Sprintf("127.0.0.1:%d", testcluster.FreePort())
	Files{
		"users": user + ":" + string(hashed) + "\n",
		"config.yaml": fmt.Sprintf("version: 0.1\nstorage: {inmemory: {}}\nhttp: {addr: %q}\nauth: {htpasswd: {realm: test, path: %q}}\n",
			address, filepath.Join(dir, "users")),
	}.Write(t, dir)
	cmd := exec.CommandContext(t.Context(), Tool(t, "docker-registry"), "serve", filepath.Join(dir, "config.yaml"))
	Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It is killed, so it always fails.
	testcluster.Eventually(t, "the registry", func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return address
}

// PackChart packages a chart with helm into dir, and indexes dir as a chart repository.
func PackChart(t testing.TB, dir string, chart Files) {
	t.Helper()
	Run(t, dir, "helm", "package", chart.Write(t, t.TempDir()))
	Run(t, dir, "helm", "repo", "index", ".")
}
