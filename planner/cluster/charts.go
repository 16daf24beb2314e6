package cluster

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// keepReleases has the hooks of a chart that stays leave state quietly, since deleting them would uninstall it.
func keepReleases(d *planner.Draft) {
	for _, e := range d.Entries {
		if e.Kind == kinds.HooksKind && e.Resource == nil && !d.Destroy {
			release := d.Declared(schemas.Object{Type: kinds.ReleaseKind.Type, ID: e.Record.Attrs.Text("release")})
			e.Forget = e.Forget || release != nil
		}
	}
}

// planHooks has a chart's upgrade hooks run whenever anything of it changes, and says which hooks each step runs.
func planHooks(d *planner.Draft) {
	type block struct{ path, key string }
	changing, hooks := map[block]bool{}, map[string][]*planner.Change{}
	var releases []*planner.Change
	for _, c := range d.Result.Changes {
		if schemas.BlockType(c.Block) != "chart" {
			continue
		}
		place := graphPlaceOf(c)
		changing[block{place.Block, place.BlockKey}] = changing[block{place.Block, place.BlockKey}] ||
			c.Action != schemas.NoOp
		switch {
		case c.Kind == kinds.HooksKind && c.Resource != nil:
			hooks[c.After.Text("release")] = append(hooks[c.After.Text("release")], c)
		case c.Kind == kinds.ReleaseKind && c.Resource != nil:
			releases = append(releases, c)
		}
	}
	for _, release := range releases {
		sides, place := hooks[release.AfterID], graphPlaceOf(release)
		settling := release.Before.Bool("settling") && release.Before.Text("version") == release.After.Text("version")
		upgrades := release.Before != nil && !settling && changing[block{place.Block, place.BlockKey}] &&
			slices.ContainsFunc(sides, func(c *planner.Change) bool { return c.After["on_update"] != nil })
		runInTurn(sides, upgrades)
		for _, c := range sides {
			if release.Before == nil && c.Action == schemas.Update { // what never was installed is not upgraded
				c.Action, c.Before, c.Reason = schemas.Create, nil, "the install has not finished"
			}
		}
	}
	for _, c := range d.Result.Changes {
		if c.Kind == kinds.HooksKind {
			noteHooks(c)
		}
	}
}

func graphPlaceOf(c *planner.Change) schemas.Place {
	if c.Resource != nil {
		return c.Resource.Place
	}
	return c.Record.Place
}

// runInTurn has the side after the objects run whenever the side before them does.
func runInTurn(sides []*planner.Change, due bool) {
	for _, c := range sides {
		if due && c.Action == schemas.NoOp {
			c.Action, c.Reason = schemas.Update, "the chart's objects change"
		}
		if c.Action == schemas.Update && c.Record.Pending != nil {
			c.Reason = "the last apply did not see the hooks succeed"
		}
		if due && c.After["follows"] != nil {
			c.After["follows"] = schemas.Unknown{}
		}
		if due = c.Action != schemas.NoOp; due {
			c.After["run"] = schemas.Unknown{}
		}
	}
}

func noteHooks(c *planner.Change) {
	var names []string
	hooks := kinds.HooksOf(c.Action, c.Before, c.After)
	for _, hook := range hooks {
		names = append(names, kinds.Object{Manifest: hook}.Identity().Key())
	}
	switch {
	case c.Action == schemas.Delete && kinds.HooksHoldSecret(hooks):
		c.Notes = append(c.Notes, "skips "+strings.Join(names, ", ")+": state does not keep their sensitive values")
	case len(names) > 0:
		c.Notes = append(c.Notes, "runs "+strings.Join(names, ", "))
	}
}
