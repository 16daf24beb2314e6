package boot

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// kubeletConfiguration returns the whole of a machine's, with the user's fields over Slipway's.
func (c Cluster) kubeletConfiguration(n spec.Node) schemas.Map {
	return spec.Overlay(tree(object{
		"apiVersion": "kubelet.config.k8s.io/v1beta1",
		"kind":       "KubeletConfiguration",
		"authentication": object{
			"anonymous": object{"enabled": false},
			"webhook":   object{"enabled": true},
			"x509":      object{"clientCAFile": pkiDir + "/ca.crt"},
		},
		"authorization":            object{"mode": "Webhook"},
		"cgroupDriver":             "systemd",
		"clusterDNS":               []string{c.DNSAddress()},
		"clusterDomain":            DNSDomain,
		"containerRuntimeEndpoint": criSocket,
		"rotateCertificates":       true,
		"staticPodPath":            kubernetesDir + "/manifests",
	}), spec.Overlay(tree(c.kubeletGates()), n.KubeletConfig))
}

// register adds what a machine's kubelet is started with, and the checks that may fail before it is.
func (c Cluster) register(config node, n spec.Node) node {
	flags := map[string]string{}
	if len(c.Nodes.ArtifactRegistryProjects) > 0 {
		// The startup script writes this file, and is the provider that it names.
		flags["image-credential-provider-config"] = "/etc/slipway/credential-provider.json"
		flags["image-credential-provider-bin-dir"] = "/usr/local/sbin"
	}
	if n.KubeletConfig["rotateCertificates"] == schemas.Bool(false) {
		flags["rotate-certificates"] = "false" // kubeadm sets the field whatever it is given
	}
	maps.Copy(flags, n.KubeletFlags)
	r := &config.NodeRegistration
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		r.KubeletExtraArgs = append(r.KubeletExtraArgs, argument{name, flags[name]})
	}
	r.IgnorePreflightErrors = n.IgnorePreflightErrors
	return config
}

// nodeControllerFlags are those on which the controller manager must agree with the kubelets.
func (c Cluster) nodeControllerFlags() map[string]string {
	flags := map[string]string{}
	if c.Network.PodRouting == spec.Routes {
		flags["node-cidr-mask-size"] = strconv.Itoa(c.RoutedPodBits())
	}
	if dir, set := c.Nodes.KubeletConfig["volumePluginDir"].(schemas.String); set {
		flags["flex-volume-plugin-dir"] = string(dir) // which kubeadm also mounts
	}
	return flags
}

// runtimeEnv returns the variables that set up containerd.
func (c Cluster) runtimeEnv(n spec.Node) map[string]string {
	env := map[string]string{}
	if n.ContainerdTasksMax > 0 {
		env["CONTAINERD_TASKS_MAX"] = strconv.FormatInt(n.ContainerdTasksMax, 10)
	}
	for _, registry := range slices.Sorted(maps.Keys(c.Nodes.RegistryMirrors)) {
		env["REGISTRY_MIRRORS"] = strings.TrimSpace(env["REGISTRY_MIRRORS"] + " " + registry + "=" + c.Nodes.RegistryMirrors[registry])
	}
	if len(c.Nodes.ArtifactRegistryProjects) > 0 {
		env["REGISTRY_CREDENTIALS"] = "google"
	}
	return env
}

// hardwareEnv returns the variables that tell a pool's machines what they have.
func hardwareEnv(pool spec.NodePool) map[string]string {
	env := map[string]string{}
	if pool.Accelerator != nil {
		env["GPU_DRIVER"] = "nvidia"
	}
	if pool.LocalSSDs > 0 {
		env["LOCAL_SSDS"] = strconv.FormatInt(pool.LocalSSDs, 10)
	}
	return env
}
