package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
)

// Helm 2's events. Later versions of Helm pass over them in a stored release.
const (
	HookCRDInstall  helmrelease.HookEvent = "crd-install"
	HookTestFailure helmrelease.HookEvent = "test-failure"
)

var hookEvents = []helmrelease.HookEvent{
	helmrelease.HookPreInstall, helmrelease.HookPostInstall, helmrelease.HookPreUpgrade, helmrelease.HookPostUpgrade,
	helmrelease.HookPreRollback, helmrelease.HookPostRollback, helmrelease.HookPreDelete, helmrelease.HookPostDelete,
	helmrelease.HookTest, HookCRDInstall, HookTestFailure,
}

const sourceMark = "---\n# Source: "

// sorter parts a chart's output into objects, hooks and CRDs. Helm's own drops Helm 2's hooks.
type sorter struct {
	*build
	checked collector
	plain   []*helmrelease.Hook // with no events
	hooks   []*helmrelease.Hook
	crds    strings.Builder
}

func (s *sorter) addCRDs(file string, data []byte) error {
	if err := s.addRendered(&s.checked, file, data, nil); err != nil {
		return err
	}
	fmt.Fprintf(&s.crds, "%s%s\n%s\n", sourceMark, file, decodeText(data))
	return nil
}

func (s *sorter) add(file, output string, template []byte) error {
	if len(output) > 2*maxOutput {
		return &fileError{file: file, err: errOutputSize}
	}
	if err := s.addRendered(&s.checked, file, []byte(output), template); err != nil {
		return err
	}
	documents := releaseutil.SplitManifests(output)
	for i := range len(documents) {
		part := &helmrelease.Hook{Path: file, Manifest: documents["manifest-"+strconv.Itoa(i)]}
		objects, err := ParseManifest(file, part.Manifest)
		if err != nil {
			return err
		}
		if len(objects) == 0 {
			continue
		}
		var head struct {
			Kind     string
			Metadata struct {
				Name        string
				Annotations map[string]string
			}
		}
		if err := json.Unmarshal(objects[0].JSON, &head); err != nil {
			return &fileError{file: file, err: err}
		}
		part.Kind, part.Name = head.Kind, head.Metadata.Name
		if _, hooked := head.Metadata.Annotations[helmrelease.HookAnnotation]; hooked {
			s.addHook(part, head.Metadata.Annotations)
		} else {
			s.plain = append(s.plain, part)
		}
	}
	return nil
}

func (s *sorter) addHook(hook *helmrelease.Hook, annotations map[string]string) {
	hook.Weight, _ = strconv.Atoi(annotations[helmrelease.HookWeightAnnotation]) // For Helm, too, anything else is 0.
	hook.DeletePolicies = words[helmrelease.HookDeletePolicy](annotations[helmrelease.HookDeleteAnnotation])
	hook.OutputLogPolicies = words[helmrelease.HookOutputLogPolicy](annotations[helmrelease.HookOutputLogAnnotation])
	hook.Events = words[helmrelease.HookEvent](strings.ReplaceAll(annotations[helmrelease.HookAnnotation], "test-success", "test"))
	for _, event := range hook.Events {
		if !slices.Contains(hookEvents, event) {
			s.warn("%s: %s %s is left out, because %q is not a hook", hook.Path, hook.Kind, hook.Name, event)
			return
		}
	}
	if slices.Contains(hook.Events, HookCRDInstall) {
		fmt.Fprintf(&s.crds, "%s%s\n%s\n", sourceMark, hook.Path, hook.Manifest)
	}
	s.hooks = append(s.hooks, hook)
}

func words[T ~string](list string) (found []T) {
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		found = append(found, T(word))
	}
	return found
}

// inInstallOrder puts the kinds that Helm does not know last, by name.
func inInstallOrder(a, b *helmrelease.Hook) int {
	rank := func(kind string) uint { return uint(slices.Index(releaseutil.InstallOrder, kind)) }
	return cmp.Or(cmp.Compare(rank(a.Kind), rank(b.Kind)), cmp.Compare(a.Kind, b.Kind))
}

func (s *sorter) sortedHooks() []*helmrelease.Hook {
	slices.SortStableFunc(s.hooks, inInstallOrder)
	return s.hooks
}

func (s *sorter) manifest() string {
	slices.SortStableFunc(s.plain, inInstallOrder)
	var text strings.Builder
	for _, part := range s.plain {
		fmt.Fprintf(&text, "%s%s\n%s\n", sourceMark, part.Path, part.Manifest)
	}
	return text.String()
}

// ManifestParts cuts a stored manifest into the output of its templates. name is for what comes from none.
func ManifestParts(name, manifest string) []File {
	var parts []File
	for i, text := range strings.Split("\n"+manifest, "\n"+sourceMark) {
		if i > 0 {
			name, text, _ = strings.Cut(text, "\n")
		}
		parts = append(parts, File{Name: name, Data: []byte(text + "\n")})
	}
	return parts
}

// ParseManifest reads the objects of a release's manifest or of a hook. name is for those that name no template.
func ParseManifest(name, manifest string) ([]Object, error) {
	c := collector{release: true}
	for _, part := range ManifestParts(name, manifest) {
		// A line of the output is not a line of the template.
		c.place = func(string, string) (string, int) { return part.Name, 0 }
		add := func(d document) error { return c.add(part.Name, d.line, d.value) }
		if err := eachDocument(part.Name, decodeText(part.Data), true, true, add); err != nil {
			return nil, err
		}
	}
	return c.objects, nil
}
