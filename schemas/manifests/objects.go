package manifests

import (
	"maps"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// Object is a Kubernetes object whose type, name and namespace are known and not sensitive.
type Object struct {
	Fields schemas.Map
	// ID is the same for two objects only if they are one object of the cluster.
	ID string
	// Origin says where it is written.
	Origin string
}

// Objects unpacks documents, counts each object as a resource, and passes the valid ones to accept. It reports the
// errors of the others at the given range.
//
// A namespace that is not empty is given to the objects that name none. Those that name another keep it, and Objects
// returns their origins.
func Objects(
	m *lang.Module, at hcl.Range, docs []Document, namespace string, accept func(Object),
) (elsewhere []string) {
	for _, doc := range docs {
		for _, value := range unpack(doc.Value) {
			if namespace != "" {
				var inside bool
				if value, inside = inNamespace(value, namespace); !inside {
					elsewhere = append(elsewhere, doc.Origin)
				}
			}
			if !m.AddResources(at, 1) {
				continue
			}
			id, p := identify(value)
			if p != nil {
				m.Errorf(at, "%s: %s", doc.Origin, p.What).Fix("%s", p.Fix)
				continue
			}
			fields := value.(schemas.Map)
			if kinds.IsSecret(fields) && !(kinds.Object{Manifest: fields}).Identity().Custom() {
				for _, p := range secretProblems(fields) {
					m.Errorf(at, "%s: %s", doc.Origin, p.What).Fix("%s", p.Fix)
				}
			}
			accept(Object{fields, id, doc.Origin})
		}
	}
	return elsewhere
}

// unpack returns the items of a list of objects, at any depth, or else the value itself.
func unpack(value schemas.Value) schemas.List {
	object, _ := value.(schemas.Map)
	kind := object.Text("kind")
	items, listed := object["items"].(schemas.List)
	isList := listed && strings.HasSuffix(kind, "List") || kind == "List" && object["items"] == nil
	if !isList {
		return schemas.List{value}
	}
	var out schemas.List
	for _, item := range items {
		// The items of a typed list, as the API returns it, leave their type out.
		fields, ok := item.(schemas.Map)
		if ok && kind != "List" && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"] = schemas.String(strings.TrimSuffix(kind, "List"))
			fields["apiVersion"] = object["apiVersion"]
		}
		out = append(out, unpack(item)...)
	}
	return out
}

// inNamespace gives an object a namespace if it names none, and reports false if it names another.
func inNamespace(value schemas.Value, namespace string) (schemas.Value, bool) {
	object, _ := value.(schemas.Map)
	metadata, ok := object["metadata"].(schemas.Map)
	switch named := metadata["namespace"]; {
	case !ok, kinds.Object{Manifest: object}.Identity().ClusterWide():
		return value, true
	case named != nil && named != schemas.String(""):
		return value, schemas.Equal(named, schemas.String(namespace))
	}
	object, metadata = maps.Clone(object), maps.Clone(metadata)
	object["metadata"], metadata["namespace"] = metadata, schemas.String(namespace)
	return object, true
}

// identify returns an object's ID, such as "Deployment.apps web/shop".
func identify(value schemas.Value) (string, *lang.Problem) {
	const fix = "give each object an apiVersion, a kind and a metadata.name, as text"
	var parts []string
	for _, field := range []string{"apiVersion", "kind", "metadata.namespace", "metadata.name"} {
		at := value
		for key := range strings.SplitSeq(field, ".") {
			if object, ok := at.(schemas.Map); ok {
				at = object[key]
			} else if !isPlaceholder(at) && !schemas.HasSecret(at) {
				at = nil
			}
		}
		text, isText := at.(schemas.String)
		switch {
		case schemas.HasSecret(at):
			return "", lang.Problemf("keep sensitive values out of the object's type, name and namespace",
				"%s is sensitive, but a plan shows it", field)
		case isPlaceholder(at):
			return "", lang.Problemf("write the object's type, name and namespace with values that a plan knows",
				"%s is not known until apply, but a plan needs it", field)
		case at != nil && !isText:
			return "", lang.Problemf(fix, "%s is not text", field)
		case text == "" && field != "metadata.namespace":
			return "", lang.Problemf(fix, "%s is missing", field)
		}
		parts = append(parts, string(text))
	}
	apiVersion, kind, namespace, name := parts[0], parts[1], parts[2], parts[3]
	if group, _, ok := strings.Cut(apiVersion, "/"); ok {
		kind += "." + group
	}
	return kind + " " + strings.TrimPrefix(namespace+"/"+name, "/"), nil
}
