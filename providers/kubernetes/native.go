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

// madeByKubernetes reports whether Kubernetes makes an object by itself. A manifest may declare such an object with
// no import, and Slipway never deletes it.
func madeByKubernetes(kind schema.GroupKind, object metav1.Object) bool {
	return identify(kind, object).MadeByKubernetes() || slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		// The API server also writes to the status of CRDs, and to the metadata of whatever is being deleted.
		byServer := entry.Manager == "kube-apiserver" || strings.HasPrefix(entry.Manager, "api-priority-and-fairness-config-producer")
		return byServer && entry.Subresource == "" && object.GetDeletionTimestamp() == nil && kind.Kind != "CustomResourceDefinition"
	})
}

func identify(kind schema.GroupKind, object metav1.Object) kinds.Identity {
	return kinds.Identity{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// native is madeByKubernetes, without decoding managedFields for the many objects that the server has no part in.
func native(live *liveObject) bool {
	kind := live.kind().GroupKind()
	others := slices.ContainsFunc(live.managedFields(), func(entry schemas.Map) bool {
		return entry["subresource"] == nil && entry.Text("manager") != fieldManager
	})
	identity := kinds.Identity{Group: kind.Group, Kind: kind.Kind, Namespace: live.namespace(), Name: live.name()}
	bare := liveObject{schemas.Map{"metadata": live.Object["metadata"]}}
	return identity.MadeByKubernetes() || others && madeByKubernetes(kind, bare.unstructured())
}

// needsItsContent reports whether a native object would be of no use without what a manifest has taken over.
func needsItsContent(live *liveObject) bool {
	return live.kind().Kind != "Namespace" && live.kind().Kind != "ServiceAccount"
}

func releaseEffect(live *liveObject) string {
	if needsItsContent(live) {
		return "Kubernetes made it, so it stays as it is, and is no longer managed"
	}
	return "Kubernetes made it, so it stays, and loses only what its manifest set"
}

// release stands in for the deletion of a native object.
func (c *change) release(ctx context.Context, live *liveObject) error {
	if needsItsContent(live) {
		unmark := `{"metadata": {"annotations": {"` + clusterMark + `": null, "` + uidMark + `": null, "` + sensitiveMark + `": null}}}`
		_, err := c.client.patch(ctx, c.at, types.MergePatchType, []byte(unmark), metav1.PatchOptions{})
		return err
	}
	bare := &liveObject{bareManifest(live.Object.Text("apiVersion"), live.kind().Kind, "", live.name())}
	bare.setMetadata("uid", string(live.uid()))
	_, err := c.patch(ctx, bare, nil)
	return err
}
