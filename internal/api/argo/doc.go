// Package argo holds the requests and responses of the API: Argo CD's services
// and Slipway's additions to them.
//
// The JSON of each type is its REST form. Its protobuf form is the message of
// the same name under api/, whose fields are matched by JSON name. No response
// type has a field that could hold a stored credential.
package argo

import (
	_ "embed"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

//go:generate ../../../hack/generate-proto.sh
//go:embed api.binpb
var compiled []byte

// Descriptors returns the .proto files under api/. They are parsed on first
// use, so a process that speaks no gRPC does not pay for them.
var Descriptors = sync.OnceValues(func() (*protoregistry.Files, error) {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(compiled, &set); err != nil {
		return nil, err
	}
	return protodesc.NewFiles(&set)
})

// Empty is every message without fields.
type Empty struct{}

// Target is what a request acts on, in the terms that permissions use.
type Target struct {
	Project   string
	Namespace string
	Name      string
	// Detail narrows the action, as apps/Deployment/restart does "action".
	Detail string
}

// Targeted is a request that acts on one thing.
type Targeted interface{ Target() Target }

// Failure is the body of a REST response that reports an error.
type Failure struct {
	Error   string `json:"error"`
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// StreamItem is one line of a REST stream: a result or, last, an error.
type StreamItem[T any] struct {
	Result *T             `json:"result,omitempty"`
	Error  *StreamFailure `json:"error,omitempty"`
}

// StreamFailure says why a REST stream ended early.
type StreamFailure struct {
	GRPCCode   int    `json:"grpc_code"`
	HTTPCode   int    `json:"http_code"`
	Message    string `json:"message"`
	HTTPStatus string `json:"http_status"`
}
