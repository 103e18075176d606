package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
)

func (r *Report) fail(path, format string, args ...any) {
	r.Errors = append(r.Errors, Problem{path, fmt.Sprintf(format, args...)})
}

func (r *Report) warn(path, format string, args ...any) {
	r.Warnings = append(r.Warnings, Problem{path, fmt.Sprintf(format, args...)})
}

// record copies given into a struct, and the struct's defaults into given.
func (r *Report) record(prefix string, given map[string]any, into reflect.Value) {
	unknown := maps.Clone(given)
	for i := range into.NumField() {
		field := into.Type().Field(i)
		name, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitempty")
		if name == "-" {
			continue
		}
		delete(unknown, name)
		value := given[name]
		if text, ok := field.Tag.Lookup("default"); ok && value == nil {
			if value = text; field.Type.Kind() != reflect.String {
				_ = json.Unmarshal([]byte(text), &value) // A bad tag stays text, which the next step refuses.
			}
			given[name] = value
		}
		if value != nil {
			r.value(prefix+name, value, into.Field(i), field.Tag)
		} else if !optional {
			r.fail(prefix+name, "is required")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		r.warn(prefix+name, "is not a known key, and has no effect")
	}
}

func (r *Report) value(path string, given any, into reflect.Value, tag reflect.StructTag) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if want, got := kindNames[into.Kind()], kindNames[reflect.ValueOf(given).Kind()]; want != got {
		if _, isNumber := given.(float64); isNumber && into.Kind() == reflect.String {
			got += "; put it in quotes"
		}
		r.fail(path, "must be %s, not %s", want, got)
		return
	}
	switch value := given.(type) {
	case map[string]any:
		if into.Kind() == reflect.Map {
			into.Set(reflect.ValueOf(value))
		} else {
			r.record(path+".", value, into)
		}
	case []any:
		into.Set(reflect.MakeSlice(into.Type(), len(value), len(value)))
		for i, item := range value {
			r.value(fmt.Sprintf("%s[%d]", path, i), item, into.Index(i), tag)
		}
	case bool:
		into.SetBool(value)
	case float64:
		limits := ranges[tag.Get("check")]
		switch {
		case value < limits[0] || value > limits[1]:
			r.fail(path, "must be between %v and %.0f, not %v", limits[0], limits[1], value)
		case into.CanFloat():
			into.SetFloat(value)
		case value != math.Trunc(value):
			r.fail(path, "must be a whole number, not %v", value)
		default:
			into.SetInt(int64(value))
		}
	case string:
		choices := strings.Fields(tag.Get("oneof"))
		if rule, ok := rules[tag.Get("check")]; ok && !rule.accepts(value) {
			r.fail(path, "must be %s, not %.80q", rule.wants, withoutLogin(value))
		} else if len(choices) > 0 && !slices.Contains(choices, value) {
			r.fail(path, "must be one of %s, not %.80q", strings.Join(choices, ", "), value)
		} else {
			into.SetString(value)
		}
	}
}

// withoutLogin keeps the password of a URL out of a message.
func withoutLogin(value string) string {
	if scheme, at := strings.Index(value, "://"), strings.LastIndex(value, "@"); scheme >= 0 && at > scheme {
		return value[:scheme+3] + value[at+1:]
	}
	return value
}

var kindNames = map[reflect.Kind]string{
	reflect.Invalid: "empty", reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "a number", reflect.Float64: "a number",
	reflect.Slice: "a list", reflect.Map: "a record", reflect.Struct: "a record",
}
