package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec/internal/objects"
)

func manifestSchema() *schema {
	return &schema{
		name: "manifest", labelled: true, forEach: true, dependsOn: true, build: (*loader).buildManifest,
		doc: "Kubernetes objects. It takes exactly one of `yaml`, `files`, `object` and `url`, and needs `control_plane` or `cluster.kubeconfig`. " +
			"Text means what it means to kubectl. An object may be declared only once",
		attributes: []attribute{
			{name: "yaml", typ: freeTree, doc: "YAML or JSON text, with any number of documents and `kind: List`. It may hold late values"},
			{name: "files", typ: textList, rule: notEmpty, doc: "patterns of YAML or JSON files, in which `**` crosses folders. Each must match a file"},
			{name: "object", typ: freeTree, doc: "one object, written in HCL. Attributes that are `null` are left out. It may hold late values"},
			{name: "url", typ: cty.String, rule: webURL,
				doc: "where to download the text. It is cached; offline, one that is not in the cache goes unchecked"},
			{name: "sha256", typ: cty.String, rule: digest, doc: "the digest of that download"},
			{name: "namespace", typ: cty.String, rule: upTo(maxName, matching(dnsLabel, "a namespace", "use lower-case letters, digits and hyphens")),
				doc: "the namespace of the objects that name none, as with `kubectl apply -n`; without it, `default`. It does not create the Namespace"},
			{name: "wait", typ: cty.Bool, def: cty.True, doc: "wait for each object to be ready, and for each Job to complete"},
			{name: "timeout", typ: cty.String, def: cty.StringVal("5m"), rule: duration("h, m, s", "24h"),
				doc: "how long to wait for each, in `h`, `m` and `s`; at most 24 hours"},
		},
	}
}

// document is a value that should be an object or a list of them, and where it comes from.
type document struct {
	value  schemas.Value
	origin string
}

func (l *loader) buildManifest(b *body) {
	l.needsControlPlane(b, true)
	manifest := Manifest{Block: b.Block}
	if b.flag("wait") {
		manifest.Timeout = parseDuration(b.text("timeout"))
	}
	given := slices.DeleteFunc([]string{"yaml", "files", "object", "url"}, func(name string) bool { return !b.set(name) })
	var docs []document
	switch {
	case len(given) == 0:
		l.errorf(b.Range, "%s has no objects", b.Path()).fix("set one of yaml, files, object and url")
	case len(given) > 1:
		l.errorf(b.at(given[1]), "%s has both %s and %s", b.Path(), given[0], given[1]).fix("keep one, and move the other to a manifest of its own")
	case b.set("sha256") && !b.set("url"):
		l.errorf(b.at("sha256"), "sha256 has no url to check").fix("remove it")
	case b.bad(given[0], "sha256", "namespace"):
	case b.set("yaml"):
		docs = l.inlineDocuments(b)
	case b.set("files"):
		before := len(l.List)
		if docs = l.fileDocuments(b); len(docs) == 0 && len(l.List) == before {
			l.warnf(b.at("files"), "the files of %s hold no object", b.Path()).fix("check that they were written whole; objects that were in them will be deleted")
		}
	case b.set("url"):
		docs = l.downloadedDocuments(b)
	default:
		l.checkKeys(b.fields["object"].expr)
		if tree, ok := l.freeTree(b, "object", true); ok {
			docs = []document{{tree, "object"}}
		}
	}
	if len(docs) > 0 {
		l.resources-- // its objects count in its place
		manifest.Objects, manifest.Sources = l.objectsOf(b, b.at(given[0]), docs)
	}
	l.spec.Manifests = append(l.spec.Manifests, manifest)
}

// objectsOf returns the sound objects of some documents, which are never nil, and where each is written.
func (l *loader) objectsOf(b *body, at hcl.Range, docs []document) (found []schemas.Map, origins []string) {
	found = []schemas.Map{}
	var elsewhere []string
	for _, doc := range docs {
		for _, value := range objects.Unpack(doc.value) {
			if b.Type == "manifest" && b.set("namespace") {
				var moved bool
				if value, moved = inNamespace(value, b.text("namespace")); !moved {
					elsewhere = append(elsewhere, doc.origin)
				}
			}
			if l.addResources(at, 1) && l.checkObject(b, at, doc.origin, value) {
				found, origins = append(found, value.(schemas.Map)), append(origins, doc.origin)
			}
		}
	}
	if len(elsewhere) > 0 {
		l.warnf(b.at("namespace"), "%d of the objects name another namespace, and go there; the first is in %s", len(elsewhere), elsewhere[0]).
			fix("remove metadata.namespace from them, or move them to a manifest of their own")
	}
	return found, origins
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

// checkKeys refuses a key that is written twice in one HCL object, of which HCL would keep the last.
func (l *loader) checkKeys(written *expression) {
	_ = hclsyntax.VisitAll(written.Expression, func(node hclsyntax.Node) hcl.Diagnostics {
		if object, ok := node.(*hclsyntax.ObjectConsExpr); ok {
			seen := map[string]bool{}
			for _, item := range object.Items {
				if key, diags := item.KeyExpr.Value(nil); !diags.HasErrors() && key.IsKnown() && !key.IsNull() && key.Type() == cty.String {
					if seen[key.AsString()] {
						l.errorf(item.KeyExpr.Range(), "this key is repeated, so one of its values would be lost").fix("keep one of the two")
					}
					seen[key.AsString()] = true
				}
			}
		}
		return nil
	})
}

func (l *loader) checkObject(b *body, at hcl.Range, origin string, value schemas.Value) bool {
	id, err := objects.Identify(value)
	switch {
	case errors.Is(err, objects.ErrLate):
		l.errorf(at, "%s: %v, but a plan needs it", origin, err).fix("write the object's type, name and namespace with values that a plan knows")
	case errors.Is(err, objects.ErrSensitive):
		l.errorf(at, "%s: %v, but a plan shows it", origin, err).fix("keep sensitive values out of the object's type, name and namespace")
	case err != nil:
		l.errorf(at, "%s: %v", origin, err).fix("give each object an apiVersion, a kind and a metadata.name, as text")
	default:
		if object := value.(schemas.Map); kinds.IsSecret(object) && !(kinds.Object{Manifest: object}).Identity().Custom() {
			l.checkSecret(at, origin, object)
		}
		return l.claim(b, at, id, fmt.Sprintf("declare it once; this one is in %s", origin))
	}
	return false
}
