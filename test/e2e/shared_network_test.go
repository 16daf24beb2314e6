package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

const (
	host       = "/compute/v1/projects/host-project"
	hostRegion = host + "/regions/us-central1"
)

// shared returns a project beside a host's VPC, and a spec that uses the VPC with these further network settings.
func shared(t *testing.T, settings, blocks string) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.REST(http.MethodPost, host+"/global/networks", `{"name": "vpc", "autoCreateSubnetworks": false}`)
	p.REST(http.MethodPost, hostRegion+"/subnetworks",
		`{"name": "team", "network": "global/networks/vpc", "ipCidrRange": "10.1.0.0/24",
		"secondaryIpRanges": [{"rangeName": "team-pods", "ipCidrRange": "10.8.0.0/16"},
			{"rangeName": "spare", "ipCidrRange": "10.9.0.0/16"}]}`)
	p.REST(http.MethodPost, hostRegion+"/addresses", `{"name": "egress"}`)
	p.REST(http.MethodPost, host+"/enableXpnHost", "")
	p.Spec(harness.Cluster+`

network {
  project = "host-project"
  name    = "vpc"`, settings, "}", blocks)
	return p
}

func attach(p *harness.Project) {
	p.REST(http.MethodPost, host+"/enableXpnResource", `{"xpnResource": {"id": "demo-project", "type": "PROJECT"}}`)
}

// destroyLeaves checks that a destroy leaves the host as it was, and nothing of the cluster.
func destroyLeaves(t *testing.T, p *harness.Project, before []string) {
	t.Helper()
	p.Run("destroy", "--auto-approve").Omits("outside Slipway")
	left := append(p.Cloud.Inventory("host-project"), p.Cloud.Inventory(harness.ProjectID)...)
	if !slices.Equal(left, before) {
		t.Errorf("left %q, want %q", left, before)
	}
}

func TestASharedVPCGetsASubnetworkAndFixedNATAddresses(t *testing.T) {
	p := shared(t, "nat_address_count = 2", `instance "bastion" { iap_ssh = true }`)
	before := p.Cloud.Inventory("host-project")
	natHas := func(want ...string) {
		t.Helper()
		var names []string
		router := harness.Get[struct{ Nats []struct{ NatIps []string } }](p, hostRegion+"/routers/demo--nat")
		for _, link := range router.Nats[0].NatIps {
			names = append(names, link[strings.LastIndex(link, "/")+1:])
		}
		if slices.Sort(names); !slices.Equal(names, want) {
			t.Errorf("the NAT has %q, want %q", names, want)
		}
	}
	p.Fails("apply", "--auto-approve").Says("Cross-project")
	attach(p)
	p.Converge()
	natHas("demo--nat-0", "demo--nat-1")
	if rules := p.Cloud.Firewalls(); len(rules) != 1 || rules[0].Project != "host-project" {
		t.Errorf("want the rule for IAP in the host project, got %v", rules)
	}

	p.Edit("nat_address_count = 2", "nat_address_count = 1\nnat_addresses = [\"egress\"]")
	p.Plan().Only("update gce_router.nat", `delete gce_address.nat["1"]`)
	p.Converge()
	natHas("demo--nat-0", "egress")

	p.Edit("nat_address_count = 1\nnat_addresses = [\"egress\"]", "")
	p.Converge()
	natHas()
	destroyLeaves(t, p, before)
}

func TestAnExistingSubnetworkIsCheckedAndLeftAlone(t *testing.T) {
	p := shared(t, `subnetwork = "teem"
node_cidr = "10.1.0.0/23"
pod_range = "pods"
pod_cidr = "10.8.0.0/15"`, `control_plane { api_access = [] }
nodes { artifact_registry_projects = ["images-project"] }
node_pool "workers" {
  size     = 2
  max_pods = 30
  autohealing {}
}`)
	attach(p)
	before := p.Cloud.Inventory("host-project")
	for _, mistake := range [][3]string{
		{"does not exist", `"teem"`, `"team"`},
		{"set node_cidr", "/23", "/24"},
		{`set pod_range to one of ["spare" "team-pods"]`, `"pods"`, `"team-pods"`},
		{"set pod_cidr", "/15", "/16"},
	} {
		p.Fails("plan").Says(mistake[0])
		p.Edit(mistake[1], mistake[2])
	}
	var targets []string
	for address, change := range p.Plan().Changes {
		if strings.HasPrefix(change.Type, "gce_") {
			targets = append(targets, "--target="+address)
		}
	}
	p.Apply(targets...)
	p.NoChanges(targets...)
	p.Eventually("the workers exist", func() bool { return len(p.Cloud.Instances()) == 3 })
	for _, machine := range p.Cloud.Instances() {
		bits := map[bool]int{true: 26, false: 24}[strings.Contains(machine.Name, "workers")]
		if alias := machine.AliasRange; alias.Bits() != bits || !strings.HasPrefix(alias.String(), "10.8.") {
			t.Errorf("%s has the pod range %s", machine.Name, alias)
		}
	}
	made := strings.Join(append(p.Cloud.Inventory("host-project"), p.Cloud.Inventory("images-project")...), "\n")
	for text, want := range map[string]bool{
		"firewalls/demo--autohealing": true, "roles/compute.networkUser": true, "roles/artifactregistry.reader": true,
		"routers": false,
	} {
		if strings.Contains(made, text) != want {
			t.Errorf("%s: want %t in\n%s", text, want, made)
		}
	}

	p.Edit("autohealing {}", "")
	p.Apply(targets...)
	p.REST(http.MethodPost, hostRegion+"/subnetworks/team/expandIpCidrRange", `{"ipCidrRange": "10.1.0.0/22"}`)
	p.Fails("apply", "--auto-approve", "--target=network").Says("set node_cidr")
	destroyLeaves(t, p, before)
}
