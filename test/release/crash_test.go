//go:build linux

package release_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/testcluster"
)

// mortal is a server of a test's own. It reaches Kubernetes through a proxy
// that can kill it just after a write has taken effect, before it hears of that.
type mortal struct {
	*site
	args            []string
	home, url, keys string

	mu      sync.Mutex
	process *exec.Cmd
	// fatal, if set, is asked about each write of an operation.
	fatal  func(write string) bool
	writes []string
	users  map[string]bool
}

func newMortal(s *site) *mortal {
	m := &mortal{site: s, home: s.ns + "-server", keys: s.TempDir()}
	config := s.m.Config(s)
	target, err := url.Parse(config.Host)
	must(s, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	must(s, err)
	proxy.FlushInterval, proxy.ErrorLog, proxy.ModifyResponse = -1, log.New(io.Discard, "", 0), m.observe
	front := httptest.NewServer(proxy)
	s.Cleanup(front.Close)

	dir := files{"kubeconfig": `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "` + front.URL + `"}}]}`}.Write(s, s.TempDir())
	address := fmt.Sprint("127.0.0.1:", testcluster.FreePort())
	m.url, m.args = "https://"+address, []string{"server", "--kubeconfig", dir + "/kubeconfig", "--namespace", m.home, "--listen", address, "--cache-dir", dir + "/cache"}
	s.Cleanup(m.kill)
	m.site = s.with("SLIPWAY_SERVER="+m.url, "SLIPWAY_TOKEN="+m.start(), "SLIPWAY_CA="+m.keys+"/ca.crt")
	return m
}

func (m *mortal) observe(response *http.Response) error {
	r := response.Request
	ours := strings.Contains(r.URL.Path, "/namespaces/"+m.ns+"/")
	leased := strings.Contains(r.URL.Path, "/leases") && path.Base(r.URL.Path) != "slipway"
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || !ours && !leased {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_, resource, _ := strings.Cut(strings.SplitN(r.URL.Path, "/namespaces/", 2)[1], "/")
	write := r.Method + " " + resource
	if m.writes = append(m.writes, write); ours && m.users != nil {
		m.users[r.Header.Get("Impersonate-User")] = true
	}
	if m.fatal == nil || !m.fatal(write) {
		return nil
	}
	m.fatal = nil
	return errors.Join(errors.New("killed"), m.process.Process.Kill())
}

// start returns admin's token once the server answers.
func (m *mortal) start() (token string) {
	m.mu.Lock()
	m.process = m.m.Command(m.args...)
	err := m.process.Start()
	m.mu.Unlock()
	must(m, err)
	testcluster.Eventually(m, "the server", func() error {
		serving, err1 := m.kube.CoreV1().Secrets(m.home).Get(m.Context(), "slipway-tls", metav1.GetOptions{})
		admin, err2 := m.kube.CoreV1().Secrets(m.home).Get(m.Context(), "slipway-admin", metav1.GetOptions{})
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		token = string(admin.Data["token"])
		files{"ca.crt": string(serving.Data["ca.crt"])}.Write(m, m.keys)
		trust := &tls.Config{RootCAs: x509.NewCertPool()}
		trust.RootCAs.AppendCertsFromPEM(serving.Data["ca.crt"])
		reply, err := (&http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}).Get(m.url + "/readyz")
		if err != nil {
			return err
		}
		return reply.Body.Close()
	})
	return token
}

func (m *mortal) kill() {
	_ = m.process.Process.Kill()
	_ = m.process.Wait()
}

// interrupt runs a command, and reports whether the server was killed meanwhile. If so, the client is killed too.
func (m *mortal) interrupt(fatal func(write string) bool, args ...string) (killed bool) {
	died := make(chan struct{})
	m.mu.Lock()
	m.writes, m.users = nil, map[string]bool{}
	m.fatal = func(write string) bool {
		if !fatal(write) {
			return false
		}
		close(died)
		return true
	}
	m.mu.Unlock()
	client, ended := m.command("slipway", args...), make(chan error, 1)
	must(m, client.Start())
	go func() { ended <- client.Wait() }()
	select {
	case <-died:
		_ = client.Process.Kill()
		<-ended
	case err := <-ended:
		m.mu.Lock()
		survived := m.fatal != nil
		m.fatal = nil
		m.mu.Unlock()
		if survived {
			must(m, err)
			return false
		}
	}
	m.kill()
	return true
}

func (m *mortal) awaitRest() {
	m.await("0", func() any {
		leases, err := m.kube.CoordinationV1().Leases(m.home).List(m.Context(), metav1.ListOptions{LabelSelector: "slipway.dev/release-operation"})
		must(m, err)
		return len(leases.Items)
	})
}

func killAtEachStep(s *site) {
	m := newMortal(s)
	chart := s.chart(files{
		"templates/web.yaml":   deployment,
		"templates/named.yaml": configMap("only-{{ .Values.replicas }}", ""),
		"templates/hooks.yaml": configMap("before", "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded") + marks("post-upgrade"),
	})
	m.change("slipway", chart, "shop", "a", 1)
	m.change("slipway", chart, "shop", "a", 1)
	var deaths []string
	for step := 1; ; step++ {
		before := len(s.statuses("shop"))
		killed := m.interrupt(func(write string) bool {
			if len(m.writes) == step {
				deaths = append(deaths, write)
			}
			return len(m.writes) == step
		}, "upgrade", "shop", chart, "--set", "data.b=b,replicas=2", "--history-max", "0")
		if !killed {
			break
		}
		begun := len(s.statuses("shop")) > before
		m.start()
		m.awaitRest()

		// What had been stored is finished, with each hook run once and the caller's rights. Before that, nothing has changed.
		statuses := s.statuses("shop")
		s.equal(slices.Compact(statuses), "[superseded deployed]")
		m.mu.Lock()
		writes, users := strings.Join(m.writes, "\n")+"\n", fmt.Sprint(m.users)
		m.mu.Unlock()
		if begun {
			s.shows("shop", "b")
			s.equal(s.data("only-1")+s.data("before")+s.data("post-upgrade"), fmt.Sprintf("absentabsent[revision:%d]", before+1))
			s.equal(strings.Count(writes, "POST configmaps\n"), "2")
			s.equal(users, "map[slipway:admin:true]")
		} else {
			s.shows("shop", "a")
		}
		s.equal(strings.Count(fmt.Sprint(s.statuses("shop")), "deployed"), "1")
		m.change("slipway", chart, "shop", "a", 1, "--history-max", "0")
	}
	s.Logf("killed after each of:\n%s", strings.Join(deaths, "\n"))
	s.has(strings.Join(deaths, "\n"), "POST leases", "POST secrets", "POST configmaps", "DELETE configmaps/before", "PATCH deployments/shop",
		"DELETE configmaps/only-1", "PUT secrets", "DELETE leases")

	s.equal(m.interrupt(func(write string) bool { return write == "DELETE deployments/shop" }, "uninstall", "shop"), "true")
	m.start()
	m.awaitRest()
	s.equal(s.data("shop")+fmt.Sprint(s.statuses("shop")), "absent[]")
}

// anotherReplica has an operation finished by a server that must wait for its Lease to run out.
func anotherReplica(s *site) {
	m, chart := newMortal(s), s.chart(nil)
	s.equal(m.interrupt(func(write string) bool { return write == "POST secrets" }, "install", "shop", chart, "--set", "data.a=1"), "true")
	m.args[len(m.args)-1] += "-of-another"
	m.start()
	s.has(m.release("upgrade", "shop", chart, "--reuse-values", "--set", "data.b=2"), "waiting for another operation")
	s.equal([]any{s.statuses("shop"), s.data("shop")}, "[[superseded deployed] [a:1 b:2]]")
}

// tamperedWhileDown has a pending revision changed by somebody who could not have applied it.
func tamperedWhileDown(s *site) {
	m, chart := newMortal(s), s.chart(nil)
	s.equal(m.interrupt(func(write string) bool { return write == "POST secrets" }, "install", "shop", chart, "--set", "data.a=honest"), "true")
	s.rewrite("shop", 1, "honest", "forged")
	m.start()
	m.awaitRest()
	s.equal(s.data("shop"), "absent")
	s.has(m.release("history", "shop"), "failed", "has been changed since")
	m.release("upgrade", "shop", chart, "--set", "data.a=again")
	s.equal(s.data("shop"), "[a:again]")
}

// overlap also shows that an operation outlives its client.
func overlap(s *site) {
	chart := s.chart(files{"templates/stall.yaml": stall("pre-upgrade")})
	s.release("install", "shop", chart)
	first := s.command("slipway", "upgrade", "shop", chart, "--set", "stall=true,data.a=first")
	must(s, first.Start())
	s.await("job.batch/stall\n", func() any { return s.kubectl("get", "jobs", "-o", "name") })
	must(s, first.Process.Kill())
	_ = first.Wait()

	s.has(s.refused("rollback", "shop", "1", "--timeout", "1s"), "waiting for another operation", "nothing was changed")
	s.has(testcluster.Capture(s, s.command("helm", "upgrade", "shop", chart)).Stderr, "another operation")
	var queued []*exec.Cmd
	for i := range 4 {
		queued = append(queued, s.command("slipway", "upgrade", "shop", chart, "--reuse-values", "--set", fmt.Sprintf("stall=false,data.k%d=v", i)))
		must(s, queued[i].Start())
	}
	s.equal(s.statuses("shop"), "[deployed pending-upgrade]")
	// That fails the first upgrade at once.
	s.kubectl("delete", "job", "stall")
	for _, client := range queued {
		must(s, client.Wait())
	}
	// Each upgrade has built on the one before it.
	s.equal(s.data("shop"), "[k0:v k1:v k2:v k3:v]")
	s.equal(s.statuses("shop"), "[superseded failed superseded superseded superseded deployed]")
}
