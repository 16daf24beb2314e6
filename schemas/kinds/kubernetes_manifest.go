package kinds

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// NewObject puts a manifest into the form that plans compare: with a namespace if and only if its kind is known to
// need one, without what the server sets, and with a Secret's values hidden. crds are the definitions in the whole
// spec. The arguments are not changed.
func NewObject(manifest schemas.Map, crds []schemas.Map) Object {
	object := Object{Manifest: maps.Clone(manifest)}
	identity := object.Identity()
	delete(object.Manifest, "status")

	if metadata, ok := manifest["metadata"].(schemas.Map); ok {
		metadata = maps.Clone(metadata)
		for _, field := range []string{
			"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation", "managedFields",
			"resourceVersion", "selfLink", "uid",
		} {
			delete(metadata, field)
		}
		switch scope := scopeOf(identity, crds); {
		case scope == namespaced && identity.Namespace == "":
			metadata["namespace"] = schemas.String("default")
		case scope == clusterWide || identity.Namespace == "":
			delete(metadata, "namespace")
		}
		object.Manifest["metadata"] = metadata
	}

	object.Manifest = hideSensitive(object.Manifest)
	if identity.Group == "rbac.authorization.k8s.io" && manifest["aggregationRule"] != nil {
		delete(object.Manifest, "rules") // a controller writes them
	}
	return object
}

// LastApplied is the annotation in which kubectl keeps a copy of an object, a Secret's values among it.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// hideSensitive returns a manifest without the LastApplied annotation and, if it is a Secret, with its values hidden.
func hideSensitive(manifest schemas.Map) schemas.Map {
	if annotations := manifest.Map("metadata", "annotations"); annotations[LastApplied] != nil {
		manifest, annotations = maps.Clone(manifest), maps.Clone(annotations)
		delete(annotations, LastApplied)
		metadata := maps.Clone(manifest.Map("metadata"))
		manifest["metadata"], metadata["annotations"] = metadata, annotations
	}
	if IsSecret(manifest) {
		return hideSecret(manifest)
	}
	return manifest
}

// migrateObject hides what earlier releases recorded of a Secret in the clear.
func migrateObject(recorded schemas.Attrs) schemas.Attrs {
	manifest := ManifestOf(recorded)
	if manifest.At("metadata", "annotations", LastApplied) == nil && !IsSecret(manifest) {
		return nil
	}
	migrated := maps.Clone(recorded)
	migrated["manifest"] = hideSensitive(manifest)
	if IsSecret(manifest) && !schemas.HasUnknown(recorded["respelled"]) {
		delete(migrated, "respelled")
	}
	return migrated
}

// The scopes, as a CustomResourceDefinition spells them.
const (
	namespaced  = "Namespaced"
	clusterWide = "Cluster"
)

// builtIn lists the kinds that Kubernetes itself serves, by group.
var builtIn = map[string]struct{ namespaced, clusterWide string }{
	"": {
		"ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController " +
			"ResourceQuota Secret Service ServiceAccount",
		"Namespace Node PersistentVolume",
	},
	"admissionregistration.k8s.io": {
		"",
		"MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration " +
			"ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"", "CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"", "APIService"},
	"apps":                         {"ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""},
	"autoscaling":                  {"HorizontalPodAutoscaler", ""},
	"batch":                        {"CronJob Job", ""},
	"certificates.k8s.io":          {"", "CertificateSigningRequest ClusterTrustBundle"},
	"coordination.k8s.io":          {"Lease", ""},
	"discovery.k8s.io":             {"EndpointSlice", ""},
	"events.k8s.io":                {"Event", ""},
	"flowcontrol.apiserver.k8s.io": {"", "FlowSchema PriorityLevelConfiguration"},
	"networking.k8s.io":            {"Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"},
	"node.k8s.io":                  {"", "RuntimeClass"},
	"policy":                       {"PodDisruptionBudget", ""},
	"rbac.authorization.k8s.io":    {"Role RoleBinding", "ClusterRole ClusterRoleBinding"},
	"resource.k8s.io":              {"ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"},
	"scheduling.k8s.io":            {"", "PriorityClass"},
	"storage.k8s.io": {
		"CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
	},
}

// Custom reports whether the kind is one that a CustomResourceDefinition or an aggregated API adds. The group of
// such a kind must have a dot.
func (i Identity) Custom() bool {
	_, known := builtIn[i.Group]
	return !known && strings.Contains(i.Group, ".")
}

// ClusterWide reports whether the kind is built in, and has no namespace.
func (i Identity) ClusterWide() bool { return scopeOf(i, nil) == clusterWide }

// MadeByKubernetes reports whether Kubernetes creates this object in every cluster, or in every namespace.
func (i Identity) MadeByKubernetes() bool {
	switch i.Type() {
	case "Namespace":
		return slices.Contains([]string{"default", "kube-node-lease", "kube-public", "kube-system"}, i.Name)
	case "ServiceAccount":
		return i.Name == "default"
	case "ConfigMap":
		return i.Name == "kube-root-ca.crt"
	case "Service":
		return i.Namespace == "default" && i.Name == "kubernetes"
	case "PriorityClass.scheduling.k8s.io":
		return i.Name == "system-cluster-critical" || i.Name == "system-node-critical"
	}
	return false
}

// Defines returns the group and kind that a CustomResourceDefinition adds.
func Defines(crd schemas.Map) Identity {
	return Identity{Group: crd.Text("spec", "group"), Kind: crd.Text("spec", "names", "kind")}
}

// scopeOf returns a kind's scope, or "" if it is neither built in nor defined by one of crds.
func scopeOf(identity Identity, crds []schemas.Map) string {
	switch group := builtIn[identity.Group]; {
	case slices.Contains(strings.Fields(group.namespaced), identity.Kind):
		return namespaced
	case slices.Contains(strings.Fields(group.clusterWide), identity.Kind):
		return clusterWide
	}
	for _, crd := range crds {
		if Defines(crd) == (Identity{Group: identity.Group, Kind: identity.Kind}) {
			return crd.Text("spec", "scope")
		}
	}
	return ""
}
