package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestApplyAsksFirstUnlessNothingChanges(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.fails(errorOf(w.session().Apply(w.Context(), "apply", approved)), "--parallelism must be 1 or more")
	w.equal(errors.Is(w.apply(engine.ApplyOptions{}), errDeclined), true)
	w.says("demo-web", `Apply this to cluster "demo"?`)
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))

	w.ui.agrees = true
	w.must(w.apply(engine.ApplyOptions{}))
	w.says("2 created, 0 updated, 0 deleted")
	w.equal(w.rules(), []string{"demo-web"})

	w.ui.agrees = false
	w.must(w.apply(engine.ApplyOptions{}))
}

func TestDataIsLostOnlyOnRequest(t *testing.T) {
	w := newWorld(t, existing, manifest("PersistentVolume", "data"))
	w.must(w.apply(approved))
	w.spec(existing)
	w.fails(w.apply(approved), "add --allow-data-loss")
	w.equal(len(w.api.objects), 1)
	w.must(w.apply(lossy))
	w.equal(len(w.api.objects), 0)
}

func TestARefusedDryRunChangesNothing(t *testing.T) {
	w := newWorld(t, existing, manifest("ConfigMap", "settings"))
	w.api.refusal = kinds.ErrOtherCluster
	w.fails(w.apply(approved), "switch the current context")
	w.api.refusal = errors.New("denied by a policy")
	w.fails(w.apply(approved), "refused this in a dry run")
	w.equal(len(w.api.objects), 0)

	w.options.Ignored = schemas.IgnoredChecks{string(schemas.DryRun)}
	w.must(w.apply(approved))
	w.says("Warning: preflight check", "denied by a policy")
	w.equal(len(w.api.objects), 1)
}

func TestAHeldLockStopsAnApplyAndNotAPlan(t *testing.T) {
	w := newWorld(t, demo, webRule)
	store := w.lock(state.Folder(w.stateDir()))
	w.fails(w.apply(approved), "another apply")
	w.plans("create gce_network.main", "create gce_firewall.web")
	w.must(store.Close())
	w.must(w.apply(approved))
}

func TestAnInterruptLetsTheCallInFlightEndAndRecordsIt(t *testing.T) {
	w := newWorld(t, demo, sharedState, webRule)
	ctx, interrupt := context.WithCancel(w.Context())
	defer interrupt()
	w.sandbox.Cloud.Inject(t, cloud.Fault{Method: http.MethodPost, Path: "/networks$", Times: 1, Before: interrupt})
	w.equal(errors.Is(w.applyIn(ctx, approved), apply.ErrInterrupted), true)
	w.plans("create gce_firewall.web")
	w.must(w.apply(approved))
}

func TestAFailedFirstBootLeavesDisksThatMayBeReplaced(t *testing.T) {
	w := newWorld(t, demo, controlPlane)
	w.agents.failing = kinds.ControlPlaneKind.Type
	w.fails(w.apply(approved), "kubernetes_control_plane failed")
	w.says("Not finished")
	w.must(errorOf(w.session().Cluster(w.Context())))
	w.fails(errorOf(w.session().RunningCluster(w.Context())), "has not come up yet")

	w.agents.failing = ""
	w.must(w.apply(replacingTheEtcdDisk(w, approved)))
	w.fails(w.apply(replacingTheEtcdDisk(w, approved)), "add --allow-data-loss")
	w.must(w.apply(replacingTheEtcdDisk(w, lossy)))
	w.equal(w.agents.steps[len(w.agents.steps)-1].Run.AllowDataLoss, true)
}

func replacingTheEtcdDisk(w *world, options engine.ApplyOptions) engine.ApplyOptions {
	for _, record := range w.state().Records {
		if record.Address.Type == kinds.DiskKind.Type {
			options.Replace = append(options.Replace, record.Address.String())
		}
	}
	return options
}

func TestEachPhaseOfARotationIsARunOfItsOwn(t *testing.T) {
	w := newWorld(t, demo, controlPlane)
	w.must(w.apply(approved))
	w.spec(demo, strings.Replace(controlPlane, "backup {", "generation { encryption = 2 }\nbackup {", 1))
	w.agents.steps, w.ui.agrees = nil, true
	w.must(w.apply(engine.ApplyOptions{}))

	phases := strings.Count(w.ui.text.String(), "Going on with the next phase") + 1
	w.equal(strings.Count(w.ui.text.String(), "Apply this to cluster"), 1)
	runs := map[*schemas.Run]bool{}
	for _, step := range w.agents.steps {
		runs[step.Run] = true
	}
	w.equal([]int{phases, len(runs)}, []int{3, 3})
	w.plans()
}

func TestTwoClustersAreAppliedAtOnce(t *testing.T) {
	const rule = `
variable "office" {}
firewall "web" {
  source_ranges = [var.office]
  description   = file("about.txt")
  allow { protocol = "tcp" }
}`
	first := newWorld(t, demo, rule)
	second := newFolder(t, first.sandbox, strings.Replace(demo, `"demo"`, `"other"`, 1), rule)
	worlds := map[string]*world{"demo": first, "other": second}
	// Neither network is made until both applies have asked for theirs.
	meet := make(chan struct{})
	first.sandbox.Cloud.Inject(t, cloud.Fault{Method: http.MethodPost, Path: "/networks$", Times: 2, Before: func() {
		select {
		case meet <- struct{}{}:
		case <-meet:
		case <-time.After(time.Minute):
			t.Error("the applies did not overlap")
		}
	}})
	var running sync.WaitGroup
	for name, w := range worlds {
		w.write("about.txt", "of "+name)
		w.write("office.vars", `office = "198.51.100.0/24"`)
		w.options.Vars = []spec.Var{{File: "office.vars"}}
		running.Go(func() {
			if err := errors.Join(w.plan(engine.PlanOptions{}), w.apply(approved)); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()

	first.equal(first.rules(), []string{"demo-web", "other-web"})
	for name, w := range worlds {
		snapshot, err := state.Folder(w.path(".slipway/demo-project/" + name)).Read(w.Context())
		w.must(err)
		w.equal(snapshot.Records[0].Attrs.Text("description"), "of "+name)
		w.plans()
	}
}

func TestAGrantThatMovesToAnotherBlockIsNotRevoked(t *testing.T) {
	const identity = `identity "%s" {
  namespace       = "shop"
  service_account = "web"
  project_roles   = ["roles/logging.logWriter"]
}`
	w := newWorld(t, demo, controlPlane, fmt.Sprintf(identity, "old"))
	w.must(w.apply(approved))
	w.spec(demo, controlPlane, fmt.Sprintf(identity, "new"))
	w.must(w.apply(approved))
	w.equal(strings.Count(strings.Join(w.sandbox.Cloud.Inventory(""), "\n"), "roles/logging.logWriter"), 1)
	w.plans()
}
