//go:build linux

package release_test

import (
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func hooksOnPods(s *site) {
	chart := s.chart(files{
		"templates/web.yaml": deployment,
		"templates/hooks.yaml": job("migrate", `helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "2"`, "{{ .Values.exit | default 0 }}", "") +
			job("fleeting", `helm.sh/hook: pre-install, helm.sh/hook-weight: "1"`, "0", "ttlSecondsAfterFinished: 0") +
			pod("greet", "helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded", "0"),
		"templates/tests.yaml": pod("good", "helm.sh/hook: test", "0") + pod("bad", "helm.sh/hook: test", "3"),
	})
	s.has(s.release("install", "shop", chart, "--wait", "--set", "data.a=1"),
		"hook Job hooks/fleeting\nrunning the pre-install hook Job hooks/migrate\napplying the objects\nwaiting for the objects to be ready\nrunning the post-install hook Pod hooks/greet")
	s.equal(s.kubectl("get", "deployment", "shop", "-o", "jsonpath={.status.readyReplicas}"), "1")
	s.lacks(s.kubectl("get", "pods"), "greet")

	s.has(s.refused("upgrade", "shop", chart, "--set", "data.a=2,exit=1"), "pre-upgrade hook Job hooks/migrate", "said by migrate")
	s.equal(s.data("shop"), "[a:1]")
	s.equal(s.statuses("shop"), "[deployed failed]")

	s.has(s.refused("test", "shop", "--logs", "--parallel", "2"), "PASSED: good", "FAILED: bad", "said by good", "did not pass: bad")
	s.has(s.kubectl("get", "pods"), "good", "bad")
	s.has(s.run("helm", "status", "shop"), "TEST SUITE:     good", "Succeeded")
}

// failingJob is helm/helm#10500: with a timeout of an hour, waiting for it would outlast the tests.
func failingJob(s *site) {
	chart := s.chart(files{"templates/job.yaml": job("doomed", "", "1", "") + job("endless", "", "0", "parallelism: 0")})
	s.has(s.refused("install", "shop", chart, "--wait-for-jobs", "--timeout", "1h"), "Job failing-job/doomed", "backoff limit")
	s.equal(s.status("shop").Status, "failed")
}

// killDuringHook kills the server under a client that waits, while a hook's Job is under way.
func killDuringHook(s *site) {
	chart := s.chart(files{"templates/stall.yaml": stall("pre-upgrade")})
	s.release("install", "shop", chart)
	client := s.command("slipway", "upgrade", "shop", chart, "--set", "stall=true,data.a=2")
	must(s, client.Start())
	uid := func() any {
		found, err := s.kube.BatchV1().Jobs(s.ns).Get(s.Context(), "stall", metav1.GetOptions{})
		if err != nil {
			return nil
		}
		return found.UID
	}
	s.await("true", func() any { return uid() != nil })
	before := uid()
	must(s, syscall.Kill(s.m.PID("server"), syscall.SIGKILL))
	s.kubectl("patch", "job", "stall", "--patch", `{"spec": {"suspend": false}}`)
	must(s, client.Wait())
	s.equal(s.data("shop"), "[a:2]")
	s.equal(uid() == before, "true")
	s.awaitStatuses("shop", "[superseded deployed]")
}

func unstartedTest(s *site) {
	test := strings.Replace(pod("stuck", "helm.sh/hook: test", "0"), `"slipway.local/web:1"`, "slipway.local/absent:1, imagePullPolicy: Never", 1)
	s.release("install", "shop", s.chart(files{"templates/test.yaml": test}))
	// A busy node may need longer to find that the image is missing.
	timeout, said := 2*time.Second, ""
	s.await("true", func() any {
		timeout *= 2
		said = s.refused("test", "shop", "--logs", "--timeout", timeout.String())
		return strings.Contains(said, "which has not started: ErrImageNeverPull")
	})
	s.has(said, "FAILED: stuck: timed out", "slipway.local/absent:1")
}
