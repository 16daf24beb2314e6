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

func TestARestoreRelabelsAlsoInTheMiddleOfAChangeInPlace(t *testing.T) {
	for _, pending := range []*schemas.Intent{nil, {}} {
		simulate(t, func(c *cluster) {
			recorded := c.addPool(pool("v1", 2, "a"))
			recorded.Labels = map[string]string{"new": "2"}
			old := kinds.NodeSettings{Labels: map[string]string{"old": "1"}}
			for _, name := range []string{"w-0", "w-1"} {
				c.editNode(name, func(n *corev1.Node) { n.Labels = maps.Clone(old.Labels) })
			}
			c.instances["w-1"].template = "v2"
			record := recordOf("node_pool.w", recorded)
			record.Pending = pending
			c.must(c.Relabel(c.Context(), []schemas.Record{record}, map[string][]kinds.FormerTemplate{
				record.ID: {{NodeSettings: old}, {NodeSettings: recorded.NodeSettings}},
			}))
			wantEqual(c, "the labels", fmt.Sprint(c.node("w-0").Labels), "map[new:2]")
			wantEqual(c, "the other template's is relabelled", c.node("w-1").Labels["old"] == "", pending != nil)
		})
	}
}
