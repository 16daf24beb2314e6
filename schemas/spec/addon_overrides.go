package spec

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/addons"
)

const addonTag = `\w[\w.-]{0,127}`

var (
	addonVersion = matching(addonTag, "the tag of an image", "write it like v1.2.3")
	addonImage   = matching(`([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9]([a-z0-9._/-]*[a-z0-9])?(:`+addonTag+`)?(@sha256:[0-9a-f]{64})?`,
		"an image", "write it like registry.example.com/team/name:v1.2.3")
)

func containerSchema() *schema {
	names := matching(`cpu|memory|ephemeral-storage`, "a resource", "use cpu, memory or ephemeral-storage")
	amount := func(text string) (string, *problem) {
		if q, err := resource.ParseQuantity(text); err != nil || q.Sign() < 0 {
			return notA(text, "an amount", `write it like "250m" or "400Mi"`)
		}
		return text, nil
	}
	return &schema{name: "container", labelled: true, doc: "changes to the container of that name", attributes: []attribute{
		{name: "image", typ: cty.String, rule: addonImage, doc: "its image, in full"},
		{name: "requests", typ: textMap, keys: names, rule: amount, doc: "requests of `cpu`, `memory` or `ephemeral-storage` to set; the others stay"},
		{name: "limits", typ: textMap, keys: names, rule: amount, doc: "limits to set; the others stay"},
	}}
}

func patchSchema() *schema {
	return &schema{name: "patch", doc: "a change to some of the addon's objects", attributes: []attribute{
		{name: "target", typ: cty.String, required: true, rule: notEmpty,
			doc: "`Kind/name`, or `Kind` for all of a kind. One that matches nothing is an error"},
		{name: "type", typ: cty.String, def: cty.StringVal("strategic"), rule: oneOf("strategic", "merge"),
			doc: "`strategic`, or `merge` for a JSON merge patch"},
		{name: "content", typ: freeTree, required: true,
			doc: "the fields to change, as an object; `null` removes one. It can hold no late or sensitive value"},
	}}
}

func (l *loader) overrides(b *body) addons.Overrides {
	o := addons.Overrides{Version: b.text("version"), Image: b.text("image")}
	if b.set("version") && b.set("image") {
		l.errorf(b.at("image"), "%s has both version and image", b.Path()).fix("keep one of the two; an image has its own tag")
	}
	for _, text := range b.list("tolerations") {
		o.Tolerations = append(o.Tolerations, addons.Taint(parseTaint(text)))
	}
	for _, c := range b.nested["container"] {
		if !c.failed && slices.ContainsFunc(o.Containers, func(other addons.Container) bool { return other.Name == c.Label }) {
			l.errorf(c.Range, "%s has two blocks for the container %q", b.Path(), c.Label).fix("merge them into one")
		}
		o.Containers = append(o.Containers, addons.Container{
			Name: c.Label, Image: c.text("image"), Requests: c.table("requests"), Limits: c.table("limits"), Range: c.Range,
		})
	}
	for _, p := range b.nested["patch"] {
		value, ok := l.freeTree(p, "content", false)
		content, isObject := value.(schemas.Map)
		switch {
		case !ok:
		case schemas.HasSecret(value):
			l.errorf(p.at("content"), "a patch cannot hold a sensitive value").fix(sensitiveFix)
		case !p.fields["content"].value.IsWhollyKnown():
			l.errorf(p.at("content"), "the patch is not known until apply, but a plan needs it").
				fix("put the late value in a ConfigMap in a manifest, and refer to that")
		case !isObject:
			l.errorf(p.at("content"), "content is not an object").fix("write content = { ... }, or pass YAML text through yamldecode()")
		default:
			o.Patches = append(o.Patches, addons.Patch{Target: p.text("target"), Strategic: p.text("type") == "strategic", Content: content, Range: p.Range})
		}
	}
	return o
}
