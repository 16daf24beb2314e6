package kinds

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// NewObject puts a manifest into the form that plans compare: with a namespace if and only if its kind is known to
// need one, without what the server sets, and with a Secret's data hidden. crds are the definitions in the whole
// spec. The arguments are not changed.
func NewObject(manifest map[string]schemas.Value, crds []map[string]schemas.Value) Object {
	object := Object{Manifest: maps.Clone(manifest)}
	identity := object.Identity()
	delete(object.Manifest, "status")

	if metadata, ok := manifest["metadata"].(map[string]schemas.Value); ok {
		metadata = maps.Clone(metadata)
		for _, field := range []string{
			"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation", "managedFields",
			"resourceVersion", "selfLink", "uid",
		} {
			delete(metadata, field)
		}
		switch scope := scopeOf(identity, crds); {
		case scope == namespaced && identity.Namespace == "":
			metadata["namespace"] = "default"
		case scope == clusterWide || identity.Namespace == "":
			delete(metadata, "namespace")
		}
		object.Manifest["metadata"] = metadata
	}

	if identity.Group == "" && identity.Kind == "Secret" {
		for _, field := range []string{"data", "stringData"} {
			if data := manifest[field]; data != nil {
				object.Manifest[field] = hide(data, field == "data")
			}
		}
	}
	if identity.Group == "rbac.authorization.k8s.io" && manifest["aggregationRule"] != nil {
		delete(object.Manifest, "rules") // a controller writes them
	}
	return object
}

// hide wraps each value of a Secret's data, spelt as the server will give it back.
func hide(data schemas.Value, base64 bool) schemas.Value {
	return schemas.MapLeaves(schemas.Reveal(data), func(leaf schemas.Value) schemas.Value {
		switch value := leaf.(type) {
		case schemas.Secret, schemas.Unknown:
			return leaf
		case nil:
			leaf = ""
		case string:
			if base64 {
				leaf = lineBreaks.Replace(value)
			}
		}
		return schemas.NewSecret(leaf)
	})
}

var lineBreaks = strings.NewReplacer("\n", "", "\r", "")

// The scopes, as a CustomResourceDefinition spells them.
const (
	namespaced  = "Namespaced"
	clusterWide = "Cluster"
)

// builtIn lists the kinds that Kubernetes itself serves, by group.
var builtIn = map[string]struct{ namespaced, clusterWide string }{
	"": {
		"ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota " +
			"Secret Service ServiceAccount",
		"Namespace Node PersistentVolume",
	},
	"admissionregistration.k8s.io": {
		"",
		"MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy " +
			"ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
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
	"storage.k8s.io":               {"CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass"},
}

// scopeOf returns "" for a kind that only the cluster knows.
func scopeOf(identity Identity, crds []map[string]schemas.Value) string {
	switch group := builtIn[identity.Group]; {
	case slices.Contains(strings.Fields(group.namespaced), identity.Kind):
		return namespaced
	case slices.Contains(strings.Fields(group.clusterWide), identity.Kind):
		return clusterWide
	}
	for _, crd := range crds {
		if fieldAt(crd, "spec.group") == identity.Group && fieldAt(crd, "spec.names.kind") == identity.Kind {
			scope, _ := fieldAt(crd, "spec.scope").(string)
			return scope
		}
	}
	return ""
}

// fieldAt follows a dotted path, and returns nil where it leads nowhere.
func fieldAt(tree schemas.Value, path string) schemas.Value {
	for name := range strings.SplitSeq(path, ".") {
		fields, _ := tree.(map[string]schemas.Value)
		tree = fields[name]
	}
	return tree
}
