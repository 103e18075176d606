package rpc

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/server/wire"
)

var timeType = reflect.TypeFor[metav1.Time]()

// fieldAt follows JSON names, joined by dots, down from a struct.
func fieldAt(v reflect.Value, path string) (reflect.Value, bool) {
	for name := range strings.SplitSeq(path, ".") {
		if v = allocated(v); v.Kind() != reflect.Struct {
			return v, false
		}
		member, ok := wire.FieldByName(v.Type(), name)
		if !ok {
			return v, false
		}
		v = v.FieldByIndex(member.Index)
	}
	return v, true
}

func allocated(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return reflect.Indirect(v)
}

// bind sets a field of a request from a path or a query.
func bind(request reflect.Value, name string, values []string) (known bool, err error) {
	v, known := fieldAt(request, name)
	switch {
	case !known && v.Type() == timeType:
		return bindTimePart(v, name[strings.LastIndex(name, ".")+1:], values[0])
	case !known:
		return false, nil
	case v.Kind() != reflect.Slice && slices.ContainsFunc(values, func(value string) bool { return value != values[0] }):
		return true, fmt.Errorf("it takes one value, and is given several")
	case v.Kind() != reflect.Slice:
		return true, setText(v, values[0])
	}
	v.Set(reflect.MakeSlice(v.Type(), len(values), len(values)))
	for i, value := range values {
		if err := setText(v.Index(i), value); err != nil {
			return true, err
		}
	}
	return true, nil
}

// bindTimePart takes NAME.seconds and NAME.nanos, the form that a time has in Argo CD's queries.
func bindTimePart(v reflect.Value, part, text string) (bool, error) {
	if part != "seconds" {
		// Kubernetes' times have whole seconds.
		return part == "nanos", nil
	}
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return true, fmt.Errorf("%.40q is not a whole number", text)
	}
	v.Set(reflect.ValueOf(metav1.Unix(seconds, 0)))
	return true, nil
}

func setText(v reflect.Value, text string) error {
	if text == "" && v.Kind() != reflect.String {
		return nil
	}
	switch v = allocated(v); {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		value, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%.40q is not true or false", text)
		}
		v.SetBool(value)
	case v.CanInt():
		value, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("%.40q is not a whole number", text)
		}
		v.SetInt(value)
	case v.Type() == timeType:
		value, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return fmt.Errorf("%.40q is not an RFC 3339 time", text)
		}
		v.Set(reflect.ValueOf(metav1.NewTime(value)))
	default:
		return fmt.Errorf("it belongs in the body")
	}
	return nil
}
