package addons

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// The VPC routes the pods' traffic, so this is Calico's policy-only release: no BGP and no overlay.
func init() {
	register(Definition{
		Name: "calico", Doc: "enforces NetworkPolicies",
		Settings: []Setting{
			{Name: "mtu", Type: Count, Default: "1460", Doc: "the MTU of pods, which must not exceed the VPC's"},
		},
		Release: func(version string) (url, sha256 string) {
			version = "v" + strings.TrimPrefix(cmp.Or(version, "3.31.7"), "v")
			const repository = "https://raw.githubusercontent.com/projectcalico/calico/"
			return repository + version + "/manifests/calico-policy-only.yaml", calicoDigests[version]
		},
		imagePrefix: "quay.io/calico/", complete: calico,
		needs: always(Needs{
			KubeEnv: map[string]string{"POD_NETWORK": "addon"}, Ports: []int{5473}, NodesWait: true,
		}),
	})
}

var calicoDigests = map[string]string{
	"v3.31.7": "12e4d015c9a1a8d9a176393a34931a0cf027b37fc3b4dc29f0a736807bd64998",
	"v3.32.1": "7c877bba59bc0ced46f8b417c0850e0dcc0db5302804300efbbd6142f18f9754",
}

// typhaSteps are the cluster sizes at which Typha gets one more replica.
var typhaSteps = []int{10, 100, 250, 500, 1000, 1500, 2000}

func calico(m *manifest, c Cluster, s Settings) {
	config := ensureMap(m.object("ConfigMap/calico-config"), "data")
	agent, typha := m.object("DaemonSet/calico-node"), m.object("Deployment/calico-typha")
	if m.diags != nil {
		return
	}
	mtu, network := regexp.MustCompile(`"mtu":\s*\w+`), config.Text("cni_network_config")
	if !mtu.MatchString(network) {
		m.refuse("url", fixSource, "the cni_network_config of its manifest has no mtu to set")
	}
	config["cni_network_config"] = schemas.String(mtu.ReplaceAllLiteralString(network, `"mtu": `+s["mtu"]))
	m.restartOnChange("DaemonSet/calico-node", "ConfigMap/calico-config")

	// A slow exit would only delay the pod that programs the policy next.
	podOf(agent)["terminationGracePeriodSeconds"] = schemas.Int(0)
	everywhere := schemas.List{schemas.Map{"operator": schemas.String("Exists")}}
	podOf(agent)["tolerations"] = everywhere
	node := m.container("calico-node")
	const noPools = "NO_DEFAULT_POOLS" // addresses come from each Node's own range
	node["env"] = append(slices.DeleteFunc(node.List("env"), func(v schemas.Value) bool {
		variable, _ := v.(schemas.Map)
		return variable.Text("name") == noPools
	}), schemas.Map{"name": schemas.String(noPools), "value": schemas.String("true")})

	tens := (c.MaxNodes + 9) / 10
	setText(node, fmt.Sprintf("%dm", min(80+20*tens, 500)), "resources", "requests", "cpu")
	setText(m.container("calico-typha"), fmt.Sprintf("%dm", min(120+80*tens, 1000)), "resources", "requests", "cpu")
	passed, _ := slices.BinarySearch(typhaSteps, c.MaxNodes+1)
	// Typha tolerates a cordon, so on a worker it could return to the node that is being drained. It uses a host port.
	ensureMap(podOf(typha), "nodeSelector")["node-role.kubernetes.io/control-plane"] = schemas.String("")
	podOf(typha)["tolerations"] = everywhere
	ensureMap(typha, "spec")["replicas"] = schemas.Int(min(max(1+passed, 2), c.ControlPlaneReplicas))
}
