package apply_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var controlPlane = resource("main", kinds.ControlPlane{Version: "1.34.3"})

func TestAGroupIsNotDeletedToMakeRoomForItself(t *testing.T) {
	group := func(base string) schemas.Resource {
		return resource("w", kinds.ManagedGroup{Name: "w", Zone: "a", BaseInstanceName: base, Size: 2})
	}
	w := newWorld(t)
	w.apply(controlPlane, group("old"))
	wantError(t, w.plan(controlPlane, group("new")).Refusal(), "its machines would all go",
		"give the pool another name")
}

func TestCalicoComesAndGoesOnlyWithItsCluster(t *testing.T) {
	spec := func(calico bool) []schemas.Resource {
		env, addon := "ROLE: 'control-plane'\n", rule("calico", "calico", 1)
		addon.Block = "addon.calico"
		all := []schemas.Resource{vpc, controlPlane}
		if calico {
			env, all = "POD_NETWORK: 'addon'\n"+env, append(all, addon)
		}
		machine := kinds.Machine{Metadata: map[string]string{"kube-env": env}}
		member := resource("member", kinds.Instance{Name: "member", Zone: "a", Machine: machine})
		member.Block = cluster.ControlPlaneBlock
		return append(all, member, resource("w", kinds.InstanceTemplate{NamePrefix: "w", Machine: machine}))
	}
	for had, want := range map[bool]string{false: "cannot be added", true: "cannot be taken"} {
		w := newWorld(t)
		w.apply(spec(had)...)
		for _, targets := range []string{"", "block.w", "control_plane"} {
			plan, err := w.tryPlan(cluster.Options{Options: planner.Options{Targets: strings.Fields(targets)}},
				spec(!had)...)
			must(t, err)
			wantError(t, plan.Refusal(), want, "build a new cluster")
		}
		w.apply()
	}
}
