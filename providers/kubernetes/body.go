package kubernetes

import (
	"context"
	"errors"
	"maps"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// body returns the manifest as it is sent: with its secrets revealed and the cluster's mark added.
func (c *change) body(ctx context.Context) (*liveObject, error) {
	body := &liveObject{Object: schemas.Reveal(c.object.Manifest).(schemas.Map)}
	if schemas.AnyLeaf(body.Object, isUnavailable) {
		return nil, errors.New("the manifest holds a value that is not known, " +
			"or a sensitive one that state does not keep; plan again from the spec")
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
	setDeprecatedServiceAccount(typeOf(c.object), body.Object)
	if spec := body.Object.Map("spec"); spec["replicas"] == nil {
		delete(spec, "replicas") // a null would reset it
	}

	metadata := body.Object.Map("metadata") // checkIdentity has found a name in it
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

// prepareWrite returns a copy of the body for one write. Server-side apply both creates and updates, so the copy has
// preconditions that make the write fail if another object has appeared since present was read.
func (c *change) prepareWrite(wanted, present *liveObject) *liveObject {
	body := &liveObject{Object: schemas.Reveal(wanted.Object).(schemas.Map)}
	body.setMetadata("namespace", c.at.namespace)
	if present == nil {
		body.setMetadata("resourceVersion", "1") // a create ignores it, and an update fails on it
		return body
	}
	body.setMetadata("uid", string(present.uid()))
	seen := comparison{respelled: c.step.Before.Map("respelled")}
	c.secrets.learn(seen.object(c.object, present)) // a refusal may quote the old values
	for _, f := range seen.filled {
		if !f.overridable || schemas.Equal(f.at.in(kinds.ManifestOf(c.step.Before)), f.at.in(c.object.Manifest)) {
			f.keepIn(body.Object)
		}
		if f.at.parent.inAtomic {
			body.setMetadata("resourceVersion", present.resourceVersion()) // the body now holds a copy of a live value
		}
	}
	return body
}

func replicasIn(manifest schemas.Map) schemas.Value { return manifest.At("spec", "replicas") }

// setDeprecatedServiceAccount copies a pod template's serviceAccountName to the deprecated serviceAccount, so that we
// own both. Otherwise the server fills it in with no owner, and later uses it to restore a serviceAccountName that was
// removed from the manifest.
func setDeprecatedServiceAccount(kind string, body schemas.Map) {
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
