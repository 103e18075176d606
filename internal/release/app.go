package release

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/release/storage"
	"slipway.dev/slipway/internal/render"
)

// Annotations on the revisions that an Application makes.
const (
	annotationApp   = "slipway.dev/application"
	annotationInput = "slipway.dev/release-input"
	// annotationSeal proves that the server made the revision from that input.
	// Without it, whoever can write Secrets in the namespace could have the Application deploy anything.
	annotationSeal = "slipway.dev/release-seal"
	sealVersion    = "v1:"
)

// App is the Application that a release belongs to.
type App struct {
	Name string `json:"name"`
	// Namespace is the Application's destination.
	Namespace string `json:"namespace"`
	// Input is the digest of the chart and values.
	Input string `json:"input,omitempty"`
	// These are the fields of live.Tracking.
	Label        string `json:"label,omitempty"`
	LabelOnly    bool   `json:"labelOnly,omitempty"`
	Installation string `json:"installation,omitempty"`
	// Spare names the objects that an uninstall leaves to the Application's own rules for deletion.
	Spare []string `json:"spare,omitempty"`
	// Permit says why the project forbids an object. All are checked before the first is written.
	Permit func(live.Key) error `json:"-"`
}

func (a *App) tracking() live.Tracking {
	return live.Tracking{Label: a.Label, LabelOnly: a.LabelOnly, Installation: a.Installation}
}

// mayDelete leaves to the Application's own deletion whatever that has a rule for.
func (a *App) mayDelete(current *unstructured.Unstructured) bool {
	key := live.KeyOf(current)
	return a.tracking().Owner(current) == a.tracking().Name(a.Name) && (a.Permit == nil || a.Permit(key) == nil) &&
		!slices.Contains(irreplaceable, key.GroupKind()) && !slices.Contains(a.Spare, key.String())
}

func (r *run) permit(key live.Key) error {
	if r.App == nil || r.App.Permit == nil {
		return nil
	}
	return r.App.Permit(key)
}

// contentOf identifies all that a revision would have applied.
func contentOf(rev *storage.Revision) string {
	sum := sha256.New()
	parts := json.NewEncoder(sum)
	_ = parts.Encode(rev.Manifest) // Strings and numbers always encode.
	for _, hook := range rev.Hooks {
		_ = parts.Encode([]any{hook.Manifest, fmt.Sprint(hook.Events, hook.DeletePolicies), hook.Weight})
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

func (m *Manager) sealOf(ctx context.Context, rev *storage.Revision) (string, error) {
	key, err := m.o.Key(ctx)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%q", []string{rev.Namespace, rev.Name, rev.Annotations[annotationApp], rev.Annotations[annotationInput], contentOf(rev)})
	return fmt.Sprintf("%s%x", sealVersion, mac.Sum(nil)), nil
}

func (r *run) seal(ctx context.Context) (err error) {
	if marks := r.revision.Annotations; r.App != nil {
		marks[annotationApp], marks[annotationInput] = r.App.Name, r.App.Input
		marks[annotationSeal], err = r.m.sealOf(ctx, r.revision)
	}
	return err
}

// sealed reports whether a revision is as the server made it: if app is set, for that Application and input.
func (m *Manager) sealed(ctx context.Context, rev *storage.Revision, app *App) bool {
	seal, err := m.sealOf(ctx, rev)
	return err == nil && hmac.Equal([]byte(seal), []byte(rev.Annotations[annotationSeal])) &&
		(app == nil || rev.Annotations[annotationApp] == app.Name && rev.Annotations[annotationInput] == app.Input)
}

// Standing is how a release stands to what its Application wants.
type Standing struct {
	// Current is the last revision, if that is deployed and was made from the Application's input.
	Current *storage.Revision
	// Earlier is the last version of that input that was deployed before, or 0.
	Earlier int
	// Owner is the Application that made the newest revision to have one.
	Owner string
	// Busy says that one of the server's operations is under way.
	Busy bool
	// Failure is why the order's own operation failed, if it has.
	Failure string
}

// Stand returns the standing of the release in an Application's order.
func (m *Manager) Stand(ctx context.Context, order Order) (s Standing, err error) {
	if err := checkName(order.Name); err != nil {
		return s, err
	}
	history, err := m.List(ctx, order.Principal, order.Namespace, order.Name)
	if len(history) == 0 {
		return s, err
	}
	for _, e := range history {
		if e.Status == common.StatusUninstalled {
			s = Standing{}
		} else if app := e.Annotations[annotationApp]; app != "" {
			s.Owner = app
		}
		if e.Annotations[annotationInput] == order.App.Input && (e.Status == common.StatusDeployed || e.Status == common.StatusSuperseded) {
			s.Earlier = e.Version
		}
	}
	last := history[len(history)-1]
	if unended(last) && last.Annotations[operationKey] != "" {
		_, err := m.o.Leases.Get(ctx, order.leaseName(), metav1.GetOptions{})
		s.Busy = !apierrors.IsNotFound(err)
	}
	failed := last.Status == common.StatusFailed && order.ID != "" && last.Annotations[operationKey] == order.ID
	if !failed && (s.Earlier != last.Version || last.Status != common.StatusDeployed) {
		return s, nil
	}
	rev, err := m.Read(ctx, order.Principal, last)
	switch {
	case err != nil:
	case failed:
		s.Failure = rev.Info.Description
	case m.sealed(ctx, rev, order.App):
		s.Current = rev
	default:
		s.Earlier = 0
	}
	return s, err
}

// Wanted returns the objects that an Application's order leads to, without hooks
// and CRDs. While the deployed revision was made from the same input they are its
// objects, so that what a template made up stays as it is; version is then its number.
func (m *Manager) Wanted(ctx context.Context, order Order, p *render.Package) (objects []render.Object, version int, err error) {
	standing, err := m.Stand(ctx, order)
	if err != nil {
		return nil, 0, err
	}
	rev := standing.Current
	if rev != nil {
		version = rev.Version
	} else if rev, err = m.preview(ctx, order, p); err != nil {
		return nil, 0, err
	}
	order.App = nil // It marks its objects itself.
	r, err := m.reader(ctx, order, rev)
	if err != nil {
		return nil, 0, err
	}
	for _, o := range r.objects {
		data, err := json.Marshal(o.body.Object)
		if err != nil {
			return nil, 0, err
		}
		objects = append(objects, render.Object{JSON: data, File: o.file})
	}
	return objects, version, nil
}

func (m *Manager) preview(ctx context.Context, order Order, p *render.Package) (*storage.Revision, error) {
	order.Action, order.Options.DryRun = helm.Upgrade, true
	r, err := m.newRun(newOperation(), record{Order: order})
	if err == nil {
		r.history, err = r.store.List(ctx, r.Namespace, r.Name)
	}
	if err == nil {
		err = r.admit()
	}
	if err == nil {
		_, err = r.planChart(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	return r.revision, nil
}
