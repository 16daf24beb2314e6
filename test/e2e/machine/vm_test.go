//go:build e2e && vm

package machine

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/machine"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// Two emulated machines starve each other on two cores, so each test has one.

const vmControlPlaneSpec = `
control_plane {
  api_access = ["203.0.113.0/24"]
  image      = %q

  # An emulated processor can be too slow to pass a health check or renew a lease in time.
  extra_flags {
    api_server         = { etcd-healthcheck-timeout = "15s", etcd-readycheck-timeout = "15s" }
    controller_manager = { leader-elect-lease-duration = "2m", leader-elect-renew-deadline = "100s" }
    scheduler          = { leader-elect-lease-duration = "2m", leader-elect-renew-deadline = "100s" }
  }
}

# The sandbox's image has a wrapper that hides the kernel's conntrack sizes.
addon "kube_proxy" {
  patch {
    target = "DaemonSet/kube-proxy"
    content = { spec = { template = { spec = {
      containers = [{ name = "kube-proxy", command = ["/usr/libexec/kube-proxy"] }]
    } } } }
  }
}`

const vmWorkerSpec = `
control_plane { api_access = ["203.0.113.0/24"] }

node_pool "workers" {
  size           = 1
  image          = %q
  kubelet_config = { failCgroupV1 = true }
}`

// newVMCluster applies a spec, and returns the name of its virtual machine.
func newVMCluster(t *testing.T, find func(cluster) []string, blocks ...string) (c cluster, name string) {
	c = newCluster(t)
	c.Timeout = time.Hour
	version := cmp.Or(os.Getenv("SLIPWAY_TEST_KUBERNETES"), "1.37.2")
	c.Spec(append(blocks, strings.Replace(harness.Cluster, tools.DefaultKubernetesVersion, version, 1),
		`addon "pd_csi_driver" { enabled = false }`)...) // its pods would only take time
	c.step("applies", func(c cluster) { c.Converge("--boot-timeout=45m") })
	name = find(c)[0]
	c.step("is Ready on Debian's cloud kernel and cgroup v2", func(c cluster) {
		c.awaitReady(name)
		c.sees(c.kubectl("get", "node", name, "-o=jsonpath={.status.nodeInfo}"), "-cloud-amd64", "v"+version)
		c.sees(c.onMachine(name, "stat -fc %T /sys/fs/cgroup"), "cgroup2fs")
		c.must(name, "! grep 'failCgroupV1: false' /var/lib/kubelet/config.yaml")
	})
	c.optionalStep("the kubelet tunes the kernel", func(c cluster) {
		c.sees(c.onMachine(name, "sysctl vm.overcommit_memory kernel.panic"), "overcommit_memory = 1\n", "panic = 10\n")
		c.sees(c.onMachine(name, "cat /proc/$(pidof kubelet)/oom_score_adj"), "-999")
	})
	return c, name
}

func TestAControlPlaneOnARealKernel(t *testing.T) {
	c, name := newVMCluster(t, cluster.controlPlane, fmt.Sprintf(vmControlPlaneSpec, machine.VMImage))
	c.optionalStep("kube-proxy sizes the conntrack table", func(c cluster) {
		c.sees(c.onMachine(name, "sysctl net.netfilter.nf_conntrack_max"), "= 131072\n")
	})
	c.optionalStep("a larger etcd disk gives room without a reboot", func(c cluster) {
		boot := c.must(name, "cat /proc/sys/kernel/random/boot_id")
		c.Edit("control_plane {", "control_plane {\n  etcd_disk_size = 30")
		c.Apply()
		c.sees(c.onMachine(name, "df -BG --output=size /mnt/disks/etcd; cat /proc/sys/kernel/random/boot_id"),
			"30G", boot)
	})
	c.Destroy()
}

func TestAWorkerOnARealKernel(t *testing.T) {
	c, name := newVMCluster(t, cluster.workers, fmt.Sprintf(vmWorkerSpec, machine.VMImage), allowCgroupV1())
	c.deployWeb("{key: node-role.kubernetes.io/control-plane}")
	c.step("pods reach each other and a Service by its name", cluster.podsTalk)
	c.optionalStep("a pod is held to its limits", podIsHeldToItsLimits)
	c.optionalStep("a pod gets DNS from the metadata server, and nothing else", func(c cluster) {
		a, b := c.webPods()
		metadataIsConcealedFrom(c, map[string]pod{a.node: a, b.node: b}[name])
	})
	c.optionalStep("pods talk after systemd-networkd restarts", func(c cluster) {
		c.must(name, "systemctl restart systemd-networkd systemd-networkd-wait-online")
		c.sees(c.onMachine(name, "ip route show table local"), "throw ")
		c.podsTalk()
	})
	c.step("pods talk after a reset", func(c cluster) {
		c.reboot(name)
		c.podsTalk()
	})
	c.Destroy()
}

func podIsHeldToItsLimits(c cluster) {
	c.Kubectl("run", "greedy", "--image="+tools.BusyboxImage, "--restart=Never", "--override-type=strategic",
		`--overrides={"spec": {"containers": [
			{"name": "greedy", "resources": {"limits": {"cpu": "500m", "memory": "64Mi"}}}]}}`,
		"--", "sh", "-c",
		"cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/memory.max; sleep 5; dd if=/dev/zero of=/dev/null bs=200M")
	c.sees(c.kubectl("logs", "greedy"), "50000 100000\n67108864\n")
	c.sees(c.kubectl("get", "pod", "greedy"), "OOMKilled")
}
