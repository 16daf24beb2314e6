package engine_test

import (
	"os"
	"testing"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestOutReplacesNoInputAndNoState(t *testing.T) {
	w := newWorld(t, demo, webRule, `output "about" { value = file("about.txt") }`)
	w.write("about.txt", "text")
	w.write("empty.vars", "")
	w.options.Vars = []spec.Var{{File: "empty.vars"}}
	w.must(w.apply(approved))
	w.must(os.Symlink(w.stateDir(), w.path("link")))
	for out, why := range map[string]string{
		".slipway":                              "is not a regular file",
		"new.HCL":                               "would be taken for part of a spec",
		"about.txt":                             "is read by the spec",
		w.path("empty.vars"):                    "is read by the spec",
		".slipway/demo-project/demo/state.json": "is where state is kept",
		".slipway/demo-project/other/plan.json": "is where state is kept",
		"link/state.json":                       "is where state is kept",
		"link/../demo/state.json":               "is where state is kept",
	} {
		w.fails(w.plan(engine.PlanOptions{Out: out}), "--out: "+out+" "+why)
	}
	w.must(w.plan(engine.PlanOptions{Out: "plan.json"}))
}

func TestOutMayShareAFolderWithState(t *testing.T) {
	w := newWorld(t, demo, webRule, `state "local" { path = "kept" }`)
	w.must(w.apply(approved))
	w.must(w.plan(engine.PlanOptions{Out: "kept/plan.json"}))
	w.fails(w.plan(engine.PlanOptions{Out: "kept/state.json"}), "is where state is kept")
	w.fails(w.session().CheckOut("kept/state.json"), "is where state is kept") // with no spec loaded
}

func TestPathLeadsOnFromTheSpecsFolder(t *testing.T) {
	for _, c := range []struct{ dir, path, want string }{
		{"", "plan.json", "plan.json"},
		{".", "plan.json", "plan.json"},
		{"prod", "/plan.json", "/plan.json"},
		{"prod", "link/../plan.json", "prod/link/../plan.json"},
	} {
		if got := engine.Path(c.dir, c.path); got != c.want {
			t.Errorf("Path(%q, %q) = %q, want %q", c.dir, c.path, got, c.want)
		}
	}
}
