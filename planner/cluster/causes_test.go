package cluster_test

import (
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

func TestAnAddonSaysWhichBlockItFollows(t *testing.T) {
	type settings struct {
		version, image, arg string
		most                int64
	}
	spec := func(s settings) []schemas.Resource {
		container := schemas.Map{"image": schemas.String(s.image), "args": schemas.Strings(s.arg)}
		pod := schemas.Map{"spec": schemas.Map{"containers": schemas.List{container}}}
		addon := plantest.Resource("a", kinds.Object{Manifest: schemas.Map{
			"apiVersion": schemas.String("apps/v1"), "kind": schemas.String("Deployment"),
			"metadata": schemas.Map{"name": schemas.String("a")},
			"spec":     schemas.Map{"template": pod},
		}})
		group := plantest.Resource("w", kinds.ManagedGroup{Name: "w", Zone: "a", Autoscaled: true, MaxSize: s.most})
		return []schemas.Resource{
			plantest.Resource("main", kinds.ControlPlane{Version: s.version}),
			plantest.In("node_pool.w", group), plantest.In("addon.cluster_autoscaler", addon),
		}
	}
	for after, want := range map[settings]string{
		{"1.35.1", "new", "old", 1}: "kubernetes_version changes to 1.35.1",
		{"1.34.3", "old", "new", 2}: "it follows the change of node_pool.w",
		{"1.35.1", "old", "new", 1}: "",
		{"1.34.3", "new", "old", 2}: "",
	} {
		w := plantest.NewWorld(t)
		w.Converge(spec(settings{"1.34.3", "old", "old", 1})...)
		changes := w.Plan(spec(after)...).Changes
		addon := changes[slices.IndexFunc(changes, func(c *planner.Change) bool { return c.Kind == kinds.ObjectKind })]
		plantest.Want(t, []string{string(addon.Action), addon.Reason}, []string{"update", want})
	}
}
