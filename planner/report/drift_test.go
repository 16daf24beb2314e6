package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/schemas"
)

func driftReport(findings ...drift.Finding) *drift.Report {
	return &drift.Report{Cluster: "demo", Project: "p", Time: time.Unix(1700000000, 0), Findings: findings}
}

func TestDriftInEachFormat(t *testing.T) {
	r := driftReport(
		drift.Finding{
			Kind: drift.Changed, Severity: drift.Critical, Name: "demo-web", Detail: "it is open to the internet",
			Address: schemas.Address{Type: "gce_firewall", Name: "web"},
			Fields: []drift.Field{
				{Path: "tags", After: schemas.Strings("a")},
				{Path: "script", Before: str("same\nold\n"), After: str("same\nnew\n")},
				{
					Path: "password", Before: schemas.NewSecret(str("hunter1")), After: str("hunter2"),
					Manager: "kubectl",
				},
			},
		},
		drift.Finding{Kind: drift.Unmanaged, Severity: drift.High, Name: "office", Detail: "<!channel>\n```\n@all"},
	)
	r.Ignored = 1
	var out strings.Builder
	check(t, DriftText(&out, r, Style{}))
	check(t, DriftMarkdown(&out, r))
	check(t, DriftJSON(&out, r))
	slack, err := DriftSlack(r)
	check(t, err)
	golden(t, "drift.txt", out.String()+string(slack)+"\n")

	out.Reset()
	check(t, DriftPrometheus(&out, r))
	const labels = `{cluster="demo",project="p"`
	wantParts(t, out.String(),
		"slipway_drift_findings"+labels+`,kind="changed",severity="critical"} 1`+"\n",
		"slipway_drift_findings"+labels+`,kind="deleted",severity="high"} 0`+"\n",
		"slipway_drift_exit_code"+labels+"} 2\n", "slipway_drift_last_run_timestamp_seconds"+labels+"} 1700000000\n")
}

func TestTheVerdictAgreesWithTheExitCode(t *testing.T) {
	applying := driftReport()
	applying.Interrupt("an apply is in progress")
	for want, r := range map[string]*drift.Report{
		"No drift in cluster demo.": driftReport(),
		"No drift in cluster demo: 1 unapplied.": driftReport(
			drift.Finding{Kind: drift.Unapplied}),
		"Drift in cluster demo: 1 deleted.": driftReport(
			drift.Finding{Kind: drift.Deleted}),
		"Could not check all of cluster demo: 1 unreadable.": driftReport(
			drift.Finding{Kind: drift.Unreadable}),
		"An apply was at work on cluster demo: check again when it has ended.": applying,
	} {
		if got := driftVerdict(r); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestManyFindingsWithOneCauseShareALineAndAMessageStaysShort(t *testing.T) {
	r := driftReport()
	for i := range 200 {
		r.Findings = append(r.Findings,
			drift.Finding{Kind: drift.Unreadable, Name: fmt.Sprint("hidden", i), Detail: "403"},
			drift.Finding{Kind: drift.Deleted, Name: fmt.Sprint("gone", i), Detail: "it was deleted outside Slipway"})
	}
	var out strings.Builder
	check(t, DriftText(&out, r, Style{}))
	wantParts(t, out.String(), "hidden0 and 199 more\n", "gone199\n")

	body, err := DriftSlack(r)
	check(t, err)
	var message struct{ Text string }
	check(t, json.Unmarshal(body, &message))
	if wantParts(t, message.Text, "more, which `slipway drift` lists"); len(message.Text) > 4000 {
		t.Errorf("the message has %d bytes", len(message.Text))
	}
}
