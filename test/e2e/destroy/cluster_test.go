//go:build e2e

package destroy

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestADestroyWithTheAPIDownRemovesNeitherTooLittleNorTooMuch(t *testing.T) {
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess, Buckets: []string{"snapshots"}})
	other := newCluster(t, p.Neighbour(), "demo-2", "", "").makeMachines().addControllerObjects("10.200.0.0/24")
	theirs := p.Cloud.Inventory("")

	c := newCluster(t, p, "demo", "", `backup { bucket = "snapshots" }`)
	c.Converge()
	c.externalBalancer(c.node())
	c.internalBalancer()
	var routes []string
	c.Eventually("the controller has made both nodes' routes", func() bool {
		routes = nil
		for _, route := range p.Cloud.Routes() {
			if route.Network == c.worker().Network && route.Description == "k8s-node-route" {
				routes = append(routes, root+"global/routes/"+route.Name)
			}
		}
		return len(routes) == 2
	})
	flag := regexp.MustCompile(`--extra-labels=(\S+)`).
		FindStringSubmatch(c.Kubectl("get", "deployments", "-A", "-o=yaml"))
	if flag == nil || flag[1] != c.volumeLabels() {
		t.Fatalf("the disk driver has the labels %q, want %s", flag, c.volumeLabels())
	}
	volume := c.volume("pvc-retained", flag[1])
	snapshot := strings.TrimPrefix(strings.TrimSpace(c.Run("backup").Stdout), "gs://snapshots/")

	c.REST(http.MethodPost, harness.Compute+"/"+zone+"instances/demo--control-plane-0/stop", "")
	c.TryKubectl("get", "nodes", "--request-timeout=2s").Exits(1)
	c.lists(append(routes, c.made...))
	result := c.Run("destroy", "--auto-approve")
	snapshotsKey := regexp.MustCompile(`/secrets/demo--(ca|etcd-ca|front-proxy-ca|service-account|encryption)( |$)`)
	c.same("destroy left", slices.DeleteFunc(c.Cloud.Inventory(""), snapshotsKey.MatchString), append(theirs, volume))
	_, end, _ := strings.Cut(result.Stdout, "Done in")
	for _, kept := range []string{"kept: the volume " + volume, "gs://snapshots", "secrets/demo--encryption"} {
		if !strings.Contains(end, kept) {
			t.Errorf("the last lines lack %q:\n%s", kept, end)
		}
	}
	objects := string(c.REST(http.MethodGet, "/storage/v1/b/snapshots/o", ""))
	if !strings.Contains(objects, snapshot) {
		t.Errorf("the backup is gone: %s", objects)
	}
	other.lists(other.made)
}

func TestWhatIsMadeAfterThePlanGoesWithASecondDestroy(t *testing.T) {
	c := newCluster(t, unbooted(t), "demo", "", "").makeMachines()
	c.Inject(cloud.Fault{
		Method: http.MethodDelete, Path: "/instanceGroupManagers/", Times: 1,
		Before: func() { c.route("10.64.9.0/24") },
	})
	c.Fails("destroy", "--auto-approve").Says("gce_network.main", "Run it again")
	c.lists(c.made)
	c.Destroy()
}

func TestRemovingTheControlPlaneTakesItsBalancersAndKeepsItsVolumes(t *testing.T) {
	c := newCluster(t, unbooted(t), "demo", "", "").makeMachines().addControllerObjects("10.64.1.0/24")
	volume := c.volume("pvc-ours", c.volumeLabels())
	rest, _, _ := strings.Cut(c.Read(harness.SpecFile), "control_plane {")
	c.Spec(rest)
	c.Converge("--allow-data-loss").Says("kept: the volume " + volume)
	c.same("the apply left", c.Cloud.Inventory(""), []string{root + "global/networks/demo", volume})
}
