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
	// bulk is how many creations a plan may have and still show Slipway's own parts one by one.
	bulk = 20
	// shownWhole is how many of the user's own new objects a plan prints in full, and bodyLines how much of each.
	shownWhole, bodyLines = 10, 200
	// listedObjects is how many new objects of a manifest are worth a line each, and listedParts of any other block.
	listedObjects, listedParts = 200, 3
	listedKinds                = 3
)

// folding says how much a plan leaves out of what it creates. The zero folding leaves out nothing.
type folding struct {
	// bulky counts the parts of built-in blocks and leaves out kube-env, and brief gives the user's objects one line.
	bulky, brief bool
	risky        map[schemas.Address]bool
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
	f.bulky, f.brief, f.risky = created > bulk, written > shownWhole, map[schemas.Address]bool{}
	for _, found := range r.risks {
		f.risky[found.Address] = f.risky[found.Address] || found.Severity != checks.Low
	}
	return f
}

// fold parts a block's changes into those that get a line, and a count of the others, which may be "".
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
	if blockType, _, _ := strings.Cut(changes[0].Block, "."); !f.bulky || n <= listedParts || blockType == "manifest" && n <= listedObjects {
		return changes, ""
	}
	var counts []string
	for _, kind := range slices.SortedFunc(maps.Keys(byKind), func(a, b string) int { return cmp.Or(byKind[b]-byKind[a], strings.Compare(a, b)) }) {
		counts = append(counts, fmt.Sprint(byKind[kind], " ", kind))
	}
	if len(counts) > listedKinds {
		counts = append(counts[:listedKinds], "and others")
	}
	if len(listed) > 0 {
		return listed, fmt.Sprintf("%d more: %s", n, phrases(counts...))
	}
	return nil, count(n, "object") + ": " + phrases(counts...)
}

// routine reports whether a change only creates something that costs nothing, opens nothing and needs no remark.
func (f folding) routine(c *planner.Change) bool {
	switch c.Kind {
	case kinds.FirewallKind, kinds.ForwardingRuleKind, kinds.InstanceKind, kinds.ManagedGroupKind, kinds.InstanceTemplateKind, kinds.DiskKind:
		return false
	}
	return c.Action == schemas.Create && !f.risky[c.Address] && c.Reason+c.Loses+c.Blocked == "" && len(c.Notes) == 0 &&
		openedPorts(facts(kinds.ManifestOf(c.After))) == ""
}

// writtenByUser reports whether the user's block spells out this very object, so that a reviewer wants it whole.
func writtenByUser(c *planner.Change) bool {
	blockType, _, _ := strings.Cut(c.Block, ".")
	return blockType == "firewall" && c.Kind == kinds.FirewallKind ||
		blockType == "instance" && c.Kind == kinds.InstanceKind ||
		blockType == "manifest" && c.Kind == kinds.ObjectKind
}

// folds reports whether the plan leaves out anything that --full would show of what it creates.
func (f folding) folds() bool { return f.bulky || f.brief }

const foldedHint = "What is created in bulk is folded; --full prints all of it."
