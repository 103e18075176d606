package console

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

const (
	// maxEventObjects bounds the requests of one look at an application's events.
	maxEventObjects = 12
	maxEvents       = 200
)

type event struct {
	ID, Object, Reason, Message string
	Warning                     bool
	Count                       int32
	Time                        time.Time
}

func newestFirst(events []event) []event {
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.ID, a.ID)) })
	return events[:min(len(events), maxEvents)]
}

// eventsOf returns the events of one of the application's objects, or with an empty ref its own.
func (v *visit) eventsOf(ref v1alpha1.ResourceRef) ([]event, error) {
	list, err := ask(v, listEvents, &argo.ApplicationResourceEventsQuery{AppRef: v.appRef(), ResourceNamespace: ref.Namespace, ResourceName: ref.Name, ResourceUID: ref.UID})
	if err != nil {
		return nil, err
	}
	events := make([]event, len(list.Items))
	for i, e := range list.Items {
		events[i] = event{
			ID: e.Name, Object: e.InvolvedObject.Kind + " " + e.InvolvedObject.Name, Reason: e.Reason, Message: e.Message,
			Warning: e.Type == corev1.EventTypeWarning, Count: e.Count, Time: cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time),
		}
	}
	return newestFirst(events), nil
}

type eventsView struct {
	*appView
	Events []event
	// Omitted counts the objects whose events were not read.
	Omitted int
}

func loadEvents(v *visit) (*eventsView, error) {
	app, err := loadApp(v, "Events")
	if err != nil {
		return nil, err
	}
	// An object with no health, such as a ConfigMap, has no controller to report on it.
	nodes := slices.DeleteFunc(app.nodes(v), func(n v1alpha1.ResourceNode) bool { return n.UID == "" || n.Health == nil })
	slices.SortStableFunc(nodes, func(a, b v1alpha1.ResourceNode) int {
		return cmp.Or(cmp.Compare(urgency[stateOf(a.Health.Status).Tone], urgency[stateOf(b.Health.Status).Tone]), b.CreatedAt.Compare(a.CreatedAt.Time))
	})
	view := &eventsView{appView: app, Omitted: max(0, len(nodes)-maxEventObjects)}
	nodes = append(nodes[:len(nodes)-view.Omitted], v1alpha1.ResourceNode{})
	each := make([][]event, len(nodes))
	var group errgroup.Group
	group.SetLimit(4)
	for i, n := range nodes {
		group.Go(func() (err error) {
			// A pod may be gone by the time it is asked about.
			if each[i], err = v.eventsOf(n.ResourceRef); n.UID != "" {
				return nil
			}
			return err
		})
	}
	app.troubled(group.Wait())
	view.Events = newestFirst(slices.Concat(each...))
	return view, nil
}
