package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/api/equality"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/client"
)

// follow reports an application's changes until judge is done or fails, and returns
// its last state. before is the operation from before the command, which is not news.
func follow(ctx context.Context, cmd *cobra.Command, c *client.Client, app *v1alpha1.Application, before *v1alpha1.OperationState, judge func(*v1alpha1.Application) (bool, error)) (*v1alpha1.Application, error) {
	report := newAppReport(cmd.ErrOrStderr())
	defer report.close()
	err := c.Follow(ctx, app, func(now *v1alpha1.Application) (bool, error) {
		app = now
		report.update(now, !equality.Semantic.DeepEqual(now.Status.OperationState, before))
		return judge(now)
	})
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		err = fmt.Errorf("%w: %s is %s", err, app.Name, inert(standing(app)))
	}
	return app, err
}

// standing says in a few words what an application is waiting for.
func standing(app *v1alpha1.Application) string {
	status := app.Status
	if status.Sync.Status == "" {
		return "waiting for the controller"
	}
	text, reason := fmt.Sprintf("%s and %s", status.Sync.Status, status.Health.Status), status.Health.Message
	if state := status.OperationState; app.Operation != nil && state != nil && !state.Phase.Completed() {
		text, reason = "syncing", cmp.Or(state.Message, reason)
	}
	if app.DeletionTimestamp != nil {
		text = "being deleted"
	}
	for _, condition := range status.Conditions {
		if condition.Type != v1alpha1.ConditionUnsupported && condition.Type != v1alpha1.ConditionRender {
			reason = condition.Message
		}
	}
	return strings.TrimSuffix(text+": "+reason, ": ")
}

func conditionOf(app *v1alpha1.Application, types ...v1alpha1.ConditionType) (message string, found bool) {
	for _, condition := range app.Status.Conditions {
		for _, t := range types {
			if condition.Type == t {
				return inert(condition.Message), true
			}
		}
	}
	return "", false
}

// compared reports whether the status is about the spec as it is now.
func compared(app *v1alpha1.Application) bool {
	to := app.Status.Sync.ComparedTo
	return app.Annotations[v1alpha1.AnnotationRefresh] == "" && app.Status.Sync.Status != "" && to.Destination == app.Spec.Destination &&
		equality.Semantic.DeepEqual(to.AllSources(), app.Spec.AllSources())
}

// appReport prints a line for each change to an object. On a terminal, a last line shows what is being waited for.
type appReport struct {
	w        io.Writer
	terminal *os.File
	began    time.Time
	stop     chan struct{}

	mu     sync.Mutex
	said   map[string]string
	status string
}

func newAppReport(w io.Writer) *appReport {
	r := &appReport{w: w, began: time.Now(), stop: make(chan struct{}), said: map[string]string{}}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		r.terminal = file
		go func() {
			for {
				select {
				case <-r.stop:
					return
				case <-time.After(time.Second):
					r.mu.Lock()
					r.draw()
					r.mu.Unlock()
				}
			}
		}()
	}
	return r
}

func (r *appReport) update(app *v1alpha1.Application, withResults bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = ""
	r.draw()
	if state := app.Status.OperationState; state != nil && state.SyncResult != nil && withResults {
		for _, result := range state.SyncResult.Resources {
			what := string(result.Status)
			if result.HookType != "" {
				what = fmt.Sprintf("%s hook %s", result.HookType, result.HookPhase)
			}
			if result.Status == v1alpha1.ResultSyncFailed || result.Status == v1alpha1.ResultPruneSkipped || state.Operation.Sync != nil && state.Operation.Sync.DryRun {
				what += ": " + result.Message
			}
			r.say("result", objectName(result.Kind, result.Namespace, result.Name), what)
		}
	}
	for _, object := range app.Status.Resources {
		if h := object.Health; h != nil && h.Status != v1alpha1.HealthMissing && compared(app) {
			r.say("health", objectName(object.Kind, object.Namespace, object.Name), strings.TrimSuffix(string(h.Status)+": "+h.Message, ": "))
		}
	}
	for _, condition := range app.Status.Conditions {
		// There can be many of these at once, and each is said once.
		if condition.Type == v1alpha1.ConditionUnsupported || condition.Type == v1alpha1.ConditionRender {
			r.say(condition.Message, string(condition.Type), condition.Message)
		}
	}
	for _, kind := range []v1alpha1.ConditionType{v1alpha1.ConditionWaiting, v1alpha1.ConditionApproval, v1alpha1.ConditionSharedResource} {
		if message, ok := conditionOf(app, kind); ok {
			r.say("condition", string(kind), message)
		}
	}
	r.status = app.Name + " is " + standing(app)
	r.draw()
}

func (r *appReport) say(topic, subject, text string) {
	if key := topic + subject; text != "" && r.said[key] != text {
		r.said[key] = text
		fmt.Fprintf(r.w, "  %-40s %s\n", oneLine(subject), oneLine(text))
	}
}

func (r *appReport) draw() {
	if r.terminal == nil {
		return
	}
	var line []rune
	if r.status != "" {
		line = []rune(fmt.Sprintf("[%s] %s", time.Since(r.began).Round(time.Second), oneLine(r.status)))
	}
	if width, _, err := term.GetSize(int(r.terminal.Fd())); err == nil && width > 1 && len(line) >= width {
		line = line[:width-1]
	}
	fmt.Fprint(r.w, "\r\x1b[K", string(line))
}

func (r *appReport) close() {
	close(r.stop)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = ""
	r.draw()
}
