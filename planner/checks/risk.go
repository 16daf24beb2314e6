package checks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Severity is how much attention a risk deserves.
type Severity string

// The severities.
const (
	High   Severity = "high"
	Medium Severity = "medium"
	Low    Severity = "low"
)

var severities = []Severity{High, Medium, Low}

// Risk is something about one change that a reviewer must not miss.
type Risk struct {
	// Code is stable, so policies may rely on it.
	Code     string          `json:"code"`
	Severity Severity        `json:"severity"`
	Address  schemas.Address `json:"address"`
	Block    string          `json:"block"`
	// Text is a sentence whose subject is the address.
	Text string `json:"text"`
}

// Destructive reports whether the risk is about a deletion, a replacement, lost data or a refused change.
func (r Risk) Destructive() bool {
	return slices.ContainsFunc(destruction, func(one rule) bool { return one.code == r.Code })
}

// rule finds one sort of risk. Its check returns the text of the risk, or "" if the change does not have it.
type rule struct {
	code     string
	severity Severity
	// kind is nil for a rule about every kind.
	kind  *schemas.Kind
	check func(change) string
	// routine reports whether the risk is an ordinary part of running a cluster, which makes it Low.
	routine func(change) bool
}

var rules = slices.Concat(destruction, disruption, exposure, privilege)

// change is a planned change, with the facts about the whole plan that rules need.
type change struct {
	*planner.Change
	controlPlane machineCounts
	generated    map[kinds.Identity]bool
	// pooled names the machines of the pools, as a grant does.
	pooled []string
}

func (c change) risks() (risks []Risk) {
	for _, r := range rules {
		if r.kind != nil && r.kind != c.Kind {
			continue
		}
		if text := r.check(c); text != "" {
			if r.routine != nil && r.routine(c) {
				r.severity = Low
			}
			risks = append(risks, Risk{r.code, r.severity, c.Address, c.Block, text})
		}
	}
	return risks
}

// Assess returns the risks of a plan, the most severe first.
func Assess(plan *planner.Plan) []Risk {
	risks, counted, made := []Risk{}, countControlPlane(plan), generatedNames(plan)
	pooled := pooledMachines(plan)
	for _, planned := range plan.Changes {
		if planned.Action == schemas.NoOp && planned.Blocked == "" {
			continue
		}
		c := change{planned, counted, made, pooled}
		if c.Kind == kinds.HooksKind {
			risks = append(risks, hookRisks(c)...)
		} else {
			risks = append(risks, c.risks()...)
		}
		for _, declared := range c.Risks {
			severity := map[string]Severity{kinds.InPlaceRisk: Low, kinds.EvictionRisk: High}[declared.Code]
			risks = append(risks, Risk{declared.Code, cmp.Or(severity, Medium), c.Address, c.Block, declared.Text})
		}
	}
	rank := func(r Risk) int { return slices.IndexFunc(rules, func(one rule) bool { return one.code == r.Code }) }
	slices.SortStableFunc(risks, func(a, b Risk) int {
		return cmp.Or(slices.Index(severities, a.Severity)-slices.Index(severities, b.Severity),
			rank(a)-rank(b), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Block, b.Block))
	})
	return risks
}

// builtIn reports whether the change belongs to the control plane or an addon, whose objects Slipway writes.
func builtIn(c change) bool {
	blockType := schemas.BlockType(c.Block)
	return blockType == "control_plane" || blockType == "addon"
}

func createsBuiltIn(c change) bool { return builtIn(c) && c.Action == schemas.Create }

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// reportNew returns a check that lists what an object exposes or allows, before and after, and reports what is new.
func reportNew(sentence string, list func(schemas.Attrs) []string) func(change) string {
	return func(c change) string {
		fresh := without(list(c.After), list(c.Before))
		return when(len(fresh) > 0, fmt.Sprintf(sentence, schemas.Some(fresh)))
	}
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

// describe returns the value at a path as a risk's sentence shows it, or "" if there is none. Unlike Map.Text it
// keeps numbers, and unknown and secret values, so that a risk is not missed because one of its values is hidden.
func describe(m schemas.Map, path ...string) string {
	if v := m.At(path...); v != nil {
		return fmt.Sprint(v)
	}
	return ""
}

// describeAll is describe for each item of a list.
func describeAll(m schemas.Map, path ...string) (out []string) {
	for _, item := range m.List(path...) {
		out = append(out, when(item != nil, fmt.Sprint(item)))
	}
	return out
}

// itemsOf is Map.Items, but keeps a nil map for each item that is unknown or secret as a whole.
func itemsOf(m schemas.Map, path ...string) (items []schemas.Map) {
	for _, item := range m.List(path...) {
		fields, _ := item.(schemas.Map)
		items = append(items, fields)
	}
	return items
}

// manifestOf returns a Kubernetes object's manifest if it is of one of these kinds.
func manifestOf(attrs schemas.Attrs, of ...string) schemas.Map {
	if slices.Contains(of, attrs.Text("manifest", "kind")) {
		return kinds.ManifestOf(attrs)
	}
	return nil
}

func isControlPlaneMachine(c *planner.Change) bool {
	return cluster.ControlPlaneMachine(c.Address, c.Block)
}
