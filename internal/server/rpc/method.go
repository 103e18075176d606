package rpc

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/server/wire"
)

// Method is one RPC with its REST routes.
type Method struct {
	// Name is SERVICE/METHOD, as in the .proto files and the permission table.
	Name     string
	Routes   []Route
	Streams  bool
	Request  reflect.Type
	Response reflect.Type
	// MaxRequest and Timeout, if set, replace the usual limits on a signed-in caller.
	MaxRequest int64
	Timeout    time.Duration

	handle func(c *gate.Call, request any, out sender) error
	codecs func() (Codecs, error)
}

// Route is a REST form of a method. Path parameters and Body name fields of
// the request, with dots for depth; the other fields come from the query.
type Route struct {
	Verb, Path string
	// Body is a field, * for the whole request, or empty.
	Body string
}

// Codecs are the protobuf forms of a method's messages.
type Codecs struct{ Request, Response *wire.Codec }

// sender is a protocol's way of answering.
type sender interface {
	// open sends the headers, after which an error can only follow the messages.
	open() error
	send(message any) error
}

// Stream is where a handler sends its messages.
type Stream[T any] struct {
	call *gate.Call
	out  sender
}

// Open tells the client that the stream has begun, though there may be nothing to send yet.
func (s Stream[T]) Open() error { return s.out.open() }

// Send sends a message, unless the caller has lost the right to it.
func (s Stream[T]) Send(message *T) error {
	if err := s.call.Recheck(); err != nil {
		return err
	}
	return s.out.send(message)
}

// Unary makes a method with one response. Each route is "VERB PATH [BODY]".
func Unary[Req, Res any](name string, handler func(*gate.Call, *Req) (*Res, error), routes ...string) *Method {
	m := newMethod(name, reflect.TypeFor[Req](), reflect.TypeFor[Res](), routes)
	m.handle = func(c *gate.Call, request any, out sender) error {
		typed, _ := request.(*Req)
		response, err := handler(c, typed)
		if err != nil {
			return err
		}
		return out.send(response)
	}
	return m
}

// Streaming makes a method with any number of responses.
func Streaming[Req, Res any](name string, handler func(*gate.Call, *Req, Stream[Res]) error, routes ...string) *Method {
	m := newMethod(name, reflect.TypeFor[Req](), reflect.TypeFor[Res](), routes)
	m.Streams = true
	m.handle = func(c *gate.Call, request any, out sender) error {
		typed, _ := request.(*Req)
		return handler(c, typed, Stream[Res]{c, out})
	}
	return m
}

func newMethod(name string, request, response reflect.Type, routes []string) *Method {
	m := &Method{Name: name, Request: request, Response: response}
	for _, route := range routes {
		words := append(strings.Fields(route), "")
		m.Routes = append(m.Routes, Route{Verb: words[0], Path: words[1], Body: words[2]})
	}
	m.codecs = sync.OnceValues(func() (codecs Codecs, err error) {
		descriptor, err := m.Descriptor()
		if err != nil {
			return codecs, err
		}
		if codecs.Request, err = wire.New(descriptor.Input(), request); err == nil {
			codecs.Response, err = wire.New(descriptor.Output(), response)
		}
		return codecs, err
	})
	return m
}

// Codecs returns the protobuf forms of the method's messages.
func (m *Method) Codecs() (Codecs, error) { return m.codecs() }

// Descriptor returns the method as the .proto files have it.
func (m *Method) Descriptor() (protoreflect.MethodDescriptor, error) {
	files, err := argo.Descriptors()
	if err != nil {
		return nil, err
	}
	found, _ := files.FindDescriptorByName(protoreflect.FullName(strings.Replace(m.Name, "/", ".", 1)))
	descriptor, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return nil, fmt.Errorf("no .proto file has the method %s", m.Name)
	}
	return descriptor, nil
}
