package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Save writes the JSON plan with the few additions that Load needs, and with header at slipway.saved.
func (r *Review) Save(w io.Writer, header json.RawMessage) error {
	document := r.document(true)
	document.Slipway.Saved, document.Slipway.Needs = header, r.needs
	return writeJSON(w, document)
}

// Load reads what Save wrote.
func Load(data []byte) (*Review, error) {
	var document jsonPlan
	if err := schemas.UnmarshalJSON(data, &document); err != nil {
		return nil, err
	}
	extras := document.Slipway
	if document.ResourceChanges == nil || extras.Cluster == "" {
		return nil, errors.New("it names no cluster, or has no list of changes")
	}
	plan := &planner.Plan{
		Project: extras.Project, Destroy: extras.Destroy, Targeted: extras.Targeted, Footprint: extras.Footprint,
	}
	for i, written := range slices.Concat(document.ResourceDrift, document.ResourceChanges) {
		c, err := written.restore()
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", written.Address, err)
		case i < len(document.ResourceDrift):
			plan.Drift = append(plan.Drift, planner.Drift{
				Address: c.Address, Kind: c.Kind, Block: c.Block, ID: c.BeforeID, Recorded: c.Before, Live: c.After,
			})
		default:
			plan.Changes = append(plan.Changes, c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(document.OutputChanges)) {
		written := document.OutputChanges[name]
		action, err := written.action()
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
		before, after := written.values()
		plan.Outputs = append(plan.Outputs,
			planner.OutputChange{Name: name, Action: action, Before: before, After: after})
	}
	for _, note := range extras.Notes {
		plan.Notes = append(plan.Notes, planner.Note{Address: note.Address, Text: note.Text, Topic: note.Topic})
	}
	return &Review{plan, extras.Cluster, extras.Version, extras.Risks, extras.Needs}, nil
}

func (j jsonResourceChange) restore() (c *planner.Change, err error) {
	extras := j.Slipway
	c = &planner.Change{
		Address: j.Address, Kind: kinds.Lookup(j.Address.Type), Block: extras.Block, MovedFrom: j.PreviousAddress,
		Imported: j.Change.Importing != nil, Reprotected: extras.Reprotected, Retired: j.Deposed != "",
		ReplacePaths: j.Change.ReplacePaths, Restarts: extras.Restarts, Cause: j.ActionReason, Reason: extras.Reason,
		Loses: extras.Loses, Blocked: extras.Blocked, Notes: extras.Notes,
		Cascade: schemas.Cascade{Casualties: extras.AlsoDeletes},
	}
	if c.Kind == nil {
		return nil, errors.New("this version does not know its type: upgrade Slipway")
	}
	if slices.ContainsFunc(c.ReplacePaths, func(path []string) bool { return len(path) == 0 }) {
		return nil, errors.New("one of its replace_paths is empty")
	}
	if c.Action, err = j.Change.action(); err != nil {
		return nil, err
	}
	c.CreateFirst = c.Action == schemas.Replace && j.Change.Actions[0] == schemas.Create
	before, after := j.Change.values()
	c.Before, c.BeforeID = withoutID(before)
	c.After, c.AfterID = withoutID(after)
	c.Before, c.After = migrated(c.Kind, c.Before), migrated(c.Kind, c.After)
	return c, nil
}

// migrated converts the attributes in a plan of an earlier release to today's form, and keeps them masked.
func migrated(kind *schemas.Kind, attrs schemas.Attrs) schemas.Attrs {
	if kind.Migrate == nil {
		return attrs
	}
	today := kind.Migrate(attrs)
	if today == nil {
		return attrs
	}
	return schemas.MapLeaves(today, func(leaf schemas.Value) schemas.Value {
		if secret, ok := leaf.(schemas.Secret); ok && schemas.Reveal(secret) == (changedSecret{}) {
			return changedSecret{}
		} else if ok {
			return schemas.Secret{}
		}
		return leaf
	}).(schemas.Attrs)
}

func withoutID(v schemas.Value) (attrs schemas.Attrs, id string) {
	attrs, _ = v.(schemas.Map)
	id = attrs.Text(schemas.IDAttr)
	delete(attrs, schemas.IDAttr)
	return attrs, id
}

func (j jsonChange) action() (schemas.Action, error) {
	switch actions := fmt.Sprint(j.Actions); actions {
	case "[delete create]", "[create delete]":
		return schemas.Replace, nil
	case "[no-op]", "[create]", "[update]", "[delete]", "[forget]":
		return j.Actions[0], nil
	default:
		return "", fmt.Errorf("%s are not known actions", actions)
	}
}

func (j jsonChange) values() (before, after schemas.Value) {
	return rejoin(j.Before, nil, j.BeforeSensitive, nil), rejoin(j.After, j.AfterUnknown, j.AfterSensitive,
		j.AfterShown)
}

// previews returns a tree of the same shape with the preview of each leaf that has one, or nil if none has.
func previews(v schemas.Value) schemas.Value {
	if !schemas.AnyLeaf(v, func(leaf schemas.Value) bool { return preview(leaf) != nil }) {
		return nil
	}
	return prune(v, func(child schemas.Value) bool { return previews(child) == nil }, preview)
}

// preview returns what a saved plan keeps of a leaf that Terraform's format only flags: the known parts of an unknown
// text, or the fact that a secret changes. It is nil for any other leaf.
func preview(leaf schemas.Value) schemas.Value {
	unknown, _ := leaf.(schemas.Unknown)
	switch {
	case slices.ContainsFunc(unknown.Known, gapText.MatchString):
		return schemas.Strings(unknown.Known...) // in one string, the user's words would read as a gap
	case unknown.Known != nil, leaf == changedSecret{}:
		return schemas.String(fmt.Sprint(leaf))
	}
	return nil
}

// gapText finds the gaps of a saved preview. In a plan of an earlier release, YAML may have folded the words.
var gapText = regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(schemas.UnknownText), " ", `\s+`))

// rejoin rebuilds a masked value from its visible part, its flags and its previews.
func rejoin(value, unknown, sensitive, shown schemas.Value) schemas.Value {
	text := schemas.Text(shown)
	switch {
	case unknown == schemas.Bool(true) && text != "":
		return schemas.Unknown{Known: gapText.Split(text, -1)}
	case unknown == schemas.Bool(true):
		return schemas.Unknown{Known: schemas.Texts(shown)}
	case sensitive == schemas.Bool(true) && text != "":
		return changedSecret{}
	case sensitive == schemas.Bool(true):
		return schemas.Secret{}
	}
	switch value := value.(type) {
	case schemas.Map:
		unknowns, _ := unknown.(schemas.Map)
		secrets, _ := sensitive.(schemas.Map)
		texts, _ := shown.(schemas.Map)
		for key := range union(value, unknowns) {
			value[key] = rejoin(value[key], unknowns[key], secrets[key], texts[key])
		}
	case schemas.List:
		for i := range value {
			value[i] = rejoin(value[i], itemOf(unknown, i), itemOf(sensitive, i), itemOf(shown, i))
		}
	}
	return value
}

func itemOf(v schemas.Value, i int) schemas.Value {
	if list, _ := v.(schemas.List); i < len(list) {
		return list[i]
	}
	return nil
}
