package kubernetes

import (
	"context"
	"errors"
	"maps"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// body returns the manifest as it is sent: in the clear, and marked.
func (c *change) body(ctx context.Context) (*liveObject, error) {
	body := &liveObject{Object: schemas.Reveal(c.object.Manifest).(schemas.Map)}
	if schemas.AnyLeaf(body.Object, opaque) {
		return nil, errors.New("the manifest holds a value that is not known, or a sensitive one that state does not keep; plan again from the spec")
	}
	var token string
	if c.object.TokenVersion != "" {
		var err error
		if token, err = c.tokenSecret(ctx, c.object.TokenVersion); err != nil {
			return nil, err
		}
		c.secrets.learn(schemas.NewSecret(schemas.String(token)))
	}
	if isSecret(c.object) {
		if err := foldStringData(body.Object, token); err != nil {
			return nil, err
		}
	}
	claimOldAccountField(typeOf(c.object), body.Object)
	if spec := body.Object.Map("spec"); spec["replicas"] == nil {
		delete(spec, "replicas") // a null would reset it
	}

	metadata := body.Object.Map("metadata") // it has a name
	annotations, ok := metadata["annotations"].(schemas.Map)
	if !ok && metadata["annotations"] != nil {
		return nil, errors.New("metadata.annotations must be a map of strings")
	}
	marked := schemas.Map{}
	maps.Copy(marked, annotations)
	marked[clusterMark], marked[uidMark] = schemas.String(c.options.Owner.Cluster), schemas.String(c.options.Owner.UID)
	if schemas.HasSecret(c.object.Manifest) {
		marked[sensitiveMark] = schemas.String("true")
	}
	metadata["annotations"] = marked
	return body, nil
}

// fit returns a copy of the body for one write. An apply both creates and updates, so its preconditions keep it from
// landing on an object that was not checked.
func (c *change) fit(wanted, present *liveObject) *liveObject {
	body := &liveObject{Object: schemas.Reveal(wanted.Object).(schemas.Map)}
	body.setMetadata("namespace", c.at.namespace)
	if present == nil {
		body.setMetadata("resourceVersion", "1") // which a create ignores, and no stored object has
		return body
	}
	body.setMetadata("uid", string(present.uid()))
	seen := comparison{respelled: c.step.Before.Map("respelled")}
	c.secrets.learn(seen.object(c.object, present)) // a refusal may quote the old values
	for _, f := range seen.filled {
		if !f.overridable || schemas.Equal(f.at.in(kinds.ManifestOf(c.step.Before)), f.at.in(c.object.Manifest)) {
			f.keepIn(body.Object)
		}
		if f.at.parent.whole {
			body.setMetadata("resourceVersion", present.resourceVersion()) // the body now holds a copy of a live value
		}
	}
	return body
}

func replicasIn(manifest schemas.Map) schemas.Value { return manifest.At("spec", "replicas") }

// claimOldAccountField sets a pod template's serviceAccount beside its serviceAccountName. The server would fill it
// in for nobody, and then use it to put back a serviceAccountName that leaves the manifest.
func claimOldAccountField(kind string, body schemas.Map) {
	var path []string
	switch kind {
	case "DaemonSet.apps", "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps":
		path = []string{"spec", "template", "spec"}
	case "CronJob.batch":
		path = []string{"spec", "jobTemplate", "spec", "template", "spec"}
	default:
		return
	}
	if pod := body.Map(path...); pod["serviceAccountName"] != nil && pod["serviceAccount"] == nil {
		pod["serviceAccount"] = pod["serviceAccountName"]
	}
}
