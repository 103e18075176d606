package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/apply"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/redact"
	"slipway.dev/slipway/internal/release/storage"
	"slipway.dev/slipway/internal/render"
)

// Helm's marks on an object.
const (
	labelManagedBy      = "app.kubernetes.io/managed-by"
	annotationName      = "meta.helm.sh/release-name"
	annotationNamespace = "meta.helm.sh/release-namespace"
	annotationPolicy    = "helm.sh/resource-policy"
)

// object is one object of a manifest.
type object struct {
	live.Key
	version, file string
	body          *unstructured.Unstructured
	weight        render.Weight
	// plain says that the check has just seen no fields to take over.
	plain bool
}

func (o *object) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", o.file, o.Key, reworded{err})
}

// reworded is an error without the Go internals that the API server puts in some.
type reworded struct{ error }

func (e reworded) Error() string { return apply.Plainly(e.error.Error()) }
func (e reworded) Unwrap() error { return e.error }

// successors are the groups in which the kinds of the group "extensions" live on.
var successors = map[string]string{
	"Deployment": "apps", "DaemonSet": "apps", "ReplicaSet": "apps", "Ingress": "networking.k8s.io", "NetworkPolicy": "networking.k8s.io",
}

// parse reads a manifest, and notes the kinds that it defines and the secrets that it holds.
func (r *run) parse(name, manifest string) ([]*object, error) {
	leave, err := r.m.parsing.Take(r.m.ctx, r.Tenant)
	if err != nil {
		return nil, err
	}
	defer leave()
	parsed, err := render.ParseManifest(name, manifest)
	if err != nil {
		return nil, fault.Invalid.Errorf("%w", err)
	}
	objects := make([]*object, len(parsed))
	for i, p := range parsed {
		// A stored revision may not be ours, and each of its hooks is a manifest of its own.
		weight := render.Weigh(p.JSON)
		if err := r.weight.AddToRelease(weight); err != nil {
			return nil, fault.Invalid.Errorf("%s: %w", p.File, err)
		}
		body, err := apply.Decode(p.JSON)
		if err != nil {
			return nil, fault.Invalid.Errorf("%s: %w", p.File, err)
		}
		objects[i] = &object{Key: live.KeyOf(body), version: body.GroupVersionKind().Version, file: p.File, body: body, weight: weight}
		if objects[i].GroupKind() == live.KindCRD {
			r.defined[definedBy(body)] = text(body, "spec", "scope") != "Cluster"
		}
		if values := redact.SecretValues(body.Object); len(values) > 0 {
			// Charts often put their release's name in a Secret, and errors need it.
			r.secret = r.secret.With(slices.DeleteFunc(values, func(v string) bool { return v == r.Name || v == r.Namespace })...)
		}
	}
	return objects, nil
}

func definedBy(crd *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{Group: text(crd, "spec", "group"), Kind: text(crd, "spec", "names", "kind")}
}

func text(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

// place settles the namespaces of objects.
func (r *run) place(objects []*object) {
	for _, o := range objects {
		namespaced, known := r.defined[o.GroupKind()]
		if kind, served := r.client.Known().Kind(o.GroupKind(), ""); served {
			namespaced, known = kind.Namespaced, true
		}
		if o.Namespace = cmp.Or(o.Namespace, r.Namespace); known && !namespaced {
			o.Namespace = ""
		}
		o.body.SetNamespace(o.Namespace)
	}
}

// readObjects parses the revision, and those before it whose objects may still exist.
func (r *run) readObjects(ctx context.Context, crds string) (err error) {
	if err := r.readRevision(crds); err != nil {
		return err
	}
	if r.Action == helm.Test {
		return nil
	}
	var manifests []string
	if r.Action == helm.Uninstall {
		manifests, r.objects = []string{r.revision.Manifest}, nil
	}
	for _, e := range r.sinceDeployed() {
		before, err := r.store.Get(ctx, e)
		if errors.Is(err, storage.ErrDamaged) {
			r.say("warning: %v; its objects are not deleted", err)
			continue
		} else if err != nil {
			return err
		}
		manifests = append(manifests, before.Manifest)
	}
	return r.readEarlier(manifests)
}

// readEarlier keeps the first of each object in some manifests, as far as one release's limits go.
func (r *run) readEarlier(manifests []string) error {
	seen := map[live.Key]bool{}
	var held render.Weight
	for _, manifest := range slices.Compact(manifests) {
		// What an old revision defines says nothing of what the cluster will serve.
		reader := &run{record: r.record, m: r.m, defined: map[schema.GroupKind]bool{}}
		objects, err := reader.parse("an earlier revision", manifest)
		if r.m.ctx.Err() != nil {
			return r.m.ctx.Err()
		} else if err != nil {
			r.say("warning: the objects of an earlier revision are not deleted: %v", err)
		}
		r.secret = r.secret.Union(reader.secret)
		for _, o := range objects {
			if o.Group == "extensions" {
				o.Group = cmp.Or(successors[o.Kind], o.Group)
			}
			if r.place([]*object{o}); seen[o.Key] {
				continue
			}
			if err := held.AddToRelease(o.weight); err != nil {
				r.say("warning: some objects of the earlier revisions are not deleted: %v", err)
				return nil
			}
			seen[o.Key], r.earlier = true, append(r.earlier, o)
		}
	}
	return nil
}

func (r *run) readRevision(crds string) (err error) {
	r.weight = render.Weight{}
	if r.crds, err = r.parse("crds", crds); err != nil {
		return err
	}
	if r.Options.NoHooks {
		r.crds = slices.DeleteFunc(r.crds, func(o *object) bool { return live.Annotation(o.body, helmrelease.HookAnnotation) != "" })
	}
	if r.objects, err = r.parse("the manifest", r.revision.Manifest); err != nil {
		return err
	}
	r.hooks = make([][]*object, len(r.revision.Hooks))
	for i, hook := range r.revision.Hooks {
		if r.hooks[i], err = r.parse(hook.Path, hook.Manifest); err != nil {
			return err
		}
	}
	r.place(slices.Concat(r.crds, r.objects, slices.Concat(r.hooks...)))
	for _, o := range r.objects {
		live.SetMetadata(o.body, "labels", labelManagedBy, "Helm")
		live.SetMetadata(o.body, "annotations", annotationName, r.Name)
		live.SetMetadata(o.body, "annotations", annotationNamespace, r.Namespace)
		if r.App != nil {
			r.App.tracking().Stamp(o.body, r.App.Name, r.App.Namespace)
		}
	}
	return nil
}

// sinceDeployed returns the last deployed revision and the attempts after it, newest first.
func (r *run) sinceDeployed() (entries []storage.Entry) {
	for _, e := range slices.Backward(r.history) {
		if e.Status == common.StatusUninstalled {
			break
		}
		if e.Status != common.StatusSuperseded {
			entries = append(entries, e)
		}
		if e.Status == common.StatusDeployed {
			break
		}
	}
	return entries
}

// owns reports whether a live object is marked as this release's.
func (r *run) owns(object *unstructured.Unstructured) bool {
	return live.Annotation(object, annotationName) == r.Name && live.Annotation(object, annotationNamespace) == r.Namespace
}

// kindOf returns an object's kind. It waits for one that the chart has only just defined.
func (r *run) kindOf(ctx context.Context, o *object) (live.Kind, error) {
	for pause := time.Duration(0); ; pause = min(2*pause+20*time.Millisecond, time.Second) {
		if kind, served := r.client.Known().Kind(o.GroupKind(), o.version); served {
			return kind, nil
		}
		if _, expected := r.defined[o.GroupKind()]; !expected || sleep(ctx, pause) != nil {
			return live.Kind{}, fault.Invalid.Errorf("the cluster does not serve %s in %s", o.Kind, o.body.GetAPIVersion())
		}
		if _, err := r.client.Rediscover(ctx, time.Now()); err != nil {
			return live.Kind{}, err
		}
	}
}

// find returns a live object in whatever version the cluster prefers, or nil.
func (r *run) find(ctx context.Context, key live.Key) (live.Kind, *unstructured.Unstructured, error) {
	catalog := r.client.Known()
	kind, served := catalog.Kind(key.GroupKind(), "")
	if !served {
		return kind, nil, catalog.Broken(key.Group)
	}
	found, err := r.client.Get(ctx, kind, key)
	return kind, found, err
}

// each runs do for objects side by side, and returns the error of the first that failed.
func each(objects []*object, do func(*object) error) error {
	var group errgroup.Group
	group.SetLimit(parallel)
	failures := make([]error, len(objects))
	for i, o := range objects {
		group.Go(func() error { failures[i] = o.wrap(do(o)); return nil })
	}
	_ = group.Wait()
	return cmp.Or(failures...)
}

// byKind is each for one run of objects of a kind after another, which keeps Helm's order.
func byKind(objects []*object, do func(*object) error) error {
	for len(objects) > 0 {
		n := 1
		for n < len(objects) && objects[n].Kind == objects[0].Kind {
			n++
		}
		if err := each(objects[:n], do); err != nil {
			return err
		}
		objects = objects[n:]
	}
	return nil
}

// without returns those of some objects that are not among others.
func without(objects, others []*object) []*object {
	keys := make(map[live.Key]bool, len(others))
	for _, o := range others {
		keys[o.Key] = true
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return keys[o.Key] })
}

// previous returns what the last revision to have an object said of it, or nil.
func (r *run) previous(o *object) *object {
	if at := slices.IndexFunc(r.earlier, func(e *object) bool { return e.Key == o.Key }); at >= 0 {
		return r.earlier[at]
	}
	return nil
}
