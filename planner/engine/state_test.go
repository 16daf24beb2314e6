package engine_test

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestALostStateIsNoticed(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	w.must(os.RemoveAll(w.stateDir()))
	for _, err := range []error{w.plan(engine.PlanOptions{}), w.apply(approved), w.apply(destroy)} {
		w.equal(errors.Is(err, cluster.ErrStale), true)
	}
	w.equal(w.session().Drift(w.Context(), engine.DriftOptions{}).ExitCode(), 1)
}

func TestAPlanThatAnApplyOvertakesIsMadeAgain(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	w.spec(demo, webRule, sshRule)
	s := w.session()
	connect := s.Connect
	overtake := sync.OnceValue(func() error { return w.apply(approved) })
	s.Connect = func(access kinds.Access) (engine.Providers, error) { // state has been read by now
		w.must(overtake())
		return connect(access)
	}
	planned, err := s.Plan(w.Context(), engine.PlanOptions{})
	w.must(err)
	w.equal(planned.Plan.Empty(), true)
}

func TestARenamedClusterIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ block, want string }{
		"default folder": {"", "A cluster cannot be renamed"},
		"default prefix": {sharedState, "A cluster cannot be renamed"},
		"own folder":     {`state "local" { path = "kept" }`, `is that of cluster "demo"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, demo, webRule, c.block)
			w.must(w.apply(approved))
			w.spec(strings.Replace(demo, `"demo"`, `"other"`, 1), webRule, c.block)
			w.fails(w.plan(engine.PlanOptions{}), c.want)
			w.fails(w.apply(approved), c.want)
			w.equal(w.rules(), []string{"demo-web"})
		})
	}
}

func TestAnotherFoldersClusterMayShareTheBucket(t *testing.T) {
	w := newWorld(t, demo, webRule, sharedState)
	w.must(w.apply(approved))
	other := newFolder(t, w.sandbox, strings.Replace(demo, `"demo"`, `"other"`, 1), webRule, sharedState)
	other.must(other.apply(approved))
	w.equal(w.rules(), []string{"demo-web", "other-web"})
}
