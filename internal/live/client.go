package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/fault"
)

// requestTimeout leaves room for the 30 s that an admission webhook may take.
const requestTimeout = 45 * time.Second

// Client reads and writes objects of any kind in one cluster.
type Client struct {
	*Discovery
	rest   *rest.RESTClient
	user   string
	groups []string
	// manager, if set, is whom Apply applies as.
	manager string
}

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	// The API server's own priority and fairness does the limiting.
	config.QPS, config.RateLimiter = -1, nil
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return cappedAnswers{next: next} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	discovery, err := newDiscovery(config, httpClient)
	if err != nil {
		return nil, err
	}
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{Discovery: discovery, rest: client}, nil
}

// As returns a client whose requests have the rights of user. With "" they have the server's.
func (c *Client) As(user string, groups ...string) *Client {
	return &Client{Discovery: c.Discovery, rest: c.rest, user: user, groups: groups}
}

// ApplyingAs returns a client whose Apply uses another field manager.
func (c *Client) ApplyingAs(manager string) *Client {
	other := *c
	other.manager = manager
	return &other
}

// Request starts a request for a kind's objects in a namespace, or with "" in all.
func (c *Client) Request(verb string, kind Kind, namespace string) *rest.Request {
	prefix := []string{"apis", kind.Group, kind.Version}
	if kind.Group == "" {
		prefix = []string{"api", kind.Version}
	}
	request := c.rest.Verb(verb).AbsPath(prefix...).NamespaceIfScoped(namespace, namespace != "").Resource(kind.Resource)
	if c.user != "" {
		request.SetHeader("Impersonate-User", c.user).SetHeader("Impersonate-Group", c.groups...)
	}
	return request
}

// Read sends a request and returns its answer, which is bounded in size and time.
func Read(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply := request.Do(context.WithValue(ctx, readWhole{}, true))
	if err := reply.Error(); err != nil {
		return nil, err
	}
	return reply.Raw()
}

// Do is Read, and decodes the answer's JSON into result unless that is nil.
func Do(ctx context.Context, request *rest.Request, result any) error {
	body, err := Read(ctx, request)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(body, result)
}

func object(ctx context.Context, request *rest.Request) (*unstructured.Unstructured, error) {
	var result unstructured.Unstructured
	if err := Do(ctx, request, &result.Object); err != nil {
		return nil, err
	}
	return &result, nil
}

// Get returns an object, or nil if there is none.
func (c *Client) Get(ctx context.Context, kind Kind, key Key) (*unstructured.Unstructured, error) {
	found, err := object(ctx, c.Request(http.MethodGet, kind, key.Namespace).Name(key.Name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, err
}

// Dependents calls each with the objects of a kind that have an owner.
func (c *Client) Dependents(ctx context.Context, kind Kind, namespace string, each func(*unstructured.Unstructured)) error {
	_, err := c.list(ctx, kind, namespace, func(raw []byte) error {
		if !bytes.Contains(raw, []byte(`"ownerReferences"`)) {
			return nil
		}
		item, err := decode(kind, raw)
		if err == nil {
			each(item)
		}
		return err
	})
	return err
}

// Apply applies an object on the server, taking over any field that it sets.
func (c *Client) Apply(ctx context.Context, kind Kind, key Key, body []byte, dryRun bool) (*unstructured.Unstructured, error) {
	return c.ApplyAs(ctx, cmp.Or(c.manager, FieldManager), kind, key, body, dryRun)
}

// ApplyAs is Apply under another field manager.
func (c *Client) ApplyAs(ctx context.Context, manager string, kind Kind, key Key, body []byte, dryRun bool) (*unstructured.Unstructured, error) {
	request := c.Request(http.MethodPatch, kind, key.Namespace).Name(key.Name).
		SetHeader("Content-Type", string(types.ApplyYAMLPatchType)).
		Param("fieldManager", manager).Param("force", "true").Body(body)
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return object(ctx, request)
}

// Patch changes an object under a field manager.
func (c *Client) Patch(ctx context.Context, manager string, kind Kind, key Key, patchType types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	return object(ctx, c.Request(http.MethodPatch, kind, key.Namespace).Name(key.Name).
		SetHeader("Content-Type", string(patchType)).Param("fieldManager", manager).Body(patch))
}

// PatchStep is one operation of a JSON patch.
type PatchStep struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// Write sends a whole object: with POST to create it, with PUT to replace it.
func (c *Client) Write(ctx context.Context, verb, manager string, kind Kind, whole *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(whole.Object)
	if err != nil {
		return nil, err
	}
	request := c.Request(verb, kind, whole.GetNamespace()).SetHeader("Content-Type", "application/json").Param("fieldManager", manager).Body(body)
	if verb == http.MethodPut {
		request.Name(whole.GetName())
	}
	return object(ctx, request)
}

// Delete deletes the object with a UID, and never a later one of the same name.
// That it is gone already is no error.
func (c *Client) Delete(ctx context.Context, kind Kind, key Key, uid types.UID, options metav1.DeleteOptions) error {
	options.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}
	if options.Preconditions == nil {
		options.Preconditions = &metav1.Preconditions{}
	}
	options.Preconditions.UID = &uid
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	err = Do(ctx, c.Request(http.MethodDelete, kind, key.Namespace).Name(key.Name).SetHeader("Content-Type", "application/json").Body(body), nil)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func decode(kind Kind, raw []byte) (*unstructured.Unstructured, error) {
	var result unstructured.Unstructured
	if err := json.Unmarshal(raw, &result.Object); err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", kind.Kind, err)
	}
	// The items of a list do not say what they are.
	result.SetGroupVersionKind(schema.GroupVersionKind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind})
	return &result, nil
}

// Transient reports whether a request failed for a reason that has nothing to do
// with what it asked, so that the same request may well succeed later.
func Transient(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || isNetwork(err)
	}
	if fault.Unstorable(err) {
		return false
	}
	switch status.Status().Code {
	case http.StatusConflict, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable,
		http.StatusGatewayTimeout, http.StatusUnauthorized:
		return true
	case http.StatusInternalServerError:
		// An object that does not fit its schema is answered with 500 too.
		message := status.Status().Message
		return strings.Contains(message, "etcdserver:") || strings.Contains(message, "failed calling webhook") ||
			strings.Contains(message, "rpc error:") || apierrors.IsServerTimeout(err)
	}
	return false
}
