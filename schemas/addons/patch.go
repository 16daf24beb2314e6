package addons

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Patch changes some of an addon's objects.
type Patch struct {
	// Target is Kind/name, or Kind for every object of a kind.
	Target string
	// Strategic is kubectl's strategic merge. Otherwise it is a JSON merge patch.
	Strategic bool
	Content   schemas.Map // known, and not sensitive
	Range     hcl.Range
}

func (m *manifest) patch(p Patch) {
	var keys []string
	matched := false
	for i, object := range m.objects {
		key := keyOf(object)
		if keys = append(keys, key); key != p.Target && object.Text("kind") != p.Target {
			continue
		}
		matched = true
		patched, err := p.apply(object)
		if err != nil {
			m.refuseAt(p.Range, "correct its content", "the patch does not fit %s: %v", key, err)
			return
		}
		m.objects[i] = patched
	}
	if !matched {
		m.refuseAt(p.Range, "use one of "+strings.Join(keys, ", "), "the patch's target %s matches no object", p.Target)
	}
}

// typedObject returns an empty Go object for a kind whose lists merge by key or that is often patched, and otherwise
// nil. For the catalogue's other kinds, a strategic merge is the same as a JSON merge.
func typedObject(object schemas.Map) runtime.Object {
	switch object.Text("kind") {
	case "DaemonSet":
		return &appsv1.DaemonSet{}
	case "Deployment":
		return &appsv1.Deployment{}
	case "Service":
		return &corev1.Service{}
	case "ServiceAccount":
		return &corev1.ServiceAccount{}
	case "ConfigMap":
		return &corev1.ConfigMap{}
	}
	return nil
}

func (p Patch) apply(object schemas.Map) (patched schemas.Map, err error) {
	data, objectErr := json.Marshal(object)
	content, contentErr := json.Marshal(p.Content)
	typed := typedObject(object)
	switch err = errors.Join(objectErr, contentErr); {
	case err != nil:
	case p.Strategic && typed != nil:
		data, err = strategicpatch.StrategicMergePatch(data, content, typed)
	default:
		data, err = jsonpatch.MergePatch(data, content)
	}
	if err == nil {
		err = patched.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, err
	}
	if (kinds.Object{Manifest: patched}).Identity() != (kinds.Object{Manifest: object}).Identity() {
		return nil, errors.New("it changes the object's kind, name or namespace")
	}
	if typed == nil {
		return patched, nil
	}
	unknown, err := strictjson.UnmarshalStrict(data, typed, strictjson.DisallowUnknownFields)
	return patched, errors.Join(append(unknown, err)...)
}
