//go:build e2e && full

package machine

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const controllersSpec = harness.Cluster + `

control_plane { api_access = ["203.0.113.0/24"] }

node_pool "workers" { size = 2 }
`

// realAddon returns a block that gives containers their real programs.
func realAddon(addon, more string, programs map[string]string) string {
	for container, program := range programs {
		more += fmt.Sprintf("container %q { image = %q }\n", container, tools.RealImage(program))
	}
	return fmt.Sprintf("addon %q {\n%s}\n", addon, more)
}

// lend returns a patch that shows a container a file or a folder of its machine.
func lend(file, workload, container string) string {
	return fmt.Sprintf(`patch {
  target = %[2]q
  content = { spec = { template = { spec = {
    containers = [{ name = %[3]q, volumeMounts = [{ name = "lent", mountPath = %[1]q, readOnly = true }] }]
    volumes    = [{ name = "lent", hostPath = { path = %[1]q } }]
  } } } }
}
`, file, workload, container)
}

const (
	cloudController = "cloud-controller-manager"
	// certificates has the CA that the sandbox serves Google's APIs with.
	certificates = "/etc/ssl/certs"
)

var (
	realCloudController = realAddon("cloud_controller_manager",
		lend(certificates, "DaemonSet/"+cloudController, cloudController),
		map[string]string{cloudController: cloudController})
	realDiskDriver = realAddon("pd_csi_driver", lend(certificates, "Deployment/pd-csi-controller", "controller"),
		map[string]string{
			"controller": "gce-pd-csi-driver", "node": "gce-pd-csi-driver", "registrar": "csi-node-driver-registrar",
			"provisioner": "csi-provisioner", "attacher": "csi-attacher", "resizer": "csi-resizer",
		})
	realProblemDetector = realAddon("node_problem_detector", "",
		map[string]string{"node-problem-detector": "node-problem-detector"})
	// Without the names of protocols nft lists numbers, and kube-proxy takes its own entries for stale ones.
	nftablesProxy = realAddon("kube_proxy",
		"proxy_mode = \"nftables\"\n"+lend("/etc/protocols", "DaemonSet/kube-proxy", "kube-proxy"), nil)
)

func newClusterForControllers(t *testing.T, blocks ...string) cluster {
	harness.Must(t, tools.LookupControllers())
	c := newCluster(t)
	c.Spec(append([]string{controllersSpec}, blocks...)...)
	return c
}

func TestRealControllersWithAliasRanges(t *testing.T) {
	c := newClusterForControllers(t, realCloudController, realDiskDriver, realProblemDetector)
	c.step("applies", func(c cluster) { c.Converge() })
	c.deployWeb("")
	c.expose("outside", "", "Cluster")
	c.expose("inside", "Internal", "Cluster")
	c.optionalStep("a Node gets its address, its zone and its machine's alias range", func(c cluster) {
		for _, i := range c.Cloud.Instances() {
			c.sees(c.kubectl("get", "node", i.Name, `-o=jsonpath={.spec.providerID} {.spec.podCIDR} `+
				`{.metadata.labels.topology\.kubernetes\.io/zone} `+
				`{.status.addresses[?(@.type=="InternalIP")].address}`),
				fmt.Sprintf("gce://%s/%s/%s %s %[2]s %[5]s", i.Project, i.Zone, i.Name, i.AliasRange, i.InternalIP))
		}
		c.sees(c.serial(c.controlPlane()[0]), "the real program runs")
	})
	c.optionalStep("a Service gets an external balancer", func(c cluster) { c.sees(c.through("outside"), " answers ") })
	c.optionalStep("a Service gets an internal balancer", internalBalancerIsHealthy)
	c.optionalStep("a claim gets a disk, which follows its pod and grows", diskFollowsItsPod)
	c.optionalStep("the problem detector sees services start", problemsAreDetected)
	c.optionalStep("no program was refused anything", func(c cluster) {
		c.nothingWasRefused(cloudController, "pd-csi-controller", "pd-csi-node", "node-problem-detector")
	})
	c.optionalStep("what they made is no drift", func(c cluster) { c.Run("drift") })
	c.step("is destroyed with all that they made", func(c cluster) { c.Destroy("--delete-volumes") })
}

func TestRealControllersWithRoutesAndNftables(t *testing.T) {
	c := newClusterForControllers(t, realCloudController, nftablesProxy, `network { pod_routing = "routes" }`)
	c.step("applies", func(c cluster) { c.Converge() })
	c.deployWeb("")
	c.expose("outside", "", "Local")
	c.expose("inside", "Internal", "Local")
	c.optionalStep("each Node gets its route", routesFollowNodes)
	c.optionalStep("pods reach each other and a Service through nftables", func(c cluster) {
		c.podsTalk()
		c.sees(c.onMachine(c.workers()[0], "nft list table ip kube-proxy"), "default/web")
	})
	c.optionalStep("a balancer keeps the caller's address", func(c cluster) {
		c.sees(c.through("outside"), " answers 203.0.113.10.")
	})
	c.optionalStep("a Service gets an internal balancer", internalBalancerIsHealthy)
	c.step("routes and balancers follow a pool that shrinks", func(c cluster) {
		c.Kubectl("delete", "poddisruptionbudget", "web")
		c.Edit("size = 2", "size = 1")
		c.Converge()
		routesFollowNodes(c)
		c.balancerOf("outside")
		c.balancerOf("inside")
	})
	c.optionalStep("a deleted Service takes its balancer with it", func(c cluster) {
		name := c.balancerOf("inside").Name
		c.Kubectl("delete", "service", "inside")
		if left := strings.Join(c.Cloud.Inventory(""), "\n"); strings.Contains(left, name) ||
			strings.Contains(left, "k8s-ig") {
			c.t.Errorf("parts of %s are left:\n%s", name, left)
		}
	})
	c.optionalStep("the controller was refused nothing", func(c cluster) { c.nothingWasRefused(cloudController) })
	c.optionalStep("what they made is no drift", func(c cluster) { c.Run("drift") })
	c.step("is destroyed with all that they made", func(c cluster) { c.Destroy() })
}

// expose puts a Service of the type LoadBalancer in front of web.
func (c cluster) expose(name, kind, trafficPolicy string) {
	c.t.Helper()
	c.Write("service.yaml", fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %s, annotations: {networking.gke.io/load-balancer-type: %q}}
spec: {type: LoadBalancer, externalTrafficPolicy: %s, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
`, name, kind, trafficPolicy))
	c.Kubectl("apply", "-f", "service.yaml")
}

// balancerOf waits until a Service has the address of a balancer, with the workers behind it and no other machine.
func (c cluster) balancerOf(service string) (found cloud.Balancer) {
	c.t.Helper()
	eventually(c.t, waitTimeout, func() error {
		address := c.kubectl("get", "service", service, "-o=jsonpath={.status.loadBalancer.ingress[0].ip}")()
		var behind []string
		for _, b := range c.Cloud.Balancers() {
			if b.Address.String() == address {
				found = b
				for _, i := range b.Backends {
					behind = append(behind, i.Name)
				}
			}
		}
		if slices.Sort(behind); !slices.Equal(behind, c.workers()) {
			return fmt.Errorf("%s has the address %q, which leads to %q\n%s", service, address, behind,
				c.kubectl("events", "--for=service/"+service)())
		}
		return nil
	})
	return found
}

// through asks web from outside the network.
func (c cluster) through(service string) probe {
	address := netip.AddrPortFrom(cloud.SeenByHost(c.balancerOf(service).Address), 80)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}
	return func() string {
		request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet,
			"http://"+address.String()+"/cgi-bin/who", nil)
		harness.Must(c.t, err)
		response, err := client.Do(request)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = response.Body.Close() }()
		text, err := io.ReadAll(response.Body)
		return fmt.Sprint(string(text), err)
	}
}

// A node's own traffic to the address would never reach the balancer, so this asks what its probes find.
func internalBalancerIsHealthy(c cluster) {
	service := "/compute/v1/" + c.balancerOf("inside").BackendService
	group := harness.Get[struct{ Backends []struct{ Group string } }](c.Project, service).Backends[0].Group
	eventually(c.t, waitTimeout, func() error {
		health := string(c.REST(http.MethodPost, service+"/getHealth", fmt.Sprintf(`{"group": %q}`, group)))
		if strings.Count(health, `"HEALTHY"`) != len(c.workers()) {
			return fmt.Errorf("want every worker healthy: %s", health)
		}
		return nil
	})
}

func routesFollowNodes(c cluster) {
	eventually(c.t, waitTimeout, func() error {
		var routes []string
		for _, route := range c.Cloud.Routes() {
			if route.NextHopInstance != "" {
				routes = append(routes, path.Base(route.NextHopInstance)+"="+route.Destination.String())
			}
		}
		nodes := strings.Fields(c.kubectl("get", "nodes",
			"-o=jsonpath={range .items[*]}{.metadata.name}={.spec.podCIDR} {end}")())
		if slices.Sort(routes); len(routes) != len(c.Cloud.Instances()) || !slices.Equal(routes, nodes) {
			return fmt.Errorf("the routes are %q, and the Nodes %q", routes, nodes)
		}
		return nil
	})
}

const claim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: NAME}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: NAME}
spec:
  nodeSelector: {kubernetes.io/hostname: NODE}
  terminationGracePeriodSeconds: 1
  volumes: [{name: data, persistentVolumeClaim: {claimName: NAME}}]
  containers:
    - name: writer
      image: ` + tools.BusyboxImage + `
      command: [sh, -c, "printf 'NODE;' >>/data/visits; cat /data/visits; echo; sleep 3600"]
      volumeMounts: [{name: data, mountPath: /data}]
`

func diskFollowsItsPod(c cluster) {
	visit := func(name, node string) {
		c.Write("claim.yaml", strings.NewReplacer("NAME", name, "NODE", node).Replace(claim))
		c.Kubectl("apply", "-f", "claim.yaml")
	}
	diskOf := func(claim string) string {
		return harness.Compute + "/zones/us-central1-a/disks/" +
			c.Kubectl("get", "pvc", claim, "-o=jsonpath={.spec.volumeName}")
	}
	status := func(disk string) probe {
		return func() string {
			status, reply := c.TryREST(http.MethodGet, disk, "")
			return fmt.Sprintf("HTTP %d %s", status, reply)
		}
	}
	a, b := c.workers()[0], c.workers()[1]
	visit("kept", a)
	visit("passing", b)
	c.sees(c.kubectl("logs", "kept"), a+";")
	c.sees(c.kubectl("logs", "passing"), b+";")
	kept, passing := diskOf("kept"), diskOf("passing")
	c.sees(status(kept), "diskTypes/pd-balanced", `"sizeGb":"10"`, "instances/"+a)

	c.Kubectl("delete", "pod/kept", "pod/passing", "pvc/passing")
	visit("kept", b)
	c.sees(c.kubectl("logs", "kept"), a+";"+b+";")
	c.sees(status(passing), "HTTP 404")

	// The file system is not checked, since not every host lets a mounted one grow.
	c.Kubectl("patch", "pvc", "kept", `-p={"spec": {"resources": {"requests": {"storage": "11Gi"}}}}`)
	c.sees(c.kubectl("get", "pv", path.Base(kept), "-o=jsonpath={.spec.capacity.storage}"), "11Gi")
	c.sees(status(kept), `"sizeGb":"11"`, "instances/"+b)
}

// The detector knows a start by systemd's words, which hold the unit's description.
func problemsAreDetected(c cluster) {
	worker := c.workers()[0]
	c.sees(c.kubectl("get", "node", worker, "-o=jsonpath={.status.conditions[*].reason}"),
		"KernelHasNoDeadlock", "NoFrequentKubeletRestart", "NoFrequentContainerdRestart")
	c.must(worker, "systemctl restart containerd kubelet")
	c.sees(c.kubectl("get", "events", "--field-selector=involvedObject.name="+worker, "-o=jsonpath={.items[*].reason}"),
		"KubeletStart", "ContainerdStart")
}

// refusal matches how Kubernetes and Google refuse a caller, and how the sandbox refuses what it does not know.
var refusal = regexp.MustCompile(`(?m)^.*(is forbidden|Error 40[013]|The sandbox does not serve).*$`)

// nothingWasRefused reads the logs, since a controller that lacks a right may go on without the work that needs it.
func (c cluster) nothingWasRefused(apps ...string) {
	for _, app := range apps {
		args := []string{"logs", "-n=kube-system", "-l=k8s-app=" + app, "--all-containers", "--prefix", "--tail=-1"}
		c.Eventually("each kubelet serves logs again", func() bool { return c.TryKubectl(args...).Code == 0 })
		log := c.Kubectl(args...)
		if lines := refusal.FindAllString(log, 5); log == "" || len(lines) > 0 {
			c.t.Errorf("%s logged %d bytes, with these refusals:\n%s", app, len(log), strings.Join(lines, "\n"))
		}
	}
}
