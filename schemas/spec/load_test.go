package spec_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

const (
	cluster = `cluster "demo" {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a", "us-central1-b"]
  kubernetes_version = "1.34.3"
}
`
	base  = cluster + "control_plane { api_access = [] }\n"
	allow = "\nallow { protocol = \"tcp\" }\n"
	// open is the rest of a valid firewall block.
	open = "\nsource_ranges = [\"10.0.0.0/8\"]" + allow
)

type files map[string]string

func write(t testing.TB, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func printed(diags spec.Diagnostics) string {
	var out strings.Builder
	diags.Write(&out, false)
	return out.String()
}

func mustLoad(t testing.TB, options spec.Options) *spec.Spec {
	t.Helper()
	s, diags := spec.Load(t.Context(), options)
	if len(diags.List) > 0 {
		t.Fatal(printed(diags))
	}
	return s
}

// load reads a text beside a cluster and a control plane.
func load(t testing.TB, text string) *spec.Spec {
	t.Helper()
	return mustLoad(t, spec.Options{Dir: write(t, files{"base.hcl": base, "main.hcl": text})})
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	options := []cmp.Option{
		cmpopts.IgnoreTypes(hcl.Range{}, spec.State{}), cmpopts.IgnoreFields(schemas.Formula{}, "Compute", "Sketch"),
		cmpopts.IgnoreFields(spec.Machine{}, "DefaultDisk"), cmpopts.IgnoreFields(spec.Instance{}, "DefaultZone"),
		cmpopts.IgnoreUnexported(spec.Spec{}), cmpopts.IgnoreFields(spec.Spec{}, "Sensitive"),
		cmpopts.EquateComparable(netip.Prefix{}), cmpopts.EquateEmpty(),
		cmp.Comparer(func(a, b schemas.Secret) bool { return schemas.Equal(a, b) }),
	}
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

type (
	object = schemas.Map
	list   = schemas.List
)

const everyBlock = `node_pool "big_workers" {
  labels = { tier = "general" }
  taints = ["dedicated=ml:NoSchedule"]
  autoscaling {
    min = 1
    max = 4
  }
}

instance "bastion" {
  image          = "https://www.googleapis.com/compute/v1/projects/acme/global/images/golden"
  startup_script = <<-EOT
    echo "héllo"
    exit
  EOT
}

firewall "web" {
  for_each      = { b = "198.51.100.7", a = "198.51.100.0/24" }
  direction     = "Ingress"
  source_ranges = [each.value]
  target_tags   = [node_pool.big_workers.tag]
  dynamic "allow" {
    for_each = ["TCP", "udp"]
    content {
      protocol = allow.value
      ports    = [80 + allow.key, "8000-8080"]
    }
  }
}

certificate "ci" { dns_names = ["ci.example.com"] }

addon "metrics_server" {}

addon "kube_proxy" { enabled = false }

addon "cluster_autoscaler" { enabled = false }

manifest "settings" {
  object = {
    apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a", labels = null }
    data       = { url = control_plane.endpoint }
  }
}

output "ip" { value = instance.bastion.internal_ip }
`

func TestBlocksGetTheirDefaults(t *testing.T) {
	s := load(t, everyBlock)
	const debian = "projects/debian-cloud/global/images/family/debian-13"
	same(t, s.Network, spec.Network{
		Block: spec.Block{Type: "network"}, Used: true, Name: "demo", PodRouting: spec.IPAliases,
		NodeCIDR: netip.MustParsePrefix("10.40.0.0/20"),
		PodCIDR:  netip.MustParsePrefix("10.64.0.0/14"), ServiceCIDR: netip.MustParsePrefix("10.96.0.0/16"),
		Project: s.Cluster.Project, Subnetwork: "demo--nodes", PodRange: "pods", MetadataConcealment: spec.ConcealBlock,
		NAT:                &spec.NAT{MinPorts: 256},
		NonMasqueradeCIDRs: []netip.Prefix{s.Network.NodeCIDR, s.Network.PodCIDR},
	})
	same(t, s.ControlPlane, &spec.ControlPlane{
		AddonIdentity: true,
		Block:         spec.Block{Type: "control_plane"}, Replicas: 1, EtcdDiskType: "pd-ssd", EtcdDiskSizeGB: 20,
		Machine: spec.Machine{
			MachineType: "e2-standard-2", Image: debian, DiskType: "pd-balanced", DiskSizeGB: 50,
			Tag: "demo--control-plane", DefaultImage: true, DefaultDiskType: true,
		},
		DefaultEtcdDiskType: true,
		MachineTypeComputed: true, EtcdDiskComputed: true, CertificateValidity: 365 * 24 * time.Hour,
		Programs: spec.Programs{
			AggregatorRouting: true, PodSecurity: spec.PodSecurity{Enforce: "baseline", Warn: "baseline"},
		},
	})
	same(t, s.NodePools, []spec.NodePool{{
		Block: spec.Block{Type: "node_pool", Label: "big_workers"}, Name: "demo-big-workers",
		Zones: []string{"us-central1-a", "us-central1-b"},
		Machine: spec.Machine{
			MachineType: "e2-standard-4", Image: debian, DiskType: "pd-balanced", DiskSizeGB: 100,
			Tag: "demo--pool-big-workers", DefaultImage: true, DefaultDiskType: true,
		},
		Size: 1, Autoscaling: &spec.Autoscaling{Min: 1, Max: 4}, Labels: map[string]string{"tier": "general"},
		Taints:  []spec.Taint{{Key: "dedicated", Value: "ml", Effect: "NoSchedule"}},
		Rollout: spec.Rollout{MaxSurge: 1, DrainTimeout: 15 * time.Minute}, KubernetesVersion: "1.34.3",
	}})
	same(t, s.Instances, []spec.Instance{{
		Block: spec.Block{Type: "instance", Label: "bastion"}, Name: "demo-bastion", Zone: "us-central1-a",
		Machine: spec.Machine{
			MachineType: "e2-small", Image: "projects/acme/global/images/golden", DiskType: "pd-balanced",
			DiskSizeGB: 20, Tag: "demo-bastion", DefaultDiskType: true,
		},
		Metadata: map[string]string{"startup-script": "echo \"héllo\"\nexit\n"},
	}})
	same(t, s.Firewalls[1], spec.Firewall{
		Block: spec.Block{Type: "firewall", Label: "web", Key: "b"}, Name: "demo-web-b", Direction: "INGRESS",
		Priority:     1000,
		SourceRanges: []string{"198.51.100.7"}, TargetTags: []string{"demo--pool-big-workers"},
		Allow: []spec.Traffic{
			{Protocol: "tcp", Ports: []string{"80", "8000-8080"}},
			{Protocol: "udp", Ports: []string{"81", "8000-8080"}},
		},
	})
	same(t, s.Certificates, []spec.Certificate{{
		Block: spec.Block{Type: "certificate", Label: "ci"}, Name: "demo-ci", CommonName: "ci",
		DNSNames: []string{"ci.example.com"},
		Usages:   []string{"client", "server"}, Validity: 365 * 24 * time.Hour,
	}})
	var addons []string
	for _, addon := range s.Addons {
		addons = append(addons, addon.Label)
	}
	same(t, addons, []string{"cloud_controller_manager", "coredns", "metrics_server", "pd_csi_driver"})
	same(t, s.Manifests[0].Timeout, 5*time.Minute)
	same(t, s.Manifests[0].Objects[0]["metadata"], schemas.Value(object{"name": schemas.String("a")}))
	same(t, strings.HasSuffix(s.State.Dir, "/.slipway/demo-project/demo"), true)
}
