package cluster_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

var controlPlane = plantest.Resource("main", kinds.ControlPlane{Version: "1.34.3"})

func TestAGroupIsNotDeletedToMakeRoomForItself(t *testing.T) {
	group := func(base string) schemas.Resource {
		return plantest.Resource("w", kinds.ManagedGroup{Name: "w", Zone: "a", BaseInstanceName: base, Size: 2})
	}
	w := plantest.NewWorld(t)
	w.Converge(controlPlane, group("old"))
	plantest.WantError(t, w.Plan(controlPlane, group("new")).Refusal(), "its machines would all go",
		"give the pool another name")
}

func TestCalicoComesAndGoesOnlyWithItsCluster(t *testing.T) {
	spec := func(calico bool) []schemas.Resource {
		env, addon := "ROLE: 'control-plane'\n", plantest.Rule("calico", "calico", 1)
		addon.Block = "addon.calico"
		all := []schemas.Resource{plantest.VPC, controlPlane}
		if calico {
			env, all = "POD_NETWORK: 'addon'\n"+env, append(all, addon)
		}
		machine := kinds.Machine{Metadata: map[string]string{"kube-env": env}}
		node := plantest.Resource("node", kinds.Instance{Name: "node", Zone: "a", Machine: machine})
		node.Block = cluster.ControlPlaneBlock
		return append(all, node, plantest.Resource("w", kinds.InstanceTemplate{NamePrefix: "w", Machine: machine}))
	}
	for had, want := range map[bool]string{false: "cannot be added", true: "cannot be taken"} {
		w := plantest.NewWorld(t)
		w.Converge(spec(had)...)
		for _, targets := range []string{"", "block.w", "control_plane"} {
			plan, err := w.TryPlan(cluster.Options{Options: planner.Options{Targets: strings.Fields(targets)}},
				spec(!had)...)
			plantest.Must(t, err)
			plantest.WantError(t, plan.Refusal(), want, "build a new cluster")
		}
		w.Converge()
	}
}

// pool returns a node pool and its groups, which have one machine for each zone.
func pool(zones ...string) (spec []schemas.Resource) {
	var groups []string
	for _, zone := range zones {
		group := plantest.In("node_pool.w",
			plantest.Resource("w", kinds.ManagedGroup{Name: "w-" + zone, Zone: zone, Size: 1}))
		group.Address.Key = zone
		spec, groups = append(spec, group), append(groups, plantest.ID(group))
	}
	return append(spec, controlPlane,
		plantest.In("node_pool.w", plantest.Resource("w", kinds.NodePool{Name: "w", Groups: groups})))
}

func TestAPoolMovesItsMachinesBeforeItsOldGroupGoes(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(pool("a")...)
	old, steps := w.Find("w-a").ID, map[string]schemas.Step{}
	w.Before = func(step schemas.Step) error {
		steps[string(step.Action)] = step
		return nil
	}
	plan := w.Plan(pool("b")...)
	_, err := w.Run(plan, 1)
	plantest.Must(t, err)
	w.WantCalls(`create gce_instance_group_manager.w["b"]`, "update kubernetes_node_pool.w",
		`delete gce_instance_group_manager.w["a"]`)
	plantest.Want(t, steps["create"].After.Int("size"), 0)
	plantest.Want(t, slices.Contains(steps["update"].Before.Texts("groups"), old), true)
	plantest.Want(t, providerOf(plan, schemas.Delete), kinds.Nodes)
}

func providerOf(plan *planner.Plan, action schemas.Action) string {
	return plan.Steps[slices.IndexFunc(plan.Steps, func(s planner.Step) bool { return s.Action == action })].Provider
}

func TestReplacingAPoolOrAGroupIsARollout(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(pool("a", "b")...)
	for address, groups := range map[string]int{"node_pool.w": 2, `gce_instance_group_manager.w["a"]`: 1} {
		plan, err := w.TryPlan(cluster.Options{Options: planner.Options{Replace: []string{address}}}, pool("a", "b")...)
		plantest.Must(t, err)
		plantest.Want(t, plantest.Actions(plan), []string{"update kubernetes_node_pool.w"})
		plantest.Want(t, len(plan.Changes[len(plan.Changes)-1].After.List(kinds.RenewAttr)), groups)
	}
}
