package kubernetes

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// freeOwnAddress releases a fixed cluster address that is held for this very Service, which does not exist. A create
// that is cut off can leave that behind, and the server's own repair takes minutes.
func (c *change) freeOwnAddress(ctx context.Context) bool {
	at := location{
		resource: schema.GroupVersionResource{Group: "networking.k8s.io", Version: "v1", Resource: "ipaddresses"},
		name:     c.object.Manifest.Text("spec", "clusterIP"),
	}
	if typeOf(c.object) != "Service" || at.name == "" {
		return false
	}
	held, _ := c.client.get(ctx, at) // on any failure, the caller reports the refusal that it got
	if held == nil || held.Object.Text("spec", "parentRef", "name") != c.at.name ||
		held.Object.Text("spec", "parentRef", "namespace") != c.at.namespace {
		return false
	}
	if service, err := c.client.get(ctx, c.at); service != nil || err != nil {
		return false
	}
	return c.client.delete(ctx, at, held.uid()) == nil
}
