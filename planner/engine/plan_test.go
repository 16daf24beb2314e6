package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestAPlanChangesNothing(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.plans("create gce_network.main", "create gce_firewall.web")
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))
	w.equal(w.state().Serial, int64(0))
}

func TestAPlanWithoutRefreshTrustsState(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	w.byHand(http.MethodDelete, "firewalls/demo-web", "")
	w.plans("create gce_firewall.web")

	var options engine.PlanOptions
	options.NoRefresh = true
	planned, err := w.session().Plan(w.Context(), options)
	w.must(err)
	w.equal(planned.Plan.Empty(), true)
}

func TestBadInputStopsAPlanBeforeAnyRequest(t *testing.T) {
	w := newWorld(t, demo, webRule)
	var volumes, backups engine.PlanOptions
	volumes.DeleteVolumes, backups.DeleteBackups = true, true
	w.fails(w.plan(volumes), "--delete-volumes is for a destroy")
	w.fails(w.plan(backups), "--delete-backups is for a destroy")

	interrupted, interrupt := context.WithCancel(w.Context())
	interrupt()
	w.equal(errors.Is(errorOf(w.session().Plan(interrupted, engine.PlanOptions{})), context.Canceled), true)

	w.spec(demo, broken)
	w.invalid(w.plan(engine.PlanOptions{}), "colour")
	w.options.Ignored = schemas.IgnoredChecks{"Colour"}
	w.fails(w.plan(engine.PlanOptions{}), "Colour")
	w.equal(len(w.sandbox.Cloud.Requests()), 0)
}

func TestWhatCannotBeReadGivesAdviceAndNoPlan(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	allow := w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/firewalls", Status: http.StatusForbidden})
	w.fails(w.plan(engine.PlanOptions{}), "--target BLOCK works")
	allow()

	w.sandbox.Cloud.SetEnabled(project, "compute.googleapis.com", false)
	w.fails(w.plan(engine.PlanOptions{}), "gcloud services enable compute.googleapis.com")
}

func TestAKubeconfigOfAnotherClusterGivesNoPlan(t *testing.T) {
	w := newWorld(t, existing, manifest("ConfigMap", "settings"))
	w.must(w.apply(approved))
	w.api.down = kinds.ErrOtherCluster
	w.fails(w.plan(engine.PlanOptions{}), "switch the current context")
}

func TestAFailedPreflightCheckCanBeMadeAWarning(t *testing.T) {
	w := newWorld(t, demo, `instance "bastion" {}`)
	w.sandbox.Cloud.SetQuota(project, "us-central1", "INSTANCES", 0)
	w.fails(w.apply(approved), "--ignore-preflight-errors")
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))

	w.options.Ignored = schemas.IgnoredChecks{schemas.AllChecks}
	planned, err := w.session().Plan(w.Context(), engine.PlanOptions{})
	w.must(err)
	w.must(w.ui.Show(planned.Review))
	w.says("INSTANCES")
}

func TestAMovedBlockKeepsItsObjectsName(t *testing.T) {
	w := newWorld(t, demo, webRule)
	w.must(w.apply(approved))
	renamed := strings.Replace(webRule, `"web"`, `"site"`, 1)
	w.spec(demo, renamed, "moved {\n from = firewall.web\n to = firewall.site\n}")
	w.must(w.apply(approved))
	w.spec(demo, renamed)
	w.plans()
	w.equal(w.rules(), []string{"demo-web"})
}

func TestOnlyAnIdentitysBroadRolesAreHighRisks(t *testing.T) {
	const reads = "grant {\n role = \"roles/storage.objectViewer\"\n bucket = %q\n}"
	for rights, want := range map[string]string{
		`project_roles = ["roles/editor"]`: "high", `project_roles = ["roles/logging.logWriter"]`: "low",
		fmt.Sprintf(reads, "states"): "low", fmt.Sprintf(reads, "backups"): "high",
	} {
		t.Run(rights, func(t *testing.T) {
			w := newWorld(t, demo, controlPlane, "identity \"web\" {\n namespace = \"shop\"\n"+rights+"\n}")
			planned, err := w.session().Plan(w.Context(), engine.PlanOptions{})
			w.must(err)
			var got []string
			for _, risk := range checks.Assess(planned.Plan) {
				if risk.Block == "identity.web" {
					got = append(got, risk.Code+" "+string(risk.Severity))
				}
			}
			w.equal(slices.Compact(slices.Sorted(slices.Values(got))), []string{"iam-grant " + want, "identity medium"})
		})
	}
}
