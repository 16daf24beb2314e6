package kubernetes

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
)

// defaultsOf returns the defaults of a custom kind. It reads the kind's CRD only when a default is first needed.
func (d *discovery) defaultsOf(ctx context.Context, resource schema.GroupVersionResource) builtin.Defaults {
	var isDefault builtin.Defaults
	isDefault = func(path []string, parent schemas.Map, value schemas.Value) bool {
		if path[1] == "metadata" {
			return builtin.IsDefault(path, parent, value)
		}
		node := d.schemaOf(ctx, resource)
		for _, name := range path[1:] {
			for node["items"] != nil {
				node = node.Map("items")
			}
			if property := node.Map("properties", name); property != nil {
				node = property
			} else {
				node = node.Map("additionalProperties")
			}
		}
		fallback, ok := node["default"]
		return ok && (schemas.Equal(fallback, value) || schemas.Equal(isDefault.Strip(path, fallback), value))
	}
	return isDefault
}

// schemaOf returns the kind's OpenAPI schema, or nil if its CRD cannot be read. A default then shows as a difference
// until the next apply.
func (d *discovery) schemaOf(ctx context.Context, resource schema.GroupVersionResource) schemas.Map {
	crd, _ := d.definition(ctx, resource.GroupResource())
	if crd == nil {
		return nil
	}
	for _, version := range crd.Object.Items("spec", "versions") {
		if version.Text("name") == resource.Version {
			return version.Map("schema", "openAPIV3Schema")
		}
	}
	return nil
}

// definition returns nil for a kind that an aggregated API serves.
func (d *discovery) definition(ctx context.Context, resource schema.GroupResource) (*liveObject, error) {
	return d.crds.get(resource, func() (*liveObject, error) {
		return d.client.get(ctx, location{resource: definitions, name: resource.String()})
	})
}
