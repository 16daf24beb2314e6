package kinds

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// ObjectKind is any Kubernetes object.
var ObjectKind = declare[Object](schemas.Kind{Type: "kubernetes_object", Provider: Kubernetes, Awaited: true, Forces: objectForces})

// Object is the fields of a Kubernetes object that Slipway owns.
type Object struct {
	// Manifest has a namespace if it is known to need one. The data of a Secret, and whatever came from a
	// sensitive variable, are schemas.Secret leaves.
	Manifest map[string]schemas.Value `json:"manifest"`
	// TokenVersion, on a Secret, names the secret version of a bootstrap token, whose secret half becomes the
	// key token-secret.
	TokenVersion string `json:"token_version" slipway:"local"`
	// Timeout is how long apply waits for the object to be ready, as time.ParseDuration reads it. Empty is no wait.
	Timeout string `json:"timeout" slipway:"local"`
	// Respelled is how the server wrote those of our values that it did not keep as sent. It holds no secret.
	Respelled map[string]schemas.Value `json:"respelled" slipway:"computed"`
	UID       string                   `json:"uid" slipway:"computed"`
}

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
	metadata, _ := o.Manifest["metadata"].(map[string]schemas.Value)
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

// ID implements schemas.Config.
func (o Object) ID(string) string {
	identity := o.Identity()
	if identity.Group != "" {
		identity.Kind += "." + identity.Group
	}
	return identity.Key()
}
