package cluster

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// explainAddons gives the cause of the changes that an addon copies from other blocks, where no reference shows it.
func explainAddons(changes []*planner.Change) {
	var version string
	var pools []string
	for _, c := range changes {
		differs := func(name string) bool { return !schemas.Equal(c.Before[name], c.After[name]) }
		switch {
		case c.Kind == kinds.ControlPlaneKind && c.Action == schemas.Update && differs("version"):
			version = c.After.Text("version")
		case c.Kind == kinds.ManagedGroupKind && (c.Before.Bool("autoscaled") || c.After.Bool("autoscaled")) &&
			slices.ContainsFunc([]string{"name", "autoscaled", "min_size", "max_size"}, differs):
			pools = append(pools, c.Block)
		}
	}
	for _, c := range changes {
		if c.Kind != kinds.ObjectKind || c.Action != schemas.Update || c.Reason != "" ||
			!strings.HasPrefix(c.Block, "addon.") {
			continue
		}
		switch {
		case version != "" && containersDiffer(c, "image"):
			c.Reason = "kubernetes_version changes to " + version
		case pools != nil && c.Block == "addon.cluster_autoscaler" && containersDiffer(c, "args"):
			c.Reason = "it follows the change of " + schemas.Some(slices.Compact(slices.Sorted(slices.Values(pools))))
		}
	}
}

func containersDiffer(c *planner.Change, field string) bool {
	path := []string{"manifest", "spec", "template", "spec", "containers"}
	return !slices.EqualFunc(c.Before.Items(path...), c.After.Items(path...),
		func(before, after schemas.Map) bool { return schemas.Equal(before[field], after[field]) })
}
