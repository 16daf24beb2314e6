package saved

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

type (
	attrs  = schemas.Attrs
	object = schemas.Map
	str    = schemas.String
)

func change(kind *schemas.Kind, action schemas.Action, before, after attrs) *planner.Change {
	c := &planner.Change{
		Address: schemas.Address{Type: kind.Type, Name: "x"}, Kind: kind, Action: action, Before: before, After: after,
	}
	if before != nil {
		c.BeforeID = "id"
	}
	return c
}

func encoded(t *testing.T, plan *planner.Plan) []byte {
	t.Helper()
	data, err := (&File{Header{ID: "id", Time: time.Unix(1, 0)}, report.NewReview(plan, "demo", "")}).Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func verdict(t *testing.T, promised *planner.Plan, now *planner.Change, resuming bool) Verdict {
	t.Helper()
	file, err := Decode(encoded(t, promised))
	if err != nil {
		t.Fatal(err)
	}
	return file.Check(planOf(now), resuming)
}

func planOf(c *planner.Change) *planner.Plan {
	if c == nil {
		return &planner.Plan{}
	}
	return &planner.Plan{Changes: []*planner.Change{c}}
}

func TestThePromise(t *testing.T) {
	const noOp, create, update = schemas.NoOp, schemas.Create, schemas.Update
	const replace, remove = schemas.Replace, schemas.Delete
	rule := func(action schemas.Action, before, after attrs) *planner.Change {
		return change(kinds.FirewallKind, action, before, after)
	}
	old, wanted := attrs{"description": str("a"), "priority": schemas.Int(1)}, attrs{
		"description": str("b"), "priority": schemas.Int(2),
	}
	half, edited := attrs{"description": str("b"), "priority": schemas.Int(1)}, attrs{
		"description": str("a"), "priority": schemas.Int(9),
	}
	text := func(v schemas.Value) *planner.Change { return rule(create, nil, attrs{"description": v}) }
	env := schemas.WithGaps("A: '" + schemas.Gap + "'\nB: '1'\n")
	ranges := func(items ...schemas.Value) *planner.Change {
		return rule(create, nil, attrs{"source_ranges": schemas.List(items)})
	}
	literal := ranges(str("0.0.0.0/0"))
	literal.Resource = &schemas.Resource{Attrs: literal.After}
	group := func(action schemas.Action, autoscaled bool, before, after int64) *planner.Change {
		return change(kinds.ManagedGroupKind, action,
			attrs{"autoscaled": schemas.Bool(autoscaled), "size": schemas.Int(before)}, attrs{
				"autoscaled": schemas.Bool(autoscaled), "size": schemas.Int(after),
			})
	}
	secret := func(value string) attrs { return attrs{"description": schemas.NewSecret(str(value))} }

	for name, test := range map[string]struct {
		promised, now *planner.Change
		resuming      bool
		want          string
	}{
		"the same": {rule(update, old, wanted), rule(update, old, wanted), false, ""},
		"done":     {rule(update, old, wanted), rule(noOp, wanted, wanted), false, ""},
		"deleted":  {rule(remove, old, nil), nil, false, ""},
		"a hand edit": {
			rule(update, old, wanted), rule(update, edited, wanted), false, "priority is now 9, but was 1",
		},
		"an edit after a kill": {rule(update, old, wanted), rule(update, edited, wanted), true, "priority is now 9"},
		"an edit of what goes": {rule(remove, old, nil), rule(remove, edited, nil), true, "priority is now 9"},
		"an edit of what stays": {
			rule(noOp, old, old), rule(update, edited, old), false,
			"would leave it alone, but a new plan would update it",
		},
		"another spec": {
			rule(update, old, wanted), rule(update, old, half), false,
			"priority would become 1, but the saved plan has 2",
		},
		"the old spec":    {rule(update, old, wanted), rule(noOp, old, old), false, "description would become a"},
		"a new step":      {nil, rule(remove, old, nil), true, "a new plan would delete it"},
		"a block removed": {rule(create, nil, old), nil, false, "the spec no longer has it"},
		"a block put back": {
			rule(remove, old, nil), rule(noOp, old, old), false, "would delete it, but a new plan would leave it alone",
		},
		"half updated":         {rule(update, old, wanted), rule(update, half, wanted), true, ""},
		"half updated by hand": {rule(update, old, wanted), rule(update, half, wanted), false, "description is now b"},
		"half replaced":        {rule(replace, old, wanted), rule(create, nil, wanted), true, ""},
		"deleted by hand": {
			rule(replace, old, wanted), rule(create, nil, wanted), false, "a new plan would create it",
		},
		"a gap filled": {text(env), text(str("A: '10.0.0.2'\nB: '1'\n")), true, ""},
		"a line beside a gap": {
			text(env), text(schemas.WithGaps(strings.Replace(strings.Join(env.Known, schemas.Gap), "1", "2", 1))),
			false, `the line "B: '2'"`,
		},
		"a line in a gap": {text(env), text(str("A: 'x'\nA2: 'y'\nB: '1'\n")), true, "description would become"},
		"known no longer": {text(str("a")), text(schemas.Unknown{}), false, "would become (known after apply)"},
		"a set filled": {
			ranges(schemas.Unknown{}, str("1.0.0.0/8")), ranges(str("1.0.0.0/8"), str("9.0.0.1")), true, "",
		},
		"a set grown": {
			ranges(schemas.Unknown{}), ranges(str("1.0.0.0/8"), str("9.0.0.1")), true, "source_ranges would become",
		},
		"a literal in a gap": {ranges(schemas.Unknown{}), literal, false, "source_ranges would become [0.0.0.0/0]"},
		"autoscaled":         {group(noOp, true, 2, 2), group(update, true, 9, 5), false, ""},
		"resized by hand":    {group(noOp, false, 2, 2), group(update, false, 9, 2), false, "size is now 9"},
		"another secret": {
			rule(noOp, secret("hunter1"), secret("hunter1")), rule(update, secret("hunter1"), secret("hunter2")), false,
			"another sensitive value",
		},
		"a value now secret": {
			rule(update, old, wanted), rule(update, attrs{"description": str("hunter1")}, secret("b")), false,
			"description differs",
		},
	} {
		got := fmt.Sprint(verdict(t, planOf(test.promised), test.now, test.resuming).Differences)
		if !strings.Contains(got, test.want) || test.want == "" && got != "[]" || strings.Contains(got, "hunter") {
			t.Errorf("%s: got %s, want %q", name, got, test.want)
		}
	}
}

func TestASecretThatThePlanCouldNotReadIsWrittenOnlyIfThePlanSaidSo(t *testing.T) {
	wanted := attrs{
		"manifest": object{"type": str("Opaque"), "data": object{"a": schemas.NewSecret(str("x"))}}, "uid": str("1"),
	}
	promised := planOf(change(kinds.ObjectKind, schemas.NoOp, wanted, wanted))
	promised.Notes = []planner.Note{{Address: promised.Changes[0].Address, Topic: schemas.Skipped}}
	anew := maps.Clone(wanted)
	anew["uid"] = schemas.Unknown{}
	for _, now := range []*planner.Change{
		change(kinds.ObjectKind, schemas.Update, attrs{"manifest": object{"type": str("Opaque")}}, wanted),
		change(kinds.ObjectKind, schemas.Create, nil, anew),
	} {
		if v := verdict(t, promised, now, false); !strings.Contains(fmt.Sprint(v.Differences),
			"could not see that it differs") {
			t.Errorf("%s: %v", now.Action, v)
		}
		replacing := &planner.Plan{
			Changes: []*planner.Change{change(kinds.ObjectKind, schemas.Replace, wanted, anew)}, Notes: promised.Notes,
		}
		if v := verdict(t, replacing, now, false); v.Differences != nil ||
			!strings.Contains(fmt.Sprint(v.Sensitive), "manifest.data.a") {
			t.Errorf("%s, after --replace: %v", now.Action, v)
		}
		if verdict(t, &planner.Plan{Changes: promised.Changes}, now, false).Differences == nil {
			t.Errorf("%s is allowed for an object that was read", now.Action)
		}
	}
	if verdict(t, promised, change(kinds.ObjectKind, schemas.Update, wanted,
		attrs{"manifest": object{"type": str("tls")}}), false).Differences == nil {
		t.Error("another spec is allowed")
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	good := string(encoded(t, planOf(change(kinds.FirewallKind, schemas.Create, nil, attrs{}))))
	for text, want := range map[string]string{
		"":                 "is not a saved plan",
		`{"slipway": {}}`:  "is not a saved plan",
		good[:len(good)/2]: "is not a saved plan",
		`{"resource_changes": 7, "slipway": {"saved": {"format": 2}}}`: "has format 2",
		strings.Replace(good, `["create"]`, `[]`, 1):                   "not known actions",
		strings.ReplaceAll(good, "gce_firewall", "gce_new"):            "does not know its type",
	} {
		if _, err := Decode([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAVariableThatEndsInASecretIsWithheld(t *testing.T) {
	plan := planOf(change(kinds.ObjectKind, schemas.Create, nil, attrs{"manifest": object{
		"name": str("prod-db"), "data": schemas.NewSecret(object{"url": str("cHJvZDpodW50ZXIy")}), // prod:hunter2
	}}))
	exposure := spec.Exposure{
		Hidden: map[string][]string{"stage": {"manifest.db"}, "unmarked": {"manifest.db"}},
		Values: map[string]schemas.List{"manifest.db": {plan.Changes[0].After}},
	}
	given := map[string]json.RawMessage{
		"stage": []byte(`"prod"`), "size": []byte(`7`), "unmarked": []byte(`["prod", "hunter2"]`), "marked": nil,
	}
	if got := fmt.Sprintf("%s",
		KeepVariables(given, exposure, plan)); got != `{map[size:7 stage:"prod"] [marked unmarked]}` {
		t.Error(got)
	}
}
