package spec_test

import (
	"strings"
	"testing"
)

func apiFlags(flags string) string { return "extra_flags { api_server = { " + flags + " } }" }

func TestWhatWouldNotStartIsRefused(t *testing.T) {
	for version, mistakes := range map[string][]mistake{
		"1.34.3": {
			{
				apiFlags(`»runtime-config = "api/beta=true,settings.k8s.io/v1alpha1=true"`),
				"settings.k8s.io/v1alpha1 is gone", "mutating webhook",
			},
			{apiFlags(`»runtime-config = "batch/v2alpha1"`), `no API version "batch/v2alpha1"`, "batch/v1"},
			{
				apiFlags(`»runtime-config = "networking.k8s.io/v1alpha1=false"`), "1.34 dropped the API version",
				"networking.k8s.io/v1",
			},
			{apiFlags(`»runtime-config = "batch"`), "cannot take", "GROUP/VERSION"},
			{apiFlags(`»runtime-config = "api/all"`), "neither true nor false", "api/all=true"},
			{apiFlags(`»runtime-config = "api/all=false,v1=true"`), "turns off apps/v1", "leave it on"},
			{apiFlags(`»feature-gates = "kube:TTLAfterFinished=true"`), "no feature gate", "remove"},
			{
				apiFlags(`»feature-gates = "StorageVersionAPI=true"`), "would wait",
				"internal.apiserver.k8s.io/v1alpha1=true",
			},
			{apiFlags(`»event-ttl = "1d"`), "would not start", "1h30m"},
			{apiFlags(`»audit-log-version = "audit.k8s.io/v1beta1"`), "would not start", "audit.k8s.io/v1"},
			{apiFlags(`»tls-cipher-suites = "AES"`), "would not start", "TLS_"},
			{
				`extra_flags { controller_manager = { »controllers = "*,-clusterroleaggregation" } }`, "no controller",
				"clusterrole-aggregation",
			},
			{`extra_flags { etcd = { »quota-backend-bytes = "4GB" } }`, "etcd would not start", "whole number"},
			{`extra_flags { etcd = { »tls-min-version = "VersionTLS12" } }`, "etcd would not start", "TLS1.2"},
			{
				`extra_flags { etcd = { »feature-gates = "LeaseCheckpoint=true,FastLeaseKeepAlive=true" } }`,
				`no etcd feature gate "FastLeaseKeepAlive"`, "remove",
			},
			{`feature_gates = { »SidecarContainers = false }`, "locked", "remove"},
			{
				`feature_gates = { »MutatingAdmissionPolicy = true }`, "would wait",
				"admissionregistration.k8s.io/v1beta1=true",
			},
			{
				`feature_gates = { »AllBeta = true, MutatingAdmissionPolicy = false }`, "would wait",
				"CoordinatedLeaderElection = false",
			},
		},
		"1.33.5": {
			{`feature_gates = { »EnvFiles = true }`, "1.33 lists no feature gate", "remove"},
			{`feature_gates = { »DynamicResourceAllocation = true }`, "would wait", "resource.k8s.io/v1beta1=true"},
			{apiFlags(`»runtime-config = "resource.k8s.io/v1=true"`), "1.33 lists no API version", "v1beta1"},
			{`admission { enable = »["InitialResources"] }`, "1.33 lists no admission plugin", "remove"},
			{`extra_flags { etcd = { »feature-gates = "A=true" } }`, "no etcd flag", "remove"},
		},
	} {
		for _, m := range mistakes {
			m.text = planeWith(m.text)
			m.check(t, clusterOf(version))
		}
	}
}

func TestWhatWouldStopAKubeletIsRefused(t *testing.T) {
	const lagging = "kubernetes_version = \"1.33.5\"\n"
	for _, m := range []mistake{
		{`kubelet_flags = { »image-gc-high-threshold = "85%" }`, "kubelet would not start", "whole number"},
		{`kubelet_flags = { »feature-gates = "TTLAfterFinished=true" }`, "no feature gate", "remove"},
		{`kubelet_config = { »featureGates = { NodeSwap = false } }`, "locked", "remove"},
		{
			`kubelet_config = { »evictionHard = { "memory.free" = "1Gi" } }`, "kubelet would not start",
			"memory.available",
		},
		{`kubelet_config = { »kubeReserved = { memory = "1GB" } }`, "kubelet would not start", "1Gi"},
		{`kubelet_config = { »hairpinMode = "veth" }`, "kubelet would not start", "hairpin-veth"},
		{lagging + `kubelet_config = { »featureGates = { EnvFiles = true } }`, "1.33 lists no feature gate", "remove"},
	} {
		m.text = "node_pool \"a\" {\nsize = 1\n" + m.text + "\n}"
		m.check(t, clusterOf("1.34.3")+planeWith(""))
	}
	pool := mistake{
		"node_pool \"a\" {\nsize = 1\n" + strings.Replace(lagging, `"`, `»"`, 1) + "}",
		`1.33 lists no feature gate "EnvFiles"`, "remove",
	}
	pool.check(t, clusterOf("1.34.3")+planeWith(`feature_gates = { EnvFiles = true }`))
	pool.check(t, clusterOf("1.34.3")+planeWith("")+`nodes { kubelet_flags = { feature-gates = "EnvFiles=true" } }`)
}

func TestWhatStartsPasses(t *testing.T) {
	for _, version := range []string{"1.33.5", "1.34.3"} {
		_, said := loadPlane(t, version,
			planeWith(`feature_gates = { SidecarContainers = true, AllAlpha = true, CoordinatedLeaderElection = true }
extra_flags {
  api_server = {
    runtime-config = join(",", [
      "api/alpha=true, coordination.k8s.io/v1beta1", "batch/v1beta1=false,api/v1=true,apps/v1/statefulsets=true",
    ])
    service-node-port-range = "20000-30000"
    tls-cipher-suites       = "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305,TLS_AES_128_GCM_SHA256"
  }
  controller_manager = { controllers = "*,bootstrapsigner,-ttl-controller", kube-api-qps = 1.5 }
  etcd               = { auto-compaction-mode = "periodic", heartbeat-interval = 200 }
}`)+`nodes {
  kubelet_config = { evictionHard = { "nodefs.available" = "7.5%" }, tlsCipherSuites = ["TLS_AES_128_GCM_SHA256"] }
}`)
		same(t, said, "")
	}
}
