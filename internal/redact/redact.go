// Package redact removes secret values from what leaves the pipeline: statuses,
// events, errors, diffs, manifests and log lines.
//
// A Secret's data is always masked. Anywhere else a value is masked if it is
// known to be secret: held by one of the application's Secrets, decrypted by
// SOPS, or read from a Secret as Helm values.
package redact

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Mask stands in for a secret value.
const Mask = "++++++++"

// minLength leaves out values such as "true" and "5432", which are everywhere.
// Masking those would garble every message and thereby give them away.
const minLength = 5

// Values is a set of secret values. The zero value is empty.
type Values struct {
	// longest first, so that a value within another does not leave the rest showing
	forms []string
}

// With returns the set with more values in it, each also as base64, quoted, and line by line.
func (v Values) With(values ...string) Values {
	if len(values) == 0 {
		return v
	}
	forms := slices.Clone(v.forms)
	for _, value := range values {
		if len(strings.TrimSpace(value)) < minLength {
			continue
		}
		quoted := strconv.Quote(value)
		forms = append(forms, strings.TrimSpace(value), quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value)))
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= 2*minLength {
				forms = append(forms, line)
			}
		}
	}
	return sorted(forms)
}

// Union returns the values of both sets.
func (v Values) Union(other Values) Values { return sorted(slices.Concat(v.forms, other.forms)) }

// Empty reports whether the set has no value.
func (v Values) Empty() bool { return len(v.forms) == 0 }

func sorted(forms []string) Values {
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return Values{slices.Compact(forms)}
}

// Text returns text with each secret value masked.
func (v Values) Text(text string) string {
	for _, form := range v.forms {
		text = strings.ReplaceAll(text, form, Mask)
	}
	return text
}

// Error returns err, or if its text holds a secret value a plain error without it.
func (v Values) Error(err error) error {
	if err == nil {
		return nil
	}
	if text := v.Text(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// Leaves returns every string and long number within a decoded JSON value.
func Leaves(value any) []string {
	var leaves []string
	switch value := value.(type) {
	case string:
		return []string{value}
	case int64:
		return []string{strconv.FormatInt(value, 10)}
	case float64:
		return []string{strconv.FormatFloat(value, 'f', -1, 64)}
	case map[string]any:
		for _, field := range value {
			leaves = append(leaves, Leaves(field)...)
		}
	case []any:
		for _, item := range value {
			leaves = append(leaves, Leaves(item)...)
		}
	}
	return leaves
}

// SecretValues returns the values that a Secret holds, decoded. For another kind it returns nil.
func SecretValues(object map[string]any) []string {
	if !isSecret(object) {
		return nil
	}
	values := Leaves(object["stringData"])
	for _, encoded := range Leaves(object["data"]) {
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			encoded = string(plain)
		}
		values = append(values, encoded)
	}
	return values
}

func isSecret(object map[string]any) bool {
	return object["kind"] == "Secret" && object["apiVersion"] == "v1"
}
