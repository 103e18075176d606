package rpc

import (
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionv1alpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"slipway.dev/slipway/internal/api/argo"
)

var reflectionMethods = []string{
	"grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
	"grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
}

type serviceList map[string]grpc.ServiceInfo

func (s serviceList) GetServiceInfo() map[string]grpc.ServiceInfo { return s }

func newReflection(methods []*Method) (http.Handler, error) {
	files, err := argo.Descriptors()
	if err != nil {
		return nil, err
	}
	services := serviceList{}
	for _, method := range methods {
		service, _, _ := strings.Cut(method.Name, "/")
		services[service] = grpc.ServiceInfo{}
	}
	options := reflection.ServerOptions{Services: services, DescriptorResolver: files}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxAnonymousRequest))
	reflectionv1.RegisterServerReflectionServer(server, reflection.NewServerV1(options))
	reflectionv1alpha.RegisterServerReflectionServer(server, reflection.NewServer(options))
	return server, nil
}

func (m *Mux) serveReflection(x *grpcExchange, name string) {
	call, err := m.gate.Enter(x.w, x.r, name)
	if err == nil {
		err = call.Authorize(nil)
	}
	var server http.Handler
	if err == nil {
		server, err = m.reflection()
	}
	if err == nil {
		call.Limit(readTimeout)
		x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxAnonymousRequest)
		server.ServeHTTP(x.w, x.r.WithContext(call))
	}
	if err = call.Finish(err); err != nil {
		x.w.Header().Set("Content-Type", "application/grpc")
		x.finish(err)
	}
}
