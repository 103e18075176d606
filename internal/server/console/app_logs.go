package console

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

// logPane is a log that the script follows. It connects again when Sources changes.
type logPane struct{ Href, Sources string }

type logsView struct {
	*appView
	Pods, Containers []string
	Pod, Container   string
	Previous         bool
	Log              logPane
}

func loadLogs(v *visit) (*logsView, error) {
	app, err := loadApp(v, "Logs")
	if err != nil {
		return nil, err
	} else if !app.May.Logs {
		return nil, forbidden("read the logs of", app)
	}
	view := &logsView{appView: app, Pod: v.query.Get("pod"), Previous: v.query.Get("previous") != ""}
	query := url.Values{"pod": {view.Pod}, "previous": {v.query.Get("previous")}}
	var sources []string
	for _, n := range app.nodes(v) {
		if n.Group != "" || n.Kind != "Pod" || n.UID == "" {
			continue
		}
		if view.Pods = append(view.Pods, n.Name); view.Pod == "" || view.Pod == n.Name {
			sources = append(sources, n.Name+" "+strings.Join(factsOf(n), " "))
		}
		if view.Pod == n.Name {
			view.Containers = v.containersOf(n.ResourceRef)
		}
	}
	if view.Pod != "" && !slices.Contains(view.Pods, view.Pod) {
		view.Pods = append(view.Pods, view.Pod)
	}
	if container := v.query.Get("container"); slices.Contains(view.Containers, container) {
		view.Container = container
		query.Set("container", container)
	}
	view.Log = logPane{Href: app.Path + "/logs/lines?" + query.Encode(), Sources: digest([]byte(strings.Join(sources, ",")))}
	return view, nil
}

func (v *visit) containersOf(ref v1alpha1.ResourceRef) (names []string) {
	live, err := ask(v, getResource, &argo.ApplicationResourceRequest{AppRef: v.appRef(), Version: ref.Version, Kind: ref.Kind, Namespace: ref.Namespace, ResourceName: ref.Name})
	var pod corev1.Pod
	if err != nil || json.Unmarshal([]byte(live.Manifest), &pod) != nil {
		return nil
	}
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		names = append(names, c.Name)
	}
	return names
}

func readAppLog(v *visit, emit func(logLine) error) error {
	previous := v.query.Get("previous") != ""
	query := &argo.ApplicationPodLogsQuery{
		AppRef: v.appRef(), PodName: v.query.Get("pod"), Container: v.query.Get("container"), TailLines: logTail, Previous: previous, Follow: !previous,
	}
	return podLogs.Each(v.api, v.Call, query, func(entry *argo.LogEntry) error {
		if entry.Last {
			return nil
		}
		at, _ := time.Parse(time.RFC3339Nano, entry.TimeStampStr)
		return emit(logLine{Source: entry.PodName, Time: at, Text: entry.Content})
	})
}
