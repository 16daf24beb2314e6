//go:build e2e

package machine

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const (
	metadata = "metadata.google.internal/computeMetadata/v1/instance/"
	outsider = "demo-outside"
)

func TestTheSmallExample(t *testing.T) {
	c := newCluster(t)
	c.Example("small")
	c.Cloud.SetConstraint(harness.ProjectID, cloud.NoGuestAttributes, true)
	c.smallExampleWorks()
	c.optionalStep("runs on Debian 13", func(c cluster) { c.runsOn("Debian GNU/Linux 13") })
	c.optionalStep("a routing rule cuts no pod off", policyRuleCutsNoPodOff)
	c.optionalStep("a larger etcd disk gives room without a reboot", etcdDiskGrows)
	c.optionalStep("a pod gets DNS from the metadata server, and nothing else", metadataIsConcealed)
	c.optionalStep("a pod reaches no machine's SSH port", sshIsClosedToPods)
	c.optionalStep("a worker's account reads no key of the control plane", keysAreKeptFromWorkers)
	c.optionalStep("a port is closed until a firewall block opens it", firewallOpensAPort)
	c.optionalStep("the sandbox's shell and logs look inside a machine", sandboxLooksInside)
	c.optionalStep("a rerun of the startup script disturbs no pod", rerunKeepsPods)
	c.step("a worker deleted by hand comes back without Slipway", workerComesBack)
	c.step("join-command joins a machine outside the pools", outsiderJoins)
	c.step("a rollout keeps a Deployment with a budget serving", rolloutKeepsServing)
	c.optionalStep("a bad kubelet flag fails the apply at once, with its cause", badKubeletFlagIsReported)
	c.optionalStep("status names a program that crashes after the boot", crashIsReported)
	c.step("is destroyed", func(c cluster) { c.Destroy() })
}

// smallExampleWorks has the cases that need no sandbox, and so also run on Google.
func (c cluster) smallExampleWorks() {
	c.step("applies", func(c cluster) { c.Converge() })
	c.deployWeb("")
	c.optionalStep("status shows machines, nodes, etcd and addons", statusShowsAll)
	c.step("pods reach each other and a Service by its name", cluster.podsTalk)
	c.optionalStep("the nodes have the pool's label", func(c cluster) {
		c.sees(c.kubectl("get", "nodes", "-l=tier=general", "-o=name"), c.workers()...)
	})
	c.optionalStep("logs and exec reach a pod", func(c cluster) {
		a, _ := c.webPods()
		c.sees(c.kubectl("logs", a.name), a.name+" serves")
		c.TryKubectl("exec", a.name, "--", "sh", "-c", "exit 7").Exits(7)
	})
	c.optionalStep("metrics come through the aggregator", func(c cluster) {
		eventually(c.t, waitTimeout, func() error {
			top := c.kubectl("top", "nodes", "--no-headers")()
			if len(regexp.MustCompile(`[1-9]\d*m +\d+% +[1-9]\d*Mi`).FindAllString(top, -1)) != 3 {
				return fmt.Errorf("want figures for three nodes:\n%s", top)
			}
			return nil
		})
	})
	c.optionalStep("a pod cannot reach the metadata API", func(c cluster) {
		a, _ := c.webPods()
		c.sees(c.inPod(a.name, wget+"--header 'Metadata-Flavor: Google' http://"+metadata+"attributes/kube-env"),
			"Connection refused")
	})
	c.optionalStep("drift finds nothing", func(c cluster) { c.Run("drift") })
}

func statusShowsAll(c cluster) {
	c.addonsRun("cloud_controller_manager", "coredns", "kube_proxy", "metrics_server", "pd_csi_driver")
	controlPlaneMachine, workers := c.controlPlane()[0], c.workers()
	rows := []string{
		controlPlaneMachine + " control_plane v1.34.3 Ready ready",
		workers[0] + " node_pool.workers v1.34.3 Ready ready",
		workers[1] + " node_pool.workers v1.34.3 Ready ready",
	}
	c.sees(func() string { return strings.Join(strings.Fields(c.Run("status").Stdout), " ") },
		append(rows, controlPlaneMachine+" voter", "kube-proxy 3/3", "metrics-server 1/1")...)
	var got []string
	for _, m := range c.status().Machines {
		got = append(got, strings.Join([]string{m.Name, m.Block, m.Version, m.Node, m.Boot}, " "))
	}
	if slices.Sort(got); !slices.Equal(got, rows) {
		c.t.Errorf("the JSON has the machines %q, want %q", got, rows)
	}
	c.votersAre(controlPlaneMachine)
}

func crashIsReported(c cluster) {
	member := c.controlPlane()[0]
	c.must(member, "sed -i s/--leader-elect=/--no-such-flag=/ /etc/kubernetes/manifests/kube-scheduler.yaml")
	c.sees(func() string { return c.Try("status").Stdout },
		"kube-scheduler is not running on "+member, "slipway logs "+member+" --unit kube-scheduler")
}

func metadataIsConcealed(c cluster) {
	a, _ := c.webPods()
	metadataIsConcealedFrom(c, a)
}

func metadataIsConcealedFrom(c cluster, a pod) {
	server := strings.Fields(c.must(a.node, "getent ahostsv4 metadata.google.internal"))[0]
	c.sees(c.inPod(a.name, "nslookup -type=a metadata.google.internal. "+server), "Name:", "Address: "+server+"\n")
	for key, secret := range map[string]string{
		"attributes/kube-env": "CA_CERT", "service-accounts/default/token": "access_token",
	} {
		c.sees(c.onMachine(a.node, curl+"-H Metadata-Flavor:Google "+metadata+key), secret)
		// The pod asks CoreDNS for the name, which asks the same server.
		c.sees(func() string {
			saw := c.inPod(a.name, wget+"--header 'Metadata-Flavor: Google' http://"+metadata+key)()
			if strings.Contains(saw, secret) {
				c.t.Fatalf("a pod read %s", key)
			}
			return saw
		}, server, "Connection refused")
	}
}

func sshIsClosedToPods(c cluster) {
	a, b := c.webPods()
	for _, name := range []string{a.node, b.node, c.controlPlane()[0]} {
		address := c.instance(name).InternalIP.String()
		c.must(name, "systemd-run --socket-property=ListenStream=22 --unit=listener sleep infinity")
		c.must(name, "exec 3<>/dev/tcp/"+address+"/22")
		knock := func(port string) probe {
			return c.inPod(a.name, "nc -w 2 "+address+" "+port+" </dev/null; echo exit=$?")
		}
		c.sees(knock("10250"), "exit=0")
		if err := knock("22").shows("exit=1\n"); err != nil {
			c.t.Errorf("port 22 of %s: %v", name, err)
		}
	}
}

func keysAreKeptFromWorkers(c cluster) {
	controlPlaneMachine, worker := c.controlPlane()[0], c.workers()[0]
	versions := func(name string) []string {
		return regexp.MustCompile(`projects/[^/]+/secrets/[^/]+/versions/\d+`).
			FindAllString(c.instance(name).Metadata["kube-env"], -1)
	}
	answers := func(name, version, want string) {
		got := c.must(name, `token=$(`+curl+`-H Metadata-Flavor:Google \
		`+metadata+`service-accounts/default/token | jq -r .access_token)
			curl -sS -o /dev/null -w '%{http_code}' -H "Authorization: Bearer $token" \
		https://secretmanager.googleapis.com/v1/`+version+`:access`)
		if got != want {
			c.t.Errorf("%s got %s for %s, want %s", name, got, version, want)
		}
	}
	answers(worker, versions(worker)[0], "200")
	keys := versions(controlPlaneMachine)
	if !slices.ContainsFunc(keys, func(key string) bool {
		return strings.Contains(c.instance(controlPlaneMachine).Metadata["kube-env"], "'ca="+key)
	}) {
		c.t.Fatalf("the CA's key is not among %q", keys)
	}
	for _, key := range keys {
		// Snapshots name these two, which sign only in the CLI.
		if strings.Contains(key, "etcd-ca/") || strings.Contains(key, "front-proxy-ca/") {
			answers(controlPlaneMachine, key, "403")
		} else {
			answers(controlPlaneMachine, key, "200")
		}
		answers(worker, key, "403")
	}
}

func firewallOpensAPort(c cluster) {
	c.Write("outside.hcl", `instance "outside" {}`)
	c.Apply()
	workers := c.workers()
	call := fmt.Sprintf("%s--connect-timeout 3 %s:30080/cgi-bin/who", curl, c.instance(workers[0]).InternalIP)
	c.sees(c.onMachine(workers[1], call), "answers")
	c.sees(c.onMachine(outsider, call), "curl: (28)")

	c.Write("port.hcl", `firewall "port" {
  source_tags = [instance.outside.tag]
  target_tags = [node_pool.workers.tag]
  allow {
    protocol = "tcp"
    ports    = ["30080"]
  }
}`)
	c.Apply()
	c.sees(c.onMachine(outsider, call), "answers")
}

func sandboxLooksInside(c cluster) {
	name, program := c.workers()[0], filepath.Join(harness.Programs(c.t), "slipway-sandbox")
	for want, args := range map[string][]string{
		"I am " + name:   {"shell", name, "--", "sh", "-c", "echo I am $(cat /etc/hostname)"},
		"slipway: ready": {"logs", name},
	} {
		cmd := exec.CommandContext(c.t.Context(), program, args...)
		cmd.Env = c.Env
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			c.t.Errorf("%s: want %q, got %v:\n%s", args[0], want, err, out)
		}
	}
}

func rerunKeepsPods(c cluster) {
	const ready, processes = "slipway: ready", "pidof httpd kube-apiserver"
	for _, name := range []string{c.workers()[0], c.controlPlane()[0]} {
		boots, before := strings.Count(c.serial(name)(), ready), c.must(name, processes)
		c.must(name, "systemctl restart google-startup-scripts")
		c.Eventually(name+" is ready again", func() bool { return strings.Count(c.serial(name)(), ready) > boots })
		if after := c.must(name, processes); after != before {
			c.t.Errorf("%s had the processes %s, and then %s", name, before, after)
		}
	}
	c.podsTalk()
}

func workerComesBack(c cluster) {
	var tokens struct {
		Items []struct{ Data map[string][]byte }
	}
	harness.Must(c.t,
		json.Unmarshal([]byte(c.Kubectl("get", "secrets", "-n=kube-system",
			"--field-selector=type=bootstrap.kubernetes.io/token", "-o=json")), &tokens))
	if len(tokens.Items) != 1 {
		c.t.Fatalf("there are %d bootstrap tokens", len(tokens.Items))
	}
	if expiry, expires := tokens.Items[0].Data["expiration"]; expires {
		c.t.Errorf("the token expires at %s", expiry)
	}

	old, commands := c.instance(c.workers()[0]), len(c.History())
	nodeUID := func() string { return c.TryKubectl("get", "node", old.Name, "-o=jsonpath={.metadata.uid}").Stdout }
	oldNode := nodeUID()
	c.REST(http.MethodDelete, c.path(old.Name), "")
	c.Eventually("the group has made another", func() bool { return len(c.workers()) == 2 })
	c.Eventually("it has a Node of its own", func() bool {
		uid := nodeUID()
		return uid != "" && uid != oldNode
	})
	for _, name := range c.workers() {
		if c.instance(name).ID == old.ID {
			c.t.Fatalf("%s was not deleted", name)
		}
		c.awaitReady(name)
		record := c.Kubectl("get", "configmap", "-n=kube-system", "slipway-join-"+name, "-o=jsonpath={.data.instance}")
		if id := fmt.Sprint(c.instance(name).ID); record != id {
			c.t.Errorf("%s has the id %s, and joined as %s", name, id, record)
		}
	}
	c.podsTalk()
	if ran := c.History()[commands:]; len(ran) > 0 {
		c.t.Errorf("Slipway ran meanwhile: %s", ran)
	}
	c.NoChanges()
}

// prepareNode does what kubeadm's own packages and manual do before a join.
const prepareNode = `set -e
sysctl -qw net.ipv4.ip_forward=1
mkdir -p /etc/cni/net.d /etc/kubernetes/manifests
echo '{"name": "own", "cniVersion": "1.0.0",
  "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "192.168.0.0/24"}}]}' \
  >/etc/cni/net.d/own.conflist
cat >/etc/containerd/config.toml <<END
version = 3
imports = ["/etc/containerd/conf.d/*.toml"]
[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "$(kubeadm config images list --kubernetes-version "$(kubeadm version -o short)" | grep /pause:)"
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
END
systemd-run --quiet --unit containerd --property Type=notify --property Delegate=yes containerd
cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --register-with-taints=outside:NoSchedule \
  $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=2
END
systemctl daemon-reload`

func outsiderJoins(c cluster) {
	c.Write("outside.hcl", `instance "outside" { tags = ["demo--worker"] }`)
	c.Apply()
	c.sees(c.onMachine(outsider, "systemctl is-active multi-user.target && echo booted"), "booted")
	c.must(outsider, prepareNode)
	line := c.Run("join-command", "--ttl=30m").Stdout
	c.must(outsider, line)
	c.awaitReady(outsider)
	c.sees(c.onMachine(outsider, c.callService()), "answers")
	c.Run("status").Says(outsider)
	kubelet := func() string {
		said := c.TryKubectl("get", "--raw=/api/v1/nodes/"+outsider+"/proxy/healthz")
		return "answer: " + said.Stdout + said.Stderr
	}
	c.sees(kubelet, "answer: ok")
	c.must(outsider, "sed -i /^serverTLSBootstrap/d /var/lib/kubelet/config.yaml && systemctl restart kubelet")
	c.sees(kubelet, "x509")

	id := regexp.MustCompile(`--token (\w+)\.`).FindStringSubmatch(line)[1]
	expiry, err := time.Parse(time.RFC3339, c.Kubectl("get", "secret", "-n=kube-system", "bootstrap-token-"+id,
		"-o=go-template={{base64decode .data.expiration}}"))
	if left := time.Until(expiry); err != nil || left > 30*time.Minute {
		c.t.Errorf("the token lasts for %s: %v", left, err)
	}
}

func (c cluster) callService() string {
	return curl + c.Kubectl("get", "service", "web", "-o=jsonpath={.spec.clusterIP}") + "/cgi-bin/who"
}

func rolloutKeepsServing(c cluster) {
	c.Edit(`tier = "general" }`, "tier = \"next\" }\nkube_env = { EDITION = \"next\" }")
	a, b := c.webPods()
	c.must(outsider, "systemd-run --quiet --unit client --property StandardOutput=file:/run/calls sh -c 'while "+
		"sleep 0.3; do "+c.callService()+" || date; done'")
	c.Converge().Says("will replace 2 machines")
	newA, newB := c.webPods()
	c.sees(c.onMachine(outsider, "cat /run/calls"), a.name, b.name, newA.name, newB.name)
	c.must(outsider, "systemctl stop client")
	for line := range strings.Lines(c.must(outsider, "cat /run/calls")) {
		if !strings.Contains(line, "answers") {
			c.t.Errorf("a call failed: %s", line)
		}
	}
	if now := c.workers(); len(now) != 2 || slices.Contains(now, a.node) || slices.Contains(now, b.node) {
		c.t.Errorf("the workers were %s and %s, and are %q", a.node, b.node, now)
	}
}
