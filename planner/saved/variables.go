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

// KeepVariables decides which of the given variables a saved plan holds. A sensitive one comes without a value, and is
// withheld. So is any other that may reach a secret, unless all of its value is public anyway, as a namespace or a
// version often is.
func KeepVariables(given map[string]json.RawMessage, exposure spec.Exposure, plan *planner.Plan) Variables {
	kept, shown := Variables{Values: map[string]json.RawMessage{}}, map[string]bool{}
	for _, c := range plan.Changes {
		for _, text := range publicTexts(c.After) {
			shown[text] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		hidden := func(text string) bool {
			return slices.ContainsFunc(exposure.Hidden[name], func(block string) bool {
				values := exposure.Values[block]
				holdsText := func(other string) bool { return strings.Contains(other, text) }
				public := shown[text] || slices.ContainsFunc(publicTexts(values), holdsText)
				return !public || inSecret(text, values)
			})
		}
		value, err := schemas.ParseJSON(given[name])
		if err != nil || slices.ContainsFunc(publicTexts(value), hidden) {
			kept.Withheld = append(kept.Withheld, name)
		} else {
			kept.Values[name] = given[name]
		}
	}
	return kept
}

// publicTexts returns a tree's keys, strings and numbers, outside its secrets.
func publicTexts(v schemas.Value) (texts []string) {
	switch v := v.(type) {
	case schemas.Map:
		for key, item := range v {
			texts = append(append(texts, key), publicTexts(item)...)
		}
	case schemas.List:
		for _, item := range v {
			texts = append(texts, publicTexts(item)...)
		}
	case schemas.String, schemas.Int, schemas.Float:
		texts = []string{fmt.Sprint(v)}
	}
	return texts
}

// inSecret reports whether a secret in v equals the text, or contains it and the text is too long for chance.
func inSecret(text string, v schemas.Value) bool {
	return schemas.AnyLeaf(v, func(leaf schemas.Value) bool {
		return schemas.HasSecret(leaf) &&
			slices.ContainsFunc(publicTexts(schemas.Reveal(leaf)), func(inner string) bool {
				decoded, _ := base64.StdEncoding.DecodeString(inner) // a Secret's data is base64
				return inner == text || string(decoded) == text ||
					len(text) >= 6 && strings.Contains(inner+"\n"+string(decoded), text)
			})
	})
}

// Check compares the variables that are given now, the saved ones included, with those that the plan was given.
func (v Variables) Check(given map[string]json.RawMessage) error {
	for _, name := range v.Withheld {
		if _, ok := given[name]; !ok {
			return fmt.Errorf("a saved plan holds no secret and nothing of a tfvars file beside the spec, "+
				"so give the variable %q again: set SLIPWAY_VAR_%[1]s, or use --var-file", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Values)) {
		then, errThen := schemas.ParseJSON(v.Values[name])
		now, errNow := schemas.ParseJSON(given[name])
		if errThen == nil && errNow == nil && !schemas.Equal(then, now) {
			return fmt.Errorf("the plan was made with another value of the variable %q, %s: "+
				"leave the variable out, or plan again", name, v.Values[name])
		}
	}
	return nil
}
