package blueprint_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

const nodeSettings = `
nodes {
  iap_ssh                    = true
  tags                       = ["all"]
  metadata                   = { team = "a", site = "b" }
  lease_duration             = "1m"
  status_update_frequency    = "20s"
  status_report_frequency    = "2m"
  rotate_certificates        = false
  volume_plugin_dir          = "/opt/flex"
  containerd_tasks_max       = 4096
  ignore_preflight_errors    = ["Swap"]
  registry_mirrors           = {
    "docker.io" = "https://mirror.gcr.io/"
    "quay.io"   = "https://us-docker.pkg.dev/v2/p/r"
  }
  artifact_registry_projects = ["images-project"]
  kubelet_flags              = { v = 2 }
  kubelet_config = {
    kubeReserved   = { cpu = 1, memory = "1Gi" }
    authentication = { webhook = { cacheTTL = "30s" } }
  }
}
node_pool "gpu" {
  size         = 1
  machine_type = "n1-standard-8"
  spot         = true
  local_ssds   = 2
  tags         = ["gpu"]
  metadata     = { team = "ml" }
  max_pods     = 20
  kubelet_config = {
    kubeReserved           = { memory = "2Gi" }
    memoryThrottlingFactor = 0.8
    reservedMemory         = [{ numaNode = 0, limits = { memory = "2Gi" } }]
  }
  accelerator { type = "nvidia-tesla-t4" }
  autohealing { initial_delay = "15m" }
}
node_pool "dense" {
  size          = 1
  secure_boot   = false
  max_pods      = 20
  kubelet_flags = { max-pods = 200 }
}
`

func holdsAll(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	flat := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(flat, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func TestTheNodesBlockReachesEveryMachine(t *testing.T) {
	t.Parallel()
	desired := build(t, cluster("demo", "a", "")+nodeSettings, nil)
	machines := metadata(t, desired)
	if len(machines) != 3 {
		t.Fatalf("got %d machines", len(machines))
	}
	for name, m := range machines {
		holdsAll(t, name, m["kubelet-config"], "nodeLeaseDurationSeconds: 60", "nodeStatusUpdateFrequency: 20s",
			"nodeStatusReportFrequency: 2m",
			"rotateCertificates: false", "volumePluginDir: /opt/flex", `cpu: "1"`,
			"webhook: cacheTTL: 30s enabled: true")
		holdsAll(t, name, m["kubeadm-config"], `name: v value: "2"`, "ignorePreflightErrors: - Swap",
			"name: image-credential-provider-config",
			`name: rotate-certificates value: "false"`)
		holdsAll(t, name, m["kube-env"], "CONTAINERD_TASKS_MAX: '4096'", "REGISTRY_CREDENTIALS: 'google'",
			"REGISTRY_MIRRORS: 'docker.io=https://mirror.gcr.io quay.io=https://us-docker.pkg.dev/v2/p/r'")
		holdsAll(t, name, m["site"]+" "+m["enable-oslogin"], "b TRUE")
	}
	holdsAll(t, "the control plane", machines["demo--control-plane-0"]["kubeadm-config"],
		"name: flex-volume-plugin-dir value: /opt/flex")
	if !slices.ContainsFunc(all[kinds.Firewall](t, desired), func(f kinds.Firewall) bool {
		return slices.Equal(f.SourceRanges, []string{"35.235.240.0/20"}) &&
			slices.Equal(f.TargetTags, []string{"demo--control-plane", "demo--worker"})
	}) {
		t.Error("no rule lets IAP in")
	}
	if readers := slices.DeleteFunc(all[kinds.Grant](t, desired),
		func(g kinds.Grant) bool { return g.On != "projects/images-project" }); len(readers) != 2 {
		t.Errorf("want a grant for each role, got %v", readers)
	}
}

func TestAPoolHasItsOwnHardwareAndSettings(t *testing.T) {
	t.Parallel()
	desired := build(t, cluster("demo", "a", "")+nodeSettings, nil)
	templates, groups := all[kinds.InstanceTemplate](t, desired), all[kinds.ManagedGroup](t, desired)
	dense, gpu, machine := templates[0], templates[1], all[kinds.Instance](t, desired)[0]
	for what, pair := range map[string][2]any{
		"GPUs":        {[]any{gpu.GPUType, gpu.GPUs, dense.GPUs}, []any{"nvidia-tesla-t4", int64(1), int64(0)}},
		"spot":        {[]bool{gpu.Spot, dense.Spot}, []bool{true, false}},
		"local SSDs":  {gpu.LocalSSDs, int64(2)},
		"Secure Boot": {[]bool{gpu.SecureBoot, dense.SecureBoot, machine.SecureBoot}, []bool{false, false, true}},
		"aliases":     {[]string{gpu.AliasRange, dense.AliasRange, machine.AliasRange}, []string{"/26", "/23", "/24"}},
		"tags":        {gpu.Tags, []string{"demo--worker", "all", "gpu", "demo--pool-gpu"}},
		"metadata":    {[]string{gpu.Metadata["team"], dense.Metadata["team"]}, []string{"ml", "a"}},
		"autohealing": {
			[]any{groups[0].HealthCheck, groups[1].HealthCheck, groups[1].InitialDelaySeconds},
			[]any{"", "gce_health_check.autohealing/id", int64(900)},
		},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %v, want %v", what, pair[0], pair[1])
		}
	}
	holdsAll(t, "gpu", gpu.Metadata["kube-env"], "GPU_DRIVER: 'nvidia'", "LOCAL_SSDS: '2'",
		"nvidia.com/gpu=present:NoSchedule",
		"cloud.google.com/gke-accelerator=nvidia-tesla-t4", "cloud.google.com/gke-spot=true")
	holdsAll(t, "gpu", gpu.Metadata["kubelet-config"], `kubeReserved: cpu: "1" memory: 2Gi`, "maxPods: 20",
		"memoryThrottlingFactor: 0.8", "shutdownGracePeriod: 30s")
	holdsAll(t, "dense", dense.Metadata["kubelet-config"], "memory: 1Gi")
	holdsAll(t, "dense", dense.Metadata["kubeadm-config"], `name: max-pods value: "200"`)
}

func TestRoutesUseTheBlockOfTheDensestPool(t *testing.T) {
	t.Parallel()
	machines := metadata(t, build(t, cluster("demo", "a", "")+nodeSettings+`network { pod_routing = "routes" }`, nil))
	holdsAll(t, "the control plane", machines["demo--control-plane-0"]["kubeadm-config"],
		`name: node-cidr-mask-size value: "23"`)
}

func TestOnlyABlockedMetadataServerIsNoRisk(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]int{"block": 0, "proxy": 3, "off": 3} {
		network := "network {\nmetadata_concealment = \"" + mode + "\"\nnon_masquerade_cidrs = [\"172.16.0.0/12\"]\n}"
		desired, got := build(t, cluster("demo", "a", "")+nodeSettings+network, nil), 0
		for _, r := range desired.Resources {
			for _, risk := range r.Risks {
				if risk.Code == "metadata-exposed" {
					got++
				}
			}
		}
		if got != want {
			t.Errorf("%s: %d risks, want %d", mode, got, want)
		}
		for name, m := range metadata(t, desired) {
			holdsAll(t, name, m["kube-env"], "METADATA_CONCEALMENT: '"+mode+"'",
				"NON_MASQUERADE_CIDRS: '10.40.0.0/20 10.64.0.0/14 172.16.0.0/12'")
		}
	}
}

func TestKubeadmAcceptsEveryNodeSetting(t *testing.T) {
	t.Parallel()
	set := sandboxtest.Tools(t)
	machines := metadata(t, build(t, cluster("demo", "a", "")+nodeSettings+`network { pod_routing = "routes" }`, nil))
	file := filepath.Join(t.TempDir(), "kubeadm.yaml")
	accepts := func(config string) (string, bool) {
		if err := os.WriteFile(file, []byte(strings.ReplaceAll(config, "/etc/kubernetes/discovery.conf", file)),
			0o600); err != nil {
			t.Fatal(err)
		}
		output, err := exec.CommandContext(t.Context(), set.Path("kubeadm"), "config", "validate", "--config", file).
			CombinedOutput()
		return string(output), err == nil
	}
	// kubeadm reads a KubeletConfiguration only beside an InitConfiguration.
	beside, gpu := machines["demo--control-plane-0"]["kubeadm-config"]+"---\n", machines["demo-gpu"]
	for _, config := range []string{gpu["kubeadm-config"], beside + gpu["kubelet-config"]} {
		if output, ok := accepts(config); !ok {
			t.Errorf("%s\n%s", output, config)
		}
	}
	if _, ok := accepts(beside + gpu["kubelet-config"] + "maxPod: 1\n"); ok {
		t.Error("kubeadm accepts a misspelt field too, so this shows nothing")
	}
}

func TestOnlyIAMOrTheSpecGivesALogin(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string][2]string{
		"":                                 {"TRUE", "TRUE"},
		`ssh-keys = "ann:key"`:             {"TRUE", ""},
		`enable-oslogin = "FALSE"`:         {"TRUE", "FALSE"},
		`block-project-ssh-keys = "FALSE"`: {"FALSE", ""},
	} {
		desired := build(t,
			cluster("demo", "a", "")+"node_pool \"w\" { size = 1 }\nnodes { metadata = {"+settings+"} }", nil)
		for name, m := range metadata(t, desired) {
			if got := [2]string{m["block-project-ssh-keys"], m["enable-oslogin"]}; got != want {
				t.Errorf("with {%s}, %s has %q", settings, name, got)
			}
		}
	}
}

func TestNoRuleOpensSSHOfAControlPlaneMachine(t *testing.T) {
	t.Parallel()
	for _, rule := range all[kinds.Firewall](t, build(t, cluster("demo", "a", ""), nil)) {
		for _, traffic := range rule.Allow {
			if slices.Contains(rule.TargetTags, "demo--control-plane") &&
				slices.ContainsFunc(traffic.Ports, func(ports string) bool {
					var low, high int
					_, _ = fmt.Sscanf(ports, "%d-%d", &low, &high) // one port has no high end
					return low <= 22 && 22 <= max(low, high)
				}) {
				t.Errorf("%s opens %v", rule.Name, traffic)
			}
		}
	}
}
