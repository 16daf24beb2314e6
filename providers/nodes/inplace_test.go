package nodes

import (
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestAnUpdateInPlaceChangesOnlyWhatTheSpecChanged(t *testing.T) {
	simulate(t, func(c *cluster) {
		before, after := c.addPool(pool("v1", 2, "a")), pool("v2", 2, "a")
		after.NodeSettings = kinds.NodeSettings{
			Labels: map[string]string{"team": "b", "empty": ""},
			Taints: []string{"new=2:NoSchedule", "startup:NoSchedule"},
		}
		after.InPlace = []kinds.FormerTemplate{{ID: "v1", NodeSettings: kinds.NodeSettings{
			Labels: map[string]string{"team": "a", "gone": "x", "taken": "x"},
			Taints: []string{"new=1:NoSchedule", "gone:NoExecute", "startup:NoSchedule"},
		}}}
		c.editNode("w-0", func(n *corev1.Node) {
			n.Labels = map[string]string{"team": "a", "gone": "x", "taken": "theirs", "other": "y"}
			n.Spec.Taints = []corev1.Taint{
				{Key: "new", Value: "1", Effect: "NoSchedule"}, {Key: "gone", Effect: "NoExecute"},
				{Key: "other", Effect: "NoSchedule"},
			}
		})
		wantErr(c, c.roll(before, after), "")
		wantEqual(c, "the calls", fmt.Sprint(c.log), "[refresh 2]")
		n := c.node("w-0")
		wantEqual(c, "the labels", fmt.Sprint(n.Labels), "map[empty: other:y taken:theirs team:b]")
		wantEqual(c, "the taints", fmt.Sprint(n.Spec.Taints), "[{other  NoSchedule <nil>} {new 2 NoSchedule <nil>}]")
	})
}

func TestAnUpdateInPlaceThatWasCutOffStillReachesTheNodes(t *testing.T) {
	simulate(t, func(c *cluster) {
		before, after := c.addPool(pool("v1", 1, "a")), pool("v2", 1, "a")
		after.Labels, after.InPlace = map[string]string{"team": "b"}, []kinds.FormerTemplate{{ID: "v1"}}
		c.instances["w-0"].template = "v2"
		wantErr(c, c.roll(before, after), "")
		wantEqual(c, "the label", c.node("w-0").Labels["team"], "b")
	})
}

func TestRenewingACanaryKeepsTheMachineThatItWasToReplace(t *testing.T) {
	simulate(t, func(c *cluster) {
		before, after := c.addPool(pool("v1", 1, "a")), pool("v2", 1, "a")
		c.onCreate = func(i *instance) { i.bootsTo, after.Renew = "failed no key", []string{i.name()} }
		wantErr(c, c.roll(before, after), "no key")
		c.onCreate = nil
		wantErr(c, c.roll(before, after), "")
		c.wantWorkers("a/v2")
		wantEqual(c, "the fewest machines that served", c.fewestServing, 1)
	})
}

func TestAnUpdateInPlaceLeavesALabelThatWasEditedByHand(t *testing.T) {
	simulate(t, func(c *cluster) {
		before, after := c.addPool(pool("v1", 1, "a")), pool("v2", 1, "a")
		after.Labels = map[string]string{"serving": "yes", "team": "b"}
		after.InPlace = []kinds.FormerTemplate{{ID: "v1", NodeSettings: kinds.NodeSettings{
			Labels: map[string]string{"serving": "yes"},
		}}}
		wantErr(c, c.roll(before, after), "")
		wantEqual(c, "the labels", fmt.Sprint(c.node("w-0").Labels), "map[team:b]")
	})
}

func TestARenewalThatStoppedGoesOnWithTheOldMachines(t *testing.T) {
	simulate(t, func(c *cluster) {
		v1 := c.addPool(pool("v1", 3, "a"))
		c.editNode("w-2", func(n *corev1.Node) { n.Annotations = map[string]string{renewedByUs: "of long ago"} })
		lift := c.protect("w-2")
		wantErr(c, c.roll(v1, renewed(v1)), "w-2 was not drained")
		lift()

		query := queryFor(v1)
		query.Pending = &schemas.Intent{Action: schemas.Update}
		c.wantWork(c.observe(query), schemas.Encode(renewed(v1)),
			"rollout: will replace 1 machine in pool w, because of --replace: a canary, then 1 at a time")
		step := c.step(v1, renewed(v1))
		c.locked(func() { step.Again, c.log = true, nil })
		c.must(c.apply(step))
		c.wantLog("delete 1")
		c.wantWorkers("a/v1 a/v1 a/v1")
		c.wantUnmarked()
	})
}

func TestARestoreRelabelsTheMachinesThatChangedInPlace(t *testing.T) {
	simulate(t, func(c *cluster) {
		recorded := c.addPool(pool("v1", 3, "a"))
		recorded.Labels = map[string]string{"new": "2"}
		old := kinds.NodeSettings{Labels: map[string]string{"old": "1"}}
		for _, name := range c.workerNames() {
			c.editNode(name, func(n *corev1.Node) { n.Labels = maps.Clone(old.Labels) })
		}
		c.instances["w-1"].template, c.instances["w-2"].template = "in place", "rolled out"
		record := recordOf("node_pool.w", recorded)
		record.Pending = &schemas.Intent{}
		c.must(c.Relabel(c.Context(), []schemas.Record{record}, map[string][]kinds.Relabelling{record.ID: {
			{From: kinds.FormerTemplate{ID: "v0", NodeSettings: old}, To: "v1"},
			{From: kinds.FormerTemplate{ID: "v1", NodeSettings: recorded.NodeSettings}, To: "in place"},
		}}))
		wantEqual(c, "the labels", fmt.Sprint(c.node("w-0").Labels, c.node("w-1").Labels, c.node("w-2").Labels),
			"map[new:2] map[new:2] map[old:1]")
	})
}
