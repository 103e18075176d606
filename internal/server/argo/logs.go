package argo

import (
	"cmp"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/inspect"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/server/rpc"
)

var errUntil = errors.New("the time asked for has been reached")

func (a *API) podLogs(c *gate.Call, q *argo.ApplicationPodLogsQuery, stream rpc.Stream[argo.LogEntry]) (err error) {
	var until time.Time
	if q.UntilTime != "" {
		if until, err = time.Parse(time.RFC3339Nano, q.UntilTime); err != nil {
			return fault.Invalid.Errorf("untilTime %.40q is not an RFC 3339 time", q.UntilTime)
		}
	}
	if q.SinceSeconds < 0 {
		return fault.Invalid.Errorf("sinceSeconds is negative")
	}
	if q.PodName != "" && (q.Group != "" || cmp.Or(q.Kind, "Pod") != "Pod" || cmp.Or(q.ResourceName, q.PodName) != q.PodName) {
		return fault.Invalid.Errorf("podName cannot go with the group, kind or resourceName of another object")
	}
	query, wanted := logQuery(q), logFilter(q.Filter, q.MatchCase)
	entry := func(at time.Time) *argo.LogEntry {
		return &argo.LogEntry{TimeStamp: metav1.NewTime(at), TimeStampStr: at.Format(time.RFC3339Nano)}
	}
	err = a.Inspect.Logs(c, c.App, query, func(line inspect.LogLine) error {
		if !until.IsZero() && line.Time.After(until) {
			return errUntil
		}
		if !wanted(line.Text) {
			return nil
		}
		e := entry(line.Time)
		e.Content, e.PodName = line.Text, line.Pod
		return stream.Send(e)
	})
	if c.Err() != nil || err != nil && !errors.Is(err, errUntil) {
		return err
	}
	last := entry(time.Now())
	last.Last = true
	return stream.Send(last)
}

func logQuery(q *argo.ApplicationPodLogsQuery) inspect.LogQuery {
	query := inspect.LogQuery{
		Of:      v1alpha1.ResourceRef{Group: q.Group, Kind: q.Kind, Namespace: q.Namespace, Name: q.ResourceName},
		Options: corev1.PodLogOptions{Container: q.Container, Follow: q.Follow, Previous: q.Previous},
	}
	if q.PodName != "" {
		query.Of = v1alpha1.ResourceRef{Kind: "Pod", Namespace: q.Namespace, Name: q.PodName}
	}
	if q.TailLines > 0 {
		query.Options.TailLines = &q.TailLines
	}
	// Kubernetes takes only one of the two, and the later one satisfies both.
	if q.SinceSeconds > 0 && (q.SinceTime.IsZero() || time.Since(q.SinceTime.Time).Seconds() > float64(q.SinceSeconds)) {
		query.Options.SinceSeconds = &q.SinceSeconds
	} else if !q.SinceTime.IsZero() {
		query.Options.SinceTime = q.SinceTime
	}
	return query
}

func logFilter(filter string, matchCase bool) func(line string) bool {
	fold := strings.ToLower
	if matchCase {
		fold = func(text string) string { return text }
	}
	text, inverse := strings.CutPrefix(fold(filter), "!")
	return func(line string) bool { return text == "" || strings.Contains(fold(line), text) != inverse }
}
