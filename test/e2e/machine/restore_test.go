//go:build e2e && full

package machine

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestASnapshotIsRestored(t *testing.T) {
	c := newCluster(t)
	harness.Must(t, c.Cloud.CreateBucket(harness.ProjectID, "demo-etcd"))
	c.Spec(routedSpec(1))
	c.Edit("replicas   = 1", "replicas = 1\nbackup {\nbucket = \"demo-etcd\"\nevery = \"2m\"\nkeep = \"1h\"\n}")
	var snapshot string
	isRestored := func(c cluster) {
		c.sees(c.kubectl("get", "configmap/precious", "secret/precious", "-o=jsonpath={.items[*].data.a}"),
			"object c2VjcmV0")
		c.sees(c.kubectl("get", "configmap/later"), "NotFound")
		for _, name := range c.machines("ROLE") {
			c.awaitReady(name)
		}
		c.votersAre(c.controlPlane()...)
		c.addonsRun("coredns")
		c.NoChanges()
	}

	c.step("is taken on a schedule, which deletes the old, and on request", func(c cluster) {
		const old = "demo-20200101T000000Z.db"
		bucket, err := gce.NewBucket("demo-etcd", "", gce.Options{Endpoint: c.Sandbox.URL})
		harness.Must(c.t, err)
		_, err = bucket.Put(c.t.Context(), "demo-project/demo/"+old, []byte("old"),
			map[string]string{"slipway-cluster": "demo-project/demo", "taken": "2020-01-01T00:00:00.000Z"}, 0)
		harness.Must(c.t, err)
		c.Converge()
		eventually(c.t, waitTimeout, func() error {
			list := c.Run("backup", "--list").Stdout
			if strings.Contains(list, old) || !strings.Contains(list, "00Z.db") {
				return errors.New(list)
			}
			return nil
		})
		c.Kubectl("create", "configmap", "precious", "--from-literal=a=object")
		c.Kubectl("create", "secret", "generic", "precious", "--from-literal=a=secret")
		snapshot = strings.TrimSpace(c.Run("backup").Stdout)
		c.Kubectl("create", "configmap", "later")
	})

	c.step("onto a new machine and disk", func(c cluster) {
		first := c.instance(c.controlPlane()[0])
		c.REST(http.MethodDelete, c.path(first.Name), "")
		c.REST(http.MethodDelete, harness.Compute+"/zones/"+first.Zone+"/disks/demo--etcd-0", "")
		c.Run("restore", "--auto-approve", snapshot).Says(`gce_disk.etcd["0"]`)
		isRestored(c)
	})

	c.step("over live data, under a new encryption key and with a new worker", func(c cluster) {
		c.Edit("replicas = 1", "replicas = 1\ngeneration { encryption = 2 }")
		c.Edit("size  = 1", "size = 1\nkube_env = { MADE = \"later\" }")
		c.Apply()
		c.Kubectl("create", "configmap", "later")
		c.Run("restore", "--auto-approve", snapshot).
			Says("which is newer than the snapshot", "written with the current key")
		isRestored(c)
		c.must(c.controlPlane()[0],
			"ls /mnt/disks/etcd/aside-*/wal && ! grep -q key1 /etc/kubernetes/config/encryption.yaml")
	})

	c.step("over the data of three members", func(c cluster) {
		c.Edit("replicas = 1", "replicas = 3")
		c.Apply()
		snapshot = strings.TrimSpace(c.Run("backup").Stdout)
		before, _ := c.etcdIdentity(c.controlPlane()[0])
		c.Kubectl("create", "configmap", "later")
		c.Run("restore", "--auto-approve", snapshot)
		isRestored(c)
		for _, name := range c.controlPlane() {
			if after, _ := c.etcdIdentity(name); after == before {
				c.t.Errorf("%s is still in the old etcd cluster", name)
			}
		}
	})
}
