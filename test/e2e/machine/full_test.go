//go:build e2e && full

package machine

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestAKilledSandboxLeavesNothingBehind(t *testing.T) { interruptAnApply(t, syscall.SIGKILL) }

// The guest's image tags are listed apart from the addon catalogue's, and a pod whose image is missing never starts.
func TestTheGuestHasTheImagesOfTheUsualAddons(t *testing.T) {
	c := newCluster(t)
	c.Example("small")
	c.Edit("size         = 2", "autoscaling {\nmin = 1\nmax = 2\n}")
	c.Write("more.hcl", `
addon "cluster_autoscaler" {}
addon "logging" {}
addon "node_problem_detector" {}

node_pool "gpu" {
  size         = 1
  machine_type = "n1-standard-8"
  accelerator { type = "nvidia-tesla-t4" }
}`)
	c.Converge()
	c.addonsRun("cluster_autoscaler", "logging", "node_problem_detector", "nvidia_device_plugin")
}

func TestAControlPlaneGrowsAndShrinks(t *testing.T) {
	c := newCluster(t)
	var data ledger
	for _, replicas := range []int{1, 3, 1} {
		c.step(fmt.Sprint("replicas = ", replicas), func(c cluster) {
			c.Spec(routedSpec(replicas))
			c.Converge("--allow-data-loss")
			c.controlPlaneIsUp(replicas)
			data.serves(c)
			c.sees(func() string {
				return fmt.Sprint(strings.Fields(c.kubectl("get", "nodes", "-l=node-role.kubernetes.io/control-plane",
					"-o=jsonpath={.items[*].metadata.name}")()))
			}, fmt.Sprint(c.controlPlane()))
		})
	}
	c.Destroy()
}
