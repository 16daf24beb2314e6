package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf16"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/schemas"
)

// The types below are Terraform's plan format 1.2, with our additions under "slipway".
type jsonPlan struct {
	FormatVersion    string `json:"format_version"`
	TerraformVersion string `json:"terraform_version"`
	PlannedValues    struct {
		Outputs    map[string]jsonOutput `json:"outputs"`
		RootModule *jsonModule           `json:"root_module"`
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
	Version   string             `json:"version"`
	Cluster   string             `json:"cluster"`
	Project   string             `json:"project"`
	Destroy   bool               `json:"destroy"`
	Targeted  bool               `json:"targeted"`
	Notes     []jsonNote         `json:"notes"`
	Risks     []checks.Risk      `json:"risks"`
	Footprint *planner.Footprint `json:"footprint,omitempty"`
	// Only a saved plan has these.
	Saved json.RawMessage     `json:"saved,omitempty"`
	Needs map[string][]string `json:"block_needs,omitempty"`
}

type jsonNote struct {
	Address schemas.Address `json:"address,omitzero"`
	Text    string          `json:"text"`
	Topic   schemas.Topic   `json:"topic,omitempty"`
}

type jsonOutput struct {
	Sensitive bool          `json:"sensitive"`
	Value     schemas.Value `json:"value,omitempty"`
}

type jsonResource struct {
	Address      schemas.Address    `json:"address"`
	Module       schemas.ModulePath `json:"module_address,omitempty"`
	Mode         string             `json:"mode"`
	Type         string             `json:"type"`
	Name         string             `json:"name"`
	Index        string             `json:"index,omitempty"`
	ProviderName string             `json:"provider_name"`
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
	Block       string             `json:"block"`
	Reason      string             `json:"reason,omitempty"`
	Restarts    bool               `json:"restarts,omitempty"`
	Loses       string             `json:"loses,omitempty"`
	Notes       []string           `json:"notes,omitempty"`
	Blocked     string             `json:"blocked,omitempty"`
	Reprotected bool               `json:"reprotected,omitempty"`
	AlsoDeletes []schemas.Casualty `json:"also_deletes,omitempty"`
}

type jsonChange struct {
	Actions         []schemas.Action `json:"actions"`
	Before          schemas.Value    `json:"before"`
	After           schemas.Value    `json:"after"`
	AfterUnknown    schemas.Value    `json:"after_unknown"`
	BeforeSensitive schemas.Value    `json:"before_sensitive"`
	AfterSensitive  schemas.Value    `json:"after_sensitive"`
	ReplacePaths    [][]string       `json:"replace_paths,omitempty"`
	Importing       *jsonImport      `json:"importing,omitempty"`
	// AfterShown is only in a saved plan. It holds the previews of the values that After leaves out.
	AfterShown schemas.Value `json:"slipway,omitempty"`
}

type jsonImport struct {
	ID string `json:"id"`
}

// JSON renders the plan in Terraform's plan format.
func (r *Review) JSON(w io.Writer) error { return writeJSON(w, r.document(false)) }

func (r *Review) document(saving bool) jsonPlan {
	plan := r.Plan
	out := jsonPlan{
		FormatVersion: "1.2", TerraformVersion: r.Version, Applyable: !plan.Empty(), Complete: !plan.Targeted,
		ResourceDrift: []jsonResourceChange{}, ResourceChanges: []jsonResourceChange{},
		OutputChanges: map[string]jsonChange{},
		Slipway: jsonPlanExtras{
			Version:   r.Version,
			Cluster:   r.Cluster,
			Project:   plan.Project,
			Destroy:   plan.Destroy,
			Targeted:  plan.Targeted,
			Notes:     []jsonNote{},
			Risks:     r.risks,
			Footprint: plan.Footprint,
		},
	}
	planned := &out.PlannedValues
	modules := jsonModules{}
	planned.Outputs, planned.RootModule = map[string]jsonOutput{}, modules.at("")
	for _, drift := range plan.Drift {
		action := schemas.Update
		if drift.Live == nil {
			action = schemas.Delete
		}
		out.ResourceDrift = append(out.ResourceDrift, resourceChange(&planner.Change{
			Address: drift.Address, Kind: drift.Kind, Action: action, Block: drift.Block,
			BeforeID: drift.ID, AfterID: drift.ID, Before: drift.Recorded, After: drift.Live,
		}, saving))
	}
	for _, c := range plan.Changes {
		change := resourceChange(c, saving)
		out.Applyable = out.Applyable && c.Blocked == ""
		out.ResourceChanges = append(out.ResourceChanges, change)
		if !removes(c) {
			module := modules.at(c.Address.Module)
			module.Resources = append(module.Resources, jsonPlanned{
				jsonResource: change.jsonResource, Values: change.Change.After,
				SensitiveValues: change.Change.AfterSensitive,
			})
		}
	}
	for _, output := range plan.Outputs {
		change := valueChange(output.Action, output.Before, output.After, saving)
		out.OutputChanges[output.Name] = change
		if output.Action != schemas.Delete {
			value := jsonOutput{Sensitive: schemas.AnyLeaf(output.After, Masked)}
			if !schemas.HasUnknown(output.After) {
				value.Value = change.After
			}
			planned.Outputs[output.Name] = value
		}
	}
	for _, note := range plan.Notes {
		out.Slipway.Notes = append(out.Slipway.Notes, jsonNote{note.Address, note.Text, note.Topic})
	}
	return out
}

func resourceChange(c *planner.Change, saving bool) jsonResourceChange {
	var before, after schemas.Value
	if c.Action != schemas.Create {
		before = withID(c.Before, schemas.String(c.BeforeID))
	}
	if !removes(c) {
		var id schemas.Value = schemas.String(c.AfterID)
		if c.AfterID == "" {
			id = schemas.Unknown{}
		}
		after = withID(c.After, id)
	}
	out := jsonResourceChange{
		jsonResource: jsonResource{
			c.Address, c.Address.Module, "managed", c.Address.Type, c.Address.Name, c.Address.Key, "slipway",
		},
		PreviousAddress: c.MovedFrom,
		Change:          valueChange(c.Action, before, after, saving),
		ActionReason:    c.Cause,
		Slipway: jsonChangeExtras{
			Block: c.Block, Reason: c.Reason, Restarts: c.Restarts, Loses: c.Loses, Notes: c.Notes, Blocked: c.Blocked,
			Reprotected: c.Reprotected, AlsoDeletes: c.Cascade.Casualties,
		},
	}
	if c.Kind != nil {
		out.ProviderName += "/" + c.Kind.Provider
	}
	if c.Imported {
		out.Change.Importing = &jsonImport{c.BeforeID}
	}
	if c.Retired {
		out.Deposed = c.BeforeID
	}
	if after == nil {
		out.Change.AfterUnknown = schemas.Map{}
	}
	if c.Action == schemas.Replace {
		out.Change.ReplacePaths = c.ReplacePaths
		out.Change.Actions = []schemas.Action{schemas.Delete, schemas.Create}
		if c.CreateFirst {
			out.Change.Actions = []schemas.Action{schemas.Create, schemas.Delete}
		}
	}
	return out
}

func withID(attrs schemas.Attrs, id schemas.Value) schemas.Value {
	return union(attrs, schemas.Map{schemas.IDAttr: id})
}

func valueChange(action schemas.Action, before, after schemas.Value, saving bool) jsonChange {
	out := jsonChange{
		Actions: []schemas.Action{action}, Before: visible(before), After: visible(after),
		AfterUnknown: flags(after, isUnknown), BeforeSensitive: flags(before, Masked),
		AfterSensitive: flags(after, Masked),
	}
	if saving {
		out.AfterShown = previews(after)
	}
	return out
}

var isUnknown = schemas.Is[schemas.Unknown]

// visible returns the known, public part of a value. A secret is null. An unknown value is left out of a map, and is
// null in a list.
func visible(v schemas.Value) schemas.Value {
	return prune(v, isUnknown, func(leaf schemas.Value) schemas.Value {
		if Masked(leaf) || isUnknown(leaf) {
			return nil
		}
		return leaf
	})
}

// flags returns a tree of the same shape that is true where a leaf passes the test. A false is left out of a map, as in
// Terraform's format.
func flags(v schemas.Value, test func(schemas.Value) bool) schemas.Value {
	tested := schemas.MapLeaves(v, func(leaf schemas.Value) schemas.Value { return schemas.Bool(test(leaf)) })
	isFalse := func(flag schemas.Value) bool { return flag == schemas.Bool(false) }
	return prune(tested, isFalse, func(flag schemas.Value) schemas.Value { return flag })
}

// prune is schemas.MapLeaves, but leaves some values out of maps.
func prune(
	v schemas.Value, omit func(schemas.Value) bool, replace func(leaf schemas.Value) schemas.Value,
) schemas.Value {
	switch v := v.(type) {
	case schemas.Map:
		out := schemas.Map{}
		for key, child := range v {
			if !omit(child) {
				out[key] = prune(child, omit, replace)
			}
		}
		return out
	case schemas.List:
		out := make(schemas.List, len(v))
		for i, child := range v {
			out[i] = prune(child, omit, replace)
		}
		return out
	}
	return replace(v)
}

// writeJSON encodes a plan, and escapes the characters that JSON allows but a terminal would act on.
func writeJSON(w io.Writer, plan jsonPlan) error {
	var encoded, out bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(plan); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if !isInvisible(r) {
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
