package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func markdown(t *testing.T, review *Review, size int) string {
	t.Helper()
	var out strings.Builder
	check(t, review.Markdown(&out, size, false))
	return out.String()
}

// rendered lets raw HTML through, as a forge does.
func rendered(t *testing.T, source string) string {
	t.Helper()
	var out strings.Builder
	check(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).
		Convert([]byte(source), &out))
	return out.String()
}

func reviewOf(plan *planner.Plan) *Review {
	plan.Project = "p"
	return NewReview(plan, "demo", "0.1.0")
}

func TestMarkdownOfAnEdit(t *testing.T) {
	plan := editedCluster()
	plan.Changes[2].Resource = &schemas.Resource{
		Place: schemas.Place{DependsOn: []schemas.Address{plan.Changes[0].Address}},
	}
	golden(t, "edit.md", markdown(t, reviewOf(plan), CommentSize))
}

func planSaying(text string) *planner.Plan {
	c := edit(schemas.Replace, text, "web", web, schemas.Attrs{
		"description": str(text), "source_ranges": list{str("0.0.0.0/0")}, "labels": object{text: str(text)},
	})
	c.Address.Key, c.Reason, c.Loses, c.Blocked, c.Notes = text, text, text, text, []string{text}
	c.Risks = []schemas.Risk{{Code: text, Text: text}}
	plan := planOf(c, create(text, "m", kinds.Grant{Role: text, Principal: text}))
	plan.Notes, plan.Project = []planner.Note{{Text: text}}, text
	plan.Outputs = []planner.OutputChange{{Name: text, Action: schemas.Create, After: str(text)}}
	return plan
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	code, tags := regexp.MustCompile(`<code[^>]*>[^<]*</code>`), regexp.MustCompile(`<[^>]*>`)
	outside := func(text string) string {
		return code.ReplaceAllString(rendered(t, markdown(t, NewReview(planSaying(text), text, ""), CommentSize)), "")
	}
	want := tags.FindAllString(outside("plain"), -1)
	for _, text := range []string{
		"`x1", "x1`", "a `` x1 ` b", "\n```\n# x1\n", "\n````````\nx1", "~~~\nx1",
		"</code></summary></details><img src=x1>", "<!-- x1", "@x1 @team/x1",
		"[x1](https://example.test)", "www.x1.test", "#1 x1 | b", "**x1** _x1_", "\x1b[31mx1\u202e", "\n/merge x1",
		`x1\`, "x1\r\n\r\n- a", `x1"]-->b`,
		"&lt;x1&gt;", "$x1$ :x1:", strings.Repeat("é`x1", 300),
	} {
		got := outside(text)
		if diff := cmp.Diff(want, tags.FindAllString(got, -1)); diff != "" || strings.Contains(got, "x1") {
			t.Errorf("%q broke out:\n%s\n%s", text, diff, got)
		}
		source := markdown(t, reviewOf(planSaying(text)), CommentSize)
		box := regexp.MustCompile(`(?m)^  b0\["[\pL\w#;./ -]+<br>[\w, ]+"\]:::goes$`)
		if strings.ContainsAny(source, "\x1b\r\u202e") || strings.Contains(source, "\n/") || !box.MatchString(source) {
			t.Errorf("%q gave:\n%s", text, source)
		}
	}
}

func TestMarkdownFitsAndAccountsForEveryDeletion(t *testing.T) {
	for _, deletions := range []int{1, 400} {
		plan := planOf()
		for i := range 800 + deletions {
			action := schemas.Update
			if i >= 200 && i < 200+deletions {
				action = schemas.Delete
			}
			name := "rule" + strconv.Itoa(i)
			plan.Changes = append(plan.Changes, edit(action, "firewall."+name[:5], name, web,
				schemas.Attrs{"source_ranges": list{str("0.0.0.0/0")}, "description": str("````")}))
			plan.Notes = append(plan.Notes, planner.Note{Text: name})
		}
		review := reviewOf(plan)
		for _, size := range []int{LeastSize, 2345, 5000, 32768, CommentSize} {
			got := markdown(t, review, size)
			page := rendered(t, got)
			if len(got) > size || strings.Count(page, "<details>") != strings.Count(page, "</details>") {
				t.Fatalf("%d bytes of %d:\n%s", len(got), size, got)
			}
			wantParts(t, page, "<li><strong>delete</strong> <code>gce_firewall.rule200</code>", "internet-ingress",
				"<strong>Left out to fit:</strong>")
			if rest := deletions - strings.Count(got, "**delete**"); rest > 0 {
				wantParts(t, got, fmt.Sprintf("%d of the destructive changes", rest))
			}
		}
	}
}

func TestAHugeChangeLeavesRoomForTheOthers(t *testing.T) {
	huge := edit(schemas.Update, "firewall.a", "a", web,
		schemas.Attrs{"description": str(strings.Repeat("line\n", 20000))})
	got := markdown(t, reviewOf(planOf(huge,
		edit(schemas.Update, "firewall.b", "b", web, schemas.Attrs{"logging": schemas.Bool(true)}))), CommentSize)
	wantParts(t, got, "gce_firewall.a", "logging: true", "all but the first line of 1 change.")
}

func TestRisksAreFoldedByCodeAndBlock(t *testing.T) {
	plan := planOf()
	for i := range 20 {
		plan.Changes = append(plan.Changes,
			edit(schemas.Delete, "firewall.b"+strconv.Itoa(i/2), "r"+strconv.Itoa(i), web, nil))
	}
	got := text(t, plan, Style{})
	wantParts(t, got, "r0: is deleted; and 1 other in firewall.b0\n", "r8: is deleted; and 11 others, in 6 blocks\n")
	if !strings.HasPrefix(got, "Risks:\n") || strings.Count(text(t, plan, Style{Verbose: true}), "is deleted") != 20 {
		t.Error(got)
	}
}

func TestRoutineRisksTakeOneLine(t *testing.T) {
	plan := planOf(edit(schemas.Delete, "firewall.web", "web", web, nil))
	for i := range 9 {
		plan.Changes = append(plan.Changes,
			create("addon.a"+strconv.Itoa(i), "a", kinds.Grant{Role: "r", Principal: "m"}))
	}
	wantParts(t, text(t, plan, Style{}), "is deleted\n  low     9 iam-grant in 9 blocks; --full lists them\n\n")
	wantParts(t, markdown(t, reviewOf(plan), CommentSize), "- Low: 9 iam-grant in 9 blocks")
}

func TestImportsAndRefusalsAreShown(t *testing.T) {
	plan := importing()
	wantParts(t, text(t, plan, Style{}), "imported from projects/p/global/firewalls/demo-web",
		"1 object will be imported.", "REFUSED: it is protected")
	wantParts(t, markdown(t, reviewOf(plan), CommentSize), "1 object will be imported.",
		"**Apply will refuse this:** it is protected")
	wantParts(t, jsonText(t, plan), `"applyable":false`, `"code":"blocked"`)
	if id := parse(t, plan).ResourceChanges[0].Change.Importing.ID; id != plan.Changes[0].BeforeID {
		t.Errorf("imports %q", id)
	}
}

func importing() *planner.Plan {
	adopted, kept := edit(schemas.NoOp, "firewall.web", "web", web, nil), edit(schemas.Delete, "firewall.old",
		"old", web, nil)
	adopted.Imported, kept.Blocked = true, "it is protected"
	return planOf(adopted, kept)
}

func TestARestoredPlanRendersAsItDid(t *testing.T) {
	secrets := planOf(edit(schemas.Update, "manifest.m", "m",
		kinds.Object{Manifest: manifest("Pod", "a", object{"v": list{str("hunter1"), nil, schemas.Float(1.5)}})},
		schemas.Attrs{
			"manifest": manifest("Pod", "a",
				object{"v": list{schemas.NewSecret(str("hunter2")), schemas.WithGaps("a" + schemas.Gap)}}),
		}))
	secrets.Outputs = []planner.OutputChange{
		{Name: "o", Action: schemas.Update, Before: str("hunter1"), After: schemas.NewSecret(str("hunter2"))},
	}
	all := func(r *Review) string {
		var out strings.Builder
		check(t, r.Text(&out, Style{}))
		check(t, r.Text(&out, Style{Verbose: true}))
		check(t, r.JSON(&out))
		return out.String() + markdown(t, r, CommentSize)
	}
	for _, plan := range []*planner.Plan{
		planOf(), newCluster(), editedCluster(), importing(), secrets, planSaying("\x1b`\n"),
	} {
		var file strings.Builder
		review := reviewOf(plan)
		check(t, review.Save(&file, []byte("{}")))
		restored, err := Load([]byte(file.String()))
		check(t, err)
		if diff := cmp.Diff(all(review), all(restored)); diff != "" || strings.Contains(file.String(), "hunter") {
			t.Errorf("%s\n%s", diff, file.String())
		}
	}
}
