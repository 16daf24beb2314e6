package blueprint_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

// metadata returns the metadata of every instance and pool, by its name.
func metadata(t *testing.T, desired *schemas.Desired) map[string]map[string]string {
	t.Helper()
	found := map[string]map[string]string{}
	for _, machine := range all[kinds.Instance](t, desired) {
		found[machine.Name] = machine.Metadata
	}
	for _, pool := range all[kinds.InstanceTemplate](t, desired) {
		found[pool.NamePrefix] = pool.Metadata
	}
	return found
}

func TestKubeadmAcceptsTheConfigurationOfEachRole(t *testing.T) {
	t.Parallel()
	set := sandboxtest.Tools(t)
	validate := func(config string) (string, error) {
		file := filepath.Join(t.TempDir(), "kubeadm.yaml")
		// kubeadm wants the file that a worker discovers the cluster by to be there.
		config = strings.ReplaceAll(config, "/etc/kubernetes/discovery.conf", file)
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		output, err := exec.CommandContext(t.Context(), set.Path("kubeadm"), "config", "validate", "--config", file).
			CombinedOutput()
		return string(output), err
	}
	const pools = `
node_pool "plain" { size = 1 }
node_pool "marked" {
  size   = 1
  labels = { "example.com/tier" = "true", empty = "" }
  taints = ["dedicated=123:NoSchedule", "example.com/bare:NoExecute"]
}`
	for routing, controlPlane := range map[string]string{"ip_aliases": "replicas = 1", "routes": "replicas = 3"} {
		network := `network { pod_routing = "` + routing + `" }`
		for name, m := range metadata(t, build(t, cluster("demo", "a", controlPlane)+network+pools, nil)) {
			config := m["kubeadm-config"]
			if m["file-admission"] != "" {
				config += "---\n" + m["kubelet-config"]
			}
			if output, err := validate(config); err != nil {
				t.Errorf("%s with %s: %v\n%s\n%s", name, routing, err, output, config)
			}
			if name == "demo-marked" {
				if _, err := validate(strings.Replace(config, "taints:", "tains:", 1)); err == nil {
					t.Error("kubeadm accepts a misspelt field too, so this shows nothing")
				}
			}
		}
	}
}

// readKubeEnv reads kube-env as other tools do.
func readKubeEnv(t *testing.T, text string) (variables map[string]string) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &variables); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return variables
}

func TestAnyTextInKubeEnvStaysThatText(t *testing.T) {
	t.Parallel()
	const env = `kube_env = { PLAIN = var.text, LATE = "${var.text}${instance.vm.internal_ip}${var.text}" }`
	text := cluster("demo", "a", env) + `
variable "text" { type = string }
instance "vm" {}
node_pool "workers" {
  size = 1
  ` + env + `
}`
	render := func(value string) (map[string]map[string]string, map[string]string) {
		found := metadata(t, build(t, text, nil, spec.Var{Assignment: "text=" + value}))
		delete(found, "demo-vm")
		return found, readKubeEnv(t, found["demo-workers"]["kube-env"])
	}
	baseline, variables := render("")
	address := variables["LATE"]
	if len(baseline) != 2 || !strings.HasPrefix(address, "10.40.0.") {
		t.Fatalf("want two roles and an address, got %d and %q", len(baseline), address)
	}
	for _, value := range []string{
		"it's", "'", "''", `"\n\`, "$(touch x) `id` ${HOME} $1", "a: b # c", " padded ", "007", "null",
		"%s %!", "é\t世界",
		"@ENCRYPTION_KEY@", schemas.Unknown{}.String(), "two\nlines\n", "'\nROLE: 'control-plane", "\n---\n",
	} {
		found, _ := render(value)
		for name, m := range found {
			want := readKubeEnv(t, baseline[name]["kube-env"])
			want["PLAIN"], want["LATE"] = value, value+address+value
			if got := readKubeEnv(t, m["kube-env"]); !maps.Equal(got, want) {
				t.Errorf("%q in %s gives\n%s", value, name, m["kube-env"])
			}
		}
	}
}
