package addons_test

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

//go:embed testdata/calico.yaml
var calicoText string

const clusterBlock = `cluster "demo" {
  project            = "acme-test"
  region             = "us-central1"
  zones              = ["us-central1-a", "us-central1-b"]
  kubernetes_version = "1.34.3"
}
`

// block writes a block. Its settings have a semicolon and a space between them.
func block(header, settings string) string {
	return header + " {\n" + strings.ReplaceAll(settings, "; ", "\n") + "\n}\n"
}

func addon(name, settings string) string { return block(`addon "`+name+`"`, settings) }

func pool(least, most int, settings string) string {
	return block(`node_pool "web"`, block("autoscaling", fmt.Sprintf("min = %d; max = %d", least, most))+settings)
}

var proxied = block("network", `metadata_concealment = "proxy"`)

// serveCalico returns the settings that get a manifest from a loopback server.
func serveCalico(t *testing.T, text string) (settings string, server *httptest.Server) {
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, text)
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`url = "%s/calico.yaml"; sha256 = "%x"; `, server.URL, sha256.Sum256([]byte(text))), server
}

// tryBuild completes a spec with a cluster and a control plane, unless it has its own.
func tryBuild(t *testing.T, text string, options spec.Options) (*schemas.Desired, hcl.Diagnostics) {
	t.Helper()
	base := ""
	if !strings.HasPrefix(text, "cluster ") {
		if base = clusterBlock; !strings.Contains(text, "control_plane {") {
			base += block("control_plane", "api_access = []")
		}
	}
	options.Dir = t.TempDir()
	for name, content := range map[string]string{"base.hcl": base, "main.hcl": text} {
		must(t, os.WriteFile(filepath.Join(options.Dir, name), []byte(content), 0o600))
	}
	if options.HTTP == nil && strings.Contains(text, "http://127.0.0.1") {
		options.HTTP = &http.Client{}
	}
	loaded, diags := spec.Load(t.Context(), options)
	if diags.HasErrors() {
		return nil, diags.List
	}
	return blueprint.Build(loaded, nil)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// built is a spec's resources, with made-up values for what only Google can tell.
type built []schemas.Resource

func build(t *testing.T, text string) built {
	t.Helper()
	desired, diags := tryBuild(t, text, spec.Options{})
	if diags.HasErrors() {
		t.Fatalf("%v, in\n%s", diags.Errs(), text)
	}
	return resolve(t, desired, schemas.String("10.40.0.2"))
}

func resolve(t *testing.T, desired *schemas.Desired, address schemas.Value) built {
	t.Helper()
	lookup := func(ref schemas.Ref) schemas.Value {
		a, attr := ref.Address, ref.Attr
		if attr == "address" {
			return address
		}
		return schemas.String(a.Name + "." + attr)
	}
	out := slices.Clone(desired.Resources)
	for i, resource := range out {
		attrs, err := schemas.Resolve(resource.Attrs, lookup)
		must(t, err)
		out[i].Attrs = attrs.(schemas.Attrs)
	}
	return out
}

// objects returns the Kubernetes objects of some addons, or of all.
func (b built) objects(names ...string) built {
	return slices.DeleteFunc(slices.Clone(b), func(r schemas.Resource) bool {
		name, isAddon := strings.CutPrefix(r.Block, "addon.")
		return r.Address.Type != kinds.ObjectKind.Type || !isAddon || len(names) > 0 && !slices.Contains(names, name)
	})
}

// show returns the resources whose address holds a text, as YAML with single spaces for all that is blank.
func (b built) show(t *testing.T, part string) string {
	t.Helper()
	var out []string
	for _, resource := range b {
		if strings.Contains(resource.Address.String(), part) {
			data, err := yaml.Marshal(resource.Attrs)
			must(t, err)
			out = append(out, strings.Fields(string(data))...)
		}
	}
	return strings.Join(out, " ")
}

// effect is a spec, and what some of its resources must hold. A text that starts with ! is one that they must not.
type effect struct {
	spec, address string
	texts         []string
}

func check(t *testing.T, effects []effect) {
	t.Helper()
	for _, e := range effects {
		shown := build(t, e.spec).show(t, e.address)
		for _, text := range e.texts {
			if text, absent := strings.CutPrefix(text, "!"); strings.Contains(shown, text) == absent {
				t.Errorf("with\n%s%s has %q: %t, in\n%.3000s", e.spec, e.address, text, absent, shown)
			}
		}
	}
}

func has(texts ...string) []string { return texts }

func TestAddonsThatAreOnWithoutABlock(t *testing.T) {
	const usual = "cloud_controller_manager coredns kube_proxy"
	gpus := pool(0, 2, `machine_type = "n1-standard-8"; `+block("accelerator", `type = "nvidia-tesla-t4"; count = 1`))
	for text, want := range map[string]string{
		"":                                   usual + " pd_csi_driver",
		addon("kube_dns", ""):                "cloud_controller_manager kube_dns kube_proxy pd_csi_driver",
		addon("kube_dns", "enabled = false"): usual + " pd_csi_driver",
		proxied:                              usual + " metadata_proxy pd_csi_driver",
		gpus:                                 usual + " nvidia_device_plugin pd_csi_driver",
		addon("pd_csi_driver", "enabled = false") + gpus + addon("nvidia_device_plugin", "enabled = false"): usual,

		block(`cluster "old"`, `kubeconfig = "k"`) + addon("dashboard", ""): "dashboard",
	} {
		var names []string
		for _, object := range build(t, text).objects() {
			names = append(names, object.Address.Name)
		}
		if got := strings.Join(slices.Compact(names), " "); got != want {
			t.Errorf("%s\ngives %s, want %s", text, got, want)
		}
	}
}

func TestAddonsBringWhatTheyNeedIntoTheGraph(t *testing.T) {
	calico, _ := serveCalico(t, calicoText)
	scaled := addon("cluster_autoscaler", "")
	const template, controlPlane, grants = "gce_instance_template", "gce_instance.cluster", "gce_iam_member"
	check(t, []effect{
		{
			pool(1, 3, ""), template,
			has("ROLE:", "!POD_NETWORK:", "!MASQUERADE:", "!AUTOSCALER_ENV_VARS:", "!metadata-proxy-ready"),
		},
		{
			pool(1, 3, "") + addon("calico", calico) + addon("ip_masq_agent", ""), template,
			has("POD_NETWORK: 'addon'", "MASQUERADE: 'addon'"),
		},
		{
			addon("calico", calico) + addon("ip_masq_agent", ""), controlPlane,
			has("POD_NETWORK: 'addon'", "MASQUERADE: 'addon'"),
		},
		{addon("calico", calico), "gce_firewall.cluster.calico", has(`- "5473"`, "source_tags:", "!source_ranges")},
		{addon("calico", calico), "gce_firewall.cluster.to_control_plane", has("23-2378 - 2382-5472 - 5474-65535")},
		{
			block(`node_pool "a"`, "size = 1") + pool(1, 3, "") + scaled, template + ".a",
			has("ROLE:", "!AUTOSCALER_ENV_VARS:"),
		},
		{
			proxied + scaled + pool(0, 3, `labels = { a = "" }; taints = ["x:NoSchedule", "y=z:NoExecute"]; `+
				`kubelet_config = { kubeReserved = { cpu = "80m" }, evictionHard = { "memory.available" = "1Gi" } }; `+
				`kubelet_flags = { eviction-hard = "memory.available<250Mi" }`),
			template, has("AUTOSCALER_ENV_VARS: 'arch=amd64;evictionHard=memory.available=250Mi;kube_reserved=cpu=80m;"+
				"node_labels=a=,cloud.google.com/metadata-proxy-ready=true,slipway.dev/pool=web;"+
				"node_taints=x=:NoSchedule,y=z:NoExecute;os=linux;",
				"NODE_LABELS: 'a=,cloud.google.com/metadata-proxy-ready=true,"),
		},
		{"", grants + ".pd_csi_driver", has("kube-system:pd-csi-controller", "!member: serviceAccount:",
			"only: - instances/demo--* - disks/pvc-*",
			`"on": worker.id role: roles/iam.serviceAccountUser`, "!email role: roles/iam.serviceAccountUser")},
		{
			addon("pd_csi_driver", "enabled = false"), grants,
			has("!roles/", "!principal:"),
		},
		{
			addon("pd_csi_driver", `mode = "ensure_exists"`), grants + ".pd_csi_driver",
			has("kube-system:pd-csi-controller", "member: serviceAccount:control_plane"),
		},
		{
			block(`node_pool "a"`, `size = 1; name = "legacy"`) +
				block("control_plane",
					`api_access = []; outside_machines = ["legacy-x", "edge-*"]; outside_disks = ["d"]`),
			grants + ".cloud_controller_manager",
			has("only: - instances/demo--* - instances/edge-* - instances/legacy-* role"),
		},
		{
			block("control_plane", `api_access = []; addon_workload_identity = false`), "pd-csi-controller",
			has("hostNetwork: true", "!GOOGLE_APPLICATION_CREDENTIALS", "!serviceAccountToken"),
		},
		{"", "gce_custom_role", has("compute.firewalls.create", "!compute.routes")},
		{block("network", `pod_routing = "routes"`), "gce_custom_role", has("compute.routes.create")},
		{
			addon("logging", ""), grants,
			has("worker.email role: roles/logging.logWriter", "control_plane.email role: roles/logging.logWriter"),
		},
		{addon("logging", `destination = "elasticsearch"; elasticsearch_url = "http://es"`), grants, has("!logWriter")},
		{
			addon("custom_metrics", ""), grants + ".custom_metrics",
			has("control_plane.email role: roles/monitoring.viewer", "!worker"),
		},
	})
}

func TestSettingsAndTheClusterShapeTheObjects(t *testing.T) {
	calico, _ := serveCalico(t, calicoText)
	google := block("control_plane",
		`api_access = []; gce_api_endpoint = "https://gce.example.com/compute/v1/"; gce_alpha_features = ["A", "B"]`)
	elsewhere := addon("logging",
		`destination = "elasticsearch"; elasticsearch_url = "https://es.logs/v8/"; elasticsearch_secret = "login"`)
	check(t, []effect{
		{"", "kube_proxy", has("mode: iptables iptables: syncPeriod: 30s minSyncPeriod: 1s", "kube-proxy:v1.34.3")},
		{
			addon("kube_proxy", `proxy_mode = "ipvs"; sync_period = "1m"; min_sync_period = "10s"`), "kube_proxy",
			has("mode: ipvs ipvs: syncPeriod: 1m0s minSyncPeriod: 10s", "!nodePortAddresses"),
		},
		{addon("kube_proxy", `proxy_mode = "nftables"`), "kube_proxy", has("nodePortAddresses: [0.0.0.0/0]")},
		{
			"", "cloud_controller_manager",
			has("--cidr-allocator-type=CloudAllocator", ":v34.2.0", "!api-endpoint", "!network-project-id"),
		},
		{block("network", `pod_routing = "routes"`), "cloud_controller_manager", has("--configure-cloud-routes=true")},
		{
			google, "cloud_controller_manager",
			has(`api-endpoint = "https://gce.example.com/compute/v1/" alpha-features = "A" alpha-features = "B"`),
		},
		{google, "pd_csi_driver", has("--compute-endpoint=https://gce.example.com/compute/v1/")},
		{
			addon("pd_csi_driver", `disk_type = "pd-ssd"`), "StorageClass",
			has("type: pd-ssd", `is-default-class: "true"`),
		},
		{
			addon("pd_csi_driver", "default_storage_class = false"), "pd_csi_driver",
			has("kind: CSIDriver", "!kind: StorageClass"),
		},
		{"", "Deployment/kube-system/coredns", has("replicas: 2")},
		{addon("dns_autoscaler", ""), "Deployment/kube-system/coredns", has("kind: Deployment", "!replicas")},
		{
			addon("dns_autoscaler", "") + addon("kube_dns", ""), "Deployment/kube-system/kube-dns",
			has("kind: Deployment", "!replicas"),
		},
		{
			addon("dns_autoscaler", "nodes_per_replica = 4; cores_per_replica = 9; min_replicas = 3") +
				addon("kube_dns", ""), "dns_autoscaler",
			has(`"coresPerReplica": 9, "nodesPerReplica": 4, "min": 3`, "--target=deployment/kube-dns"),
		},
		{
			block("network", `non_masquerade_cidrs = ["172.16.0.0/12"]`) +
				addon("ip_masq_agent", `resync_interval = "5m"`), "ip_masq_agent",
			has("[10.40.0.0/20, 10.64.0.0/14, 172.16.0.0/12]", "resyncInterval: 5m"),
		},
		{pool(1, 99, "") + addon("metrics_server", ""), "metrics_server", has("memory: 200Mi")},
		{pool(1, 250, "") + addon("metrics_server", ""), "metrics_server", has("memory: 600Mi")},
		{
			pool(1, 5, "") + addon("cluster_autoscaler", ""), "cluster_autoscaler",
			has("--expander=price", ":v1.34.4", "!hostNetwork", "local-zone = us-central1-a",
				"--nodes=1:3:https://www.googleapis.com/compute/v1/projects/acme-test/"+
					"zones/us-central1-a/instanceGroups/demo-web", "--nodes=0:2:"),
		},
		{
			pool(0, 1, "") + addon("cluster_autoscaler",
				`expander = "random"; scale_down = false; scale_down_after = "1h"`), "cluster_autoscaler",
			has("--expander=random", "--scale-down-enabled=false", "--scale-down-unneeded-time=1h", "--nodes=0:1:",
				"!--nodes=0:0:"),
		},
		{
			addon("logging", ""), "logging",
			has("Name stackdriver", "cluster_name=demo,location=us-central1", "hostNetwork: true",
				"HTTP_Listen 127.0.0.1"),
		},
		// Readiness must not depend on the log store, or its outage would stop rollouts.
		{elsewhere, "logging", has("readinessProbe: httpGet: path: / port")},
		{
			elsewhere, "logging", has("Host es.logs Port 443 tls On", "Path /v8 ", "key: password name: login",
				"!hostNetwork", "!stackdriver"),
		},
		{
			addon("calico", calico), "calico",
			has(`"mtu": 1460`, `NO_DEFAULT_POOLS value: "true"`, `!"false"`, "terminationGracePeriodSeconds: 0",
				"cpu: 100m"),
		},
		{
			addon("calico", calico+"mtu = 8896") + pool(5, 249, ""), "calico",
			has(`"mtu": 8896`, "replicas: 1", "node-role.kubernetes.io/control-plane", "cpu: 500m", "cpu: 1000m"),
		},
	})
}

func TestOverrides(t *testing.T) {
	calico, _ := serveCalico(t, calicoText)
	mirrored := block("control_plane", `api_access = []; image_repository = "mirror.example.com/k8s"`)
	const grow = `content = { spec = { template = { spec = { dnsPolicy = null, ` +
		`containers = [{ name = "coredns", image = "other" }] } } } }`
	check(t, []effect{
		{
			addon("kube_dns", `version = "v1.27.0"`), "kube_dns",
			has("kube-dns:1.27.0", "nanny:1.27.0", "sidecar:1.27.0"),
		},
		{
			addon("pd_csi_driver", `version = "1.27.0"`), "pd_csi_driver",
			has("csi-driver:v1.27.0", "!v1.26.0", "csi-attacher:v4.8.1"),
		},
		{addon("calico", calico+`version = "3.32.1"`), "calico", has("cni:v3.32.1", "!v3.31.7")},
		{mirrored + addon("pd_csi_driver", `image = "registry.k8s.io/mine:1"`), "pd_csi_driver",
			has("image: registry.k8s.io/mine:1", "!csi-driver:",
				"image: mirror.example.com/k8s/sig-storage/csi-attacher:")},
		{
			mirrored + addon("logging", ""), "kubernetes_object",
			has("mirror.example.com/k8s/kube-proxy:", "image: cr.fluentbit.io/", "!image: registry.k8s.io"),
		},
		{
			addon("logging", block(`container "fluent-bit"`, `limits = { memory = "400Mi" }`)), "logging",
			has("limits: memory: 400Mi requests: cpu: 100m memory: 200Mi"),
		},
		{addon("kube_dns", block(`container "dnsmasq"`, `image = "mine:2"; requests = { cpu = 1 }`)), "kube_dns",
			has("image: mine:2", `cpu: "1" memory: 20Mi`, "cpu: 100m memory: 70Mi", "sidecar:1.26.4")},
		{addon("kube_dns", block(`dynamic "container"`,
			`for_each = { sidecar = "33Mi", dnsmasq = "44Mi" }; labels = [container.key]; `+
				block("content", "requests = { memory = container.value }"))), "kube_dns",
			has("cpu: 10m memory: 33Mi", "cpu: 150m memory: 44Mi")},
		{addon("coredns", `tolerations = ["a=b:NoSchedule", "c:NoExecute"]`), "coredns",
			has("key: CriticalAddonsOnly", "effect: NoSchedule key: a operator: Equal value: b",
				"effect: NoExecute key: c operator: Exists")},
		{
			addon("coredns", block("patch", `target = "Deployment/coredns"; `+grow)), "coredns",
			has("image: other", "memory: 170Mi", "!dnsPolicy"),
		},
		{
			addon("coredns", block("patch", `target = "Deployment"; type = "merge"; `+grow)), "coredns",
			has("image: other", "!memory: 170Mi", "!dnsPolicy"),
		},
		{
			addon("pd_csi_driver", block("patch", `target = "StorageClass"; content = { reclaimPolicy = "Retain" }`)),
			"StorageClass", has("reclaimPolicy: Retain", "pd-balanced"),
		},
	})
}

func TestPodsRestartExactlyWhenTheirConfigurationChanges(t *testing.T) {
	show := func(text, kind string, address schemas.Value) string {
		desired, diags := tryBuild(t, text, spec.Options{})
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		return resolve(t, desired, address).show(t, kind+"/kube-system/kube-proxy")
	}
	pods := func(text string, address schemas.String) string { return show(text, "DaemonSet", address) }
	first := pods("", "10.0.0.2")
	patched := addon("kube_proxy",
		block("patch", `target = "ConfigMap"; content = { data = { "config.conf" = "mode: ipvs" } }`))
	if first != pods("", "10.0.0.2") || first == pods("", "10.0.0.3") || first == pods(patched, "10.0.0.2") {
		t.Error("the pods do not follow the endpoint and the patch")
	}
	preview := show(patched, "ConfigMap", schemas.Unknown{})
	if !strings.Contains(preview, "server: https://"+schemas.UnknownText+":6443") {
		t.Errorf("a plan shows %s", preview)
	}
}

func TestMistakesNameTheirLineAndTheFix(t *testing.T) {
	calico, _ := serveCalico(t, calicoText)
	other, _ := serveCalico(t, strings.ReplaceAll(calicoText, "calico-config", "other"))
	empty, _ := serveCalico(t, "# nothing\n")
	patch := func(settings string) string { return addon("coredns", block("patch", settings)) }
	for _, c := range [][3]string{
		{"»" + addon("loging", `destination = "cloud_logging"`), "no addon", `"logging"`},
		{addon("coredns", `»destination = "x"`), `no attribute "destination"`, "tolerations"},
		{addon("logging", `»destination = "splunk"`), "not allowed", "cloud_logging, elasticsearch"},
		{addon("logging", `»destination = "elasticsearch"`), "where Elasticsearch is", "set elasticsearch_url"},
		{addon("logging", `»elasticsearch_url = "http://es"`), "no use", "destination"},
		{
			addon("logging", `destination = "elasticsearch"; »elasticsearch_url = "http://es\n[OUTPUT]"`),
			"not allowed", "write it like",
		},
		{addon("kube_proxy", `»mode = "ipvs"`), "a way to apply", `proxy_mode = "ipvs"`},
		{addon("kube_proxy", `»min_sync_period = "1m"`), "longer than sync_period", "raise"},
		{addon("pd_csi_driver", `default_storage_class = false; »disk_type = "pd-ssd"`), "leaves out", "remove one"},
		{addon("kube_dns", "") + "»" + addon("coredns", ""), "cannot be on beside", "remove one"},
		{addon("coredns", "enabled = false") + "»" + addon("dns_autoscaler", ""), "no DNS server", "turn on"},
		{"»" + addon("cluster_autoscaler", ""), "no pool", "autoscaling"},
		{"»" + addon("metadata_proxy", ""), "no request", "metadata_concealment"},
		{
			proxied + "»" + pool(1, 2, `labels = { "cloud.google.com/metadata-proxy-ready" = "no" }`),
			"addon.metadata_proxy sets too", "remove it",
		},
		{addon("coredns", `version = "1"; »image = "a:1"`), "both", "keep one"},
		{addon("kube_dns", `»image = "a:1"`), "3 images", "container"},
		{addon("kube_dns", `»container "dns" {}`), `no container "dns"`, "kubedns, dnsmasq, sidecar"},
		{addon("kube_dns", `»container {}`), "one label", `container "NAME"`},
		{addon("kube_dns", `container "sidecar" {}; »container "sidecar" {}`), "two blocks", "merge"},
		{addon("logging", `»container "fluent-bit" { limits = { memory = "100Mi" } }`), "requests 200Mi", "both"},
		{addon("logging", `»container "fluent-bit" { limits = { memory = "1GB" } }`), "not an amount", "400Mi"},
		{
			addon("coredns", "»"+block("patch", `target = "Deployment/dns"; content = {}`)), "matches no object",
			"Deployment/coredns",
		},
		{
			addon("coredns", "»"+block("patch", `target = "Deployment"; content = { spec = { replica = 3 } }`)),
			`"spec.replica"`, "correct",
		},
		{
			addon("coredns", "»"+block("patch", `target = "ClusterRole"; content = { metadata = { name = "a" } }`)),
			"kind, name or namespace", "correct",
		},
		{patch(`target = "Service"; »content = "a: b"`), "not an object", "yamldecode"},
		{patch(`target = "ConfigMap"; »content = { data = { a = sensitive("hidden") } }`), "sensitive", "Secret"},
		{
			patch(`target = "ConfigMap"; »content = { data = { a = control_plane.endpoint } }`),
			"not known until apply", "ConfigMap",
		},
		{
			addon("calico", `»version = "3.30.0"`), "no digest",
			"v3.30.0/manifests/calico-policy-only.yaml, and set sha256",
		},
		{"»" + addon("calico", strings.Split(calico, "; ")[0]), "another SHA-256", "update sha256"},
		{addon("calico", "»"+other), "no ConfigMap/calico-config", "laid out"},
		{addon("calico", "»"+empty), "its manifest has no", "laid out"},
	} {
		before, after, _ := strings.Cut(c[0], "»")
		_, diags := tryBuild(t, before+after, spec.Options{})
		diags = slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool {
			return strings.Contains(d.Summary, "deprecated")
		})
		if len(diags) == 0 || slices.ContainsFunc(diags, func(d *hcl.Diagnostic) bool {
			return d.Subject.Filename != "main.hcl" || d.Subject.Start.Line != strings.Count(before, "\n")+1 ||
				!strings.Contains(d.Summary, c[1]) || !strings.Contains(d.Detail, c[2])
		}) {
			t.Errorf("%s\ngives %v, want %q and %q", c[0], diags.Errs(), c[1], c[2])
		}
	}
}

func TestCalicoComesFromTheCacheOnceItIsDownloaded(t *testing.T) {
	settings, server := serveCalico(t, calicoText)
	count := func(text, cache string) int {
		desired, diags := tryBuild(t, text, spec.Options{CacheDir: cache})
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		return len(built(desired.Resources).objects("calico"))
	}
	cache := t.TempDir()
	first := count(addon("calico", settings), cache)
	server.Close()
	if again := count(addon("calico", settings), cache); first != 5 || again != 5 {
		t.Errorf("got %d objects, and %d with the server gone; want 5", first, again)
	}
	if offline := count(addon("calico", `container "calico-node" {}`), t.TempDir()); offline != 0 {
		t.Errorf("got %d objects with no client and no cache", offline)
	}
}
