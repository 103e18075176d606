package wire

import (
	"bytes"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"k8s.io/apimachinery/pkg/runtime"
)

// maxElements bounds the list elements and map entries of one message. Two
// bytes can ask for a struct of hundreds, so its size alone is no bound.
const maxElements = 100_000

// Decode fills the struct that value points to. It skips fields that it does not know.
func (c *Codec) Decode(data []byte, value any) error {
	return new(decoder).message(c, data, reflect.ValueOf(value).Elem())
}

type decoder struct{ elements int }

// item is one encoded field: a number or bytes, by its type.
type item struct {
	number protowire.Number
	kind   protowire.Type
	varint uint64
	bytes  []byte
}

func each(data []byte, visit func(item) error) error {
	for len(data) > 0 {
		var it item
		var n int
		if it.number, it.kind, n = protowire.ConsumeTag(data); n < 0 {
			return protowire.ParseError(n)
		}
		switch data = data[n:]; it.kind {
		case protowire.VarintType:
			it.varint, n = protowire.ConsumeVarint(data)
		case protowire.BytesType:
			it.bytes, n = protowire.ConsumeBytes(data)
		default:
			n = protowire.ConsumeFieldValue(it.number, it.kind, data)
		}
		if n < 0 {
			return protowire.ParseError(n)
		}
		data = data[n:]
		if err := visit(it); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) message(c *Codec, data []byte, v reflect.Value) (err error) {
	switch c.form {
	case bySelf:
		if err := each(data, func(item) error { return d.count() }); err != nil {
			return err
		}
		return pointerTo[selfCoded](v).Unmarshal(data)
	case byJSON:
		if len(data) > maxElements {
			return fmt.Errorf("%s is larger than %d bytes", c.message.Name(), maxElements)
		}
		message := dynamicpb.NewMessage(c.message)
		if err = proto.Unmarshal(data, message); err == nil {
			pointerTo[*runtime.RawExtension](v).Raw, err = protojson.Marshal(message)
		}
		return err
	}
	return each(data, func(it item) error {
		f := c.byNumber[it.number]
		if f == nil {
			return nil
		}
		if err := d.field(f, it, v); err != nil {
			return fmt.Errorf("%s: %w", f.descriptor.Name(), err)
		}
		return nil
	})
}

func (d *decoder) count() error {
	if d.elements++; d.elements > maxElements {
		return fmt.Errorf("the message has more than %d elements", maxElements)
	}
	return nil
}

func (d *decoder) field(f *field, it item, owner reflect.Value) error {
	if len(f.index) == 0 {
		return d.value(f, it, owner)
	}
	v := owner.FieldByIndex(f.index)
	switch {
	case f.descriptor.IsMap():
		return d.entry(f, it, v)
	case f.descriptor.IsList() && it.kind == protowire.BytesType && isNumber(v.Type().Elem().Kind()):
		for packed := it.bytes; len(packed) > 0; {
			number, n := protowire.ConsumeVarint(packed)
			if n < 0 {
				return protowire.ParseError(n)
			}
			if err := d.element(f, item{kind: protowire.VarintType, varint: number}, v); err != nil {
				return err
			}
			packed = packed[n:]
		}
		return nil
	case f.descriptor.IsList():
		return d.element(f, it, v)
	}
	return d.value(f, it, v)
}

func (d *decoder) element(f *field, it item, list reflect.Value) error {
	if err := d.count(); err != nil {
		return err
	}
	list.Grow(1)
	list.SetLen(list.Len() + 1)
	return d.value(f, it, list.Index(list.Len()-1))
}

func (d *decoder) entry(f *field, it item, m reflect.Value) error {
	if err := d.count(); err != nil {
		return err
	}
	key, value := reflect.New(m.Type().Key()).Elem(), reflect.New(m.Type().Elem()).Elem()
	err := each(it.bytes, func(part item) error {
		switch part.number {
		case 1:
			return d.value(f, part, key)
		case 2:
			return d.value(f, part, value)
		}
		return nil
	})
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	m.SetMapIndex(key, value)
	return err
}

func (d *decoder) value(f *field, it item, v reflect.Value) error {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	want := protowire.BytesType
	if isNumber(v.Kind()) {
		want = protowire.VarintType
	}
	if it.kind != want {
		return fmt.Errorf("wire type %d where %d is expected", it.kind, want)
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(it.varint != 0)
	case reflect.Int32, reflect.Int64:
		v.SetInt(int64(it.varint))
	case reflect.String:
		v.SetString(string(it.bytes))
	case reflect.Slice:
		v.SetBytes(bytes.Clone(it.bytes))
	default:
		return d.message(f.codec, it.bytes, v)
	}
	return nil
}

func isNumber(kind reflect.Kind) bool {
	return kind == reflect.Bool || kind == reflect.Int32 || kind == reflect.Int64
}
