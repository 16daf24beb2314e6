package kubernetes

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// madeByKubernetes reports whether an object is a system object: one that Kubernetes makes by itself. A manifest may
// declare one without an import, and Slipway never deletes it.
func madeByKubernetes(kind schema.GroupKind, object metav1.Object) bool {
	byServer := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && (entry.Manager == "kube-apiserver" ||
			strings.HasPrefix(entry.Manager, "api-priority-and-fairness-config-producer"))
	}
	// The API server also writes to the status of CRDs, and to the metadata of whatever is being deleted.
	conclusive := object.GetDeletionTimestamp() == nil && kind.Kind != "CustomResourceDefinition"
	return identify(kind, object).MadeByKubernetes() ||
		conclusive && slices.ContainsFunc(object.GetManagedFields(), byServer)
}

func identify(kind schema.GroupKind, object metav1.Object) kinds.Identity {
	return kinds.Identity{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// isSystemObject is madeByKubernetes for a live object. It skips decoding managedFields if Slipway is the only manager,
// as it is for most objects.
func isSystemObject(live *liveObject) bool {
	kind := live.kind().GroupKind()
	others := slices.ContainsFunc(live.managedFields(), func(entry schemas.Map) bool {
		return entry["subresource"] == nil && entry.Text("manager") != fieldManager
	})
	identity := kinds.Identity{Group: kind.Group, Kind: kind.Kind, Namespace: live.namespace(), Name: live.name()}
	bare := liveObject{schemas.Map{"metadata": live.Object["metadata"]}}
	return identity.MadeByKubernetes() || others && madeByKubernetes(kind, bare.unstructured())
}

// keepsContentOnRelease reports whether a system object would stop working if the fields that its manifest took over
// were removed.
func keepsContentOnRelease(live *liveObject) bool {
	return live.kind().Kind != "Namespace" && live.kind().Kind != "ServiceAccount"
}

func releaseEffect(live *liveObject) string {
	if keepsContentOnRelease(live) {
		return "Kubernetes made it, so it stays as it is, and is no longer managed"
	}
	return "Kubernetes made it, so it stays, and loses only what its manifest set"
}

// release stops managing a system object, instead of deleting it.
func (c *change) release(ctx context.Context, live *liveObject) error {
	if keepsContentOnRelease(live) {
		unmark := `{"metadata": {"annotations": {"` +
			clusterMark + `": null, "` + uidMark + `": null, "` + sensitiveMark + `": null}}}`
		_, err := c.client.patch(ctx, c.at, types.MergePatchType, []byte(unmark), metav1.PatchOptions{})
		return err
	}
	bare := &liveObject{bareManifest(live.Object.Text("apiVersion"), live.kind().Kind, "", live.name())}
	bare.setMetadata("uid", string(live.uid()))
	_, err := c.patch(ctx, bare, nil)
	return err
}
