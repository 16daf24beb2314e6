package report

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%s", part, got)
		}
	}
}

func TestPlanOfANewCluster(t *testing.T) { golden(t, "create.txt", text(t, newCluster(), Style{})) }

func TestPlanOfAnEdit(t *testing.T) { golden(t, "edit.txt", text(t, editedCluster(), Style{})) }

func TestEmptyPlanKeepsItsNotes(t *testing.T) {
	plan := planOf(edit(schemas.NoOp, "firewall.web", "web", web, nil))
	if got := text(t, plan, Style{}); got != "No changes.\n" {
		t.Errorf("got %q", got)
	}
	plan.Targeted, plan.Notes = true, []planner.Note{{Text: "mind this"}}
	wantParts(t, text(t, plan, Style{}), "  mind this\n", "targeted", "\nNo changes.\n")
}

func TestVerboseFoldsNothingButPEM(t *testing.T) {
	got := text(t, newCluster(), Style{Verbose: true}) + text(t, editedCluster(), Style{Verbose: true})
	wantParts(t, got, "#!/bin/sh", "timeout: \"5m\"", "metadata.same: x", `old["Service/d"]`)
	if unwanted := regexp.MustCompile(`unchanged line|BEGIN|LS0t`).FindString(got); unwanted != "" {
		t.Errorf("%q in:\n%s", unwanted, got)
	}
}

func TestColorAddsNothingButColor(t *testing.T) {
	colored, bare := text(t, editedCluster(), Style{Color: true}), text(t, editedCluster(), Style{})
	if colored == bare || regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(colored, "") != bare {
		t.Errorf("got %q", colored)
	}
}

func TestANarrowTerminalWrapsSentencesAndLosesNoWord(t *testing.T) {
	golden(t, "narrow.txt", text(t, editedCluster(), Style{Width: 60}))
	for _, plan := range []*planner.Plan{newCluster(), editedCluster()} {
		want := strings.Fields(text(t, plan, Style{}))
		for _, width := range []int{1, 20, 80} {
			if got := strings.Fields(text(t, plan, Style{Width: width})); !slices.Equal(got, want) {
				t.Errorf("at %d columns the words are %q, want %q", width, got, want)
			}
		}
	}
}

func TestEveryKindRendersWithUnknownAttributes(t *testing.T) {
	for _, kind := range kinds.All() {
		c := &planner.Change{
			Address: schemas.Address{Type: kind.Type, Name: "x"}, Kind: kind, Action: schemas.Create,
			After: schemas.Attrs{},
		}
		for _, attribute := range kind.Attributes {
			c.After[attribute.Name] = schemas.Unknown{}
		}
		wantParts(t, text(t, planOf(c), Style{}), "+ "+kind.Type+".x")
	}
}

func TestNoChangeIsInvisible(t *testing.T) {
	for _, test := range []struct {
		before, after schemas.Value
		want          string
	}{
		{str("a\nb\n"), str("a\nb"), "differs only in white space"},
		{str("a\nb\n"), str("a\r\nb\n"), `+ a\r`},
		{str("a\nb\n"), schemas.Unknown{}, "~ description: (known after apply)"},
		{str("1"), schemas.Int(1), `"1" -> 1`},
		{object{}, nil, "- description: {}"},
		{list{str("a"), str(strings.Repeat("b", 90))}, list{str(strings.Repeat("b", 90))}, "- - a\n"},
	} {
		c := edit(schemas.Update, "b", "web", web, schemas.Attrs{"description": test.after})
		c.Before["description"] = test.before
		wantParts(t, text(t, planOf(c), Style{}), test.want)
	}
}

func TestAttributeThatForcesReplacementIsShownThoughItIsTheSame(t *testing.T) {
	c := edit(schemas.Replace, "b", "web", kinds.Firewall{Network: "net"}, nil)
	c.ReplacePaths = [][]string{{"network"}}
	wantParts(t, text(t, planOf(c), Style{}), "network: net  # forces replacement")
}

func TestOnlyPEMIsAbbreviated(t *testing.T) {
	for _, text := range []string{strings.ReplaceAll(caPEM, "\n", "\n    "), strings.ReplaceAll(caPEM, "\n", `\n`)} {
		if got := abbreviate("ca: " + text); !strings.HasPrefix(got, "ca: (certificate CN=demo-ca") ||
			strings.Contains(got, "END") {
			t.Errorf("got %q", got)
		}
	}
	for _, text := range []string{
		"-----BEGIN CERTIFICATE-----\necho hidden\n-----END CERTIFICATE-----",
		base64.StdEncoding.EncodeToString([]byte(caPEM + "echo hidden\n")),
	} {
		if got := abbreviate(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestSecretsAreMaskedOnBothSides(t *testing.T) {
	secret := schemas.NewSecret
	env := func(name string, value schemas.Value) object {
		return object{"name": str(name), "value": value}
	}
	for name, test := range map[string]struct {
		before, after schemas.Value
		changed       bool
	}{
		"same":            {secret(str("hunter1")), secret(str("hunter1")), false},
		"from state":      {schemas.Secret{}, secret(str("hunter1")), false},
		"only now marked": {str("hunter1"), secret(str("hunter1")), false},
		"changed":         {secret(str("hunter1")), secret(str("hunter2")), true},
		"clear before":    {str("hunter1\nhunter1\n"), secret(str("hunter2")), true},
		"clear after":     {schemas.Secret{}, str("hunter2"), true},
		"whole tree":      {object{"hunter1": str("hunter1")}, secret(object{"a": str("hunter2")}), true},
		"other shape":     {str("hunter1"), object{"a": secret(str("hunter2"))}, false}, // the shapes show it
		"preview":         {secret(str("hunter1")), schemas.WithGaps("hunter2 " + schemas.Gap), false},
		"shifted item":    {list{str("hunter1")}, list{str("-v"), secret(str("hunter2"))}, true},
		"shifted variable": {
			list{env("A", str("hunter1"))}, list{env("B", str("x")), env("A", secret(str("hunter1")))}, false,
		},
		"renamed variable": {list{env("A", str("hunter1"))}, list{env("B", secret(str("hunter2")))}, true},
	} {
		t.Run(name, func(t *testing.T) {
			c := edit(schemas.Update, "manifest.m", "m",
				kinds.Object{Manifest: manifest("Pod", "a", object{"v": test.before})},
				schemas.Attrs{"manifest": manifest("Pod", "b", object{"v": test.after})})
			plan := planOf(c)
			plan.Drift = []planner.Drift{{Address: c.Address, Kind: c.Kind, Recorded: c.Before, Live: c.After}}
			plan.Outputs = []planner.OutputChange{
				{Name: "o", Action: schemas.Update, Before: test.before, After: test.after},
			}
			got := text(t, plan, Style{Verbose: true}) + jsonText(t, plan)
			if strings.Contains(got, "hunter") || strings.Contains(got, "sensitive value, changed") != test.changed {
				t.Error(got)
			}
			wantParts(t, got, "(sensitive value")
		})
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "x\x1b[2J\r\u202e\u009b\x7f\u2028\xff\nFORGED\n"
	c := edit(schemas.Replace, hostile, hostile, kinds.Firewall{Name: hostile}, schemas.Attrs{
		"description": str(hostile), "target_tags": list{str(hostile)}, hostile: object{hostile: str(hostile)},
	})
	c.Address.Key, c.MovedFrom, c.Reason, c.Loses, c.Notes = hostile, c.Address, hostile, hostile, []string{hostile}
	plan := planOf(c, create("firewall.f", "f", kinds.Firewall{Name: hostile, SourceTags: []string{hostile}}),
		create("manifest.m", "m", kinds.Object{Manifest: manifest(hostile, hostile, object{hostile: str(hostile)})}))
	plan.Notes = []planner.Note{{Address: c.Address, Text: hostile}}
	plan.Outputs = []planner.OutputChange{{Name: hostile, Action: schemas.Create, After: str(hostile)}}

	var out strings.Builder
	out.WriteString(text(t, plan, Style{}) + jsonText(t, plan) + Value(object{hostile: list{str(hostile)}}))
	check(t, Record(&out, schemas.Record{Address: c.Address, ID: hostile, Attrs: c.After}, Style{}))
	for _, format := range []string{"dot", "mermaid"} {
		check(t, Graph(&out, []GraphNode{{Address: c.Address, Block: hostile}}, format))
	}
	progress := NewProgress(&out, 1, false, nil, Style{})
	for phase := range apply.Skipped {
		progress.Event(apply.Event{Address: c.Address, Action: schemas.Create, Phase: phase, Text: hostile})
	}
	progress.Close()
	if bad := regexp.MustCompile(`[^ -~\n\x{fffd}]|\nFORGED`).FindString(out.String()); bad != "" {
		t.Errorf("%q in:\n%s", bad, out.String())
	}
	if got, want := Clean("é\t"+hostile), "é\t"+`x\x1b[2J\r\u202e\u009b\x7f\u2028\xff`+"\nFORGED\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRecord(t *testing.T) {
	issued := ci
	issued.CertPEM = caPEM
	var out strings.Builder
	check(t, Record(&out, schemas.Record{
		Address: schemas.Address{Type: "pki_certificate", Name: "ci"}, ID: "projects/p/secrets/ci",
		Attrs:   schemas.Encode(issued),
		Place:   schemas.Place{Block: "certificate.ci", DependsOn: []schemas.Address{schemas.Group("network")}},
		Pending: &schemas.Intent{Action: schemas.Create, RequestID: "r1"},
	}, Style{}))
	golden(t, "record.txt", out.String())
}

func TestValue(t *testing.T) {
	for want, v := range map[string]schemas.Value{
		`"a\nb"`:                     str("a\nb"),
		"<<EOT\n" + caPEM + "EOT":    str(caPEM),
		"<<EOT_\nEOT\n\\x1b\nEOT_":   str("EOT\n\x1b\n"),
		schemas.SecretText:           schemas.NewSecret(str("hunter2")),
		"[\n  1,\n  null,\n  [],\n]": list{schemas.Int(1), nil, list{}},
		"{\n  \"a b\" = 1.5\n  c = {\n    d = true\n  }\n}": object{
			"a b": schemas.Float(1.5), "c": object{"d": schemas.Bool(true)},
		},
	} {
		if got := Value(v); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestGraphDrawsOnlyTheGroupsThatAreNeeded(t *testing.T) {
	network := schemas.Address{Type: "gce_network", Name: "main"}
	nodes := []GraphNode{
		{
			Address: schemas.Address{Type: "gce_instance", Name: "vm"}, Block: "instance.vm",
			DependsOn: []schemas.Address{schemas.Group("rules"), schemas.Group("network")},
		},
		{Address: network, Block: "network", Groups: []schemas.Address{schemas.Group("unused")}},
		{
			Address: schemas.Address{Type: "gce_firewall", Name: "web", Key: "<a>"}, Block: "firewall.web",
			DependsOn: []schemas.Address{network, network}, Groups: []schemas.Address{schemas.Group("rules")},
		},
	}
	for _, format := range []string{"dot", "mermaid"} {
		var out strings.Builder
		check(t, Graph(&out, nodes, format))
		golden(t, "graph."+format, out.String())
	}
	if Graph(nil, nodes, "svg") == nil {
		t.Error("an unknown format was accepted")
	}
}

func TestAnObjectWithASecretThatWasDeletedOutsideIsShownAsDeleted(t *testing.T) {
	c := create("manifest.m", "m", kinds.Object{Manifest: manifest("Secret", "a", object{"data": schemas.Secret{}})})
	plan := planOf()
	plan.Drift = []planner.Drift{{Address: c.Address, Kind: c.Kind, ID: c.AfterID, Recorded: c.After}}
	wantParts(t, text(t, plan, Style{}), `- kubernetes_object.m["Secret/a"]  deleted`)
	wantParts(t, jsonText(t, plan), `"actions":["delete"]`)
}
