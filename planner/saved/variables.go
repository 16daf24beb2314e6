package saved

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
)

// Variables are those that were given to the plan.
type Variables struct {
	Values map[string]json.RawMessage `json:"variables,omitempty"`
	// Withheld names those whose values must be given again.
	Withheld []string `json:"withheld_variables,omitempty"`
}

// KeepVariables sorts the given variables, of which a sensitive one has no value. One that is not marked sensitive is withheld
// too if the plan hides its text, as it does in a Secret's data.
func KeepVariables(given map[string]json.RawMessage, plan *planner.Plan) Variables {
	kept, hidden := Variables{Values: map[string]json.RawMessage{}}, hiddenBy(plan)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		var value schemas.Attrs
		if json.Unmarshal(fmt.Appendf(nil, `{"value": %s}`, given[name]), &value) != nil || schemas.AnyLeaf(value, hidden) {
			kept.Withheld = append(kept.Withheld, name)
		} else {
			kept.Values[name] = given[name]
		}
	}
	return kept
}

// hiddenBy returns a test for values that are in one of a plan's secrets and nowhere in its clear text.
func hiddenBy(plan *planner.Plan) func(schemas.Value) bool {
	var secret, open strings.Builder
	collect := func(leaf schemas.Value) bool {
		if _, ok := leaf.(schemas.Secret); !ok {
			fmt.Fprintln(&open, leaf)
			return false
		}
		return schemas.AnyLeaf(schemas.Reveal(leaf), func(inner schemas.Value) bool {
			decoded, _ := base64.StdEncoding.DecodeString(fmt.Sprint(inner)) // Secrets hold base64; other text gives a stub
			fmt.Fprintln(&secret, inner, string(decoded))
			return false
		})
	}
	for _, c := range plan.Changes {
		schemas.AnyLeaf(c.After, collect)
	}
	for _, output := range plan.Outputs {
		schemas.AnyLeaf(output.After, collect)
	}
	return func(leaf schemas.Value) bool {
		text := fmt.Sprint(leaf)
		// A template may have quoted it.
		quoted, _ := json.Marshal(text)
		inSecret := strings.Contains(secret.String(), text) || strings.Contains(secret.String(), string(quoted[1:len(quoted)-1]))
		return inSecret && !strings.Contains(open.String(), text)
	}
}

// Check compares the variables that are given now, the saved ones included, with those that the plan was given.
func (v Variables) Check(given map[string]json.RawMessage) error {
	for _, name := range v.Withheld {
		if _, ok := given[name]; !ok {
			return fmt.Errorf("a saved plan holds no secret, so give the variable %q again: set SLIPWAY_VAR_%[1]s, or use --var-file", name)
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
