package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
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

// Risk is one thing about one change.
type Risk struct {
	// Code is stable, so policies may rely on it.
	Code     string          `json:"code"`
	Severity Severity        `json:"severity"`
	Address  schemas.Address `json:"address"`
	Block    string          `json:"block"`
	// Text is a sentence whose subject is the address.
	Text string `json:"text"`
}

// Destructive reports whether the risk says only that an object goes, or may not.
func (r Risk) Destructive() bool {
	return slices.ContainsFunc(destruction, func(one rule) bool { return one.code == r.Code })
}

// rule finds one sort of risk. Its check returns the sentence, or "".
type rule struct {
	code     string
	severity Severity
	// kind is nil for a rule about every kind.
	kind  *schemas.Kind
	check func(change) string
	// routine says when the risk is an ordinary part of running a cluster, which makes it Low.
	routine func(change) bool
}

var rules = slices.Concat(destruction, disruption, exposure, privilege)

// change is a change that does something, with what it takes the whole plan to know.
type change struct {
	*planner.Change
	members members
}

// Assess returns the risks of a plan, the gravest first.
func Assess(plan *planner.Plan) []Risk {
	risks, counted := []Risk{}, countMembers(plan)
	for _, planned := range plan.Changes {
		if planned.Action == schemas.NoOp && planned.Blocked == "" {
			continue
		}
		c := change{planned, counted}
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
		for _, declared := range c.Risks {
			risks = append(risks, Risk{declared.Code, Medium, c.Address, c.Block, declared.Text})
		}
	}
	rank := func(r Risk) int { return slices.IndexFunc(rules, func(one rule) bool { return one.code == r.Code }) }
	slices.SortStableFunc(risks, func(a, b Risk) int {
		return cmp.Or(slices.Index(severities, a.Severity)-slices.Index(severities, b.Severity),
			rank(a)-rank(b), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Block, b.Block))
	})
	return risks
}

// builtIn reports whether the change comes from what Slipway itself puts into every cluster.
func builtIn(c change) bool {
	blockType, _, _ := strings.Cut(c.Block, ".")
	return blockType == "control_plane" || blockType == "addon"
}

func newBuiltIn(c change) bool { return builtIn(c) && c.Action == schemas.Create }

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// gains makes a check of a function that lists what an object exposes or allows. It reports what is new.
func gains(sentence string, list func(schemas.Attrs) []string) func(change) string {
	return func(c change) string {
		fresh := without(list(c.After), list(c.Before))
		return when(len(fresh) > 0, fmt.Sprintf(sentence, schemas.Some(fresh)))
	}
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

// at walks down a tree. Values may be unknown or secret, so a typed configuration could not hold them.
func at(v schemas.Value, path ...string) schemas.Value {
	for _, key := range path {
		object, _ := v.(schemas.Map)
		if attrs, ok := v.(schemas.Attrs); ok {
			object = attrs
		}
		v = object[key]
	}
	return v
}

func items(v schemas.Value, path ...string) schemas.List {
	list, _ := at(v, path...).(schemas.List)
	return list
}

func text(v schemas.Value, path ...string) string {
	if v = at(v, path...); v == nil {
		return ""
	}
	return fmt.Sprint(v)
}

func texts(v schemas.Value, path ...string) (out []string) {
	for _, item := range items(v, path...) {
		out = append(out, text(item))
	}
	return out
}

// manifestOf returns a Kubernetes object's manifest if it is of one of these kinds.
func manifestOf(attrs schemas.Attrs, of ...string) schemas.Value {
	if slices.Contains(of, text(attrs, "manifest", "kind")) {
		return attrs["manifest"]
	}
	return nil
}

func isMember(c *planner.Change) bool {
	return cluster.ControlPlaneMachine(c.Address, c.Block)
}
