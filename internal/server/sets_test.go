package server_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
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
	expect(c, "what would be created", ok[argo.SetPreviewResponse](c, delivery+"PreviewSet", request).Items[0].Name, "x-y")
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

func TestSetsOnTheCommandLine(t *testing.T) {
	s := newFixture(t).slipway()
	set := fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: shops}, spec: {
  generators: [{git: {repoURL: %q, revision: main, directories: [{path: "shops/*"}]}}],
  template: {metadata: {name: "shop-{{path.basename}}"}, spec: {project: default, destination: {name: in-cluster},
    sources: [{repoURL: %[1]q, path: "{{path}}"}, {repoURL: %[1]q, ref: values}]}}}}`, s.repoURL)
	folders, removal := sourcetest.Files{"root/set.yaml": set}, sourcetest.Files{}
	for _, name := range strings.Fields("a b c d e f g h i j k l") {
		folders["shops/"+name+"/README"], removal["shops/"+name+"/README"] = name, sourcetest.Gone
	}
	delete(removal, "shops/a/README")
	revision := s.repo.Commit(folders)
	s.run("deploy " + s.repoURL + " --path root --name APP --namespace " + s.name)
	s.run("appset get shops", "Generator: folders shops/* of", "Policy: sync", "shop-l")
	s.exits(1, "appset get absent", "not found")
	s.run("app get shop-a --refresh", "Set: shops", revision[:7]+" Health")

	s.repo.Git("checkout", "-qb", "next")
	s.repo.Commit(removal)
	s.repo.Git("checkout", "-q", "main")
	const waits = "would wait for 'slipway appset approve shops'"
	s.exits(1, "diff APP --revision next", "delete Application shop-l", "11 of the 12 Applications of "+s.name, waits)
	s.run("diff APP --revision main", "Nothing")

	dir := t.TempDir()
	sourcetest.Files{"only.yaml": set, "mixed.yaml": set + "\n---\n" + configMap("x"), "plain.yaml": configMap("x"), "broken.yaml": set + "\n---\n["}.Write(t, dir)
	s.run("diff "+dir+"/only.yaml", "Nothing of shops")
	s.exits(1, "diff "+dir+"/only.yaml --revision next", "11 of the 12 Applications of shops", waits)
	s.exits(1, "diff "+dir+"/mixed.yaml --revision next", "only the file's sets are compared, not ConfigMap web", "11 of the 12")
	s.exits(1, "diff "+dir+"/mixed.yaml", "1 of the file's objects were not compared")
	s.exits(2, "diff "+dir+"/plain.yaml --revision next", "holds no ApplicationSet")
	s.exits(1, "diff "+dir+"/broken.yaml", "broken.yaml:")

	// A generator that follows another commit than the application is not moved by the application's revision.
	var pinned argo.SetRequest
	must(t, yaml.Unmarshal([]byte("# YAML\n"+set), &pinned.Set))
	pinned.Revision, pinned.RepoURL, pinned.BaseRevision = "next", s.repoURL, "next"
	expect(t, "the need for approval", ok[argo.SetPreviewResponse](s.as(overGRPC, s.token), delivery+"PreviewSet", &pinned).NeedsApproval, false)

	s.repo.Git("merge", "-q", "next")
	s.eventually("the deletions to be marked", func() error {
		if shown := s.run("appset get shops"); strings.Count(shown, "ToDelete") != 11 {
			return errors.New(shown)
		}
		return nil
	})
}
