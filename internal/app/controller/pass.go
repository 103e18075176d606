package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/binding"
	"slipway.dev/slipway/internal/apply"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/redact"
	"slipway.dev/slipway/internal/source"
)

const (
	// maxOperations bounds the operations that one pass starts, such as a sync and its rollback.
	maxOperations = 3
	errorRetry    = 30 * time.Second
	maxMessage    = 8 << 10
	maxConditions = 50
)

// pass is one reconcile of one Application.
type pass struct {
	c  *controller
	st *state
	// stored is the Application as the API server has it, and app as it should be.
	stored, app *v1alpha1.Application
	began       time.Time

	// binding is nil if the spec is invalid, and scope if the cluster cannot be read either.
	binding *binding.Binding
	scope   *apply.Scope
	// head is nil if the source cannot be rendered.
	head *rendering
	// trouble is why one of those is nil.
	trouble error
	// unread holds the source's refs if head is nil for a passing reason.
	unread []source.Ref
	// inputs identifies all that is rendered from, but for the revisions.
	inputs string
	reads  []live.Key
	// items is the last comparison with head.
	items []apply.Item

	conditions []v1alpha1.ApplicationCondition
	// approval is the request to approve a prune, if one waits.
	approval string
	wake     time.Duration
	// unsettled says that something failed which may work when tried again.
	unsettled bool
}

func newPass(c *controller, st *state, stored *v1alpha1.Application) *pass {
	return &pass{c: c, st: st, stored: stored, app: workingCopy(stored), began: time.Now()}
}

// workingCopy copies the parts of an Application that a pass changes in place.
func workingCopy(stored *v1alpha1.Application) *v1alpha1.Application {
	app := *stored
	app.Annotations, app.Finalizers = maps.Clone(app.Annotations), slices.Clone(app.Finalizers)
	if state := app.Status.OperationState; state != nil && !state.Phase.Completed() {
		app.Status.OperationState = state.DeepCopy()
	}
	return &app
}

func (p *pass) run(ctx context.Context) time.Duration {
	name := p.app.Name
	p.c.peers.introduce(p.app, p.c.Binder.Clusters)
	if p.app.Annotations[v1alpha1.AnnotationSkipReconcile] == "true" {
		p.c.peers.looked(p.stored, p.began, p.unread)
		p.c.peers.judged(name, p.began, p.unready())
		return 0
	}

	p.look(ctx)
	p.c.peers.looked(p.stored, p.began, p.unread)
	if p.app.DeletionTimestamp != nil {
		p.finalize(ctx)
	} else {
		p.converge(ctx)
	}
	if p.c.ctx.Err() != nil {
		// What failed because the server is stopping says nothing about the Application.
		return 0
	}
	if err := p.save(ctx); err != nil {
		if p.unsettled = true; !errors.Is(err, errInterrupted) {
			p.c.Log.Warn("writing the status", "app", name, "error", errors.Join(err, p.explainUnstored(ctx, err)))
		}
	} else if p.scope != nil && !p.operating() && p.app.DeletionTimestamp == nil {
		p.st.cache.releaseHooks(ctx, name, p.c.Log)
	}
	p.c.peers.judged(name, p.began, p.unready())

	if p.unsettled {
		p.wakeIn(p.st.errors.delay(0, errorRetry))
		p.st.errors.note(p.began)
	} else {
		p.st.errors = backoff{}
	}
	return p.wake
}

// converge compares, and runs operations until one has to wait or none is called for.
func (p *pass) converge(ctx context.Context) {
	p.keepHookFinalizers()
	p.compare(ctx)
	delete(p.app.Annotations, v1alpha1.AnnotationRefresh)
	for started := 0; p.operating() || p.automate(ctx); started++ {
		if started == maxOperations {
			p.wakeIn(time.Millisecond)
			break
		}
		p.operate(ctx)
		p.compare(ctx)
		// Whoever asked for an operation must get to see its outcome before the next one takes its place.
		if state := p.app.Status.OperationState; !state.Phase.Completed() || !state.Operation.InitiatedBy.Automated {
			break
		}
	}
	if p.approval != "" {
		p.note(v1alpha1.ConditionApproval, "%s", p.approval)
	}
	p.explainHealth(ctx)
	p.noteOperation()
}

// compare brings the status level with the cache.
func (p *pass) compare(ctx context.Context) {
	if p.head != nil {
		items, err := p.scope.Compare(ctx, p.head.Desired)
		if err == nil {
			p.items = items
			p.report()
			return
		}
		p.fault(v1alpha1.ConditionComparison, err)
	}
	p.head, p.items = nil, nil
	p.reportUnknown()
}

// fault records why the Application cannot be compared.
func (p *pass) fault(kind v1alpha1.ConditionType, err error) {
	p.trouble, p.unsettled = err, true
	p.note(kind, "%v", err)
}

// note adds a condition that holds in this pass.
func (p *pass) note(kind v1alpha1.ConditionType, format string, args ...any) {
	condition := v1alpha1.ApplicationCondition{Type: kind, Message: p.public(fmt.Sprintf(format, args...))}
	numerous := kind == v1alpha1.ConditionSharedResource || kind == v1alpha1.ConditionRepeatedResource ||
		kind == v1alpha1.ConditionExcludedResource || kind == v1alpha1.ConditionUnsupported || kind == v1alpha1.ConditionInvalidSpec ||
		kind == v1alpha1.ConditionRender
	if (!numerous || len(p.conditions) < maxConditions) && !slices.Contains(p.conditions, condition) {
		p.conditions = append(p.conditions, condition)
	}
}

// datedConditions gives each condition the time since when it holds.
func (p *pass) datedConditions() []v1alpha1.ApplicationCondition {
	dated := slices.Clone(p.conditions)
	for i, condition := range dated {
		dated[i].LastTransitionTime = new(now())
		if before := p.storedCondition(condition.Type, condition.Message); before != nil {
			dated[i].LastTransitionTime = before.LastTransitionTime
		}
	}
	return dated
}

func (p *pass) storedCondition(kind v1alpha1.ConditionType, message string) *v1alpha1.ApplicationCondition {
	for _, condition := range p.stored.Status.Conditions {
		if condition.Type == kind && condition.Message == message {
			return &condition
		}
	}
	return nil
}

// public makes text fit to be stored or logged. All text that a pass writes goes through it.
func (p *pass) public(text string) string {
	if text == "" {
		return ""
	}
	text = redact.Values{}.With(p.st.values.Secret...).Text(text)
	for _, r := range []*rendering{p.st.head, p.st.pinned} {
		if r != nil {
			text = r.Secret.Text(text)
		}
	}
	return shorten(text, maxMessage)
}

func shorten(text string, limit int) string {
	const ellipsis = " [...]"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// wakeIn asks for another pass no later than after a time.
func (p *pass) wakeIn(after time.Duration) {
	if after = max(after, time.Millisecond); p.wake == 0 || after < p.wake {
		p.wake = after
	}
}

// now is the time as the API server will store it.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }
