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
		hidden := func(text string) bool {
			return slices.ContainsFunc(exposure.Hidden[name], func(block string) bool {
				values := exposure.Values[block]
				open := shown[text] || slices.ContainsFunc(openTexts(values), func(open string) bool { return strings.Contains(open, text) })
				return !open || inSecret(text, values)
			})
		}
		if value, err := schemas.ParseJSON(given[name]); err != nil || slices.ContainsFunc(openTexts(value), hidden) {
			kept.Withheld = append(kept.Withheld, name)
		} else {
			kept.Values[name] = given[name]
		}
	}
	return kept
}

// openTexts returns a tree's keys, texts and numbers, but for its secrets.
func openTexts(v schemas.Value) (texts []string) {
	switch v := v.(type) {
	case schemas.Map:
		for key, item := range v {
			texts = append(append(texts, key), openTexts(item)...)
		}
	case schemas.List:
		for _, item := range v {
			texts = append(texts, openTexts(item)...)
		}
	case schemas.String, schemas.Int, schemas.Float:
		texts = []string{fmt.Sprint(v)}
	}
	return texts
}

// inSecret reports whether a secret is that text, or has it and it is too long to be there by chance.
func inSecret(text string, v schemas.Value) bool {
	return schemas.AnyLeaf(v, func(leaf schemas.Value) bool {
		return schemas.HasSecret(leaf) && slices.ContainsFunc(openTexts(schemas.Reveal(leaf)), func(inner string) bool {
			decoded, _ := base64.StdEncoding.DecodeString(inner) // Secrets hold base64; other text gives a stub
			return inner == text || string(decoded) == text || len(text) >= 6 && strings.Contains(inner+"\n"+string(decoded), text)
		})
	})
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
		then, errThen := schemas.ParseJSON(v.Values[name])
		if now, err := schemas.ParseJSON(given[name]); errThen == nil && err == nil && !schemas.Equal(then, now) {
			return fmt.Errorf("the plan was made with another value of the variable %q, %s: leave the variable out, or plan again", name, v.Values[name])
		}
	}
	return nil
}
