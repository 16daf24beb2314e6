// Package destroy tests what a destroy does with the objects that a cluster's own controllers made.
package destroy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	root   = "projects/" + harness.ProjectID + "/"
	region = "regions/us-central1/"
	zone   = "zones/us-central1-a/"
	probes = `"sourceRanges": ["130.211.0.0/22", "35.191.0.0/16"]`
)

// cluster plays the cloud controller and the disk driver of one cluster, with their names and descriptions.
type cluster struct {
	*harness.Project
	t    *testing.T
	name string
	// made has the path of each object that the controller made.
	made []string
}

func newCluster(t *testing.T, p *harness.Project, name, network, controlPlane string) *cluster {
	p.Spec(fmt.Sprintf(`cluster %q {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a"]
  kubernetes_version = "1.34.3"
}
network {
  pod_routing = "routes"
  %s
}
control_plane {
  api_access = ["203.0.113.0/24"]
  %s
}
node_pool "workers" { size = 1 }`, name, network, controlPlane))
	return &cluster{Project: p, t: t, name: name}
}

// makeMachines applies only Google's part, so the machines need not boot.
func (c *cluster) makeMachines() *cluster {
	c.t.Helper()
	var targets []string
	for address, change := range c.Plan().Changes {
		if strings.HasPrefix(change.Type, "gce_") {
			targets = append(targets, "--target="+address)
		}
	}
	c.Apply(targets...)
	c.Eventually("the worker exists", func() bool { return c.worker().Name != "" })
	return c
}

func (c *cluster) worker() cloud.Instance {
	for _, machine := range c.Cloud.Instances() {
		if slices.Contains(machine.Tags, c.name+"--worker") {
			return machine
		}
	}
	return cloud.Instance{}
}

func (c *cluster) node() string { return root + zone + "instances/" + c.worker().Name }

// id returns a fixed stand-in for a random id of that many digits.
func (c *cluster) id(of string, digits int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(c.name+of)))[:digits]
}

func (c *cluster) insert(collection, name, fields string, args ...any) (link string) {
	c.t.Helper()
	c.REST(http.MethodPost, harness.Compute+"/"+collection,
		fmt.Sprintf(`{"name": %q, `, name)+fmt.Sprintf(fields, args...)+"}")
	link = root + collection + "/" + name
	c.made = append(c.made, link)
	return link
}

func about(service string) string {
	text, _ := json.Marshal(`{"kubernetes.io/service-name":"default/` + service + `"}`) // a string always encodes
	return `"description": ` + string(text)
}

func (c *cluster) rule(name, fields string) {
	c.t.Helper()
	c.insert("global/firewalls", name, `%s, "network": %q, "targetTags": [%q], "allowed": [{"IPProtocol": "tcp"}]`,
		fields, c.worker().Network, c.name+"--worker")
}

func (c *cluster) externalBalancer(nodes ...string) {
	c.t.Helper()
	name, shared := "a"+c.id("web", 31), "k8s-"+c.id("", 16)+"-node"
	c.rule("k8s-fw-"+name, about("web")+`, "sourceRanges": ["0.0.0.0/0"]`)
	c.rule(shared+"-http-hc", probes)
	check := c.insert("global/httpHealthChecks", shared, `"port": 10256`)
	pool := c.insert(region+"targetPools", name, `%s, "healthChecks": [%q], "instances": ["%s"]`, about("web"), check,
		strings.Join(nodes, `", "`))
	address := c.insert(region+"addresses", name, "%s", about("web"))
	c.insert(region+"forwardingRules", name,
		`%s, "IPAddress": %q, "IPProtocol": "TCP", "portRange": "80-80", "target": %q`, about("web"), address, pool)
}

func (c *cluster) internalBalancer() {
	c.t.Helper()
	name, shared, worker := "a"+c.id("db", 31), "k8s-"+c.id("", 16)+"-node", c.worker()
	c.rule("k8s-fw-"+name, about("db")+`, "sourceRanges": ["10.0.0.0/8"]`)
	c.rule(shared+"-hc", probes)
	check := c.insert("global/healthChecks", shared, `"type": "HTTP", "httpHealthCheck": {"port": 10256}`)
	group := c.insert(zone+"instanceGroups", "k8s-ig--"+c.id("", 16), `"network": %q`, worker.Network)
	c.REST(http.MethodPost, "/compute/v1/"+group+"/addInstances",
		fmt.Sprintf(`{"instances": [{"instance": %q}]}`, c.node()))
	service := c.insert(region+"backendServices", name,
		`%s, "loadBalancingScheme": "INTERNAL", "protocol": "TCP", "healthChecks": [%q],
		"backends": [{"group": %q, "balancingMode": "CONNECTION"}]`, about("db"), check, group)
	c.insert(region+"forwardingRules", name,
		`%s, "loadBalancingScheme": "INTERNAL", "IPProtocol": "TCP", "ports": ["5432"],
		"backendService": %q, "subnetwork": %q`, about("db"), service, worker.Subnetwork)
}

func (c *cluster) route(destination string) {
	c.t.Helper()
	c.insert("global/routes", c.name[:min(len(c.name), 26)]+"-"+c.id(destination, 36),
		`"description": "k8s-node-route", "network": %q, "destRange": %q, "nextHopInstance": %q`, c.worker().Network,
		destination, c.node())
}

// volume makes a disk with labels as the driver's flag has them, and returns its path.
func (c *cluster) volume(name, flag string) string {
	c.t.Helper()
	labels := strings.NewReplacer("=", `": "`, ",", `", "`).Replace(flag)
	c.REST(http.MethodPost, harness.Compute+"/"+zone+"disks",
		fmt.Sprintf(`{"name": %q, "sizeGb": "10", "labels": {"%s"}}`, name, labels))
	return root + zone + "disks/" + name
}

func (c *cluster) volumeLabels() string {
	account := "/v1/" + root + "serviceAccounts/" + c.worker().ServiceAccount
	uid := harness.Get[struct{ UniqueID string }](c.Project,
		strings.Replace(account, "--worker@", "--control-plane@", 1)).UniqueID
	return "kubernetes-cluster=" + c.name + ",slipway-volume-of=" + uid
}

// lists checks that a destroy would delete these objects, and no others that the spec did not make.
func (c *cluster) lists(want []string, args ...string) {
	c.t.Helper()
	var got []string
	for _, change := range c.Plan(append(args, "--destroy")...).Changes {
		if change.Type == "gce_leftover" && change.Action == "delete" {
			got = append(got, fmt.Sprint(change.Before["path"]))
		}
	}
	c.same("the plan lists", got, want)
}

// destroyLeaves checks all that is in the project after a destroy.
func (c *cluster) destroyLeaves(want []string, args ...string) harness.Result {
	c.t.Helper()
	result := c.Run(append([]string{"destroy", "--auto-approve"}, args...)...)
	c.same("destroy left", c.Cloud.Inventory(""), want)
	return result
}

func (c *cluster) same(what string, got, want []string) {
	c.t.Helper()
	for _, item := range got {
		if !slices.Contains(want, item) {
			c.t.Errorf("%s %s, and should not", what, item)
		}
	}
	for _, item := range want {
		if !slices.Contains(got, item) {
			c.t.Errorf("%s no %s (%s)", what, path.Base(item), item)
		}
	}
}
