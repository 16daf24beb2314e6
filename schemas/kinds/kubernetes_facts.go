package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/schemas"
)

// ClusterInquiry lists what preflight needs to know about a cluster to check the objects that a plan writes to it.
type ClusterInquiry struct {
	Kinds      []schema.GroupVersionKind
	Namespaces []string
	// InUse asks for the machines and disks that the cluster uses.
	InUse bool
}

// ClusterFacts answers a ClusterInquiry. What could not be read is left out.
type ClusterFacts struct {
	// Version is that of the API server, as in v1.34.3.
	Version string
	Served  map[schema.GroupVersionKind]bool
	// Definitions are the CustomResourceDefinitions of the kinds, and Mutators the MutatingWebhookConfigurations.
	Definitions, Mutators []schemas.Map
	// Labels has each namespace's labels, and nil for a namespace that does not exist.
	Labels map[string]map[string]string
	// InUse has instances/NAME for each Node, and disks/NAME for each PersistentVolume on a persistent disk.
	InUse []string
	// InUseErr says why InUse is not whole.
	InUseErr error
}

// DiskOf returns the name of a PersistentVolume's persistent disk, or "" for any other object.
func DiskOf(manifest schemas.Map) string {
	if manifest.Text("kind") != "PersistentVolume" {
		return ""
	}
	if csi := manifest.Map("spec", "csi"); csi.Text("driver") == "pd.csi.storage.gke.io" {
		_, name, _ := strings.Cut(csi.Text("volumeHandle"), "/disks/")
		return name
	}
	return manifest.Text("spec", "gcePersistentDisk", "pdName")
}
