package spec

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/lang"
)

const addonTag = `\w[\w.-]{0,127}`

var (
	addonVersion = matching(addonTag, "the tag of an image", "write it like v1.2.3")
	addonImage   = matching(`([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9]([a-z0-9._/-]*[a-z0-9])?(:`+
		addonTag+`)?(@sha256:[0-9a-f]{64})?`,
		"an image", "write it like registry.example.com/team/name:v1.2.3")
)

func containerSchema() *lang.Schema {
	names := matching(`cpu|memory|ephemeral-storage`, "a resource", "use cpu, memory or ephemeral-storage")
	amount := func(text string) (string, *lang.Problem) {
		if q, err := resource.ParseQuantity(text); err != nil || q.Sign() < 0 {
			return notA(text, "an amount", `write it like "250m" or "400Mi"`)
		}
		return text, nil
	}
	return &lang.Schema{
		Name: "container", Labelled: true, Doc: "changes to the container of that name", Attributes: []lang.Attribute{
			{Name: "image", Type: cty.String, Rule: addonImage, Doc: "its image, in full"},
			{Name: "requests", Type: lang.TextMap, KeyRule: names, Rule: amount,
				Doc: "requests of `cpu`, `memory` or `ephemeral-storage` to set; the others stay"},
			{Name: "limits", Type: lang.TextMap, KeyRule: names, Rule: amount, Doc: "limits to set; the others stay"},
		},
	}
}

func patchSchema() *lang.Schema {
	return &lang.Schema{Name: "patch", Doc: "a change to some of the addon's objects", Attributes: []lang.Attribute{
		{Name: "target", Type: cty.String, Required: true, Rule: notEmpty,
			Doc: "`Kind/name`, or `Kind` for all of a kind. One that matches nothing is an error"},
		{Name: "type", Type: cty.String, Default: cty.StringVal("strategic"), Rule: oneOf("strategic", "merge"),
			Doc: "`strategic`, or `merge` for a JSON merge patch"},
		{Name: "content", Type: lang.Any, Required: true,
			Doc: "the fields to change, as an object; `null` removes one. It can hold no late or sensitive value"},
	}}
}

func readOverrides(b *lang.Block) addons.Overrides {
	o := addons.Overrides{Version: b.Text("version"), Image: b.Text("image")}
	if b.Has("version") && b.Has("image") {
		b.Errorf(b.At("image"), "%s has both version and image", b.Path()).
			Fix("keep one of the two; an image has its own tag")
	}
	for _, text := range b.Texts("tolerations") {
		o.Tolerations = append(o.Tolerations, addons.Taint(parseTaint(text)))
	}
	for _, c := range b.Nested("container") {
		sameName := func(other addons.Container) bool { return other.Name == c.Label }
		if !c.Failed && slices.ContainsFunc(o.Containers, sameName) {
			b.Errorf(c.Range, "%s has two blocks for the container %q", b.Path(), c.Label).Fix("merge them into one")
		}
		o.Containers = append(o.Containers, addons.Container{
			Name: c.Label, Image: c.Text("image"), Requests: c.Map("requests"), Limits: c.Map("limits"), Range: c.Range,
		})
	}
	for _, p := range b.Nested("patch") {
		value, ok := p.Tree("content", lang.KeepNulls)
		content, isObject := value.(schemas.Map)
		switch {
		case !ok:
		case schemas.HasSecret(value):
			b.Errorf(p.At("content"), "a patch cannot hold a sensitive value").Fix(sensitiveFix)
		case p.WaitsFor("content") != "":
			b.Errorf(p.At("content"), "the patch is not known until apply, but a plan needs it").
				Fix("put the late value in a ConfigMap in a manifest, and refer to that")
		case !isObject:
			b.Errorf(p.At("content"), "content is not an object").
				Fix("write content = { ... }, or pass YAML text through yamldecode()")
		default:
			o.Patches = append(o.Patches, addons.Patch{
				Target: p.Text("target"), Strategic: p.Text("type") == "strategic", Content: content, Range: p.Range,
			})
		}
	}
	return o
}
