//go:build e2e

package machine

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

// The steps here concern the operating system under the agent.

func (c cluster) runsOn(system string) {
	c.t.Helper()
	for _, name := range append(c.controlPlane(), c.workers()...) {
		c.sees(c.kubectl("get", "node", name, "-o=jsonpath={.status.nodeInfo.osImage}"), system)
	}
}

// With no rule, a pod's own route would beat the guest agent's by its longer prefix. Cilium adds rules.
func policyRuleCutsNoPodOff(c cluster) {
	for _, name := range c.workers() {
		c.must(name, "ip rule add fwmark 0x7000 lookup 77")
		c.sees(c.onMachine(name, "ip route show table local proto 66"), "local "+c.instance(name).AliasRange.String())
	}
	c.podsTalk()
}

func etcdDiskGrows(c cluster) {
	name := c.controlPlane()[0]
	boot := c.must(name, "cat /proc/sys/kernel/random/boot_id")
	c.Edit("control_plane {", "control_plane {\n  etcd_disk_size = 30")
	c.Apply()
	if !mayResize(c.t) {
		c.sees(c.serial(name), "to 30 GiB: resize2fs", "Permission denied to resize filesystem")
		c.t.Skip("the agent ran resize2fs, but df cannot be checked: this host withholds CAP_SYS_RESOURCE")
	}
	c.sees(c.onMachine(name, "df -BG --output=size /mnt/disks/etcd; cat /proc/sys/kernel/random/boot_id"), "30G", boot)
}

// mayResize reports whether the kernel lets this process, and so a guest, grow a file system that is mounted.
func mayResize(t *testing.T) bool {
	const capSysResource = 24
	status, err := os.ReadFile("/proc/self/status")
	harness.Must(t, err)
	_, rest, _ := strings.Cut(string(status), "CapEff:")
	capabilities, err := strconv.ParseUint(strings.Fields(rest)[0], 16, 64)
	harness.Must(t, err)
	return capabilities&(1<<capSysResource) != 0
}

func badKubeletFlagIsReported(c cluster) {
	// The spec refuses most bad values, but cannot know what folders an image has.
	c.Write("bad.hcl", `node_pool "bad" {
  size          = 1
  kubelet_flags = { image-credential-provider-bin-dir = "/no/such/folder" }
}`)
	began := time.Now()
	c.Fails("apply", "--auto-approve").Says("demo-bad-", "failed to boot", "joining", "the kubelet keeps exiting",
		"/no/such/folder", "Its log ends:")
	// kubeadm alone would wait for four minutes.
	if took := time.Since(began); took > 3*time.Minute {
		c.t.Errorf("that took %s", took)
	}
	status := c.Run("status").Says("node_pool.bad: demo-bad-", "failed to boot", "Next: slipway logs demo-bad-")
	c.Run("logs", regexp.MustCompile(`demo-bad-\w+`).FindString(status.Stdout), "--unit=kubelet").
		Says("/no/such/folder").Omits("serial console")
	c.Run("logs", c.controlPlane()[0], "--unit=etcd", "--lines=5000").Says("ready to serve client requests")
	c.Run("logs", c.controlPlane()[0], "--unit=containerd").Says("containerd[")
	harness.Must(c.t, os.Remove(filepath.Join(c.Dir, "bad.hcl")))
}

// reboot resets the machines together, and waits until their Nodes are Ready again.
func (c cluster) reboot(names ...string) {
	c.t.Helper()
	for _, name := range names {
		before := c.must(name, "sync; cat /proc/sys/kernel/random/boot_id")
		c.REST(http.MethodPost, c.path(name)+"/reset", "")
		c.sees(c.onMachine(name, fmt.Sprintf("grep -v %s /proc/sys/kernel/random/boot_id && echo anew", before)),
			"anew")
	}
	for _, name := range names {
		c.awaitReady(name)
	}
}
