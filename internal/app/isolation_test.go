package app_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// In each of these the troubled applications are provably still stuck when the healthy one has finished.

func TestAHangingGitHostDelaysNoOtherApplication(t *testing.T) {
	w := newWorld(t)
	hanging := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = hanging.Close() }()
	revision := w.commit(files{"a/x.yaml": configMap("one", "1")})
	var stuck application
	for i := range 100 {
		stuck = w.create(fmt.Sprint("stuck", i), automated, `spec: {source: {repoURL: "git://`+hanging.Addr().String()+`/repo"}}`)
	}
	w.create("a", automated).await(synced(revision))
	w.want("a stuck application's health", stuck.get().Status.Health.Status != v1alpha1.HealthHealthy, true)
	stuck.await(condition(v1alpha1.ConditionComparison, hanging.Addr().String()))
}

func TestAHugeApplicationDelaysNoOther(t *testing.T) {
	w := newWorld(t)
	reached, release := make(chan struct{}, 500), make(chan struct{})
	w.mu.Lock()
	w.intercept = func(r *http.Request) *http.Response {
		if strings.Contains(r.URL.Path, "/configmaps/huge") {
			select {
			case reached <- struct{}{}:
			default:
			}
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		return nil
	}
	w.mu.Unlock()
	w.commit(files{"huge/x.yaml": manyConfigMaps("huge", 500)})
	huge := w.create("huge", automated)
	<-reached
	revision := w.commit(files{"a/x.yaml": configMap("one", "1")})
	w.create("a", automated).await(synced(revision))
	close(release)
	huge.await(synced(revision))
}

func TestALoopingTemplateFailsAlone(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{
		"a/x.yaml":                configMap("one", "1"),
		"greedy/Chart.yaml":       "apiVersion: v2\nname: greedy\nversion: 1.0.0\n",
		"greedy/templates/x.yaml": `{{ $s := "x" }}{{ range until 64 }}{{ $s = print $s $s }}{{ end }}`,
	})
	greedy := w.create("greedy", automated)
	w.create("a", automated).await(synced(revision))
	greedy.await(condition(v1alpha1.ConditionComparison, "limit"))
}
