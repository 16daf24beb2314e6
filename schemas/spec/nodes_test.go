package spec_test

import "testing"

func TestNodeErrorsHaveAPlaceAndAFix(t *testing.T) {
	pool := func(lines string) string { return "node_pool \"a\" {\nsize = 1\n" + lines + "\n}" }
	const gpu = `accelerator { type = "nvidia-tesla-t4" }`
	for _, m := range []mistake{
		{pool("»" + gpu), "e2-standard-4 machines cannot have GPUs", "n1-standard-8"},
		{pool(`machine_type = »"g2-standard-8"`), "come with GPUs", "accelerator block"},
		{
			pool("machine_type = \"n1-standard-8\"\naccelerator { type = »\"t4\" }"), "not a type of GPU",
			"nvidia-tesla-t4",
		},
		{
			pool("machine_type = \"n1-standard-8\"\nsecure_boot = »true\n" + gpu), "refuse the GPU driver",
			"signed driver",
		},
		{pool(`local_ssds = »1`), "cannot have local SSDs", "n2-standard-4"},
		{pool(`max_pods = »4`), "not allowed", "8 to 512"},
		{pool(`lease_duration = »"5m"`), "too long", "2m"},
		{pool(`volume_plugin_dir = »"plugins"`), "not an absolute path", "/var/lib"},
		{pool(`autohealing { initial_delay = »"2h" }`), "too long", "1h"},
		{pool(`metadata = { »kube-env = "x" }`), "kept for Slipway", "another key"},
		{pool(`ignore_preflight_errors = [»"all"]`), `"all"`, "name each check"},
		{pool(`»preemptible = true`), "is gone", "spot = true"},
		{pool(`kubelet_config = »"maxPods: 20"`), "not an object", "{ NAME = VALUE }"},
		{pool(`kubelet_config = { »maxPod = 20 }`), `no field "maxPod"`, `did you mean "maxPods"?`},
		{pool(`kubelet_config = { »maxPods = 2 }`), "not allowed", "8 to 512"},
		{pool(`kubelet_config = { »podPidsLimit = 1.5 }`), "kubelet_config.podPidsLimit", "whole number"},
		{pool(`kubelet_config = { »syncFrequency = 10 }`), "wrong type", "1m30s"},
		{pool(`kubelet_config = { »clusterDNS = "10.0.0.10" }`), "not a list", "[ ]"},
		{pool(`kubelet_config = { »reservedMemory = [{ numaNod = 0 }] }`), "reservedMemory[0]", `"numaNode"`},
		{pool(`kubelet_config = { »featureGates = { DynamicKubeletConfig = true } }`), "is gone", "kubelet_config"},
		{pool(`kubelet_config = { »registerWithTaints = [] }`), "Slipway sets", "taints"},
		{
			pool(`kubelet_config = »{ providerID = control_plane.endpoint }`), "not known until apply",
			"control_plane.endpoint",
		},
		{secretVar + pool(`kubelet_config = »{ providerID = var.pw }`), "sensitive", "Secret"},
		{pool("kubelet_config = { maxPods = 20 }\nmax_pods = »30"), "sets maxPods too", "keep one"},
		{pool(`kubelet_flags = { »"--v" = "2" }`), "not a flag's name", "without the dashes"},
		{pool(`kubelet_flags = { »max-pod = "20" }`), `no flag "max-pod"`, `"max-pods"`},
		{pool(`kubelet_flags = { »v = "2 --anonymous-auth" }`), "kubeadm can pass on", "spaces"},
		{pool(`kubelet_flags = { »node-labels = "a=b" }`), "Slipway sets", "labels"},
		{pool(`kubelet_flags = { »non-masquerade-cidr = "10.0.0.0/8" }`), "is gone", "non_masquerade_cidrs"},
		{`nodes { max_pods = »8 }`, "too few", "in a pool"},
		{`nodes { registry_mirrors = { »"docker.io" = "https://m.example/hub" } }`, "root of a registry's API", "/v2/"},
		{`nodes { registry_mirrors = { »"../etc" = "https://m.example" } }`, "not a registry's host", "docker.io"},
		{"nodes {\niap_ssh = true\nmetadata = »{ enable-oslogin = \"FALSE\" }\n}", "iap_ssh sets", "remove"},
	} {
		m.check(t, base)
	}
}

func TestNetworkErrorsHaveAPlaceAndAFix(t *testing.T) {
	network := func(lines string) string { return "network {\nname = \"vpc\"\n" + lines + "\n}\n" }
	for _, m := range []mistake{
		{`»network { project = "host-project" }`, "needs name", "VPC's name"},
		{network("project = \"host-project\"\nexisting = »false"), "existing is false", "remove"},
		{network("project = \"host-project\"\npod_routing = »\"routes\""), "shared VPC", "ip_aliases"},
		{network(`subnetwork = »"s"`), "needs node_cidr", "primary range"},
		{network("node_cidr = \"10.1.0.0/24\"\nsubnetwork = »\"s\""), "needs pod_cidr", "secondary range"},
		{network("nat_address_count = 1\nnat = »false"), "no NAT", "remove"},
		{network(`nat_addresses = [»"203.0.113.1"]`), "not a name", "lower-case"},
		{network(`metadata_concealment = »"proxi"`), "not allowed", `"proxy"`},
		{network(`non_masquerade_cidrs = [»"10.0.0.1/8"]`), "start of its range", "10.0.0.0/8"},
		{
			network(`pod_cidr = »"10.64.0.0/22"`) + "node_pool \"a\" {\nsize = 2\nmax_pods = 200\n}",
			"may need 1280", "/21",
		},
		{
			network("pod_routing = \"routes\"\npod_cidr = »\"10.64.0.0/22\"") +
				"node_pool \"a\" {\nsize = 2\nmax_pods = 200\n}", "may need 1536", "/21",
		},
		{
			network("pod_routing = \"routes\"\npod_cidr = »\"11.0.0.0/8\"") + "nodes { max_pods = 32 }",
			"as small as /26", "/10",
		},
	} {
		m.check(t, base)
	}
}
