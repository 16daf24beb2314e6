//go:build recorded

package recorded_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/discovery"
	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// replies holds Google's recorded replies, by path.
type replies map[string]object

// until adds what a log had read by one of its exchanges.
func (s replies) until(t *testing.T, log string, last int) replies {
	for _, e := range readLog(t, log, "123456789")[:last+1] {
		if e.status == http.StatusOK && (e.method == "GET" ||
			strings.HasSuffix(e.url.Path, "/listInstances") || strings.HasSuffix(e.url.Path, ":getIamPolicy")) {
			s[e.url.Path] = e.reply
		}
	}
	return s
}

// single reads a file that holds one reply.
func single(t *testing.T, file string) (link string, body object) {
	body = decode(t, strings.ReplaceAll(read(t, file), "cloud-custodian", harness.ProjectID))["body"].(object)
	return strings.TrimPrefix(text(body, "selfLink"), "https://www.googleapis.com"), body
}

func (s replies) with(t *testing.T, file string) replies {
	link, body := single(t, file)
	s[link] = body
	return s
}

// serve answers with the recorded replies, and makes lists of them. It leaves all else to the next handler.
func (s replies) serve(t *testing.T, next http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var items []object
		for p, o := range s {
			if path.Dir(p) == r.URL.Path {
				items = append(items, o)
			}
		}
		field := map[string]string{"serviceAccounts": "accounts", "secrets": "secrets"}[path.Base(r.URL.Path)]
		if field == "" {
			field = "items"
		}
		switch {
		case s[r.URL.Path] != nil:
			_, _ = w.Write([]byte(masks.ReplaceAllString(encode(s[r.URL.Path]), `"id":"1"`)))
		case items != nil:
			_, _ = w.Write([]byte(masks.ReplaceAllString(encode(object{field: items}), `"id":"1"`)))
		default:
			next.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

var masks = regexp.MustCompile(`"id":"(0+|the-\w+)"`)

func TestTheProviderReadsRealObjectsAsTheyWereAskedFor(t *testing.T) {
	t.Parallel()
	const (
		global = "projects/demo-project/global/"
		region = "projects/demo-project/regions/us-central1/"
		zone   = "projects/demo-project/zones/us-central1-a/"
		west   = "projects/demo-project/regions/us-west2/"
		debian = "projects/debian-cloud/global/images/"
	)
	labels := map[string]string{"cnrm-test": "true", "managed-by-cnrm": "true"}
	for _, c := range []struct {
		log  string
		last int
		want schemas.Config
	}{
		{"router/nat.log", 3, kinds.Network{Name: "the-network", RoutingMode: "REGIONAL"}},
		{"subnetwork/create-update.log", 7, kinds.Subnetwork{
			Name: "the-subnetwork", Region: "us-central1", Network: global + "networks/the-network",
			Range: "10.2.0.0/16", PrivateGoogleAccess: true,
		}},
		{
			"router/basic.log", 4,
			kinds.Router{Name: "the-router", Region: "us-west1", Network: global + "networks/default"},
		},
		{"router/nat.log", 33, kinds.Router{
			Name: "the-router", Region: "us-central1", Network: global + "networks/the-network",
			NATSubnetworks: []string{region + "subnetworks/the-subnetwork"},
			NATAddresses:   []string{region + "addresses/the-address"},
		}},
		{"router/nat.log", 13, kinds.Address{Name: "the-address", Region: "us-central1"}},
		{
			"address/regional.log", 7,
			kinds.Address{Name: "the-address", Region: "us-central1", Subnetwork: region + "subnetworks/default"},
		},
		{"firewall/create-patch.log", 7, kinds.Firewall{
			Name: "the-firewall", Network: global + "networks/default", Direction: "INGRESS", Priority: 1000,
			Disabled: true,
			Allow:    []kinds.Traffic{{Protocol: "tcp"}},
		}},
		{
			"disk/from-disk.log", 3,
			kinds.Disk{Name: "the-disk", Zone: "us-central1-a", Type: "pd-standard", SizeGB: 500, Labels: labels},
		},
		{
			"forwardingrule/internal-passthrough.log", 19,
			kinds.Instance{Name: "the-instance", Zone: "us-west2-a", Machine: kinds.Machine{
				MachineType: "e2-medium", Image: debian + "debian-10-buster-v20210817", BootDiskType: "pd-standard",
				BootDiskGB: 10,
				Subnetwork: west + "subnetworks/default", Labels: labels,
			}},
		},
		{"instancegroupmanager/zonal.log", 27, kinds.ManagedGroup{
			Name: "the-instancegroupmanager", Zone: "us-central1-a", BaseInstanceName: "app",
			Template: global + "instanceTemplates/the-instancetemplate",
			Size:     4, HealthCheck: global + "healthChecks/the-healthcheck", InitialDelaySeconds: 300,
		}},
		{"instancegroupmanager/zonal.log", 14, kinds.InstanceTemplate{Machine: kinds.Machine{
			MachineType: "n1-standard-1", Image: debian + "family/debian-11", BootDiskType: "pd-standard",
			Labels: labels,
		}}},
		{"backendservice/regional.log", 16, kinds.InstanceGroup{
			Name: "the-instancegroup", Zone: "us-central1-a", Network: global + "networks/default",
			Instances: []string{zone + "instances/the-instance"},
		}},
		{"backendservice/regional.log", 29, kinds.BackendService{
			Name: "the-backendservice", Region: "us-central1", Scheme: "INTERNAL",
			HealthCheck: global + "healthChecks/the-healthcheck",
			Groups:      []string{zone + "instanceGroups/the-instancegroup"},
		}},
		{"forwardingrule/internal-passthrough.log", 47, kinds.ForwardingRule{
			Name: "the-forwardingrule", Region: "us-west2", Subnetwork: west + "subnetworks/default",
			Address: "8.8.8.8", Ports: []string{"all"},
			BackendService: west + "backendServices/the-backendservice",
		}},
		{
			"serviceaccount/basic.log", 8,
			kinds.ServiceAccount{AccountID: "gsa-the-uniqueid", DisplayName: "ExampleGSA2"},
		},
		{"secretmanager/secret.log", 24, kinds.Secret{Name: "secretmanagersecret-the-uniqueid"}},
		{
			"projectiampolicy/runjob-with-secret.log", 0, kinds.Grant{
				Role: "roles/editor", Principal: "serviceAccount:123456789@cloudservices.gserviceaccount.com",
			},
		},
	} {
		kind := kinds.Of(c.want)
		t.Run(kind.Type, func(t *testing.T) {
			want := kind.Config(kind.Normalize(schemas.Encode(c.want)))
			id, err := kind.ID(harness.ProjectID, want)
			harness.Must(t, err)
			if kind == kinds.InstanceTemplateKind {
				id = global + "instanceTemplates/the-instancetemplate" // ours are named after their content
			}
			seen := observe(t, replies{}.until(t, c.log, c.last), kind, id, want)
			if diff := cmp.Diff(want, kind.Config(seen.Attrs)); diff != "" || seen.Note != "" {
				t.Errorf("%s has the note %q, and differs (-want +got):\n%s", id, seen.Note, diff)
			}
		})
	}
}

func observe(t *testing.T, s replies, kind *schemas.Kind, id string, known schemas.Attrs) schemas.Observation {
	t.Helper()
	p, err := gce.New(gce.Options{Endpoint: s.serve(t, http.NotFoundHandler())})
	harness.Must(t, err)
	seen := p.Observe(t.Context(), []schemas.Query{{Object: schemas.Object{Type: kind.Type, ID: id}, Attrs: known}})[0]
	if seen.Err != nil || !seen.Exists {
		t.Fatalf("%s was not found (%v)", id, seen.Err)
	}
	return seen
}

func TestAMachineThatIsPreemptibleButNotSpotIsNoted(t *testing.T) {
	t.Parallel()
	seen := observe(t, replies{}.until(t, "instance/create-update.log", 35), kinds.InstanceKind,
		"projects/demo-project/zones/us-west1-a/instances/the-instance", nil)
	if !strings.Contains(seen.Note, "preemptible") {
		t.Errorf("the note is %q", seen.Note)
	}
}

const imports = `network {
  name       = "default"
  subnetwork = "default"
  node_cidr  = "10.128.0.0/20"
}

firewall "ssh" {
  source_ranges = ["1.1.1.1"]
  target_tags   = ["test"]
  allow {
    protocol = "tcp"
    ports    = [22]
  }
}
import {
  to = firewall.ssh
  id = "test"
}

instance "old" {
  machine_type   = "n1-standard-1"
  image          = "projects/debian-cloud/global/images/debian-11-bullseye-v20260609"
  disk_type      = "pd-standard"
  disk_size      = 10
  secure_boot    = false
  labels         = { cnrm-test = "true", managed-by-cnrm = "true" }
}
import {
  to = instance.old
  id = "the-instance"
}`

// project runs slipway against the recorded replies, with a sandbox behind them.
func (s replies) project(t *testing.T, blocks string) *harness.Project {
	p := harness.New(t, harness.Options{})
	p.Env = append(p.Env, sandbox.EndpointVariable+"="+s.serve(t, p.Cloud))
	p.Spec(harness.Cluster, blocks)
	return p
}

func TestARealRuleAndMachineImportWithNoFalseDiff(t *testing.T) {
	t.Parallel()
	p := replies{}.until(t, "address/regional.log", 1).
		until(t, "instance/image-family.log", 8).with(t, "firewall/c7n-list.json").project(t, imports)
	p.Cloud.PublishImage("debian-cloud", "debian-11", "debian-11-bullseye-v20260609")
	machine := p.Plan().Only(`create gce_image.pinned["debian-cloud/debian-11-bullseye-v20260609"]`,
		"update gce_instance.old").Changes["gce_instance.old"]
	// Every machine of a cluster gets these two.
	machine.Before["tags"], machine.Before["labels"].(object)["slipway-cluster"] = []any{"the-instance"}, "demo"
	if diff := cmp.Diff(machine.Before, machine.After); diff != "" {
		t.Errorf("the machine would change further:\n%s", diff)
	}
}

func TestARealNetworkImportsAndItsOwnRoutesAreNoDrift(t *testing.T) {
	t.Parallel()
	s := replies{}.until(t, "network/auto-mode-gcloud.log", 4)
	p := s.project(t, `network { name = "the-network" }
import {
  to = network
  id = "the-network"
}`)
	p.Plan().Only()
	p.Converge().Says("imported from")
	p.Run("drift")

	route := s[harness.Compute+"/global/routes"]["items"].([]any)[0].(object)
	route["name"], route["description"] = "detour", ""
	p.Try("drift").Exits(2).Says("detour")
}

// The check against the discovery documents would prove little if it refused what Google itself says.
func TestGooglesOwnRepliesPassTheDiscoveryCheck(t *testing.T) {
	t.Parallel()
	files, _ := fs.Glob(os.DirFS(folder(t)), "*/*.json") // the pattern is well formed
	checked := 0
	for _, file := range files {
		if link, body := single(t, file); link != "" {
			checked++
			for _, problem := range discovery.Check(cloud.Exchange{
				Method: "GET", URL: &url.URL{Path: link}, Status: http.StatusOK, Reply: []byte(encode(body)),
			}) {
				t.Errorf("%s: %s", file, problem)
			}
		}
	}
	if checked == 0 {
		t.Error("no reply was checked")
	}
}
