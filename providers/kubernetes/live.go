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

// bareManifest returns a manifest that only names an object.
func bareManifest(apiVersion, kind, namespace, name string) schemas.Map {
	metadata := schemas.Map{"name": schemas.String(name)}
	if namespace != "" {
		metadata["namespace"] = schemas.String(namespace)
	}
	return schemas.Map{"apiVersion": schemas.String(apiVersion), "kind": schemas.String(kind), "metadata": metadata}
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

// groupKind returns Kind.group, or Kind in the core group.
func (o *liveObject) groupKind() string { return o.kind().GroupKind().String() }

func (o *liveObject) annotation(key string) string {
	return o.Object.Text("metadata", "annotations", key)
}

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

func (o *liveObject) managedFields() []schemas.Map {
	return o.Object.Items("metadata", "managedFields")
}

// decodeManagedFields is managedFields in Kubernetes' own type. It is too slow to call for every object of a plan.
func (o *liveObject) decodeManagedFields() (entries []metav1.ManagedFieldsEntry) {
	data, _ := json.Marshal(o.Object.At("metadata", "managedFields"))
	_ = json.Unmarshal(data, &entries) // the server wrote them
	return entries
}

// condition returns the status and the message of one of the object's conditions.
func (o *liveObject) condition(name string) (status, message string) {
	for _, c := range o.Object.Items("status", "conditions") {
		if c.Text("type") == name {
			return c.Text("status"), c.Text("message")
		}
	}
	return "", ""
}
