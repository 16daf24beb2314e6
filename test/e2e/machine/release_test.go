//go:build e2e && full

package machine

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// useRelease has the cluster's commands run the program that release.sh builds.
func (c cluster) useRelease() {
	cache, err := tools.CacheDir()
	harness.Must(c.t, err)
	c.Program = filepath.Join(cache, "release-4734d51", "slipway")
}

func TestAClusterOfTheLastReleaseIsCarriedForward(t *testing.T) {
	c := newCluster(t)
	c.Timeout = 2 * commandTimeout
	harness.Must(t, tools.LookupControllers())
	c.Spec(routedSpec(3), `addon "metrics_server" {}`, realDiskDriver)
	c.Edit("size  = 1", "size  = 2")
	var data ledger
	var oldToken string
	withToken := func(c cluster, args ...string) probe {
		return c.kubectl(append([]string{
			"--kubeconfig=/dev/null", "--insecure-skip-tls-verify", "--token=" + oldToken,
			"--server=" + c.Kubectl("config", "view", "-o=jsonpath={.clusters[0].cluster.server}"),
		}, args...)...)
	}
	c.useRelease()
	c.step("the release builds it", func(c cluster) {
		c.Converge()
		c.deployWeb("{key: node-role.kubernetes.io/control-plane, operator: Exists}")
		data.serves(c)
		oldToken = c.must(c.workers()[0], "tail -n 1 /var/lib/slipway/secrets/JOIN_TOKEN_SECRET | base64 -d")
		c.sees(withToken(c, "auth", "whoami"), "system:bootstrap:")
	})

	c.Program = ""
	c.step("one apply moves it, and loses no write", func(c cluster) {
		machines := map[string]uint64{}
		for _, name := range c.controlPlane() {
			machines[name] = c.instance(name).ID
		}
		etcd, _ := c.etcdIdentity(c.controlPlane()[0])
		plan := c.Run("plan").Says("one at a time", "will replace 2 machines").Omits("takes the API down", "debian-13")
		c.t.Log(plan.Stdout[:min(len(plan.Stdout), 4000)])
		load := c.startLoad()
		c.Converge()
		load.stop(c)
		for name, id := range machines {
			if now, _ := c.etcdIdentity(name); now != etcd || c.instance(name).ID != id {
				c.t.Errorf("%s should only have restarted", name)
			}
		}
		c.Run("drift")
	})

	c.step("every machine runs the agent, and the old token is void", func(c cluster) {
		c.controlPlaneIsUp(3)
		data.serves(c)
		for _, name := range c.machines("ROLE") {
			c.must(name, "systemctl is-active slipway-node && ! test -e /usr/local/sbin/slipway-boot")
			c.sees(c.kubectl("top", "node", name), "%")
			c.sees(c.kubectl("get", "--raw", "/api/v1/nodes/"+name+"/proxy/healthz"), "ok")
		}
		c.must(c.controlPlane()[0],
			"grep -q kubelet-certificate-authority /etc/kubernetes/manifests/kube-apiserver.yaml")
		c.sees(withToken(c, "auth", "whoami"), "Unauthorized")
		if bindings := c.Kubectl("get", "clusterrolebindings", "-o=name"); strings.Contains(bindings, "autoapprove") {
			c.t.Errorf("a request may still be approved unchecked:\n%s", bindings)
		}
		c.Run("backup", "--list").Says("demo-")
		c.podsTalk()
	})
	c.step("the broad roles are gone, and the disk driver works without them", func(c cluster) {
		if all := strings.Join(c.Cloud.Inventory(""), "\n"); strings.Contains(all, "roles/compute.") {
			c.t.Errorf("a broad role is left:\n%s", all)
		}
		diskFollowsItsPod(c)
	})
	c.step("is destroyed", func(c cluster) { c.Destroy("--delete-volumes") })
}

// The two clusters run side by side, and make workers in turn. docs/performance.md has the figures.
func TestTheAgentBootsAWorkerNoSlowerThanTheScript(t *testing.T) {
	const rounds, maxIdleMiB = 7, 40
	// Only the first checks the host, since it ends last.
	script, agent := newCluster(t), cluster{harness.New(t, harness.Options{Boot: sandbox.BootMachine}), t}
	agent.Timeout = commandTimeout
	script.useRelease()
	for _, c := range []cluster{script, agent} {
		c.Example("small")
		c.Edit("size         = 2", "size = 1\nimage = \"projects/debian-cloud/global/images/family/debian-12\"")
		c.Converge()
	}
	times := map[cluster][]time.Duration{}
	for range rounds {
		for _, c := range []cluster{script, agent} {
			times[c] = append(times[c], c.timeANewWorker())
		}
	}
	t.Logf("from start to Ready: the script %v, the agent %v", times[script], times[agent])
	median := func(c cluster) time.Duration { return slices.Sorted(slices.Values(times[c]))[rounds/2] }
	if median(agent) > median(script)*11/10 { // a tenth is for noise
		t.Errorf("the medians are %s with the script, and %s with the agent", median(script), median(agent))
	}
	for _, name := range agent.machines("ROLE") {
		kib, err := strconv.Atoi(agent.must(name,
			`awk '/^VmRSS/ { print $2 }' /proc/$(systemctl show slipway-node -p MainPID --value)/status`))
		if t.Logf("the agent of %s takes %.1f MiB", name, float64(kib)/1024); err != nil || kib > maxIdleMiB<<10 {
			t.Errorf("that is over %d MiB (%v)", maxIdleMiB, err)
		}
	}
}

// timeANewWorker has the pool's group add a machine, and returns how long that takes from its start to a Ready Node.
// It then deletes the machine again.
func (c cluster) timeANewWorker() time.Duration {
	api, old := c.client(), c.instance(c.workers()[0])
	base := old.Name[:strings.LastIndex(old.Name, "-")]
	name, group := fmt.Sprint(base, "-t", time.Now().Unix()), harness.Compute+
		"/zones/"+old.Zone+"/instanceGroupManagers/"+base
	await := func(holds func() bool) time.Time {
		for deadline := time.Now().Add(waitTimeout); !holds(); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				c.t.Fatalf("%s is not Ready:\n%s", name, c.serial(name)())
			}
		}
		return time.Now()
	}
	c.REST(http.MethodPost, group+"/createInstances", fmt.Sprintf(`{"instances": [{"name": %q}]}`, name))
	started := await(func() bool { return slices.Contains(c.workers(), name) })
	ready := await(func() bool {
		node, err := api.CoreV1().Nodes().Get(c.t.Context(), name, metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
		})
	})
	c.REST(http.MethodPost, group+"/deleteInstances",
		fmt.Sprintf(`{"instances": ["zones/%s/instances/%s"]}`, old.Zone, name))
	await(func() bool { return !slices.Contains(c.workers(), name) })
	await(func() bool { return c.TryKubectl("delete", "node", name, "--ignore-not-found").Code == 0 })
	return ready.Sub(started).Round(100 * time.Millisecond)
}
