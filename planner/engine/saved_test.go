package engine_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/saved"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// save makes a plan, and returns the options that apply it from its file.
func (w *world) save(options engine.PlanOptions) engine.ApplyOptions {
	w.Helper()
	planned, err := w.session().Plan(w.Context(), options)
	w.must(err)
	data, err := planned.Encode(w.Context())
	w.must(err)
	file, err := saved.Decode(data)
	w.must(err)
	return engine.ApplyOptions{Saved: file}
}

func TestASavedPlanCarriesItsOptionsAndVariables(t *testing.T) {
	w := newWorld(t, demo, sshRule, `variable "office" {}`,
		strings.Replace(webRule, `"198.51.100.0/24"`, "var.office", 1))
	w.options.Vars = []spec.Var{{Assignment: "office=192.0.2.0/24"}}
	var options engine.PlanOptions
	options.Targets = []string{"firewall.web"}
	plan := w.save(options)

	w.options.Vars = []spec.Var{{Assignment: "office=10.0.0.0/8"}}
	w.fails(w.apply(plan), "office")
	w.options.Vars = nil
	w.must(w.apply(plan))
	w.equal(w.rules(), []string{"demo-web"})
	w.equal(w.sandbox.Cloud.Firewalls()[0].SourceRanges[0].String(), "192.0.2.0/24")
}

func TestASavedPlanIsRefusedOnceItNoLongerHolds(t *testing.T) {
	w := newWorld(t, demo, webRule)
	plan := w.save(engine.PlanOptions{})
	w.spec(demo, webRule, sshRule)
	w.fails(w.apply(plan), "has changed since the plan was saved")
	w.fails(w.apply(plan), "gce_firewall.ssh")
	w.spec(demo, strings.Replace(webRule, "{", "{\n for_each = toset([for i in range(110) : \"r${i}\"])", 1))
	w.fails(w.apply(plan), "\nand 11 more")
	w.spec(strings.Replace(demo, `"demo"`, `"other"`, 1), webRule)
	w.fails(w.apply(plan), `the saved plan is for cluster "demo"`)
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))
}

func TestASavedPlanIsResumedButNotAppliedAgain(t *testing.T) {
	w := newWorld(t, demo, webRule)
	plan := w.save(engine.PlanOptions{})
	w.sandbox.Cloud.Inject(t,
		cloud.Fault{Method: http.MethodPost, Path: "/firewalls$", Status: http.StatusBadRequest, Times: 1})
	w.fails(w.apply(plan), "gce_firewall.web")
	w.says("Not finished: 1 created, 0 updated, 0 deleted, 1 failed")
	w.must(w.apply(plan))
	w.says("1 created")

	w.must(w.apply(plan))
	w.says("No changes")
	w.byHand(http.MethodDelete, "firewalls/demo-web", "")
	w.fails(w.apply(plan), "has been applied before")
	w.equal(w.rules(), []string(nil))
}

func TestASavedDestroyDestroys(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	w.must(w.apply(w.save(engine.PlanOptions{Options: destroy.Options})))
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))
}
