package render

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// edit applies an Application's options as `kustomize edit` would.
func (b *build) edit(spec *types.Kustomization, o *v1alpha1.ApplicationSourceKustomize) error {
	spec.NamePrefix = cmp.Or(o.NamePrefix, spec.NamePrefix)
	spec.NameSuffix = cmp.Or(o.NameSuffix, spec.NameSuffix)
	spec.Namespace = cmp.Or(o.Namespace, spec.Namespace)
	for _, image := range o.Images {
		if err := setImage(spec, b.expand(image)); err != nil {
			return fmt.Errorf("kustomize.images: %w", err)
		}
	}
	for _, replica := range o.Replicas {
		count, err := strconv.ParseUint(replica.Count.String(), 10, 31)
		if err != nil {
			return fmt.Errorf("kustomize.replicas: the count %q of %s is not a whole number", replica.Count.String(), replica.Name)
		}
		spec.Replicas = slices.DeleteFunc(spec.Replicas, func(r types.Replica) bool { return r.Name == replica.Name })
		spec.Replicas = append(spec.Replicas, types.Replica{Name: replica.Name, Count: int64(count)})
	}

	labels := &spec.CommonLabels //nolint:staticcheck // It is what the option means.
	if o.LabelWithoutSelector && len(o.CommonLabels) > 0 {
		i := slices.IndexFunc(spec.Labels, func(l types.Label) bool { return !l.IncludeSelectors && l.IncludeTemplates == o.LabelIncludeTemplates })
		if i < 0 {
			i, spec.Labels = len(spec.Labels), append(spec.Labels, types.Label{IncludeTemplates: o.LabelIncludeTemplates})
		}
		labels = &spec.Labels[i].Pairs
	}
	if key := b.addPairs(labels, o.CommonLabels, o.ForceCommonLabels, true); key != "" {
		return fmt.Errorf("kustomize.commonLabels: the kustomization already has the label %s; set forceCommonLabels to replace it", key)
	}
	if key := b.addPairs(&spec.CommonAnnotations, o.CommonAnnotations, o.ForceCommonAnnotations, o.CommonAnnotationsEnvsubst); key != "" {
		return fmt.Errorf("kustomize.commonAnnotations: the kustomization already has the annotation %s; set forceCommonAnnotations to replace it", key)
	}

	for _, p := range o.Patches {
		spec.Patches = append(spec.Patches, patchOf(p))
	}
	for _, component := range o.Components {
		if _, _, isRemote := parseRemoteBase(component); !isRemote && o.IgnoreMissingComponents {
			if _, _, err := b.files.stat(path.Join(b.dir, component)); errors.Is(err, fs.ErrNotExist) {
				continue
			}
		}
		if !slices.Contains(spec.Components, component) {
			spec.Components = append(spec.Components, component)
		}
	}
	return nil
}

// addPairs returns the first key that is taken already, unless force is set.
func (b *build) addPairs(to *map[string]string, pairs map[string]string, force, expand bool) (taken string) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if _, ok := (*to)[key]; ok && !force {
			return key
		}
		if *to == nil {
			*to = map[string]string{}
		}
		if (*to)[key] = pairs[key]; expand {
			(*to)[key] = b.expand(pairs[key])
		}
	}
	return ""
}

func patchOf(p v1alpha1.KustomizePatch) types.Patch {
	patch := types.Patch{Path: p.Path, Patch: p.Patch}
	if len(p.Options) > 0 {
		patch.Options = &types.PatchArgs{AllowNameChange: p.Options["allowNameChange"], AllowKindChange: p.Options["allowKindChange"]}
	}
	if t := p.Target; t != nil {
		patch.Target = &types.Selector{
			ResId:              resid.ResId{Gvk: resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}, Name: t.Name, Namespace: t.Namespace},
			AnnotationSelector: t.AnnotationSelector, LabelSelector: t.LabelSelector,
		}
	}
	return patch
}

// setImage reads [NAME=]IMAGE[:TAG][@DIGEST], where a "*" keeps what the kustomization has for that part.
func setImage(spec *types.Kustomization, text string) error {
	name, image, renamed := strings.Cut(text, "=")
	if !renamed {
		image = text
	}
	var set types.Image
	image, set.Digest, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		image, set.NewTag = image[:colon], image[colon+1:]
	}
	if set.Name = image; renamed {
		set.Name, set.NewName = name, image
	}
	if set.Name == "" || set == (types.Image{Name: set.Name}) {
		return fmt.Errorf("%q must be IMAGE:TAG, IMAGE@DIGEST or NAME=IMAGE[:TAG]", text)
	}
	var old types.Image
	spec.Images = slices.DeleteFunc(spec.Images, func(have types.Image) bool {
		if have.Name == set.Name {
			old = have
		}
		return have.Name == set.Name
	})
	keep := func(given, had string) string {
		if given == "*" {
			return had
		}
		return given
	}
	set.NewName, set.NewTag, set.Digest = keep(set.NewName, old.NewName), keep(set.NewTag, old.NewTag), keep(set.Digest, old.Digest)
	spec.Images = append(spec.Images, set)
	slices.SortStableFunc(spec.Images, func(a, b types.Image) int { return strings.Compare(a.Name, b.Name) })
	return nil
}
