package store

import (
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// optionCodec encodes request options, which are the same in every API group.
type optionCodec struct{}

func (optionCodec) DecodeParameters(values url.Values, _ schema.GroupVersion, into runtime.Object) error {
	return metav1.ParameterCodec.DecodeParameters(values, metav1.SchemeGroupVersion, into)
}

func (optionCodec) EncodeParameters(options runtime.Object, _ schema.GroupVersion) (url.Values, error) {
	return metav1.ParameterCodec.EncodeParameters(options, metav1.SchemeGroupVersion)
}
