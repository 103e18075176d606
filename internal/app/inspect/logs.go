package inspect

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
)

const (
	maxLogPods = 50
	// maxLogLine is where a line is cut, so that one without an end cannot fill memory.
	maxLogLine = 256 << 10
)

// LogQuery says which logs to read.
type LogQuery struct {
	// Of picks the pods: those that match it, or are owned by an object that does. Empty, it picks all.
	Of      v1alpha1.ResourceRef
	Options corev1.PodLogOptions
}

// LogLine is one line of a container's log.
type LogLine struct {
	Pod  string
	Time time.Time
	Text string
}

// Logs calls emit with the lines of an Application's pods until they end, ctx
// ends or emit fails. The lines of several pods come in order of time, unless followed.
func (in *Inspector) Logs(ctx context.Context, app *v1alpha1.Application, query LogQuery, emit func(LogLine) error) error {
	v, err := in.openLive(ctx, app)
	if err != nil {
		return err
	}
	nodes, err := v.tree(ctx)
	if err != nil {
		return err
	}
	pods := podsBeneath(nodes, query.Of)
	if len(pods) == 0 && query.Of.Name != "" && !slices.ContainsFunc(nodes, func(n v1alpha1.ResourceNode) bool { return matches(query.Of, n.ResourceRef) }) {
		return fault.Invalid.Errorf("%s not found as part of application %s", query.Of.Name, app.Name)
	}
	if len(pods) > maxLogPods {
		return fault.Invalid.Errorf("%d pods match, and at most %d can be read at once: name a workload or a pod", len(pods), maxLogPods)
	}

	ctx, cancel := context.WithCancel(ctx)
	var readers errgroup.Group
	starts := newLogStarts(len(pods))
	streams := make([]chan LogLine, len(pods))
	for i, pod := range pods {
		if streams[i] = make(chan LogLine); query.Options.Follow {
			streams[i] = streams[0]
		}
		readers.Go(func() error {
			if !query.Options.Follow {
				defer close(streams[i])
			}
			return v.readLog(ctx, pod, query.Options, starts, streams[i])
		})
	}
	if query.Options.Follow && len(pods) > 0 {
		shared := streams[0]
		go func() {
			_ = readers.Wait() // the Wait below reports it
			close(shared)
		}()
		err = merge(streams[:1], emit)
	} else {
		err = merge(streams, emit)
	}
	cancel()
	if failure := readers.Wait(); err == nil {
		err = v.secret.Error(failure)
	}
	return err
}

// podsBeneath returns the pods among nodes that match a query or descend from a node that does.
func podsBeneath(nodes []v1alpha1.ResourceNode, query v1alpha1.ResourceRef) []v1alpha1.ResourceRef {
	picked := map[string]bool{}
	for grew := true; grew; {
		grew = false
		for _, n := range nodes {
			if n.UID != "" && !picked[n.UID] && (matches(query, n.ResourceRef) || slices.ContainsFunc(n.ParentRefs, func(p v1alpha1.ResourceRef) bool { return picked[p.UID] })) {
				picked[n.UID], grew = true, true
			}
		}
	}
	var pods []v1alpha1.ResourceRef
	for _, n := range nodes {
		if picked[n.UID] && n.Group == "" && n.Kind == "Pod" {
			pods = append(pods, n.ResourceRef)
		}
	}
	return pods
}

// merge emits the lines of streams, each in order of time, in order of time.
func merge(streams []chan LogLine, emit func(LogLine) error) error {
	type head struct {
		line   LogLine
		stream chan LogLine
	}
	var heads []head
	advance := func(stream chan LogLine) {
		if line, open := <-stream; open {
			at, _ := slices.BinarySearchFunc(heads, line.Time, func(h head, t time.Time) int { return h.line.Time.Compare(t) })
			heads = slices.Insert(heads, at, head{line, stream})
		}
	}
	for _, stream := range streams {
		advance(stream)
	}
	for len(heads) > 0 {
		first := heads[0]
		if err := emit(first.line); err != nil {
			return err
		}
		heads = heads[1:]
		advance(first.stream)
	}
	return nil
}

// logStarts learns whether any of a call's pods has a log to give.
type logStarts struct {
	mu      sync.Mutex
	untried int
	some    bool
	decided *sync.Cond
}

func newLogStarts(pods int) *logStarts {
	s := &logStarts{untried: pods}
	s.decided = sync.NewCond(&s.mu)
	return s
}

// report notes whether one pod has, and returns whether any has as soon as that is known.
func (s *logStarts) report(started bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.untried, s.some = s.untried-1, s.some || started
	s.decided.Broadcast()
	for !s.some && s.untried > 0 {
		s.decided.Wait()
	}
	return s.some
}

// readLog sends a pod's lines. That it has no log to give is a line, or an error if no pod has one.
func (v *view) readLog(ctx context.Context, pod v1alpha1.ResourceRef, options corev1.PodLogOptions, starts *logStarts, lines chan<- LogLine) error {
	send := func(at time.Time, text string) bool {
		select {
		case lines <- LogLine{Pod: pod.Name, Time: at, Text: strings.ToValidUTF8(v.secret.Text(text), "\uFFFD")}:
			return true
		case <-ctx.Done():
			return false
		}
	}
	kind, _ := v.Catalog.Kind(schema.GroupKind{Kind: "Pod"}, "")
	if options.Timestamps = true; options.Container == "" {
		var spec corev1.Pod
		if err := live.Do(ctx, v.client().Request(http.MethodGet, kind, pod.Namespace).Name(pod.Name), &spec); err == nil {
			options.Container = cmp.Or(spec.Annotations["kubectl.kubernetes.io/default-container"], spec.Spec.Containers[0].Name)
		}
	}
	body, err := v.client().Request(http.MethodGet, kind, pod.Namespace).Name(pod.Name).SubResource("log").
		SpecificallyVersionedParams(&options, scheme.ParameterCodec, corev1.SchemeGroupVersion).Stream(ctx)
	if some := starts.report(err == nil); some && err != nil {
		send(time.Now(), err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()

	reader := bufio.NewReaderSize(body, maxLogLine)
	for {
		raw, long, err := reader.ReadLine()
		stamp, text, _ := strings.Cut(string(raw), " ")
		at, unstamped := time.Parse(time.RFC3339Nano, stamp)
		if unstamped != nil {
			at, text = time.Now(), string(raw)
		}
		for long && err == nil {
			_, long, err = reader.ReadLine()
		}
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		}
		if err != nil || !send(at, text) {
			return err
		}
	}
}
