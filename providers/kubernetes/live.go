package kubernetes

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
)

// liveObject is an object as the API server has it, or as it is sent there.
type liveObject struct{ Object schemas.Map }

// liveOf converts an answer of the dynamic client.
func liveOf(object *unstructured.Unstructured, err error) (*liveObject, error) {
	if err != nil {
		return nil, err
	}
	return &liveObject{schemas.FromUnstructured(object.Object).(schemas.Map)}, nil
}

func (o *liveObject) unstructured() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: o.Object.Unstructured()}
}

func (o *liveObject) kind() schema.GroupVersionKind { return builtin.KindOf(o.Object) }
func (o *liveObject) name() string                  { return o.Object.Text("metadata", "name") }
func (o *liveObject) namespace() string             { return o.Object.Text("metadata", "namespace") }
func (o *liveObject) uid() types.UID                { return types.UID(o.Object.Text("metadata", "uid")) }
func (o *liveObject) resourceVersion() string       { return o.Object.Text("metadata", "resourceVersion") }
func (o *liveObject) terminating() bool             { return o.Object.At("metadata", "deletionTimestamp") != nil }

// metadataMap returns the labels or the annotations.
func (o *liveObject) metadataMap(field string) map[string]string {
	texts := map[string]string{}
	for key, value := range o.Object.Map("metadata", field) {
		texts[key] = schemas.Text(value)
	}
	return texts
}

// setMetadata sets a field of the metadata, or removes it for an empty text.
func (o *liveObject) setMetadata(field, text string) {
	metadata := o.Object.Map("metadata")
	if delete(metadata, field); text != "" {
		metadata[field] = schemas.String(text)
	}
}

func (o *liveObject) managedFields() (entries []metav1.ManagedFieldsEntry) {
	data, _ := json.Marshal(o.Object.At("metadata", "managedFields"))
	_ = json.Unmarshal(data, &entries) // the server wrote them
	return entries
}
