package engine_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/state"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// drifts fails unless a check has this exit code and these findings.
func (w *world) drifts(options engine.DriftOptions, exitCode int, want ...string) {
	w.Helper()
	r := w.session().Drift(w.Context(), options)
	var got []string
	for _, finding := range r.Findings {
		got = append(got, string(finding.Kind)+" "+finding.Name)
	}
	w.equal(got, want)
	w.equal(r.ExitCode(), exitCode)
}

func TestDriftTellsHandEditsFromAnUnappliedSpec(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	serial := w.state().Serial
	w.drifts(engine.DriftOptions{}, 0)

	w.spec(demo, webRule, sshRule)
	w.drifts(engine.DriftOptions{}, 0, "unapplied demo-ssh")
	w.drifts(engine.DriftOptions{FailOn: []drift.Kind{drift.Unapplied}}, 2, "unapplied demo-ssh")

	w.spec(demo, webRule)
	w.byHand(http.MethodPatch, "firewalls/demo-web", `{"sourceRanges": ["0.0.0.0/0"]}`)
	w.drifts(engine.DriftOptions{}, 2, "changed demo-web")
	w.drifts(engine.DriftOptions{Ignore: []string{"gce_firewall.web"}}, 0)
	w.equal(w.state().Serial, serial)
}

func TestAnApplyAtWorkIsNotDrift(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	w.byHand(http.MethodDelete, "firewalls/demo-web", "")
	interrupted := func(why string) {
		t.Helper()
		r := w.session().Drift(w.Context(), engine.DriftOptions{})
		w.equal([]any{r.Applying, r.ExitCode(), strings.Contains(r.Findings[0].Detail, why)}, []any{true, 0, true})
	}
	store := w.lock(state.Folder(w.stateDir()))
	interrupted("state is locked by")
	w.must(store.Close())

	w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/routes$", Times: 1, Before: func() {
		if err := w.apply(approved); err != nil {
			t.Error(err)
		}
	}})
	interrupted("an apply changed state during the check")
}

func TestDriftReportsABrokenSpecUnderTheClustersName(t *testing.T) {
	w := newWorld(t, demo, broken)
	r := w.session().Drift(w.Context(), engine.DriftOptions{})
	w.equal([]any{r.Cluster, r.Project, r.ExitCode()}, []any{"demo", project, 1})
	w.equal(strings.Contains(r.Findings[0].Detail, "the spec has errors"), true)
}
