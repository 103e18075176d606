package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/release/storage"
)

func (m *Manager) storeOf(p Principal) (storage.Store, error) {
	client, err := m.clientOf(p)
	return storage.Store{Client: client}, err
}

// List returns the revisions that a principal may see, by namespace, name and
// version. An empty namespace or name stands for all.
func (m *Manager) List(ctx context.Context, p Principal, namespace, name string) ([]storage.Entry, error) {
	store, err := m.storeOf(p)
	if err == nil && name != "" {
		err = checkName(name)
	}
	if err == nil && namespace != "" {
		err = checkNamespace(namespace)
	}
	if err != nil {
		return nil, err
	}
	entries, err := store.List(ctx, namespace, name)
	if !apierrors.IsForbidden(err) {
		return entries, err
	} else if namespace != "" {
		return nil, fmt.Errorf("%w; releases are kept in Secrets, so give that user a role in %s with a RoleBinding", err, namespace)
	}
	// The server finds the namespaces to ask in, and the caller's rights decide in each.
	all, err := storage.Store{Client: store.Client.As("")}.List(ctx, "", name)
	for _, e := range slices.CompactFunc(all, func(a, b storage.Entry) bool { return a.Namespace == b.Namespace }) {
		more, err := store.List(ctx, e.Namespace, name)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		entries = append(entries, more...)
	}
	return entries, err
}

// History returns the revisions of one release, oldest first. Without a
// namespace, the name must be in just one that the principal can see.
func (m *Manager) History(ctx context.Context, p Principal, namespace, name string) ([]storage.Entry, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	entries, err := m.List(ctx, p, namespace, name)
	if err != nil {
		return nil, err
	}
	var namespaces []string
	for _, e := range entries {
		namespaces = append(namespaces, e.Namespace)
	}
	switch namespaces = slices.Compact(namespaces); len(namespaces) {
	case 0:
		return nil, notFound(namespace, name)
	case 1:
		return entries, nil
	}
	return nil, fault.Precondition.Errorf("a release named %s is in each of the namespaces %s: say which with 'slipway release --namespace'", name, strings.Join(namespaces, ", "))
}

// Get returns a revision of a release; with version 0 the last.
func (m *Manager) Get(ctx context.Context, p Principal, namespace, name string, version int) (*storage.Revision, error) {
	history, err := m.History(ctx, p, namespace, name)
	if err != nil {
		return nil, err
	}
	for _, e := range slices.Backward(history) {
		if version == 0 || e.Version == version {
			return m.Read(ctx, p, e)
		}
	}
	return nil, fault.NotFound.Errorf("release: %q not found at revision %d", name, version)
}

// Read returns the revision of an entry.
func (m *Manager) Read(ctx context.Context, p Principal, e storage.Entry) (*storage.Revision, error) {
	store, err := m.storeOf(p)
	if err != nil {
		return nil, err
	}
	return store.Get(ctx, e)
}

// ReadEach calls each with the revisions of entries until it returns false. It
// passes over those that have just been deleted, and as Helm does over damaged ones.
func (m *Manager) ReadEach(ctx context.Context, p Principal, entries []storage.Entry, each func(*storage.Revision) bool) error {
	for _, e := range entries {
		switch rev, err := m.Read(ctx, p, e); {
		case errors.Is(err, storage.ErrDamaged):
			m.o.Log.Warn("passing over a revision", "error", err)
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case !each(rev):
			return nil
		}
	}
	return nil
}

// Objects returns the state of a revision's objects.
func (m *Manager) Objects(ctx context.Context, p Principal, rev *storage.Revision) ([]helm.Object, error) {
	r, err := m.reader(ctx, Order{Principal: p}, rev)
	if err != nil {
		return nil, err
	}
	states := make([]helm.Object, len(r.objects))
	return states, each(r.objects, func(o *object) error {
		state := health.Result{Status: v1alpha1.HealthMissing}
		if _, current, err := r.find(ctx, o.Key); err != nil {
			state = health.Result{Status: v1alpha1.HealthUnknown, Message: err.Error()}
		} else if current != nil {
			state = health.Of(current)
		}
		states[slices.Index(r.objects, o)] = helm.Object{
			Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Health: string(cmp.Or(state.Status, v1alpha1.HealthHealthy)), Message: r.secret.Text(state.Message),
		}
		return nil
	})
}

// reader returns a run that has read a revision's objects, and carries nothing out.
func (m *Manager) reader(ctx context.Context, order Order, rev *storage.Revision) (*run, error) {
	order.Namespace, order.Name = rev.Namespace, rev.Name
	r, err := m.newRun(newOperation(), record{Order: order})
	if err != nil {
		return nil, err
	}
	if _, err := r.client.Catalog(ctx); err != nil {
		return nil, err
	}
	r.revision = rev
	return r, r.readRevision("")
}
