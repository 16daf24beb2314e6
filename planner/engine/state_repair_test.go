package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/state"
)

func TestAPastStateIsRestoredAfterApproval(t *testing.T) {
	w := newWorld(t, demo, webRule, sshRule)
	w.must(w.apply(approved))
	first := w.state()
	w.spec(demo, strings.Replace(webRule, "tcp", "udp", 1), strings.Replace(sshRule, "ssh", "git", 1))
	w.must(w.apply(approved))

	place, history, err := w.session().History(w.Context())
	w.must(err)
	w.equal([]any{place, history[0].Operation, history[1].Serial}, []any{w.stateDir(), "apply", first.Serial})

	restore := func(approve bool) error { return w.session().RestoreState(w.Context(), first.Serial, approve) }
	w.equal(errors.Is(restore(false), errDeclined), true)
	w.says("- gce_firewall.git is forgotten", "~ gce_firewall.web", "+ gce_firewall.ssh is recorded again")
	w.plans()

	w.must(restore(true))
	w.says(fmt.Sprintf("Restored serial %d", first.Serial))
	w.equal(w.state().Records, first.Records)
	w.must(restore(true))
	w.says("has the same records")

	w.write(".slipway/demo-project/demo/state.json", "{")
	w.must(restore(true))
	w.says("The state is damaged")
	w.equal(w.state().Records, first.Records)
}

func TestLocalStateMustBeMigratedToABucket(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	w.fails(w.session().MigrateState(w.Context(), ""), "the spec names no bucket")

	w.spec(demo, webRule, sharedState)
	w.fails(w.plan(engine.PlanOptions{}), "move it with `slipway state migrate`")
	w.fails(w.apply(approved), "move it with `slipway state migrate`")
	w.must(w.session().MigrateState(w.Context(), ".slipway/demo-project/demo"))
	w.says("Moved the state to gs://states/demo-project/demo")
	w.plans()
}

func TestOnlyASharedLockCanBeForced(t *testing.T) {
	w := newWorld(t, demo)
	unlocks := func(force bool, want string) {
		t.Helper()
		outcome, err := w.session().ForceUnlock(w.Context(), "", force)
		w.must(err)
		w.equal(outcome[:min(len(want), len(outcome))], want)
	}
	unlocks(true, "The state is not locked. A local lock")
	local := w.lock(state.Folder(w.stateDir()))
	w.fails(errorOf(w.session().ForceUnlock(w.Context(), "", true)), "cannot be forced")
	w.must(local.Close())

	w.spec(demo, sharedState)
	unlocks(false, "The state is not locked.")
	unlocks(true, "The state is not locked.")
	bucket, err := w.session().Shared("states", "demo-project/demo", project, "us-central1")
	w.must(err)
	shared := w.lock(bucket)
	w.fails(errorOf(w.session().ForceUnlock(w.Context(), "", false)), "give the lock's id, or --force")
	unlocks(true, "Unlocked. The lock was held by")
	w.must(w.apply(approved))
	w.fails(errors.Join(shared.SetFacts(state.Facts{Complete: true}), shared.Close()), "lock")
}
