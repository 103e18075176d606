package wire

import (
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"k8s.io/apimachinery/pkg/runtime"
)

// Append adds to b the encoding of the struct that value points to. It only reads the struct.
func (c *Codec) Append(b []byte, value any) ([]byte, error) {
	return c.append(b, reflect.ValueOf(value).Elem())
}

func (c *Codec) append(b []byte, v reflect.Value) (_ []byte, err error) {
	switch c.form {
	case bySelf:
		data, err := pointerTo[selfCoded](v).Marshal()
		return append(b, data...), err
	case byJSON:
		message := dynamicpb.NewMessage(c.message)
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(pointerTo[*runtime.RawExtension](v).Raw, message); err != nil {
			return nil, err
		}
		return proto.MarshalOptions{}.MarshalAppend(b, message)
	}
	for _, f := range c.fields {
		if b, err = f.append(b, v); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (f *field) append(b []byte, owner reflect.Value) (_ []byte, err error) {
	number := f.descriptor.Number()
	if len(f.index) == 0 {
		// An empty one is left out, because its presence alone can mean something.
		inner, err := f.codec.append(nil, owner)
		if err != nil || len(inner) == 0 {
			return b, err
		}
		return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), inner), nil
	}
	v := owner.FieldByIndex(f.index)
	switch {
	case f.descriptor.IsMap():
		return f.appendMap(b, v)
	case f.descriptor.IsList():
		for i := 0; i < v.Len() && err == nil; i++ {
			b, err = f.appendValue(b, number, v.Index(i))
		}
		return b, err
	case v.Kind() != reflect.Struct && v.IsZero() && f.descriptor.Cardinality() != protoreflect.Required:
		return b, nil
	}
	return f.appendValue(b, number, v)
}

func (f *field) appendMap(b []byte, v reflect.Value) ([]byte, error) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		entry := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), key.String())
		value := reflect.New(v.Type().Elem()).Elem()
		value.Set(v.MapIndex(key))
		entry, err := f.appendValue(entry, 2, value)
		if err != nil {
			return nil, err
		}
		b = protowire.AppendBytes(protowire.AppendTag(b, f.descriptor.Number(), protowire.BytesType), entry)
	}
	return b, nil
}

func (f *field) appendValue(b []byte, number protowire.Number, v reflect.Value) ([]byte, error) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Bool:
		return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), protowire.EncodeBool(v.Bool())), nil
	case reflect.Int32, reflect.Int64:
		return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), uint64(v.Int())), nil
	case reflect.String:
		// Logs and commit messages can hold any bytes, and strict decoders refuse those.
		return protowire.AppendString(protowire.AppendTag(b, number, protowire.BytesType), strings.ToValidUTF8(v.String(), "\uFFFD")), nil
	case reflect.Slice:
		return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), v.Bytes()), nil
	case reflect.Struct:
		b = protowire.AppendTag(b, number, protowire.BytesType)
		start := len(b)
		b, err := f.codec.append(b, v)
		if err != nil {
			return nil, err
		}
		var length [10]byte
		return slices.Insert(b, start, protowire.AppendVarint(length[:0], uint64(len(b)-start))...), nil
	}
	return b, nil
}

// pointerTo returns the address of v as a T, which New has checked it to be.
func pointerTo[T any](v reflect.Value) T {
	pointer, _ := reflect.TypeAssert[T](v.Addr())
	return pointer
}
