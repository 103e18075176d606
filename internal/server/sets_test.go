package server_test

import (
	"fmt"
	"os"
	"path/filepath"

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

func keepingSets(c caller) {
	ref, request := &argo.SetRef{Name: "set"}, &argo.SetRequest{Set: c.set()}
	expect(c, "what is generated", ok[argo.SetGenerateResponse](c, setService+"Generate", request).Applications[0].Name, "x-y")
	expect(c, "what would be created", ok[argo.ManagedResourcesResponse](c, delivery+"PreviewSet", request).Items[0].Name, "x-y")
	ok[v1alpha1.ApplicationSet](c, setService+"Create", request)
	expect(c, "the nested generators", len(ok[v1alpha1.ApplicationSet](c, setService+"Get", ref).Spec.Generators[0].Matrix.Generators), 2)

	stranger := c.with(c.account("stranger", "p, stranger, applicationsets, *, other/*, allow"))
	expect(c, "the sets that another project sees", len(ok[v1alpha1.ApplicationSetList](stranger, setService+"List", &argo.SetListQuery{}).Items), 0)
	wantKind(c, stranger.try(setService+"Get", ref), fault.Denied)
	wantKind(c, stranger.try(setService+"Delete", ref), fault.Denied)

	matrix := request.Set.Spec.Generators[0].Matrix
	for i := range 12 {
		matrix.Generators[0].List.Elements = append(matrix.Generators[0].List.Elements, runtime.RawExtension{Raw: fmt.Appendf(nil, `{"a":"n%d"}`, i)})
	}
	wantKind(c, c.try(setService+"Create", request), fault.Invalid, "upsert")
	request.Upsert = true
	ok[v1alpha1.ApplicationSet](c, setService+"Create", request)
	counts := func(want int64) {
		c.eventually("the set's applications", func() error {
			if got := ok[v1alpha1.ApplicationSet](c, setService+"Get", ref).Status.ResourcesCount; got != want {
				return fmt.Errorf("there are %d", got)
			}
			return nil
		})
	}
	counts(13)
	ok[v1alpha1.ApplicationSet](c, setService+"Create", &argo.SetRequest{Set: c.set(), Upsert: true})
	c.eventually("the approval", func() error {
		_, err := call[v1alpha1.ApplicationSet](c, delivery+"ApproveSet", ref)
		return err
	})
	counts(1)

	matrix.Template.Spec.Project = "other"
	wantKind(c, c.try(setService+"Create", request), fault.Invalid, "project other")
	request.Set.Spec.Generators[0].PullRequest = &runtime.RawExtension{Raw: []byte("{}")}
	wantKind(c, c.try(setService+"Create", request), fault.Invalid, "pullRequest")
	ok[argo.Empty](c, setService+"Delete", ref)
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
