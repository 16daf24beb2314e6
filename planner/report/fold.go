package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	// maxUnfoldedCreates is how many objects a plan may create and still list Slipway's own one by one.
	maxUnfoldedCreates = 20
	// maxFullObjects is how many of the user's new objects a plan prints in full, each in at most maxObjectLines.
	maxFullObjects, maxObjectLines = 10, 200
	// maxListedObjects is how many new objects of a manifest get a line each. maxListedParts is for other blocks.
	maxListedObjects, maxListedParts = 200, 3
	// maxListedKinds is how many kinds the line that counts folded objects names.
	maxListedKinds = 3
)

// folding says how much a plan leaves out of what it creates. The zero folding leaves out nothing.
type folding struct {
	// bulky only counts the routine objects of a block, and leaves out kube-env.
	bulky bool
	// brief gives each of the user's objects one line.
	brief bool
	risky map[schemas.Address]bool
}

func (r *Review) folding(full bool) (f folding) {
	if full {
		return f
	}
	var created, written int
	for _, c := range r.Plan.Changes {
		if c.Action == schemas.Create {
			if created++; writtenByUser(c) {
				written++
			}
		}
	}
	f.bulky, f.brief, f.risky = created > maxUnfoldedCreates, written > maxFullObjects, map[schemas.Address]bool{}
	for _, found := range r.risks {
		f.risky[found.Address] = f.risky[found.Address] || found.Severity != checks.Low
	}
	return f
}

// fold splits a block's changes into those that get a line, and a text that counts the others, which may be "".
func (f folding) fold(changes []*planner.Change) (listed []*planner.Change, counted string) {
	byKind, n := map[string]int{}, 0
	for _, c := range changes {
		if f.routine(c) {
			byKind[cmp.Or(kinds.IdentityOf(c.After).Kind, c.Address.Type)]++
			n++
		} else {
			listed = append(listed, c)
		}
	}
	blockType, _, _ := strings.Cut(changes[0].Block, ".")
	if !f.bulky || n <= maxListedParts || blockType == "manifest" && n <= maxListedObjects {
		return changes, ""
	}
	var counts []string
	mostFirst := func(a, b string) int { return cmp.Or(byKind[b]-byKind[a], strings.Compare(a, b)) }
	for _, kind := range slices.SortedFunc(maps.Keys(byKind), mostFirst) {
		counts = append(counts, fmt.Sprint(byKind[kind], " ", kind))
	}
	if len(counts) > maxListedKinds {
		counts = append(counts[:maxListedKinds], "and others")
	}
	if len(listed) > 0 {
		return listed, fmt.Sprintf("%d more: %s", n, joinPhrases(counts...))
	}
	return nil, count(n, "object") + ": " + joinPhrases(counts...)
}

// routine reports whether a change only creates something that costs nothing, opens nothing and needs no remark.
func (f folding) routine(c *planner.Change) bool {
	switch c.Kind {
	case kinds.FirewallKind, kinds.ForwardingRuleKind, kinds.InstanceKind, kinds.ManagedGroupKind,
		kinds.InstanceTemplateKind, kinds.DiskKind:
		return false
	}
	return c.Action == schemas.Create && !f.risky[c.Address] && c.Reason+c.Loses+c.Blocked == "" && len(c.Notes) == 0 &&
		openedPorts(kinds.ManifestOf(c.After)) == ""
}

// writtenByUser reports whether the user's block spells out this very object, so that a reviewer wants it whole.
func writtenByUser(c *planner.Change) bool {
	blockType := schemas.BlockType(c.Block)
	return blockType == "firewall" && c.Kind == kinds.FirewallKind ||
		blockType == "instance" && c.Kind == kinds.InstanceKind ||
		blockType == "manifest" && c.Kind == kinds.ObjectKind
}

// folds reports whether the plan leaves out anything that --full would show of what it creates.
func (f folding) folds() bool { return f.bulky || f.brief }

const foldedHint = "What is created in bulk is folded; --full prints all of it."
