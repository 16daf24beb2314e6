package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf16"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
)

// The types below are Terraform's plan format 1.2, with our additions under "slipway".
type jsonPlan struct {
	FormatVersion    string `json:"format_version"`
	TerraformVersion string `json:"terraform_version"`
	PlannedValues    struct {
		Outputs    map[string]jsonOutput `json:"outputs"`
		RootModule struct {
			Resources []jsonPlanned `json:"resources"`
		} `json:"root_module"`
	} `json:"planned_values"`
	ResourceDrift   []jsonResourceChange  `json:"resource_drift"`
	ResourceChanges []jsonResourceChange  `json:"resource_changes"`
	OutputChanges   map[string]jsonChange `json:"output_changes"`
	Applyable       bool                  `json:"applyable"`
	Complete        bool                  `json:"complete"`
	Errored         bool                  `json:"errored"`
	Slipway         jsonPlanExtras        `json:"slipway"`
}

type jsonPlanExtras struct {
	Version  string     `json:"version"`
	Project  string     `json:"project"`
	Destroy  bool       `json:"destroy"`
	Targeted bool       `json:"targeted"`
	Notes    []jsonNote `json:"notes"`
}

type jsonNote struct {
	Address schemas.Address `json:"address,omitzero"`
	Text    string          `json:"text"`
}

type jsonOutput struct {
	Sensitive bool          `json:"sensitive"`
	Value     schemas.Value `json:"value,omitempty"`
}

type jsonResource struct {
	Address      schemas.Address `json:"address"`
	Mode         string          `json:"mode"`
	Type         string          `json:"type"`
	Name         string          `json:"name"`
	Index        string          `json:"index,omitempty"`
	ProviderName string          `json:"provider_name"`
}

type jsonPlanned struct {
	jsonResource
	SchemaVersion   int           `json:"schema_version"`
	Values          schemas.Value `json:"values"`
	SensitiveValues schemas.Value `json:"sensitive_values"`
}

type jsonResourceChange struct {
	jsonResource
	PreviousAddress schemas.Address  `json:"previous_address,omitzero"`
	Deposed         string           `json:"deposed,omitempty"`
	Change          jsonChange       `json:"change"`
	ActionReason    planner.Cause    `json:"action_reason,omitempty"`
	Slipway         jsonChangeExtras `json:"slipway"`
}

type jsonChangeExtras struct {
	Block    string   `json:"block"`
	Reason   string   `json:"reason,omitempty"`
	Restarts bool     `json:"restarts,omitempty"`
	Loses    string   `json:"loses,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

type jsonChange struct {
	Actions         []schemas.Action `json:"actions"`
	Before          schemas.Value    `json:"before"`
	After           schemas.Value    `json:"after"`
	AfterUnknown    schemas.Value    `json:"after_unknown"`
	BeforeSensitive schemas.Value    `json:"before_sensitive"`
	AfterSensitive  schemas.Value    `json:"after_sensitive"`
	ReplacePaths    [][]string       `json:"replace_paths,omitempty"`
}

// JSON renders a plan in Terraform's plan format. The version is Slipway's.
func JSON(w io.Writer, plan *planner.Plan, version string) error {
	out := jsonPlan{
		FormatVersion: "1.2", TerraformVersion: version, Applyable: !plan.Empty(), Complete: !plan.Targeted,
		ResourceDrift: []jsonResourceChange{}, ResourceChanges: []jsonResourceChange{}, OutputChanges: map[string]jsonChange{},
		Slipway: jsonPlanExtras{version, plan.Project, plan.Destroy, plan.Targeted, []jsonNote{}},
	}
	planned := &out.PlannedValues
	planned.Outputs, planned.RootModule.Resources = map[string]jsonOutput{}, []jsonPlanned{}
	for _, drift := range plan.Drift {
		action := schemas.Update
		if drift.Live == nil {
			action = schemas.Delete
		}
		out.ResourceDrift = append(out.ResourceDrift, resourceChange(&planner.Change{
			Address: drift.Address, Kind: drift.Kind, Action: action, Block: drift.Block,
			BeforeID: drift.ID, AfterID: drift.ID, Before: drift.Recorded, After: drift.Live,
		}))
	}
	for _, c := range plan.Changes {
		change := resourceChange(c)
		out.ResourceChanges = append(out.ResourceChanges, change)
		if !goes(c) {
			planned.RootModule.Resources = append(planned.RootModule.Resources,
				jsonPlanned{jsonResource: change.jsonResource, Values: change.Change.After, SensitiveValues: change.Change.AfterSensitive})
		}
	}
	for _, output := range plan.Outputs {
		change := valueChange(output.Action, output.Before, output.After)
		out.OutputChanges[output.Name] = change
		if output.Action != schemas.Delete {
			value := jsonOutput{Sensitive: schemas.AnyLeaf(change.AfterSensitive, func(flag schemas.Value) bool { return flag == true })}
			if !schemas.HasUnknown(output.After) {
				value.Value = change.After
			}
			planned.Outputs[output.Name] = value
		}
	}
	for _, note := range plan.Notes {
		out.Slipway.Notes = append(out.Slipway.Notes, jsonNote{note.Address, note.Text})
	}
	return writeJSON(w, out)
}

func resourceChange(c *planner.Change) jsonResourceChange {
	var before, after schemas.Value
	if c.Action != schemas.Create {
		before = withID(c.Before, c.BeforeID)
	}
	if !goes(c) {
		var id schemas.Value = c.AfterID
		if c.AfterID == "" {
			id = schemas.Unknown{}
		}
		after = withID(c.After, id)
	}
	out := jsonResourceChange{
		jsonResource:    jsonResource{c.Address, "managed", c.Address.Type, c.Address.Name, c.Address.Key, "slipway"},
		PreviousAddress: c.MovedFrom,
		Change:          valueChange(c.Action, before, after),
		ActionReason:    c.Cause,
		Slipway:         jsonChangeExtras{c.Block, c.Reason, c.Restarts, c.Loses, c.Notes},
	}
	if c.Kind != nil {
		out.ProviderName += "/" + c.Kind.Provider
	}
	if c.Retired {
		out.Deposed = c.BeforeID
	}
	if after == nil {
		out.Change.AfterUnknown = map[string]schemas.Value{}
	}
	if c.Action == schemas.Replace {
		out.Change.Actions, out.Change.ReplacePaths = []schemas.Action{schemas.Delete, schemas.Create}, c.ReplacePaths
		if c.CreateFirst {
			out.Change.Actions = []schemas.Action{schemas.Create, schemas.Delete}
		}
	}
	return out
}

func withID(attrs schemas.Attrs, id schemas.Value) schemas.Value {
	return union(attrs, map[string]schemas.Value{schemas.IDAttr: id})
}

func valueChange(action schemas.Action, before, after schemas.Value) jsonChange {
	before, after = mask(before, after)
	return jsonChange{
		Actions: []schemas.Action{action}, Before: visible(before), After: visible(after),
		AfterUnknown: flags(after, isUnknown), BeforeSensitive: flags(before, isSecret), AfterSensitive: flags(after, isSecret),
	}
}

func isUnknown(v schemas.Value) bool {
	_, ok := v.(schemas.Unknown)
	return ok
}

// visible returns a tree with null for its secrets and without what is unknown, which is null in a list.
func visible(v schemas.Value) schemas.Value {
	return prune(v, isUnknown, func(leaf schemas.Value) schemas.Value {
		if isSecret(leaf) || isUnknown(leaf) {
			return nil
		}
		return leaf
	})
}

// flags returns a tree of the same shape that is true where a leaf passes the test. Only lists keep a false.
func flags(v schemas.Value, test func(schemas.Value) bool) schemas.Value {
	tested := schemas.MapLeaves(v, func(leaf schemas.Value) schemas.Value { return test(leaf) })
	return prune(tested, func(flag schemas.Value) bool { return flag == false }, func(flag schemas.Value) schemas.Value { return flag })
}

// prune is schemas.MapLeaves, but leaves some values out of maps.
func prune(v schemas.Value, omit func(schemas.Value) bool, replace func(leaf schemas.Value) schemas.Value) schemas.Value {
	switch v := v.(type) {
	case map[string]schemas.Value:
		out := map[string]schemas.Value{}
		for key, child := range v {
			if !omit(child) {
				out[key] = prune(child, omit, replace)
			}
		}
		return out
	case []schemas.Value:
		out := make([]schemas.Value, len(v))
		for i, child := range v {
			out[i] = prune(child, omit, replace)
		}
		return out
	}
	return replace(v)
}

// writeJSON also escapes what JSON may hold bare but a terminal would act on.
func writeJSON(w io.Writer, plan jsonPlan) error {
	var encoded, out bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(plan); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if !hidden(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err := out.WriteTo(w)
	return err
}
