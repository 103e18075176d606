package apply

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Decode returns a rendered object as a sync would apply it, so that a release applies the same.
func Decode(data []byte) (*unstructured.Unstructured, error) { return clean(data) }

// NeedsNewObject reports whether the server refused a change only because it cannot be made in place.
func NeedsNewObject(err error) bool { return immutable(err) }

// Plainly rewords the API server's complaint about an object that does not fit its schema.
func Plainly(complaint string) string { return plainly(complaint) }
