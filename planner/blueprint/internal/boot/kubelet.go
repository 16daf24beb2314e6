package boot

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// kubeletConfiguration returns a machine's whole KubeletConfiguration. The user's fields override Slipway's.
func (c Cluster) kubeletConfiguration(n spec.Node) schemas.Map {
	return spec.Overlay(toMap(object{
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
	}), spec.Overlay(toMap(c.kubeletGates()), n.KubeletConfig))
}

// withKubeletFlags adds the kubelet's flags to a kubeadm configuration, and the preflight errors that kubeadm ignores.
func (c Cluster) withKubeletFlags(config node, n spec.Node) node {
	flags := map[string]string{}
	if len(c.Nodes.ArtifactRegistryProjects) > 0 {
		// The startup script writes this file, and is itself the credential provider that the file names.
		flags["image-credential-provider-config"] = "/etc/slipway/credential-provider.json"
		flags["image-credential-provider-bin-dir"] = "/usr/local/sbin"
	}
	if n.KubeletConfig["rotateCertificates"] == schemas.Bool(false) {
		flags["rotate-certificates"] = "false" // a flag, since kubeadm overwrites the field
	}
	maps.Copy(flags, n.KubeletFlags)
	r := &config.NodeRegistration
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		r.KubeletExtraArgs = append(r.KubeletExtraArgs, argument{name, flags[name]})
	}
	r.IgnorePreflightErrors = n.IgnorePreflightErrors
	return config
}

// nodeControllerFlags returns the controller manager's flags that must agree with the kubelets' settings.
func (c Cluster) nodeControllerFlags() map[string]string {
	flags := map[string]string{}
	if c.Network.PodRouting == spec.Routes {
		flags["node-cidr-mask-size"] = strconv.Itoa(c.RoutedPodBits())
	}
	if dir := c.Nodes.KubeletConfig.Text("volumePluginDir"); dir != "" {
		flags["flex-volume-plugin-dir"] = dir // which kubeadm also mounts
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
		mirror := registry + "=" + c.Nodes.RegistryMirrors[registry]
		env["REGISTRY_MIRRORS"] = strings.TrimSpace(env["REGISTRY_MIRRORS"] + " " + mirror)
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
