package kinds

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// ObjectKind is any Kubernetes object.
var ObjectKind = declare[Object](schemas.Kind{
	Type: "kubernetes_object", Provider: Kubernetes, Awaited: true, DryRun: true, Adopts: true, HoldsData: true,
	Custom: func(id string) bool { return ParseIdentity(id).Custom() },
	Forces: objectForces, Migrate: migrateObject,
	MergeLive: func(_, after schemas.Attrs) {
		// Most objects never get these, so a plan does not announce them.
		for _, name := range []string{"outcome", "cluster_uid"} {
			if schemas.HasUnknown(after[name]) {
				delete(after, name)
			}
		}
	},
})

// The types that rules refer to most often, in the form of Identity.Type.
const (
	NamespaceType  = "Namespace"
	DefinitionType = "CustomResourceDefinition.apiextensions.k8s.io"
	JobType        = "Job.batch"
)

// How a Job ended.
const (
	JobComplete = "complete"
	JobFailed   = "failed"
)

// Object is the fields of a Kubernetes object that Slipway owns.
type Object struct {
	// Manifest has a namespace if its kind is known to be namespaced. The values of a Secret, and whatever came from a
	// sensitive variable, are schemas.Secret leaves.
	Manifest schemas.Map `json:"manifest"`
	// TokenVersion, on a Secret, names the Secret Manager version that holds a bootstrap token. The token's secret half
	// is written under the key token-secret.
	TokenVersion string `json:"token_version" slipway:"local"`
	// Timeout is how long apply waits for the object to be ready, as time.ParseDuration reads it. Empty is no wait.
	Timeout string `json:"timeout" slipway:"local"`
	// Respelled records the values that the server stored differently from how they were sent, so that plans do not
	// show them as changes. It holds no secret.
	Respelled schemas.Map `json:"respelled" slipway:"computed"`
	UID       string      `json:"uid" slipway:"computed"`
	// Outcome is how a Job ended. State keeps it after Kubernetes has deleted the Job.
	Outcome string `json:"outcome" slipway:"computed"`
	// ClusterUID is the UID of kube-system, for an object in a cluster that Slipway did not build.
	ClusterUID string `json:"cluster_uid" slipway:"computed"`
}

// ManifestOf returns the manifest among an object's attributes.
func ManifestOf(attrs schemas.Attrs) schemas.Map { return attrs.Map("manifest") }

// IdentityOf returns the identity of the object with these attributes.
func IdentityOf(attrs schemas.Attrs) Identity { return Object{Manifest: ManifestOf(attrs)}.Identity() }

// Identity names a Kubernetes object, whatever its API version.
type Identity struct{ Group, Kind, Namespace, Name string }

// Identity reads the object's identity from its manifest.
func (o Object) Identity() Identity {
	text := func(v schemas.Value) string {
		if v == nil {
			return ""
		}
		return fmt.Sprint(v)
	}
	metadata := o.Manifest.Map("metadata")
	group, _, grouped := strings.Cut(text(o.Manifest["apiVersion"]), "/")
	if !grouped {
		group = ""
	}
	return Identity{group, text(o.Manifest["kind"]), text(metadata["namespace"]), text(metadata["name"])}
}

// Key is the key of the object's address: Kind/namespace/name, or Kind/name.
func (i Identity) Key() string {
	if i.Namespace == "" {
		return i.Kind + "/" + i.Name
	}
	return i.Kind + "/" + i.Namespace + "/" + i.Name
}

// Type is Kind.group, or Kind in the core group.
func (i Identity) Type() string { return strings.TrimSuffix(i.Kind+"."+i.Group, ".") }

// ID is Key with the group.
func (i Identity) ID() string {
	i.Kind = i.Type()
	return i.Key()
}

// ParseIdentity reads what Identity.ID writes.
func ParseIdentity(id string) (i Identity) {
	kind, rest, _ := strings.Cut(id, "/")
	i.Kind, i.Group, _ = strings.Cut(kind, ".")
	if i.Name = rest; strings.Contains(rest, "/") {
		i.Namespace, i.Name, _ = strings.Cut(rest, "/")
	}
	return i
}

// ID implements schemas.Config.
func (o Object) ID(string) string { return o.Identity().ID() }
