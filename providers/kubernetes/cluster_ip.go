package kubernetes

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// freeOwnAddress deletes an IPAddress that reserves this Service's cluster IP for it, although the Service does not
// exist. An interrupted create can leave one behind, and the server takes minutes to repair that. It reports whether it
// deleted one.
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
