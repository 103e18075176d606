// Package roster lists and changes the machines of a cluster, its join tokens and its settings.
//
// It works through Kubernetes objects alone, with the rights of whoever it is
// given, and so from any machine. The managers carry out what it writes. On a
// cluster that Slipway did not make there are only Nodes to list, label and drain.
package roster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"slipway.dev/slipway/internal/api/clusterapi"
)

// Roster acts on one cluster.
type Roster struct {
	Kube kubernetes.Interface
	// REST reaches the group slipway.dev.
	REST rest.Interface
	// Members reads and writes the records as they are, with none of the checks of the methods.
	Members  *gentype.ClientWithList[*clusterapi.ClusterMember, *clusterapi.ClusterMemberList]
	settings *gentype.Client[*clusterapi.ClusterSettings]
}

var codecs = func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	clusterapi.AddToScheme(scheme)
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}()

// New makes no request.
func New(config *rest.Config) (*Roster, error) {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &clusterapi.GroupVersion, codecs
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, ""
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Roster{
		Kube: kube, REST: client,
		Members: gentype.NewClientWithList(clusterapi.MemberResource.Resource, client, optionCodec{}, "",
			func() *clusterapi.ClusterMember { return new(clusterapi.ClusterMember) }, func() *clusterapi.ClusterMemberList { return new(clusterapi.ClusterMemberList) }),
		settings: gentype.NewClient(clusterapi.SettingsResource.Resource, client, optionCodec{}, "",
			func() *clusterapi.ClusterSettings { return new(clusterapi.ClusterSettings) }),
	}, nil
}

// optionCodec encodes options in their own group, which every other shares.
type optionCodec struct{ runtime.ParameterCodec }

func (optionCodec) EncodeParameters(options runtime.Object, _ schema.GroupVersion) (url.Values, error) {
	return metav1.ParameterCodec.EncodeParameters(options, metav1.SchemeGroupVersion)
}

// Settings returns the cluster's settings, which are empty and have no resourceVersion if none are stored.
func (r *Roster) Settings(ctx context.Context) (*clusterapi.ClusterSettings, error) {
	settings, err := r.settings.Get(ctx, clusterapi.SettingsName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &clusterapi.ClusterSettings{ObjectMeta: metav1.ObjectMeta{Name: clusterapi.SettingsName}}, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the cluster's settings: %w", err)
	}
	return settings, nil
}

// ChangeSettings stores what change makes of the settings, if that differs. It may call change more than once.
func (r *Roster) ChangeSettings(ctx context.Context, change func(*clusterapi.ClusterSettings) error) (settings *clusterapi.ClusterSettings, err error) {
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		if settings, err = r.Settings(ctx); err != nil {
			return err
		}
		before := settings.DeepCopy()
		if err := change(settings); err != nil || equality.Semantic.DeepEqual(before, settings) {
			return err
		}
		if settings.ResourceVersion == "" {
			settings, err = r.settings.Create(ctx, settings, metav1.CreateOptions{})
		} else {
			settings, err = r.settings.Update(ctx, settings, metav1.UpdateOptions{})
		}
		return err
	})
	return settings, err
}

func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// PatchMember sets one field, such as "tuning", of a member's "spec" or "status". A nil value removes it.
func (r *Roster) PatchMember(ctx context.Context, name, part, field string, value any) error {
	patch, err := json.Marshal(map[string]map[string]any{part: {field: value}})
	if err == nil {
		_, err = r.Members.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
