package binding

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/bound"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/redact"
	"slipway.dev/slipway/internal/render"
)

// ValueSource is an entry of slipway.dev/values-from: a key of a Secret or ConfigMap.
//
// It is in the destination namespace, which the project permits. In the server's
// own namespace it would let any author read the server's keys.
type ValueSource struct {
	live.Key
	Field string
}

// Values are the Helm values that ValueSources hold.
type Values struct {
	Documents [][]byte
	// Secret are the values that came from Secrets.
	Secret []string
}

// ValueSources parses the Application's slipway.dev/values-from.
func (b *Binding) ValueSources() ([]ValueSource, error) {
	var sources []ValueSource
	for entry := range strings.FieldsSeq(strings.ReplaceAll(b.App.Annotations[v1alpha1.AnnotationValuesFrom], ",", " ")) {
		kind, rest, _ := strings.Cut(entry, "/")
		name, field, _ := strings.Cut(rest, ":")
		kind = map[string]string{"secret": "Secret", "configmap": "ConfigMap"}[strings.ToLower(kind)]
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("annotation %s: %q is not secret/NAME[:KEY] or configmap/NAME[:KEY]", v1alpha1.AnnotationValuesFrom, entry)
		}
		source := ValueSource{live.Key{Kind: kind, Namespace: b.App.Spec.Destination.Namespace, Name: name}, cmp.Or(field, "values.yaml")}
		if source.Namespace == "" {
			return nil, fmt.Errorf("annotation %s needs spec.destination.namespace, where it reads", v1alpha1.AnnotationValuesFrom)
		}
		if err := b.Permit(source.Key); err != nil {
			return nil, fmt.Errorf("annotation %s: %w", v1alpha1.AnnotationValuesFrom, err)
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// ReadValues reads value sources from the cluster. One that is missing is an error.
func (b *Binding) ReadValues(ctx context.Context, catalog *live.Catalog, sources []ValueSource) (Values, error) {
	var values Values
	for _, source := range sources {
		if err := b.readValues(ctx, catalog, source, &values); err != nil {
			return Values{}, fmt.Errorf("reading values from %s: %w", source.Key, err)
		}
	}
	return values, nil
}

func (b *Binding) readValues(ctx context.Context, catalog *live.Catalog, source ValueSource, values *Values) error {
	kind, _ := catalog.Kind(source.GroupKind(), "")
	object, err := b.Client.Get(ctx, kind, source.Key)
	if err != nil {
		return err
	}
	if object == nil {
		return fmt.Errorf("it does not exist")
	}
	text, found, _ := unstructured.NestedString(object.Object, "data", source.Field)
	if !found {
		return fmt.Errorf("it has no key %s", source.Field)
	}
	document := []byte(text)
	if source.GroupKind() == live.KindSecret {
		var leaves []string
		if document, err = base64.StdEncoding.DecodeString(text); err == nil {
			leaves, err = secretLeaves(document)
		}
		if err != nil {
			return fmt.Errorf("its key %s %w", source.Field, err)
		}
		values.Secret = append(values.Secret, leaves...)
	}
	values.Documents = append(values.Documents, document)
	return nil
}

// secretLeaves returns the values in a YAML map. Its errors are its own, since the parser's could quote one.
func secretLeaves(document []byte) ([]string, error) {
	var parsed map[string]any
	if err := render.CheckDocument(document); errors.Is(err, bound.ErrAliases) {
		return nil, fmt.Errorf("has %w", err)
	} else if errors.Is(err, bound.ErrValues) {
		return nil, fmt.Errorf("is refused: %w", err)
	} else if err != nil || yaml.Unmarshal(document, &parsed) != nil {
		return nil, errors.New("is not a YAML map")
	}
	return redact.Leaves(parsed), nil
}
