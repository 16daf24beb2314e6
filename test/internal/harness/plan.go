package harness

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Plan is a JSON plan, as another program would read it.
type Plan struct {
	Result
	// Changes leaves out what stays as it is. A retired object's address ends in " (retired)".
	Changes map[string]Change
	Drift   map[string]Change
}

// Change is what a plan does to one resource.
type Change struct {
	// Action is create, update, delete, "delete,create" or "create,delete".
	Action        string
	Type, Block   string
	Before, After map[string]any
	Reason, Loses string
	Notes         []string
}

type resourceChange struct {
	Address, Type, Deposed string
	Change                 struct {
		Actions       []string
		Before, After map[string]any
	}
	Slipway struct {
		Block, Reason, Loses string
		Notes                []string
	}
}

// Plan runs a plan, which must succeed.
func (p *Project) Plan(args ...string) Plan {
	p.t.Helper()
	return p.Run(append([]string{"plan", "--format=json"}, args...)...).Plan()
}

// Plan parses the command's standard output.
func (r Result) Plan() Plan {
	r.t.Helper()
	var parsed struct {
		Changes []resourceChange `json:"resource_changes"`
		Drift   []resourceChange `json:"resource_drift"`
	}
	if err := json.Unmarshal([]byte(r.Stdout), &parsed); err != nil {
		r.t.Fatalf("%v:\n%s", err, r)
	}
	return Plan{r, byAddress(parsed.Changes), byAddress(parsed.Drift)}
}

func byAddress(list []resourceChange) map[string]Change {
	changes := map[string]Change{}
	for _, c := range list {
		if c.Deposed != "" {
			c.Address += " (retired)"
		}
		if action := strings.Join(c.Change.Actions, ","); action != "no-op" {
			changes[c.Address] = Change{
				Action: action, Type: c.Type, Block: c.Slipway.Block, Before: c.Change.Before, After: c.Change.After,
				Reason: c.Slipway.Reason, Loses: c.Slipway.Loses, Notes: c.Slipway.Notes,
			}
		}
	}
	return changes
}

// Summary lists the changes as "ACTION ADDRESS", in the order of their addresses.
func (p Plan) Summary() (lines []string) {
	for _, address := range slices.Sorted(maps.Keys(p.Changes)) {
		lines = append(lines, p.Changes[address].Action+" "+address)
	}
	return lines
}

// Has checks that the plan has these changes, each written as in Summary.
func (p Plan) Has(changes ...string) Plan {
	p.t.Helper()
	summary := p.Summary()
	missing := slices.DeleteFunc(slices.Clone(changes), func(c string) bool { return slices.Contains(summary, c) })
	if len(missing) > 0 {
		p.t.Errorf("the plan lacks\n  %s\nand has\n  %s", strings.Join(missing, "\n  "), strings.Join(summary, "\n  "))
	}
	return p
}

// Only checks that the plan has these changes and no others.
func (p Plan) Only(changes ...string) Plan {
	p.t.Helper()
	summary := p.Summary()
	if !slices.Equal(slices.Sorted(slices.Values(summary)), slices.Sorted(slices.Values(changes))) {
		p.t.Errorf("the plan has\n  %s\nwant\n  %s", strings.Join(summary, "\n  "), strings.Join(changes, "\n  "))
	}
	return p
}
