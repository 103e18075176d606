// Package render turns snapshots into Kubernetes objects.
package render

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/worker"
)

var errPending = errors.New("sources cannot be rendered yet")

type Request struct {
	Name, Namespace, Project string
	Sources                  []v1alpha1.ApplicationSource
	Revisions                []string
	KubeVersion              string
	APIVersions              []string
	Values                   [][]byte
	Permit                   func(repoURL string) error
	Hard                     bool
}

type Object struct {
	JSON []byte
	File string
	Line int
}

type Result struct {
	Objects   []Object
	Digest    string
	Revisions []string
	Types     []v1alpha1.ApplicationSourceType
	Refs      []source.Ref
	Secrets   []string
	Warnings  []string
}

type Options struct{ AgeIdentities func(project string) []string }

type Renderer struct{}

func New(*source.Store, *worker.Pool, Options) *Renderer           { return &Renderer{} }
func (*Renderer) Render(context.Context, Request) (*Result, error) { return &Result{}, errPending }
func (*Renderer) Forget(name string)                               {}
func Parse(name string, data []byte) ([]Object, error)             { return nil, errPending }

// AgeIdentities returns a value for Options.AgeIdentities that reads the Secrets of the server's namespace.
func AgeIdentities(secrets func() []*corev1.Secret) func(project string) []string { return nil }
