package kubernetes

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// body returns the manifest as it is sent: in the clear, and marked.
func (c *change) body(ctx context.Context) (*liveObject, error) {
	body := &liveObject{Object: schemas.Reveal(c.object.Manifest).(tree)}
	if schemas.AnyLeaf(body.Object, opaque) {
		return nil, errors.New("the manifest holds a value that is not known, or a sensitive one that state does not keep; plan again from the spec")
	}
	var token string
	if c.object.TokenVersion != "" {
		var err error
		if token, err = c.tokenSecret(ctx, c.object.TokenVersion); err != nil {
			return nil, err
		}
		c.secrets.learn(schemas.NewSecret(token))
	}
	if isSecret(c.object) {
		if err := foldStringData(body.Object, token); err != nil {
			return nil, err
		}
	}
	claimOldAccountField(typeOf(c.object), body.Object)
	if spec := mapAt(body.Object, "spec"); spec["replicas"] == nil {
		delete(spec, "replicas") // a null would reset it
	}

	metadata := body.Object["metadata"].(tree) // it has a name
	annotations, ok := metadata["annotations"].(tree)
	if !ok && metadata["annotations"] != nil {
		return nil, errors.New("metadata.annotations must be a map of strings")
	}
	marked := tree{}
	maps.Copy(marked, annotations)
	marked[clusterMark], marked[uidMark] = c.options.Owner.Cluster, c.options.Owner.UID
	if schemas.HasSecret(c.object.Manifest) {
		marked[sensitiveMark] = "true"
	}
	metadata["annotations"] = marked
	return body, nil
}

// fit returns a copy of the body for one write. An apply both creates and updates, so its preconditions keep it from
// landing on an object that was not checked.
func (c *change) fit(wanted, present *liveObject) *liveObject {
	body := &liveObject{Object: schemas.Reveal(wanted.Object).(tree)}
	body.SetNamespace(c.at.namespace)
	if present == nil {
		body.SetResourceVersion("1") // which a create ignores, and no stored object has
		return body
	}
	body.SetUID(present.GetUID())
	seen := comparison{respelled: mapAt(c.step.Before, "respelled")}
	c.secrets.learn(seen.object(c.object, present)) // a refusal may quote the old values
	for _, f := range seen.filled {
		if !f.overridable || schemas.Equal(f.at.in(kinds.ManifestOf(c.step.Before)), f.at.in(c.object.Manifest)) {
			f.keepIn(body.Object)
		}
		if f.at.parent.whole {
			body.SetResourceVersion(present.GetResourceVersion()) // the body now holds a copy of a live value
		}
	}
	return body
}

func replicasIn(manifest tree) schemas.Value { return mapAt(manifest, "spec")["replicas"] }

// claimOldAccountField sets a pod template's serviceAccount beside its serviceAccountName. The server would fill it
// in for nobody, and then use it to put back a serviceAccountName that leaves the manifest.
func claimOldAccountField(kind string, body tree) {
	var path []string
	switch kind {
	case "DaemonSet.apps", "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps":
		path = []string{"spec", "template", "spec"}
	case "CronJob.batch":
		path = []string{"spec", "jobTemplate", "spec", "template", "spec"}
	default:
		return
	}
	if pod := mapAt(body, path...); pod["serviceAccountName"] != nil && pod["serviceAccount"] == nil {
		pod["serviceAccount"] = pod["serviceAccountName"]
	}
}

func mapAt(object tree, path ...string) tree {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	fields, _ := value.(tree)
	return fields
}
