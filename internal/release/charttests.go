package release

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/app/evidence"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/render"
)

const maxLog = 64 << 10

// ErrTestsFailed is wrapped by the error of a test operation whose tests all ran, and did not all pass.
var ErrTestsFailed = errors.New("these tests did not pass")

// runTests runs every test, whatever becomes of the others.
func (r *run) runTests(ctx context.Context) error {
	indexes, hooks := r.hooksOf(helmrelease.HookTest), r.revision.Hooks
	if len(indexes) == 0 {
		r.op.emit(Event{Message: "No Tests Found", Test: helmrelease.HookPhaseUnknown})
	}
	runs := func(i int) bool { return hooks[i].Kind == kindPod.Kind || hooks[i].Kind == kindJob.Kind }
	var group errgroup.Group
	group.SetLimit(max(int(r.Options.Parallel), 1))
	for n, i := range indexes {
		// A test may need what comes before it, such as its ConfigMap.
		if n > 0 && (hooks[indexes[n-1]].Weight != hooks[i].Weight || !runs(indexes[n-1])) {
			_ = group.Wait()
		}
		group.Go(func() error { r.runTest(ctx, i); return nil })
	}
	_ = group.Wait()
	return ctx.Err()
}

func (r *run) runTest(ctx context.Context, i int) {
	began, hook := time.Now(), r.revision.Hooks[i]
	var failure error
	for _, o := range r.hooks[i] {
		o = r.instance(o, helmrelease.HookTest)
		r.op.emit(Event{Message: "RUNNING: " + o.Name, Test: helmrelease.HookPhaseRunning})
		failure = r.execute(ctx, hook, o)
		if failure != nil && !errors.As(failure, new(hookFailure)) && ctx.Err() == nil {
			// It never ended, so only its events can say why.
			failure = fmt.Errorf("%w%s", failure, evidence.Reader{Client: r.client, Catalog: r.client.Known()}.Report(ctx, o.Key))
		}
		if slices.Contains(hook.Events, render.HookTestFailure) {
			if errors.As(failure, new(hookFailure)) {
				failure = nil
			} else if failure == nil {
				failure = errors.New("it succeeded, and was meant to fail")
			}
		}
		if failure == nil {
			r.op.emit(Event{Message: "PASSED: " + o.Name, Test: helmrelease.HookPhaseSucceeded})
		} else {
			r.op.emit(Event{Message: r.secret.Text(fmt.Sprintf("FAILED: %s: %v", o.Name, failure)), Test: helmrelease.HookPhaseFailed})
		}
		if r.Options.Logs {
			r.reportLogs(ctx, o)
		}
		if failure != nil {
			break
		}
	}
	r.noteRun(i, began, failure)
}

func (r *run) judgeTests(context.Context) error {
	var failed []string
	for _, i := range r.hooksOf(helmrelease.HookTest) {
		if r.Runs[i].Phase == helmrelease.HookPhaseFailed {
			failed = append(failed, r.revision.Hooks[i].Name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("%w: %s", ErrTestsFailed, strings.Join(failed, ", "))
	}
	return nil
}

// reportLogs passes on what the pods of a Pod or Job have printed.
func (r *run) reportLogs(ctx context.Context, o *object) {
	kind, _ := r.client.Known().Kind(kindPod, "")
	request := r.client.Request(http.MethodGet, kind, o.Namespace)
	switch o.GroupKind() {
	case kindPod:
		request.Param("fieldSelector", "metadata.name="+o.Name)
	case kindJob:
		request.Param("labelSelector", "job-name="+o.Name)
	default:
		return
	}
	var pods corev1.PodList
	if err := live.Do(ctx, request, &pods); err != nil {
		r.say("warning: no log of %s: %v", o.Key, err)
	}
	for _, pod := range pods.Items {
		for _, container := range pod.Spec.Containers {
			if reason := unstarted(&pod, container.Name); reason != "" {
				r.say("warning: no log of %s/%s, which has not started: %s", pod.Name, container.Name, reason)
				continue
			}
			log, err := r.client.Request(http.MethodGet, kind, pod.Namespace).Name(pod.Name).SubResource("log").Timeout(time.Minute).
				Param("container", container.Name).Param("limitBytes", fmt.Sprint(maxLog)).DoRaw(ctx)
			if err != nil {
				r.say("warning: no log of %s: %v", pod.Name, err)
				continue
			}
			r.say("LOG: %s/%s\n%s", pod.Name, container.Name, r.secret.Text(strings.ToValidUTF8(strings.TrimRight(string(log), "\n"), "?")))
		}
	}
}

// unstarted says why a container has never run, or returns "".
func unstarted(pod *corev1.Pod, container string) string {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container && status.State.Waiting != nil && status.LastTerminationState.Terminated == nil {
			return status.State.Waiting.Reason
		}
	}
	return ""
}
