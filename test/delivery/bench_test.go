//go:build linux

package delivery_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/store"
	"slipway.dev/slipway/internal/testcluster"
)

var (
	appCount    = flag.Int("apps", 300, "how many applications the benchmarks use")
	unrelated   = flag.Int("unrelated", 0, "how many ConfigMaps of nobody's the cluster holds")
	commitCount = flag.Int("commits", 5, "how many commits are timed")
	restTime    = flag.Duration("rest", 30*time.Second, "how long the server is measured at rest")
)

const benchNamespace = "bench"

// objects returns one application's four objects as JSON, by their resource.
func objects(name, mark string) map[string]string {
	head := func(apiVersion, kind string) string {
		return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"labels":{"app":%[3]q}}`, apiVersion, kind, name)
	}
	labels := fmt.Sprintf(`{"app":%q}`, name)
	return map[string]string{
		"configmaps":      head("v1", "ConfigMap") + `,"data":{"mark":"` + mark + `"}}`,
		"serviceaccounts": head("v1", "ServiceAccount") + `}`,
		"services":        head("v1", "Service") + `,"spec":{"clusterIP":"None","ports":[{"port":80}],"selector":` + labels + `}}`,
		"deployments": head("apps/v1", "Deployment") + `,"spec":{"replicas":0,"selector":{"matchLabels":` + labels +
			`},"template":{"metadata":{"labels":` + labels + `},"spec":{"containers":[{"name":"web","image":"slipway.local/web:1"}]}}}}`,
	}
}

func appName(i int) string { return "app-" + strconv.Itoa(i) }

// appFiles returns an application's folder: plain manifests, a kustomization and a chart in turn.
func appFiles(i int, mark string) files {
	name := appName(i)
	stream := func(mark string) string {
		o := objects(name, mark)
		return strings.Join([]string{o["configmaps"], o["serviceaccounts"], o["services"], o["deployments"]}, "\n---\n") + "\n"
	}
	return []files{
		{name + "/all.yaml": stream(mark)},
		{name + "/all.yaml": stream(mark), name + "/kustomization.yaml": "resources: [all.yaml]\ncommonAnnotations: {team: bench}\n"},
		{
			name + "/Chart.yaml": "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n", name + "/values.yaml": "mark: " + mark + "\n",
			name + "/templates/all.yaml": strings.ReplaceAll(strings.ReplaceAll(stream("MARK"), "}}", "} }"), "MARK", "{{ .Values.mark }}"),
		},
	}[i%3]
}

// bench is a fresh control plane with the server, and watches of what the applications make.
type bench struct {
	*testing.B
	machine *testcluster.Machine
	kube    kubernetes.Interface
	// marks holds each ConfigMap's mark, and observed each Deployment that its controller has seen.
	marks, observed sync.Map
}

func newBench(b *testing.B) *bench {
	m := testcluster.Up(b, "--no-node")
	r := &bench{B: b, machine: m, kube: kubernetes.NewForConfigOrDie(m.Config(b))}
	for _, name := range []string{benchNamespace, "unrelated"} {
		_, err := r.kube.CoreV1().Namespaces().Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		sourcetest.Must(b, err)
	}
	r.parallel(*unrelated, 16, func(ctx context.Context, i int) error {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: appName(i)}, Data: map[string]string{"text": strings.Repeat("x", 1000)}}
		_, err := r.kube.CoreV1().ConfigMaps("unrelated").Create(ctx, object, metav1.CreateOptions{})
		return err
	})
	note := func(object any) {
		switch o := object.(type) {
		case *corev1.ConfigMap:
			r.marks.Store(o.Name, o.Data["mark"])
		case *appsv1.Deployment:
			r.observed.Store(o.Name, o.Status.ObservedGeneration > 0)
		}
	}
	factory := informers.NewSharedInformerFactoryWithOptions(r.kube, 0, informers.WithNamespace(benchNamespace))
	for _, informer := range []cache.SharedIndexInformer{factory.Core().V1().ConfigMaps().Informer(), factory.Apps().V1().Deployments().Informer()} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, after any) { note(after) }})
		sourcetest.Must(b, err)
	}
	factory.Start(b.Context().Done())
	factory.WaitForCacheSync(b.Context().Done())
	// A new control plane is busy with its own start for a while.
	time.Sleep(10 * time.Second)
	b.ReportMetric(0, "ns/op")
	return r
}

func (r *bench) parallel(count, width int, do func(context.Context, int) error) {
	group, ctx := errgroup.WithContext(r.Context())
	group.SetLimit(width)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	sourcetest.Must(r, group.Wait())
}

// until returns the seconds from began until a condition holds for each of count applications.
func (r *bench) until(began time.Time, count int, holds func(i int) bool) float64 {
	for i := 0; i < count; {
		if holds(i) {
			i++
		} else if time.Sleep(5 * time.Millisecond); time.Since(began) > 15*time.Minute {
			r.Fatalf("application %d never got there", i)
		}
	}
	return time.Since(began).Seconds()
}

func (r *bench) untilMark(i int, mark string) float64 {
	return r.until(time.Now(), 1, func(int) bool { got, _ := r.marks.Load(appName(i)); return got == mark })
}

// requests returns how many requests of anybody's the API server has answered that have all these labels.
func (r *bench) requests(labels ...string) (sum float64) {
	text, err := r.kube.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(r.Context())
	sourcetest.Must(r, err)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "apiserver_request_total{") && !slices.ContainsFunc(labels, func(l string) bool { return !strings.Contains(line, l) }) {
			sum += lastNumber(line)
		}
	}
	return sum
}

func lastNumber(line string) float64 {
	fields := strings.Fields(line)
	n, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
	return n
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkFloor applies the same objects with no controller: what the API server alone takes.
func BenchmarkFloor(b *testing.B) {
	r := newBench(b)
	requests, began := r.requests(), time.Now()
	r.parallel(*appCount, 16, func(ctx context.Context, i int) error {
		for resource, body := range objects(appName(i), "first") {
			client := r.kube.CoreV1().RESTClient()
			if resource == "deployments" {
				client = r.kube.AppsV1().RESTClient()
			}
			request := client.Patch(types.ApplyPatchType).Namespace(benchNamespace).Resource(resource).Name(appName(i)).Param("fieldManager", "bench")
			if err := request.Body([]byte(body)).Do(ctx).Error(); err != nil {
				return err
			}
		}
		return nil
	})
	b.ReportMetric(r.until(began, *appCount, func(i int) bool { seen, _ := r.observed.Load(appName(i)); return seen == true }), "healthy-s")
	b.ReportMetric(r.requests()-requests, "requests")
}

// BenchmarkDelivery syncs a monorepo of applications, lets the server rest, makes
// objects drift, commits to one application at a time, and restarts the server.
func BenchmarkDelivery(b *testing.B) {
	r, root := newBench(b), b.TempDir()
	repo, url, all := sourcetest.NewRepo(b, root, "mono"), sourcetest.Daemon(b, root).URL+"/mono", files{}
	for i := range *appCount {
		for path, content := range appFiles(i, "first") {
			all[path] = content
		}
	}
	repo.Commit(all)
	s, err := store.Open(b.Context(), r.machine.Config(b), "slipway")
	sourcetest.Must(b, err)
	server := watchUsage(b.Context(), r.machine.PID("server"))

	requests, cpu, began := r.requests(), server.cpu(), time.Now()
	r.parallel(*appCount, 8, func(ctx context.Context, i int) error {
		_, err := s.Apps.Client.Create(ctx, &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: appName(i)}, Spec: v1alpha1.ApplicationSpec{
			Project: v1alpha1.DefaultProject, Source: &v1alpha1.ApplicationSource{RepoURL: url, Path: appName(i), TargetRevision: "main"},
			Destination: v1alpha1.ApplicationDestination{Server: v1alpha1.InClusterServer, Namespace: benchNamespace},
			SyncPolicy:  &v1alpha1.SyncPolicy{Automated: &v1alpha1.SyncPolicyAutomated{Prune: new(true), SelfHeal: new(true)}},
		}}, metav1.CreateOptions{})
		return err
	})
	settled := func(revision string) func(int) bool {
		return func(i int) bool {
			app, ok := s.Apps.Get(appName(i))
			return ok && app.Status.Sync.Status == v1alpha1.Synced && app.Status.Health.Status == v1alpha1.HealthHealthy && (revision == "" || app.Status.Sync.Revision == revision)
		}
	}
	b.ReportMetric(r.until(began, *appCount, settled("")), "healthy-s")
	b.ReportMetric(r.requests()-requests, "requests")
	b.ReportMetric(server.cpu()-cpu, "sync-cpu-s")

	time.Sleep(*restTime / 2)
	cpu = server.cpu()
	time.Sleep(*restTime)
	b.ReportMetric(100*(server.cpu()-cpu)/restTime.Seconds(), "rest-cpu-%")
	b.ReportMetric(server.memory(), "rest-MiB")

	var heals, commits []float64
	for i := range 9 {
		r.marks.Delete(appName(i))
		_, err := r.kube.CoreV1().ConfigMaps(benchNamespace).Patch(b.Context(), appName(i), types.MergePatchType, []byte(`{"data":{"mark":"drift"}}`), metav1.PatchOptions{})
		sourcetest.Must(b, err)
		heals = append(heals, r.untilMark(i, "first"))
	}
	b.ReportMetric(median(heals), "heal-s")

	// Each commit's CPU includes writing its revision to every other application.
	cpu = server.cpu()
	for i := range *commitCount {
		revision := repo.Commit(appFiles(i, "second"))
		commits = append(commits, r.untilMark(i, "second"))
		r.until(time.Now(), *appCount, settled(revision))
	}
	b.ReportMetric(median(commits), "commit-s")
	b.ReportMetric((server.cpu()-cpu)/float64(len(commits)), "commit-cpu-s")
	b.ReportMetric(server.peak(), "peak-MiB")

	// Dry runs count too. The commit shows that the new server has compared every application.
	applies := func() float64 {
		return r.requests(`verb="APPLY"`) - r.requests(`verb="APPLY"`, "customresourcedefinitions")
	}
	before := applies()
	restartServer(b, r.machine)
	r.until(time.Now(), *appCount, settled(repo.Commit(files{"README": "after the restart"})))
	b.ReportMetric(applies()-before, "restart-applies")
}
