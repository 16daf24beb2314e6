//go:build e2e

package machine

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path"
	"sync/atomic"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/machine"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const bareSpec = harness.Cluster + `

control_plane {
  api_access = ["203.0.113.0/24"]
  image      = %[1]q

  downloads {
    mirror    = %[2]q
    checksums = { kubeadm = "%[3]x" }
  }
}

node_pool "bare" {
  size           = 1
  image          = %[1]q
  labels         = { tier = "bare" }
  taints         = ["dedicated=bare:NoSchedule"]
  kubelet_config = { containerLogMaxFiles = 3, containerLogMaxSize = "7Mi" }
  kubelet_flags  = { container-log-max-files = 9 }
}`

// The other tests name no mirror and have no internet, so they show that preloaded programs are not downloaded.
func TestMachinesWithABareImage(t *testing.T) {
	c := newCluster(t)
	programs, err := tools.Lookup(tools.DefaultKubernetesVersion)
	harness.Must(t, err)
	kubeadm, err := os.ReadFile(programs.Path("kubeadm"))
	harness.Must(t, err)
	c.Spec(fmt.Sprintf(bareSpec, machine.BareImage, machine.MirrorURL, sha256.Sum256(kubeadm)))

	wrong := []byte("not kubeadm")
	var mended atomic.Bool
	c.Sandbox.Machines.WrapMirror(func(mirror http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch file := path.Base(r.URL.Path); {
			case file == "kubeadm.sha256": // it agrees with the wrong file, so only the spec's checksum can tell
				_, _ = fmt.Fprintf(w, "%x", sha256.Sum256(wrong))
			case file == "kubeadm" && !mended.Load():
				_, _ = w.Write(wrong)
			default:
				mirror.ServeHTTP(w, r)
			}
		})
	})

	c.step("a wrong download fails the boot, and apply and status say why", func(c cluster) {
		failed := c.Fails("apply", "--auto-approve")
		name, cause := c.controlPlane()[0], fmt.Sprintf("/kubeadm: it has the checksum %x, not ", sha256.Sum256(wrong))
		failed.Says(name+` failed to boot in the stage "installing"`, cause, "Its log ends:", "installing nftables")
		c.must(name, "! command -v kubeadm")
		c.sees(func() string { return c.Try("status").String() }, name, cause)
		c.Try("status").Says("Problem: "+name+" failed to boot", "Next: slipway logs "+name)
		c.Run("logs", name).Says("installing nftables", cause).Omits("serial console")
		c.Fails("join-command").Says("has not come up yet")
	})
	c.step("the same machine installs everything once the mirror is mended", func(c cluster) {
		mended.Store(true)
		before := c.instance(c.controlPlane()[0])
		c.Converge()
		if c.instance(before.Name).ID != before.ID {
			c.t.Errorf("%s was made again", before.Name)
		}
		c.sees(c.serial(c.workers()[0]), "going on after a failed update", "/gone")
	})
	worker := c.workers()[0]
	c.optionalStep("a node has its pool's label and taint, and runs a pod that tolerates it", func(c cluster) {
		const format = `-o=jsonpath={.metadata.labels.tier} [{range .spec.taints[*]}{.key}={.value}:{.effect}{end}]`
		c.sees(c.kubectl("get", "node", worker, format), "bare [dedicated=bare:NoSchedule]")
		c.sees(c.kubectl("get", "serviceaccounts"), "default")
		c.Kubectl("run", "fresh", "--image="+tools.BusyboxImage, "--restart=Never",
			`--overrides={"spec": {"tolerations": [{"key": "dedicated", "value": "bare"}]}}`,
			"--", "sh", "-c", "until nslookup -type=a kubernetes.default.svc.cluster.local; do sleep 1; done")
		c.sees(c.kubectl("logs", "fresh"), "Name:\tkubernetes.default")
	})
	c.optionalStep("a kubelet flag beats the file", func(c cluster) {
		c.sees(c.onMachine(worker, "cat /var/lib/kubelet/config.yaml"), "containerLogMaxFiles: 3")
		c.sees(c.kubectl("get", "--raw", "/api/v1/nodes/"+worker+"/proxy/configz"), `"containerLogMaxSize":"7Mi"`,
			`"containerLogMaxFiles":9`)
	})
}
