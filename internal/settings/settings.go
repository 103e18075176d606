// Package settings reads the keys of Argo CD's argocd-cm that steer delivery.
package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/pattern"
)

// ConfigMap is the name of the ConfigMap that holds the settings.
const ConfigMap = "argocd-cm"

// Settings is the parsed ConfigMap. It is immutable.
type Settings struct {
	// Err says which key is malformed. No Application is synced until it is mended,
	// since the key may be the one that protects a field or a kind.
	Err error

	Tracking live.Tracking
	// RequireServiceAccounts makes every project name the account that writes for it.
	RequireServiceAccounts bool
	// HealthScripts holds Lua by "group/Kind" pattern; a kind of the core group has no slash.
	HealthScripts map[string]string
	// IgnoreDifferences holds the rules for all Applications.
	IgnoreDifferences []v1alpha1.ResourceIgnoreDifferences

	actions                map[string]Actions
	knownFields            map[string][]KnownField
	exclusions, inclusions []filter
}

// KnownField says that a field of a custom resource holds one of Kubernetes' own types.
type KnownField struct {
	Field string `json:"field"`
	Type  string `json:"type"`
}

// Actions are a user's resource actions for one kind.
type Actions struct {
	Discovery   string `json:"discovery.lua"`
	Definitions []struct {
		Name   string `json:"name"`
		Script string `json:"action.lua"`
	} `json:"definitions"`
	MergeBuiltin bool `json:"mergeBuiltinActions"`
}

type filter struct {
	APIGroups []string `json:"apiGroups"`
	Kinds     []string `json:"kinds"`
	Clusters  []string `json:"clusters"`
}

// Parse reads the ConfigMap's data, which may be nil.
func Parse(data map[string]string) *Settings {
	s := &Settings{HealthScripts: map[string]string{}, actions: map[string]Actions{}, knownFields: map[string][]KnownField{}}
	s.RequireServiceAccounts = data["application.sync.impersonation.enabled"] == "true" && data["application.sync.impersonation.enforced"] != "false"
	s.Tracking.Installation = data["installationID"]
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if err := s.parseKey(key, data); err != nil && s.Err == nil {
			s.Err = fmt.Errorf("ConfigMap %s, key %s: %w", ConfigMap, key, err)
		}
	}
	return s
}

func (s *Settings) parseKey(key string, data map[string]string) error {
	value := data[key]
	switch key {
	case "application.resourceTrackingMethod":
		switch method := strings.TrimSpace(value); method {
		case "label", "annotation+label":
			s.Tracking.Label = cmp.Or(data["application.instanceLabelKey"], "app.kubernetes.io/instance")
			s.Tracking.LabelOnly = method == "label"
		case "", "annotation":
		default:
			return fmt.Errorf("%q is not annotation, label or annotation+label", method)
		}
	case "resource.exclusions":
		return yaml.Unmarshal([]byte(value), &s.exclusions)
	case "resource.inclusions":
		return yaml.Unmarshal([]byte(value), &s.inclusions)
	case "resource.customizations":
		var kinds map[string]struct {
			Health            string       `json:"health.lua"`
			Actions           string       `json:"actions"`
			IgnoreDifferences string       `json:"ignoreDifferences"`
			KnownTypeFields   []KnownField `json:"knownTypeFields"`
		}
		err := yaml.Unmarshal([]byte(value), &kinds)
		for _, kind := range slices.Sorted(maps.Keys(kinds)) {
			c := kinds[kind]
			if len(c.KnownTypeFields) > 0 {
				s.knownFields[kind] = c.KnownTypeFields
			}
			err = cmp.Or(err, s.customise("health", kind, c.Health), s.customise("actions", kind, c.Actions),
				s.customise("ignoreDifferences", kind, c.IgnoreDifferences))
		}
		return err
	}
	if rest, ok := strings.CutPrefix(key, "resource.customizations."); ok {
		what, kind, _ := strings.Cut(rest, ".")
		if kind == "all" {
			kind = "*/*"
		}
		return s.customise(what, strings.Replace(kind, "_", "/", 1), value)
	}
	return nil
}

func (s *Settings) customise(what, kind, value string) (err error) {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	switch what {
	case "health":
		s.HealthScripts[kind] = value
	case "actions":
		var actions Actions
		err = yaml.Unmarshal([]byte(value), &actions)
		s.actions[kind] = actions
	case "knownTypeFields":
		var fields []KnownField
		err = yaml.Unmarshal([]byte(value), &fields)
		s.knownFields[kind] = fields
	case "ignoreDifferences":
		var rule v1alpha1.ResourceIgnoreDifferences
		err = yaml.Unmarshal([]byte(value), &rule)
		group, name, qualified := strings.Cut(kind, "/")
		if rule.Group, rule.Kind = group, name; !qualified {
			rule.Group, rule.Kind = "", kind
		}
		s.IgnoreDifferences = append(s.IgnoreDifferences, rule)
	}
	return err
}

// HealthScript returns the user's Lua for a kind, or "".
func (s *Settings) HealthScript(kind schema.GroupKind) string {
	script, _ := lookup(s.HealthScripts, kind)
	return script
}

// Actions returns the user's actions for a kind.
func (s *Settings) Actions(kind schema.GroupKind) (Actions, bool) { return lookup(s.actions, kind) }

// KnownFields returns the fields of a kind that hold Kubernetes' own types.
func (s *Settings) KnownFields(kind schema.GroupKind) []KnownField {
	fields, _ := lookup(s.knownFields, kind)
	return fields
}

// lookup prefers the kind's own entry, then the longest pattern that matches.
func lookup[T any](entries map[string]T, kind schema.GroupKind) (T, bool) {
	name := strings.TrimPrefix(kind.Group+"/"+kind.Kind, "/")
	if entry, ok := entries[name]; ok {
		return entry, true
	}
	best := ""
	for key := range entries {
		if pattern.Match(key, name) && cmp.Or(len(key)-len(best), strings.Compare(best, key)) > 0 {
			best = key
		}
	}
	entry, ok := entries[best]
	return entry, ok
}

// Excluded reports whether a kind is kept out of delivery in a cluster.
func (s *Settings) Excluded(server string, kind schema.GroupKind) bool {
	within := func(patterns []string, text string) bool {
		return len(patterns) == 0 || pattern.MatchAny(patterns, text)
	}
	inCluster := func(f filter) bool { return within(f.Clusters, server) }
	matches := func(f filter) bool {
		return inCluster(f) && within(f.APIGroups, kind.Group) && within(f.Kinds, kind.Kind)
	}
	return slices.ContainsFunc(s.exclusions, matches) ||
		slices.ContainsFunc(s.inclusions, inCluster) && !slices.ContainsFunc(s.inclusions, matches)
}
