package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/schemas"
)

// A user's strings that read like the texts that stand for an unknown and for a sensitive value.
const likeUnknown, likeSecret schemas.String = "(known after apply)", "(sensitive value)"

func describing(before, after schemas.Value) *planner.Plan {
	c := edit(schemas.Update, "firewall.web", "web", web, schemas.Attrs{"description": after})
	c.Before["description"] = before
	return planOf(c)
}

func TestAUsersTextIsNeverTakenForAnUnknownOrASecret(t *testing.T) {
	const words, lines = string(likeUnknown), str("a\nb\n")
	for name, test := range map[string]struct {
		before, after schemas.Value
		// shown is in the text and in Markdown, with single spaces. The others are in JSON.
		shown, value, flags string
	}{
		"like an unknown": {
			str("a"), likeUnknown, `description: a -> "(known after apply)"`,
			`"description":"(known after apply)"`, `"after_unknown":{"allow"`,
		},
		"like a secret": {
			str("a"), likeSecret, `description: a -> "(sensitive value)"`,
			`"description":"(sensitive value)"`, `"after_sensitive":{"allow":[{"ports":[false,false]}],"source`,
		},
		"becomes unknown": {
			likeUnknown, schemas.Unknown{}, `description: "(known after apply)" -> (known after apply)`,
			`"description":"(known after apply)"`, `"description":true`,
		},
		"a whole document": {
			lines, likeUnknown + "\n", "description: - a - b + (known after apply)",
			`"description":"(known after apply)\n"`, `"after_unknown":{"allow"`,
		},
		"a document that is unknown but for its last newline": {
			lines, schemas.WithGaps(schemas.Gap + "\n"), "description: (known after apply)",
			`"description":"a\nb\n"`, `"description":true`,
		},
		"a gap takes its place": {
			str("A: " + words + "\nB: 1\n"), schemas.WithGaps("A: " + schemas.Gap + "\nB: 2\n"),
			"- A: " + words + " - B: 1 + A: " + words + " + B: 2", `"description":"A: ` + words, `"description":true`,
		},
		"beside a gap": {
			str("A: " + words + "\nB: 1\n"), schemas.WithGaps("A: " + words + "\nB: " + schemas.Gap + "\n"),
			"description: A: " + words + " - B: 1 + B: " + words, `"description":"A: ` + words, `"description":true`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := describing(test.before, test.after)
			for _, got := range []string{text(t, plan, Style{}), markdown(t, reviewOf(plan), CommentSize)} {
				wantParts(t, strings.Join(strings.Fields(got), " "), test.shown)
			}
			wantParts(t, jsonText(t, plan), test.value, test.flags)

			var file strings.Builder
			check(t, reviewOf(plan).Save(&file, []byte("{}")))
			restored, err := Load([]byte(file.String()))
			check(t, err)
			if diff := cmp.Diff(plan.Changes[0].After, restored.Plan.Changes[0].After); diff != "" {
				t.Errorf("after saving (-want +got):\n%s", diff)
			}
		})
	}
}

func TestDriftShowsWhatTookThePlaceOfSuchAText(t *testing.T) {
	r := driftReport(drift.Finding{Kind: drift.Changed, Severity: drift.Medium, Name: "a", Fields: []drift.Field{
		{Path: "x", Before: likeSecret, After: str("edited")},
		{Path: "y", Before: likeUnknown, After: likeSecret},
	}})
	var out strings.Builder
	check(t, DriftText(&out, r, Style{}))
	check(t, DriftJSON(&out, r))
	wantParts(t, out.String(),
		`x: "(sensitive value)" -> edited`, `y: "(known after apply)" -> "(sensitive value)"`, `"after": "edited"`)
}

func TestContrastTellsAGapFromSuchAText(t *testing.T) {
	got, _ := Contrast(schemas.WithGaps("A: "+schemas.Gap+"\n"), "A: "+likeUnknown+"\n")
	if want := `a text with the line "A: (known after apply)"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
