// Package source turns Git repositories, chart repositories, OCI registries and uploads into immutable snapshots.
package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

var errPending = errors.New("sources cannot be fetched yet")

type Ref struct{ URL, Revision, Chart, TagPrefix, Project string }

func RefOf(src v1alpha1.ApplicationSource, project string) Ref {
	return Ref{src.RepoURL, src.TargetRevision, src.Chart, src.TagPrefix, project}
}

type Options struct {
	CacheDir  string
	FileRoots []string
	Secrets   func() []*corev1.Secret
	ConfigMap func(name string) *corev1.ConfigMap
	Uploads   *Uploads
	Log       *slog.Logger
}

type Commit struct {
	Author  string
	Date    time.Time
	Message string
	Tags    []string
}

type Snapshot struct{ fs.FS }

func (*Snapshot) Revision() string { return "" }

type Store struct{}

func New(Options) *Store                                        { return &Store{} }
func (*Store) Run(ctx context.Context) error                    { <-ctx.Done(); return nil }
func (*Store) Follow(owner string, refs []Ref, changed func())  {}
func (*Store) Snapshot(context.Context, Ref) (*Snapshot, error) { return nil, errPending }
func (*Store) Refresh(context.Context, ...Ref) error            { return errPending }
func (*Store) Poke(urls ...string)                              {}
func (*Store) Metadata(context.Context, Ref) (Commit, error)    { return Commit{}, errPending }
func (*Store) Check(context.Context, *corev1.Secret) error      { return errPending }
func (*Store) Reconfigured()                                    {}
func NormalizeURL(url string) string                            { return strings.TrimSuffix(strings.ToLower(url), ".git") }

// UploadScheme begins the repoURL of an uploaded folder.
const UploadScheme = "upload://"

type Uploads struct{}

func NewUploads(corev1client.SecretInterface) *Uploads                   { return &Uploads{} }
func Pack(path string) ([]byte, error)                                   { return nil, errPending }
func (*Uploads) Put(context.Context, io.Reader) (string, error)          { return "", errPending }
func (*Uploads) Collect(ctx context.Context, keep map[string]bool) error { return errPending }
