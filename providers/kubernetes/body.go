package kubernetes

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/schemas"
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

// strategyClaim returns a body that changes no value but takes over the settings of a rolling update, if the wanted
// strategy is another; or else nil. Defaults belong to nobody, so they would stay, and the server would refuse them.
func strategyClaim(kind string, present, body *liveObject) *liveObject {
	name := map[string]string{"Deployment.apps": "strategy", "StatefulSet.apps": "updateStrategy"}[kind]
	wanted, now := text(body.Object, "spec", name, "type"), mapAt(present.Object, "spec", name)
	if wanted == "" || wanted == "RollingUpdate" || now["rollingUpdate"] == nil {
		return nil
	}
	claim := &liveObject{Object: ownershipOf(present).extract(present.Object).(tree)}
	spec := mapAt(claim.Object, "spec")
	if spec == nil {
		return nil
	}
	spec[name] = now
	claim.SetGroupVersionKind(present.GroupVersionKind())
	claim.SetName(present.GetName())
	claim.SetResourceVersion(present.GetResourceVersion())
	return claim
}

func mapAt(object tree, path ...string) tree {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	fields, _ := value.(tree)
	return fields
}
