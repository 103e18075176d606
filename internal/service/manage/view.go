package manage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

// Origin says what Swarm's clients call an object, and whose it is.
type Origin struct {
	ID string
	// Project is "" for an object that was put elsewhere with kubectl.
	Project string
	// App is the Application that deploys it, if one does.
	App string
}

func (o Origin) origin() Origin { return o }

// item is a Service, a Network or a File.
type item interface {
	metav1.Object
	SwarmName() string
	origin() Origin
}

type place struct{ namespace, name string }

// places returns the project of each project's own namespace, and the origin of each object that an Application deploys.
func (s *Session) places(k kind) (homes map[string]string, deployed map[place]Origin) {
	homes, deployed = map[string]string{}, map[place]Origin{}
	for _, p := range s.manager.store.Projects.List() {
		homes[Namespace(p.Name)] = p.Name
	}
	if s.Project != "" {
		homes = map[string]string{Namespace(s.Project): s.Project}
	}
	for _, app := range s.manager.store.Apps.List() {
		if to := app.Spec.Destination; to.Server != v1alpha1.InClusterServer && to.Name != v1alpha1.InClusterName {
			continue
		}
		// Most Applications have Secrets and ConfigMaps, and none of Swarm's.
		if !slices.ContainsFunc(app.Status.Resources, func(r v1alpha1.ResourceStatus) bool { return r.Group == slipway.GroupVersion.Group }) {
			continue
		}
		for _, r := range app.Status.Resources {
			ours := s.Project == "" || app.Spec.ProjectName() == s.Project || homes[r.Namespace] != ""
			if ours && r.Group == k.Group && r.Kind == k.Kind {
				deployed[place{r.Namespace, r.Name}] = Origin{Project: app.Spec.ProjectName(), App: app.Name}
			}
		}
	}
	return homes, deployed
}

// gather lists the objects of a kind in a Session's view, by name. Of its namespaces, only the project's own has to be readable.
func gather[O any, P interface {
	*O
	metav1.Object
}, T item](s *Session, k kind, list func(namespace string) ([]O, error), wrap func(P, Origin) T) ([]T, error) {
	homes, deployed := s.places(k)
	var objects []O
	var err error
	if s.Project == "" {
		if objects, err = list(metav1.NamespaceAll); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	if s.Project != "" || err != nil {
		namespaces := maps.Clone(homes)
		for at := range deployed {
			namespaces[at.namespace] = ""
		}
		for namespace := range namespaces {
			found, err := list(namespace)
			if err != nil && (!apierrors.IsForbidden(err) || s.Project != "" && homes[namespace] != "") {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	var items []T
	for i := range objects {
		object := P(&objects[i])
		origin, ok := deployed[place{object.GetNamespace(), object.GetName()}]
		if !ok {
			origin.Project = homes[object.GetNamespace()]
		}
		if origin.ID = slipway.ID(object.GetUID()); object.GetDeletionTimestamp() == nil && (s.Project == "" || origin.Project != "") {
			items = append(items, wrap(object, origin))
		}
	}
	slices.SortFunc(items, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.SwarmName(), b.SwarmName()), cmp.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	return items, nil
}

// find takes an ID, a name or the start of an ID, as Swarm does.
func find[T any](word, ref string, items []T, names func(T) (id, name string)) (found T, err error) {
	for _, matches := range []func(id, name string) bool{
		func(id, _ string) bool { return id == ref },
		func(_, name string) bool { return name == ref },
		func(id, _ string) bool { return ref != "" && strings.HasPrefix(id, ref) },
	} {
		switch matching := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(names(item)) }); len(matching) {
		case 0:
		case 1:
			return matching[0], nil
		default:
			return found, fault.Invalid.Errorf("%s %.80s is ambiguous (%d matches found): use its ID", word, ref, len(matching))
		}
	}
	return found, fault.NotFound.Errorf("%s %.80s not found", word, ref)
}

func findItem[T item](k kind, ref string, items []T, err error) (found T, _ error) {
	if err != nil {
		return found, err
	}
	return find(k.word, ref, items, func(item T) (string, string) { return item.origin().ID, item.SwarmName() })
}
