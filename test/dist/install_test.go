//go:build linux

package dist_test

import (
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
	"slipway.dev/slipway/internal/version"
)

const (
	forward = "kubectl -n slipway port-forward service/slipway-server 8443:443 &\n"
	// awaitServer stands for the moment that a person takes to type the next line.
	awaitServer = "curl --silent --insecure --noproxy '*' --retry 180 --retry-delay 1 --retry-all-errors https://localhost:8443/readyz\n"
)

// withoutItsServer leaves a cluster that has never seen Slipway's server, and that admits only restricted pods to its namespace.
func withoutItsServer(t *testing.T, m *testcluster.Machine) {
	m.Up(t, "--listen", "127.0.0.1:9443")
	// The supervisor would restart one that was killed.
	server := m.PID("server")
	sourcetest.Must(t, syscall.Kill(server, syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(server, syscall.SIGKILL) })
	m.Kubectl(t, "delete", "namespace", "slipway")
	m.Kubectl(t, "delete", "crd", "applications.argoproj.io", "applicationsets.argoproj.io", "appprojects.argoproj.io", "stackservices.slipway.dev", "stacknetworks.slipway.dev")
}

// serveToPods serves repositories on the node's address.
func serveToPods(t *testing.T, m *testcluster.Machine, root string) string {
	server := httptest.NewUnstartedServer(sourcetest.HTTPBackend(t, root))
	sourcetest.Must(t, server.Listener.Close())
	var err error
	server.Listener, err = net.Listen("tcp", m.Kubectl(t, "get", "nodes", "-o", "jsonpath={.items[0].status.addresses[0].address}")+":0")
	sourcetest.Must(t, err)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func installsInACluster(t *testing.T, m *testcluster.Machine, dist string) {
	withoutItsServer(t, m)
	registry, repo := sourcetest.Registry(t, "puller", "pull-secret"), newExample(t)
	registry, url := strings.Replace(registry, "127.0.0.1", "localhost", 1), serveToPods(t, m, repo.root)+"/hello"
	m.Env = append(m.Env, "KUBECONFIG="+m.Dir.Kubeconfig(), "DOCKER_CONFIG="+t.TempDir())
	sh := func(commands string) string { t.Helper(); return testcluster.Shell(t, m.Env, dist, commands) }
	image := registry + "/slipway:" + version.Version
	install := []string{"install", "--image", image, "--image-pull-secret", "pull"}
	pods := func(namespace string) []string {
		return strings.Fields(m.Kubectl(t, "get", "pods", "-n", namespace, "-o", `jsonpath={range .items[*]}{.metadata.name}/{.status.containerStatuses[0].restartCount} {end}`))
	}

	if result := m.Run(t, "install", "--image", "slipway.local/web:1"); result.Code != 1 || !strings.Contains(result.Stderr, "slipway-server") {
		t.Fatalf("an image that is not the server's: %s", result)
	}
	m.Slipway(t, "uninstall")

	m.Kubectl(t, "label", "namespace", "slipway", "pod-security.kubernetes.io/enforce=restricted")
	m.Kubectl(t, "create", "secret", "docker-registry", "pull", "-n", "slipway", "--docker-server", registry, "--docker-username", "puller", "--docker-password", "pull-secret")
	sh("oras login --username puller --password pull-secret " + registry + "\n" +
		testcluster.Manual(t, "install.md", "In an existing cluster", "registry.example.com", registry, "slipway install", "slipway install --image-pull-secret pull"))
	servers := pods("slipway")
	if len(servers) != 2 {
		t.Fatalf("the pods are %v", servers)
	}
	has(t, "a pod's status", m.Kubectl(t, "get", "pods", "-n", "slipway", "-o", "jsonpath={.items[0].status.containerStatuses[0].user} {.items[0].spec.containers[0].securityContext}"),
		`"uid":65532`, `"readOnlyRootFilesystem":true`)

	// A chart and an upload need a worker, which must start under the pod's own seccomp profile.
	chart := sourcetest.Files{
		"Chart.yaml":          "{apiVersion: v2, name: note, version: 1.0.0}",
		"templates/note.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n",
	}.Write(t, t.TempDir())
	sh(testcluster.Manual(t, "install.md", "Sign in", forward, forward+awaitServer) + "slipway deploy " + url + " --namespace hello\nslipway deploy " + chart + " --name note")
	m.Kubectl(t, "get", "configmap", "note")
	answers(t, "Hello from Git")

	m.Slipway(t, install...)
	if again := pods("slipway"); !slices.Equal(again, servers) {
		t.Errorf("the same install changed the pods from %v to %v", servers, again)
	}
	leader, _, _ := strings.Cut(m.Kubectl(t, "get", "lease", "slipway", "-n", "slipway", "-o", "jsonpath={.spec.holderIdentity}"), "_")
	m.Kubectl(t, "delete", "pod", "-n", "slipway", leader)
	repo.say("From the other replica")
	answers(t, "From the other replica")

	var workloads []string
	testcluster.Eventually(t, "the end of the rollout", func() error {
		m.Kubectl(t, "rollout", "status", "-n", "hello", "deployment/hello")
		if workloads = pods("hello"); len(workloads) != 2 {
			return fmt.Errorf("the pods are %v", workloads)
		}
		return nil
	})
	if said := sh("exec 2>&1\n" + testcluster.Manual(t, "install.md", "Uninstall")); !strings.Contains(said, "The server is removed from https://") || strings.Contains(said, "(1 objects") {
		t.Errorf("uninstall says:\n%s", said)
	}
	if left := m.Kubectl(t, "get", "deployment,pod,service,serviceaccount,pdb,clusterrolebinding", "-A", "-l", "app.kubernetes.io/name=slipway", "-o", "name"); left != "" {
		t.Errorf("uninstall left %s", left)
	}
	answers(t, "From the other replica")
	has(t, "a second uninstall", m.Run(t, "uninstall").String(), "exit status 0", "No server is installed")

	m.Slipway(t, append(install, "--replicas", "1")...)
	sh(forward + awaitServer + "slipway app get hello --refresh\nslipway app wait hello")
	if after := pods("hello"); !slices.Equal(after, workloads) {
		t.Errorf("the workloads were %v, and after an uninstall and an install are %v", workloads, after)
	}
	repo.say("Following again")
	answers(t, "Following again")
	m.Slipway(t, "uninstall")

	balanced := append(install, "--replicas", "1", "--service-type", "LoadBalancer")
	// The Kubernetes API has this port, so the cluster's load balancer gives no address.
	pending := append(slices.Clone(balanced), "--service-port", "6443", "--timeout", "10s")
	has(t, "a load balancer that never comes", m.Run(t, pending...).String(), "exit status 1")
	m.Kubectl(t, "rollout", "status", "-n", "slipway", "deployment/slipway-server")
	has(t, "the wait for it", m.Run(t, pending...).String(), "exit status 1", "has no address", "ClusterIP or NodePort", "PortUnavailable")
	given := m.Run(t, balanced...).String()
	address := m.Kubectl(t, "get", "service", "slipway-server", "-n", "slipway", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")
	has(t, "one that has come", given, "exit status 0", "is at "+address+":443", "--tls-san "+address)
	m.Slipway(t, "uninstall")

	m.Kubectl(t, "create", "deployment", "slipway-server", "-n", "slipway", "--image", "slipway.local/web:1", "--replicas", "0")
	for _, args := range [][]string{install, {"uninstall"}} {
		has(t, args[0]+" beside somebody else's Deployment", m.Run(t, args...).String(), "exit status 1", "was not made by 'slipway install'")
	}
}

func TestInstallChecksItsFlags(t *testing.T) {
	m := testcluster.NewMachine(t)
	for flag, cause := range map[string]string{
		"--image=Not An Image": "not the name of an image", "--namespace=a\nkind: Secret": "cannot name a namespace", "--replicas=0": "at least one replica",
		"--service-type=Ingress": "not a type of Service", "--tls-san=a b": "cannot go in a certificate", "--image-pull-secret=}]": "cannot name a Secret",
		"--replicas=-1": "between 1 and 65535", "--service-port=70000": "between 1 and 65535", "--timeout=-1s": "cannot be negative",
	} {
		has(t, flag, m.Run(t, "install", "--dry-run", "--image=slipway:1", flag).String(), "exit status 2", cause)
	}
	has(t, "the objects", m.Slipway(t, "install", "--dry-run", "--image=slipway:1", "-n", "123", "--tls-san", "a.example.com"), `namespace: "123"`, "--tls-san=a.example.com")
}

const generated = `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: notes, namespace: slipway}, spec: {
  generators: [{list: {elements: [{name: note}]}}],
  template: {metadata: {name: "{{name}}"}, spec: {project: default, syncPolicy: {automated: {}},
    source: {repoURL: %q, path: .}, destination: {server: "https://kubernetes.default.svc", namespace: default}}}}}`

const stuck = `{apiVersion: argoproj.io/v1alpha1, kind: Application,
  metadata: {name: stuck, namespace: slipway, finalizers: [resources-finalizer.argocd.argoproj.io]},
  spec: {project: default, source: {repoURL: %q, path: .}, destination: {server: "https://kubernetes.default.svc", namespace: other}}}`

func TestBesideAnotherServer(t *testing.T) {
	plane := testcluster.New(t)
	m, root := away(t, testcluster.NewMachine(t).Bin), t.TempDir()
	m.Env = append(m.Env, "KUBECONFIG="+plane.Kubeconfig)
	sh := func(commands string) string { t.Helper(); return testcluster.Shell(t, m.Env, root, commands) }
	await := func(command string) {
		t.Helper()
		testcluster.Eventually(t, command, func() error {
			if result := testcluster.TryShell(t, m.Env, root, command); result.Code != 0 {
				return errors.New(result.String())
			}
			return nil
		})
	}
	has(t, "the printed objects, in a fresh cluster", sh("slipway install --dry-run --image slipway:1 -n fresh | kubectl apply -f -"), "namespace/fresh created", "deployment.apps/slipway-server created")

	has(t, "an unknown context", m.Run(t, "server", "--kubeconfig", plane.Kubeconfig, "--kube-context", "none").String(), "exit status 1", `"none"`)
	has(t, "a context of no file", m.Run(t, "server", "--kube-context", "none").String(), "exit status 2", "needs --kubeconfig")
	kubeContext := strings.TrimSpace(sh("kubectl config current-context"))
	server := m.Command("server", "--kubeconfig", plane.Kubeconfig, "--kube-context", kubeContext, "--cache-dir", t.TempDir())
	server.Stderr = t.Output()
	sourcetest.Must(t, server.Start())
	stop := sync.OnceFunc(func() { _, _ = server.Process.Signal(os.Interrupt), server.Wait() })
	t.Cleanup(stop)
	sh(testcluster.Manual(t, "install.md", "Sign in", forward, awaitServer))

	sourcetest.NewRepo(t, root, "notes").Commit(sourcetest.Files{"note.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"})
	url := sourcetest.Daemon(t, root).URL + "/notes"
	sourcetest.Files{"set.yaml": "---\n" + fmt.Sprintf(generated, url), "stuck.yaml": "---\n" + fmt.Sprintf(stuck, url)}.Write(t, root)
	sh("kubectl apply -f set.yaml")
	await("kubectl get configmap note")

	has(t, "an install", m.Run(t, "install", "--image", "slipway:1").String(), "exit status 1", "already has a server")
	if made := sh("kubectl -n slipway get deployments,services -o name"); strings.TrimSpace(made) != "" {
		t.Errorf("the refused install made %s", made)
	}
	for _, command := range []string{"logs", "tree", "events", "manifests"} {
		has(t, command, m.Run(t, "app", command, "missing").String(), "exit status 1", "does not exist, or you may not see it")
	}
	has(t, "deleting what a set owns", m.Run(t, "app", "delete", "note", "--cascade=false").String(), "exit status 0", "the ApplicationSet notes owns note")
	await("slipway app wait note")

	workload := sh("kubectl get configmap note -o jsonpath={.metadata.uid}")
	stop() // as uninstall stops one of its own
	sh("kubectl apply -f stuck.yaml\nkubectl delete -f stuck.yaml --wait=false\nkubectl get -f stuck.yaml")
	sh(testcluster.Manual(t, "install.md", "Remove everything"))
	if now := sh("kubectl get configmap note -o jsonpath={.metadata.uid}"); now != workload {
		t.Errorf("the workload was %s, and is %s", workload, now)
	}
}

func TestVersion(t *testing.T) {
	m := testcluster.NewMachine(t)
	has(t, "the version", m.Slipway(t, "version"), "slipway version "+version.Version)
	has(t, "as JSON", m.Slipway(t, "version", "-o", "json"), `"version": "`+version.Version+`"`)
}
