// Package wire encodes plain Go structs as protobuf, guided by a descriptor.
//
// A message's field is the struct's field with the same JSON name, whatever
// the case. So one set of types serves storage, REST and gRPC, with no
// generated copy and no conversion between them.
package wire

import (
	"fmt"
	"reflect"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"k8s.io/apimachinery/pkg/runtime"
)

// Codec encodes and decodes one Go type as one message.
type Codec struct {
	form     form
	message  protoreflect.MessageDescriptor
	fields   []*field
	byNumber map[protoreflect.FieldNumber]*field
	// unmatched are the message's fields that the Go type lacks.
	unmatched []string
}

// form is how a message relates to its Go type.
type form int

const (
	byFields form = iota
	// bySelf is a Kubernetes type, which has its own protobuf code.
	bySelf
	// byJSON is a message that Go keeps as unparsed JSON.
	byJSON
)

type field struct {
	descriptor protoreflect.FieldDescriptor
	// index is empty for a flattened message, whose fields are in the same struct.
	index []int
	// codec is for the value, element or map value, if that is a message.
	codec *Codec
}

// flattened are the messages that JSON merges into the one that holds them.
var flattened = map[protoreflect.FullName]bool{
	"v1alpha1.ResourceNode.resourceRef":               true,
	"v1alpha1.SyncStrategyHook.syncStrategyApply":     true,
	"v1alpha1.KustomizeSelector.resId":                true,
	"v1alpha1.KustomizeResId.gvk":                     true,
	"v1alpha1.ApplicationSourcePluginParameter.map":   true,
	"v1alpha1.ApplicationSourcePluginParameter.array": true,
}

type selfCoded interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// New returns the codec for a struct type and a message. The message must not contain itself.
func New(message protoreflect.MessageDescriptor, t reflect.Type) (*Codec, error) {
	c := &Codec{form: byFields, message: message, byNumber: map[protoreflect.FieldNumber]*field{}}
	switch {
	case strings.HasPrefix(string(message.FullName()), "k8s.io.") && reflect.PointerTo(t).Implements(reflect.TypeFor[selfCoded]()):
		c.form = bySelf
		return c, nil
	case t == reflect.TypeFor[runtime.RawExtension]():
		c.form = byJSON
		return c, nil
	case t.Kind() != reflect.Struct:
		return nil, fmt.Errorf("%s needs a struct, not %s", message.FullName(), t)
	}
	for i := range message.Fields().Len() {
		f := &field{descriptor: message.Fields().Get(i)}
		var err error
		if flattened[f.descriptor.FullName()] {
			f.codec, err = New(f.descriptor.Message(), t)
		} else if member, ok := FieldByName(t, string(f.descriptor.Name())); ok {
			f.index = member.Index
			f.codec, err = match(f.descriptor, member.Type)
		} else {
			c.unmatched = append(c.unmatched, string(f.descriptor.FullName()))
			continue
		}
		if err != nil {
			return nil, err
		}
		c.fields = append(c.fields, f)
		c.byNumber[f.descriptor.Number()] = f
	}
	return c, nil
}

var scalars = map[protoreflect.Kind]reflect.Kind{
	protoreflect.StringKind: reflect.String,
	protoreflect.BoolKind:   reflect.Bool,
	protoreflect.Int32Kind:  reflect.Int32,
	protoreflect.Uint32Kind: reflect.Int32,
	protoreflect.EnumKind:   reflect.Int32,
	protoreflect.Int64Kind:  reflect.Int64,
	protoreflect.BytesKind:  reflect.Slice,
}

// match checks that a Go type can hold a field, and returns its codec if it is a message.
func match(descriptor protoreflect.FieldDescriptor, t reflect.Type) (*Codec, error) {
	mismatch := fmt.Errorf("%s does not fit %s", descriptor.FullName(), t)
	switch {
	case descriptor.IsMap() && t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		descriptor, t = descriptor.MapValue(), t.Elem()
	case descriptor.IsList() && t.Kind() == reflect.Slice:
		t = t.Elem()
	case descriptor.IsMap() || descriptor.IsList():
		return nil, mismatch
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if descriptor.Kind() == protoreflect.MessageKind {
		if t == reflect.TypeFor[[]byte]() {
			return nil, nil // It stays encoded, which is how a message can contain itself.
		}
		return New(descriptor.Message(), t)
	}
	if scalars[descriptor.Kind()] != t.Kind() {
		return nil, mismatch
	}
	return nil, nil
}

// Unmatched lists the fields of the message, at any depth, that the Go type cannot hold.
func (c *Codec) Unmatched() []string {
	names := append([]string(nil), c.unmatched...)
	for _, f := range c.fields {
		if f.codec != nil {
			names = append(names, f.codec.Unmatched()...)
		}
	}
	return names
}

// Fields returns the fields of a struct that JSON shows, each under its JSON name.
func Fields(t reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for member := range t.Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		switch {
		case name == "" && member.Anonymous && member.Type.Kind() == reflect.Struct:
			for _, inner := range Fields(member.Type) {
				inner.Index = append([]int{member.Index[0]}, inner.Index...)
				fields = append(fields, inner)
			}
		case name != "" && name != "-":
			member.Name = name
			fields = append(fields, member)
		}
	}
	return fields
}

// FieldByName finds a struct's field by its JSON name, whatever the case.
func FieldByName(t reflect.Type, name string) (reflect.StructField, bool) {
	for _, member := range Fields(t) {
		if strings.EqualFold(member.Name, name) {
			return member, true
		}
	}
	return reflect.StructField{}, false
}
