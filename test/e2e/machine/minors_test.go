//go:build e2e && full

package machine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const minorSpec = `cluster "demo" {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a"]
  kubernetes_version = %q
}

control_plane {
  api_access             = ["203.0.113.0/24"]
  flex_volume_plugin_dir = "/var/lib/flex"
}

node_pool "workers" { size = 1 }

addon "metrics_server" {}`

// The other tests boot the default version.
func TestEachMinorBoots(t *testing.T) {
	for _, minor := range minors.All {
		if minor.Version == tools.DefaultKubernetesVersion {
			continue
		}
		t.Run(minor.Version, func(t *testing.T) {
			c := newCluster(t)
			c.Spec(fmt.Sprintf(minorSpec, minor.Version), allowCgroupV1())
			var data ledger
			c.step("passes pod, Service and DNS traffic", func(c cluster) {
				c.Converge()
				c.runs(minor)
				c.deployWeb("{key: node-role.kubernetes.io/control-plane, operator: Exists}")
				c.podsTalk()
				data.serves(c)
				c.addonsRun("cloud_controller_manager", "coredns", "kube_proxy", "metrics_server", "pd_csi_driver")
				c.sees(c.kubectl("top", "node", c.workers()[0]), "%")
				c.must(c.controlPlane()[0],
					"grep -q 'mountPath: /var/lib/flex' /etc/kubernetes/manifests/kube-controller-manager.yaml")
				c.Run("drift")
			})
			switch minor.Version {
			case minors.Oldest.Version:
				c.step("is upgraded", func(c cluster) {
					c.Edit(minor.Version, minor.Next().Version)
					c.Converge()
					c.runs(minor.Next())
					data.serves(c)
				})
			case minors.Newest.Version:
				c.step("is restored from a snapshot", func(c cluster) {
					harness.Must(c.t, c.Cloud.CreateBucket(harness.ProjectID, "demo-etcd"))
					c.Edit("control_plane {", `control_plane {
  backup { bucket = "demo-etcd" }`)
					c.Apply()
					snapshot := strings.TrimSpace(c.Run("backup").Stdout)
					c.Kubectl("create", "configmap", "later")
					c.Run("restore", "--auto-approve", snapshot)
					c.sees(c.kubectl("get", "configmap", "later"), "NotFound")
					data.serves(c)
					c.podsTalk()
				})
			}
			c.Destroy("--delete-backups")
		})
	}
}

// runs checks the API server, the kubelet and etcd of each control-plane machine.
func (c cluster) runs(minor minors.Minor) {
	c.t.Helper()
	etcd, _ := minors.EtcdOf(minor.Etcd)
	for _, name := range c.controlPlane() {
		c.sees(c.onMachine(name, "curl -sk https://127.0.0.1:6443/version"), `"gitVersion": "v`+minor.Version)
		c.sees(c.kubectl("get", "node", name, "-o=jsonpath={.status.nodeInfo.kubeletVersion}"), "v"+minor.Version)
		c.sees(func() string {
			metrics := c.onMachine(name, "curl -s http://127.0.0.1:2381/metrics | grep '^etcd_cluster_version.* 1$'")()
			return strings.TrimSpace(metrics)
		}, fmt.Sprintf(`cluster_version="3.%d"`, etcd.Minor))
	}
}
