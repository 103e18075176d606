// Package incluster puts the server into a cluster as a Deployment, and takes it out again.
//
// It owns only what runs the server. The namespace, the CRDs, the Applications
// and the server's Secrets are the user's data, which it never deletes.
package incluster

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/app/bundle"
)

// Name is that of the Deployment and its Service.
const Name = "slipway-server"

//go:embed objects.yaml
var objectsTemplate string

// namespaceTemplate is no part of the bundle, which would delete it with the rest.
const namespaceTemplate = `apiVersion: v1
kind: Namespace
metadata: {name: {{json .Namespace}}}
---{{"\n"}}`

// Options describe an installation.
type Options struct {
	Namespace   string
	Image       string
	PullSecrets []string
	Replicas    int
	ServiceType string
	Port        int
	// TLSNames are for the certificate, besides the Service's own names.
	TLSNames []string
}

// Defaults lack an image, since that is wherever the user has pushed it.
func Defaults() Options {
	return Options{Namespace: "slipway", Replicas: 2, ServiceType: "ClusterIP", Port: 443}
}

// Validate names the first option that is wrong.
func (o Options) Validate() error {
	if _, err := reference.ParseNormalizedNamed(o.Image); err != nil {
		return fmt.Errorf("%q is not the name of an image: %w", o.Image, err)
	}
	for _, secret := range o.PullSecrets {
		if len(validation.IsDNS1123Subdomain(secret)) > 0 {
			return fmt.Errorf("%q cannot name a Secret", secret)
		}
	}
	for _, name := range o.TLSNames {
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, "*."))) > 0 {
			return fmt.Errorf("%q cannot go in a certificate: give a lower-case DNS name or an IP address", name)
		}
	}
	switch {
	case !slices.Contains([]string{"ClusterIP", "NodePort", "LoadBalancer"}, o.ServiceType):
		return fmt.Errorf("%q is not a type of Service: use ClusterIP, NodePort or LoadBalancer", o.ServiceType)
	case o.Replicas == 0:
		return errors.New("the server needs at least one replica; 'slipway uninstall' removes it")
	case o.Replicas < 0 || o.Replicas > math.MaxUint16:
		return fmt.Errorf("the number of replicas must be between 1 and %d", math.MaxUint16)
	case o.Port < 1 || o.Port > math.MaxUint16:
		return errors.New("a port must be between 1 and 65535")
	}
	return CheckNamespace(o.Namespace)
}

// CheckNamespace says why a text cannot name a namespace.
func CheckNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name a namespace: use at most 63 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// Args are the command line of the image's program.
func (o Options) Args() []string {
	args := []string{"server", "--namespace=" + o.Namespace, "--listen=:8443", "--cache-dir=/var/cache/slipway"}
	service := Name + "." + o.Namespace
	for _, name := range append([]string{service, service + ".svc", service + ".svc.cluster.local"}, o.TLSNames...) {
		args = append(args, "--tls-san="+name)
	}
	return args
}

// Objects returns the installation as YAML, after its namespace.
func (o Options) Objects() ([]byte, error) {
	return bundle.Expand(namespaceTemplate+objectsTemplate, o)
}

func (o Options) open(ctx context.Context, cluster *rest.Config, progress io.Writer) (b *bundle.Bundle, installed bool, err error) {
	text, err := bundle.Expand(objectsTemplate, o)
	if err != nil {
		return nil, false, err
	}
	spec := bundle.Spec{Installation: "slipway-install", Command: "slipway install", Namespace: o.Namespace, Name: Name, Objects: text, Progress: progress}
	if b, err = bundle.Open(ctx, cluster, spec); err != nil {
		return nil, false, err
	}
	installed, err = b.Installed(ctx)
	return b, installed, err
}

// Install makes or updates the installation, and returns once all replicas serve.
// If the Service is a load balancer, it also waits for its address, and returns that.
func Install(ctx context.Context, cluster *rest.Config, o Options, progress io.Writer) (address string, err error) {
	b, _, err := o.open(ctx, cluster, progress)
	if err != nil {
		return "", err
	}
	kube, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return "", err
	}
	if err := checkLease(ctx, kube, o.Namespace); err != nil {
		return "", err
	}
	if err := b.Apply(ctx); err != nil || o.ServiceType != "LoadBalancer" {
		return "", err
	}
	return awaitAddress(ctx, kube, o.Namespace, progress)
}

// Uninstall removes the installation in a namespace, or what is left of one, and reports whether it had a Deployment.
func Uninstall(ctx context.Context, cluster *rest.Config, namespace string, progress io.Writer) (bool, error) {
	o := Defaults()
	o.Namespace = namespace
	b, installed, err := o.open(ctx, cluster, progress)
	if err != nil {
		return false, err
	}
	return installed, b.Remove(ctx)
}
