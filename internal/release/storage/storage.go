// Package storage reads and writes Helm's release Secrets, in the form that Helm 3 and 4 share.
//
// It stands in for Helm's driver, which takes no context, decodes every
// revision that it lists, and puts no bound on what one expands to.
package storage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"slipway.dev/slipway/internal/live"
)

var secrets = live.Kind{Version: "v1", Kind: "Secret", Resource: "secrets", Namespaced: true}

// Store is the releases that a client can reach.
type Store struct{ Client *live.Client }

// Entry is what a Secret's metadata says of a revision.
type Entry struct {
	Namespace, Name string
	Version         int
	Status          common.Status
	Modified        time.Time
	Annotations     map[string]string

	secret string
	uid    types.UID
}

// Revision is a stored revision. Its Labels are the Secret's.
type Revision struct {
	*release.Release
	Annotations map[string]string
}

// List returns revisions by namespace, name and version. An empty namespace or name stands for all.
func (s Store) List(ctx context.Context, namespace, name string) ([]Entry, error) {
	selector := "owner=helm"
	if name != "" {
		selector += ",name=" + name
	}
	var list metav1.PartialObjectMetadataList
	request := s.Client.Request(http.MethodGet, secrets, namespace).Param("labelSelector", selector).
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	if err := live.Do(ctx, request, &list); err != nil {
		return nil, fmt.Errorf("listing releases: %w", err)
	}
	entries := make([]Entry, 0, len(list.Items))
	for _, item := range list.Items {
		e := Entry{
			Namespace: item.Namespace, Name: item.Labels["name"], Status: common.Status(item.Labels["status"]),
			Modified: item.CreationTimestamp.Time, Annotations: item.Annotations, secret: item.Name, uid: item.UID,
		}
		if seconds, err := strconv.ParseInt(item.Labels["modifiedAt"], 10, 64); err == nil {
			e.Modified = time.Unix(seconds, 0)
		}
		if e.Version, _ = strconv.Atoi(item.Labels["version"]); item.Name == secretName(e.Name, e.Version) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return entries, nil
}

func secretName(name string, version int) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, version)
}

// Get reads a revision.
func (s Store) Get(ctx context.Context, e Entry) (*Revision, error) {
	var secret corev1.Secret
	if err := live.Do(ctx, s.Client.Request(http.MethodGet, secrets, e.Namespace).Name(e.secret), &secret); err != nil {
		return nil, fmt.Errorf("reading revision %d of %s: %w", e.Version, e.Name, err)
	}
	r, err := decode(secret.Data["release"])
	if err != nil {
		return nil, fmt.Errorf("%w: the Secret %s/%s: %v", ErrDamaged, e.Namespace, e.secret, err) //nolint:errorlint // A cut-off body is no network failure.
	}
	// Where the Secret is decides what it is about, or its content could send a write elsewhere.
	r.Namespace, r.Name, r.Version, r.Labels = e.Namespace, e.Name, e.Version, secret.Labels
	return &Revision{r, secret.Annotations}, nil
}

// Create stores a new revision. It fails if another has taken the number.
func (s Store) Create(ctx context.Context, r *Revision) error {
	return s.write(ctx, http.MethodPost, "createdAt", r)
}

// Update stores a revision again.
func (s Store) Update(ctx context.Context, r *Revision) error {
	return s.write(ctx, http.MethodPut, "modifiedAt", r)
}

func (s Store) write(ctx context.Context, verb, timeLabel string, r *Revision) error {
	data, err := encode(r.Release)
	if err != nil {
		return err
	}
	labels := map[string]string{}
	maps.Copy(labels, r.Labels)
	if verb == http.MethodPost {
		delete(labels, "modifiedAt")
	}
	labels["owner"], labels["name"], labels["version"], labels["status"] = "helm", r.Name, strconv.Itoa(r.Version), string(r.Info.Status)
	labels[timeLabel] = strconv.FormatInt(time.Now().Unix(), 10)
	secret := corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: secretName(r.Name, r.Version), Labels: labels, Annotations: r.Annotations},
		Type:       "helm.sh/release.v1", Data: map[string][]byte{"release": data},
	}
	body, err := json.Marshal(secret)
	if err != nil {
		return err
	}
	request := s.Client.Request(verb, secrets, r.Namespace).SetHeader("Content-Type", "application/json").Param("fieldManager", "helm").Body(body)
	if verb == http.MethodPut {
		request.Name(secret.Name)
	}
	if err := live.Do(ctx, request, nil); err != nil {
		return fmt.Errorf("storing revision %d of %s: %w", r.Version, r.Name, err)
	}
	r.Labels = labels
	return nil
}

// Delete removes a revision.
func (s Store) Delete(ctx context.Context, e Entry) error {
	return s.Client.Delete(ctx, secrets, live.Key{Namespace: e.Namespace, Name: e.secret}, e.uid, metav1.DeleteOptions{})
}
