package saved

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestAResumedApplyLeavesOutWhatIsDone(t *testing.T) {
	const address = "gce_instance.x"
	replacing := change(kinds.InstanceKind, schemas.Replace, attrs{"uid": str("old")}, attrs{})
	deleting := change(kinds.InstanceKind, schemas.Delete, attrs{}, nil)
	machine := func(uid string) []schemas.Record {
		return []schemas.Record{{Address: replacing.Address, ID: "id", Attrs: attrs{"uid": str(uid)}}}
	}
	replace, target := Header{Replace: []string{address}}, Header{Targets: []string{address}}
	for name, test := range map[string]struct {
		header          Header
		change          *planner.Change
		targeted, begun bool
		records         []schemas.Record
		want            string // the targets, the replacements, and whether all is done
	}{
		"not begun":          {replace, replacing, false, false, nil, "[] [gce_instance.x] false"},
		"not replaced yet":   {replace, replacing, false, true, machine("old"), "[] [gce_instance.x] false"},
		"replaced":           {replace, replacing, false, true, machine("new"), "[] [] false"},
		"replaced, targeted": {replace, replacing, true, true, machine("new"), "[gce_instance.x] [] false"},
		"to be made again":   {target, replacing, true, true, nil, "[gce_instance.x] [] false"},
		"not deleted yet":    {target, deleting, true, true, machine("old"), "[gce_instance.x] [] false"},
		"deleted":            {target, deleting, true, true, nil, "[] [] true"},
	} {
		plan := planOf(test.change)
		plan.Targeted = test.targeted
		options, done := (&File{test.header, report.NewReview(plan, "demo", "")}).Options(test.records, test.begun)
		if got := fmt.Sprint(options.Targets, options.Replace, done); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAnApplyNeedsTheVariablesOfItsPlan(t *testing.T) {
	kept := Variables{Values: map[string]json.RawMessage{"size": []byte(`{"a": 1}`)}, Withheld: []string{"password"}}
	for given, want := range map[string]string{
		`{"password": null, "size": {"a":1.0}}`: "<nil>",
		`{"password": null, "size": {"a": 2}}`:  `another value of the variable "size"`,
		`{"size": {"a": 1}}`:                    "set SLIPWAY_VAR_password",
	} {
		var values map[string]json.RawMessage
		must(t, json.Unmarshal([]byte(given), &values))
		if err := kept.Check(values); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", given, err, want)
		}
	}
}

func TestOutputsArePromised(t *testing.T) {
	creates := func(v schemas.Value) *planner.Plan {
		return &planner.Plan{Outputs: []planner.OutputChange{{Name: "o", Action: schemas.Create, After: v}}}
	}
	one, two := schemas.Int(1), schemas.Int(2)
	for _, test := range []struct {
		promised, now *planner.Plan
		want          string
	}{
		{creates(one), creates(one), "[]"},
		{creates(schemas.Unknown{}), creates(one), "[]"},
		{creates(one), creates(two), "[output.o: would become 2, but the saved plan has 1]"},
		{creates(one), creates(schemas.NewSecret(two)), "[output.o: differs from the saved plan]"},
		{planOf(nil), creates(one), "[output.o: would become 1, but the saved plan has unset]"},
		{creates(one), planOf(nil), "[output.o: the saved plan would create it, but the spec no longer has it]"},
	} {
		file, err := Decode(encoded(t, test.promised))
		must(t, err)
		if got := fmt.Sprint(file.Check(test.now, false).Differences); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}

func TestHowAnUnknownValueIsComputedIsPromised(t *testing.T) {
	// The sample stands for what the expression gives for a made-up address.
	computing := func(sample string) *planner.Plan {
		c := change(kinds.FirewallKind, schemas.Create, nil, attrs{"description": schemas.Unknown{}})
		call := &schemas.Call{}
		call.Sketch = func() schemas.Sketch { return schemas.Sketch{Samples: sample} }
		c.Resource = &schemas.Resource{Attrs: attrs{"description": call}}
		return planOf(c)
	}
	plan := computing("HTTP://10.0.0.2")
	file := &File{Header{Late: LateDigests(plan)}, report.NewReview(plan, "demo", "")}
	if v := file.Check(plan, false); v.Differences != nil {
		t.Error(v)
	}
	if v := file.Check(computing("FTP://10.0.0.2"), false); !strings.Contains(fmt.Sprint(v), "another expression") {
		t.Error(v)
	}
}

func TestPendingListsWhatAPlanWouldDo(t *testing.T) {
	plan := &planner.Plan{Changes: []*planner.Change{
		change(kinds.DiskKind, schemas.NoOp, attrs{}, attrs{}),
		change(kinds.InstanceKind, schemas.Delete, attrs{}, nil),
	}}
	if got, want := fmt.Sprint(Pending(plan)), "[gce_instance.x: a new plan would delete it]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
