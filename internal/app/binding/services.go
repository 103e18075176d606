package binding

import (
	"bytes"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/json"

	"slipway.dev/slipway/internal/api/slipway"
)

// KindService is the one kind of whose content a project has a say.
var KindService = schema.GroupKind{Group: slipway.GroupVersion.Group, Kind: "StackService"}

// PermitContent says why the Application may not have an object, given as JSON, or returns nil.
func (b *Binding) PermitContent(object []byte) error {
	if !bytes.Contains(object, []byte(KindService.Kind)) {
		return nil
	}
	// The API server tells "privileged" from "Privileged", so this must too.
	var kind metav1.TypeMeta
	if err := json.UnmarshalCaseSensitivePreserveInts(object, &kind); err != nil || kind.GroupVersionKind().GroupKind() != KindService {
		return err
	}
	var service slipway.StackService
	if err := json.UnmarshalCaseSensitivePreserveInts(object, &service); err != nil {
		return fmt.Errorf("%s %s: %w", KindService.Kind, service.Name, err)
	}
	return b.Rules.Service(&service.Spec)
}
