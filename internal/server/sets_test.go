package server_test

import (
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

const setService = "applicationset.ApplicationSetService/"

func (f *fixture) set() v1alpha1.ApplicationSet {
	list := func(element string) v1alpha1.NestedGenerator {
		return v1alpha1.NestedGenerator{BasicGenerators: v1alpha1.BasicGenerators{List: &v1alpha1.ListGenerator{Elements: []runtime.RawExtension{{Raw: []byte(element)}}}}}
	}
	return v1alpha1.ApplicationSet{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ApplicationSet"}, ObjectMeta: metav1.ObjectMeta{Name: "set"},
		Spec: v1alpha1.ApplicationSetSpec{
			Generators: []v1alpha1.ApplicationSetGenerator{{Matrix: &v1alpha1.CombiningGenerator{Generators: []v1alpha1.NestedGenerator{list(`{"a":"x"}`), list(`{"b":"y"}`)}}}},
			Template:   v1alpha1.ApplicationSetTemplate{Metadata: v1alpha1.ApplicationSetTemplateMeta{Name: "{{a}}-{{b}}"}, Spec: f.application("").Spec},
		},
	}
}

func TestSetsOverEveryProtocol(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	token, reader := f.account("maker", "p, maker, applicationsets, *, default/*, allow"), f.account("reader", "p, reader, applicationsets, get, other/*, allow")
	for _, p := range []protocol{overGRPC, overWeb, overREST} {
		c, ref := f.as(p, token), &argo.SetRef{Name: "set"}
		request := &argo.SetRequest{Set: f.set()}
		if apps := ok[argo.SetGenerateResponse](c, setService+"Generate", request).Applications; len(apps) != 1 || apps[0].Name != "x-y" {
			t.Fatalf("%s: generated %+v", p, apps)
		}
		ok[v1alpha1.ApplicationSet](c, setService+"Create", request)
		if got := ok[v1alpha1.ApplicationSet](c, setService+"Get", ref); len(got.Spec.Generators[0].Matrix.Generators) != 2 {
			t.Fatalf("%s: got %+v", p, got.Spec)
		}
		if seen := ok[v1alpha1.ApplicationSetList](c.with(reader), setService+"List", &argo.SetListQuery{}).Items; len(seen) > 0 {
			t.Errorf("%s: another project's reader sees %d sets", p, len(seen))
		}
		wantKind(t, c.with(reader).try(setService+"Get", ref), fault.Denied)
		wantKind(t, c.with(reader).try(setService+"Delete", ref), fault.Denied)

		request.Set.Spec.Template.Metadata.Labels = map[string]string{"new": "label"}
		wantKind(t, c.try(setService+"Create", request), fault.Invalid, "upsert")
		request.Upsert = true
		ok[v1alpha1.ApplicationSet](c, setService+"Create", request)
		request.Set.Spec.Generators[0].Matrix.Template.Spec.Project = "other"
		wantKind(t, c.try(setService+"Create", request), fault.Invalid, "project other")
		request.Set.Spec.Generators[0].PullRequest = &runtime.RawExtension{Raw: []byte("{}")}
		wantKind(t, c.try(setService+"Create", request), fault.Invalid, "pullRequest")

		ok[argo.Empty](c, setService+"Delete", ref)
		f.eventually("the generated application to go", func() error {
			_, err := call[argo.ManagedResourcesResponse](c, "slipway.v1.DeliveryService/PreviewSet", &argo.SetRequest{Set: f.set()})
			return err
		})
	}
}

func (a argocd) keepsSets() {
	file := filepath.Join(a.home, "set.yaml")
	data, err := yaml.Marshal(a.set())
	must(a, err)
	must(a, os.WriteFile(file, data, 0o600))
	a.run("appset generate "+file, "x-y")
	a.run("appset create --dry-run -o yaml "+file, "name: x-y")
	a.run("appset create "+file, "created")
	a.run("appset create "+file, "unchanged")
	a.run("appset list", "/set")
	a.run("appset get set -o yaml", "matrix")
	a.run("appset delete -y set", "deleted")
}
