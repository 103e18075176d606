package store

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/slipway"
)

// Typed clients of the slipway.dev group.
type (
	ServiceClient = *gentype.ClientWithList[*slipway.StackService, *slipway.StackServiceList]
	NetworkClient = *gentype.ClientWithList[*slipway.StackNetwork, *slipway.StackNetworkList]
)

// Own reaches the slipway.dev group, with the rights of the configuration that it was made from.
type Own struct{ REST rest.Interface }

// NewOwn makes a client of the slipway.dev group.
func NewOwn(config *rest.Config) (Own, error) {
	client, err := groupClient(config, slipway.GroupVersion, slipway.AddToScheme)
	return Own{client}, err
}

// Services returns the client of one namespace's StackServices, or of all for "".
func (o Own) Services(namespace string) ServiceClient {
	return gentype.NewClientWithList("stackservices", o.REST, optionCodec{}, namespace,
		func() *slipway.StackService { return &slipway.StackService{} },
		func() *slipway.StackServiceList { return &slipway.StackServiceList{} })
}

// Networks returns the client of one namespace's StackNetworks, or of all for "".
func (o Own) Networks(namespace string) NetworkClient {
	return gentype.NewClientWithList("stacknetworks", o.REST, optionCodec{}, namespace,
		func() *slipway.StackNetwork { return &slipway.StackNetwork{} },
		func() *slipway.StackNetworkList { return &slipway.StackNetworkList{} })
}

func groupClient(config *rest.Config, group schema.GroupVersion, register func(*runtime.Scheme)) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	register(scheme)
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.GroupVersion = &group
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, ""
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	// The API server warns of Argo's finalizer names on every write.
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	return client, nil
}
