//go:build linux

package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"slipway.dev/slipway/internal/source/sourcetest"
)

// service has three slots. container is further fields of its container, and delay the pause after each slot of an update.
func service(name, container, delay string) string {
	return fmt.Sprintf(`---
apiVersion: slipway.dev/v1alpha1
kind: StackService
metadata: {name: shop-%[1]s, namespace: swarm-default}
spec:
  name: shop_%[1]s
  labels: {com.docker.stack.namespace: shop}
  replicas: 3
  task: {container: {image: "slipway.local/web:1", %[2]s}}
  update: {delay: %[3]s, monitor: 1s}
  rollback: {parallelism: 0, monitor: 1s}
`, name, container, delay)
}

func (s *site) services(t *testing.T) {
	b := s.admin.in(t)
	b.open("/services")
	s.Kubectl(t, "create", "namespace", "swarm-default")
	s.Apply(t, service("web", "env: [MESSAGE=first]", "1h")+service("worker", `args: [exit, "3", "no queue"]`, "1s"))
	b.sees(".rows tr", "shop_web Running 3 of 3 running")
	b.sees(".rows tr:first-child", "shop_worker")
	b.looks("services")
	b.open("/services/swarm-default/shop-worker")
	b.sees(".task .failure", "3")
	b.looks("service-failing")
	s.Kubectl(t, "delete", "stackservice", "-n", "swarm-default", "shop-worker")
	b.sees(".empty", "does not exist")

	// The delay holds the update after its first slot.
	b.open("/services/swarm-default/shop-web")
	s.Apply(t, service("web", "env: [MESSAGE=second]", "1h"))
	b.sees("#rollout", "Updating", "1 of 3 slots up to date")
	b.until(`document.querySelectorAll(".slot > .task .tag").length === 2`)
	b.looks("service")
	b.click("#rollback")
	b.sees("#rollout", "Rolled back", "3 of 3 slots up to date")
	b.fill("#replicas", "2\r")
	b.sees("#facts", "2 of 2 running")
	s.prints(t, "MESSAGE=first", "kubectl", "get", "stackservice", "-n", "swarm-default", "shop-web", "-o", "jsonpath={.spec.task.container.env}")
	b.click("#tabs a[href$=logs]")
	b.sees(".log-lines", "listening on :8080")
	b.looks("service-logs")

	b.open("/nodes")
	b.sees(".rows", "Ready", "manager", "Leader", "Unattested", "GiB", "2 tasks")
	b.looks("nodes")
	b.click(".rows .name")
	b.sees("#tasks", "shop_web slot")
	b.looks("node")
	node := evaluate[string](b, `document.querySelector("h1").innerText`)
	s.Kubectl(t, "cordon", node)
	b.sees("#state", "Paused")
	b.click("#activate")
	b.sees("#state", "Ready")
	b.fill("#labels", "zone=east")
	b.click("#label")
	b.sees(".labels", "zone=east")
	if code := b.post("/nodes/"+node, url.Values{"action": {"worker"}}); code != http.StatusBadRequest {
		t.Errorf("demoting the last manager was answered with %d", code)
	}

	b.open("/cluster")
	b.looks("cluster-settings")
	b.fill("#taskHistoryLimit", "7")
	b.click("#save")
	s.prints(t, "taskHistoryLimit: 7", "cluster", "settings")
}

func (s *site) stack(t *testing.T) {
	b, repo := s.admin.in(t), sourcetest.NewRepo(t, s.root, "blog")
	commit(repo, "Add the blog", files{"compose.yaml": `services: {web: {image: "slipway.local/web:1"}, feed: {image: "localhost:19015/feed:9"}}`})
	s.Apply(t, s.application("blog", "blog", ".", "automated: {}"))
	b.open("/applications/blog")
	b.sees("#problems .bad", "cannot pull localhost:19015/feed:9", "not found")
	b.sees("[data-kind=Pod].good", "1/1 ready", "Healthy")
	b.looks("stack")
	b.click(".onward[href$=web]")
	b.sees("#facts", "1 of 1 running")
	s.Slipway(t, "app", "delete", "blog")
}
