package saved

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// Variables are those that were given to the plan.
type Variables struct {
	Values map[string]json.RawMessage `json:"variables,omitempty"`
	// Withheld names those whose values must be given again.
	Withheld []string `json:"withheld_variables,omitempty"`
}

// KeepVariables sorts the given variables, of which a sensitive one has no value. One that is not marked sensitive is
// withheld too if it may reach a secret, unless all of it is in plain sight anyway, as a namespace or a version is.
func KeepVariables(given map[string]json.RawMessage, exposure spec.Exposure, plan *planner.Plan) Variables {
	kept, shown := Variables{Values: map[string]json.RawMessage{}}, map[string]bool{}
	for _, c := range plan.Changes {
		for _, text := range openTexts(c.After) {
			shown[text] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		hidden := func(leaf schemas.Value) bool {
			text := fmt.Sprint(leaf)
			if _, flag := leaf.(bool); flag || leaf == nil || shown[text] {
				return false
			}
			return slices.ContainsFunc(exposure.Hidden[name], func(block string) bool {
				return !slices.ContainsFunc(openTexts(exposure.Values[block]), func(open string) bool { return strings.Contains(open, text) })
			})
		}
		var value schemas.Attrs
		if json.Unmarshal(fmt.Appendf(nil, `{"value": %s}`, given[name]), &value) != nil || schemas.AnyLeaf(value, hidden) {
			kept.Withheld = append(kept.Withheld, name)
		} else {
			kept.Values[name] = given[name]
		}
	}
	return kept
}

func openTexts(v schemas.Value) (texts []string) {
	schemas.AnyLeaf(v, func(leaf schemas.Value) bool {
		if !schemas.HasSecret(leaf) {
			texts = append(texts, fmt.Sprint(leaf))
		}
		return false
	})
	return texts
}

// Check compares the variables that are given now, the saved ones included, with those that the plan was given.
func (v Variables) Check(given map[string]json.RawMessage) error {
	for _, name := range v.Withheld {
		if _, ok := given[name]; !ok {
			return fmt.Errorf("a saved plan holds no secret and nothing of a tfvars file beside the spec, so give the variable %q again: "+
				"set SLIPWAY_VAR_%[1]s, or use --var-file", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Values)) {
		var then, now schemas.Value
		if json.Unmarshal(v.Values[name], &then) == nil && json.Unmarshal(given[name], &now) == nil && !schemas.Equal(then, now) {
			return fmt.Errorf("the plan was made with another value of the variable %q, %s: leave the variable out, or plan again", name, v.Values[name])
		}
	}
	return nil
}
