package cluster_test

import (
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

func TestTheNetworkStaysWhileAnObjectThatWasLetGoNeedsIt(t *testing.T) {
	w := plantest.NewWorld(t)
	network := plantest.In(cluster.NetworkBlock, plantest.VPC)
	w.Converge(network, plantest.Rule("a", "a", 1))
	w.Guards.Forget = []string{"block.a"}
	plan := w.Plan()
	plantest.Want(t, plantest.Actions(plan), []string{"forget gce_firewall.a"})
	_, err := w.Run(plan, 1)
	plantest.Must(t, err)

	w.Guards.Forget = nil
	plantest.Want(t, plantest.Actions(w.Plan()), nil)
	plan, err = w.TryPlan(cluster.Options{Options: planner.Options{Replace: []string{"gce_network.main"}}}, network)
	plantest.Must(t, err)
	plantest.WantError(t, plan.Refusal(), "which was let go, cannot run without it")

	delete(w.Objects, w.Find("a"))
	w.Converge()
	plantest.Want(t, w.Store.Snapshot().LetGo, nil)
}

func TestLettingGoOfTheControlPlaneKeepsItsAddons(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.In(cluster.ControlPlaneBlock, controlPlane),
		plantest.In("addon.dns", plantest.Resource("dns", kinds.Address{Name: "dns"})))
	w.Guards.Forget = []string{cluster.ControlPlaneBlock}
	plantest.Want(t, w.Plan().Count(schemas.Forget), 2)
}
