package convert

import (
	"strings"

	"github.com/slipway-dev/slipway/schemas/spec/internal/retired"
)

// row says what becomes of some variables.
type row struct {
	// names are patterns, separated by spaces. Each also matches with the prefix KUBE_ or KUBE_GCE_.
	names string
	carry carrier
	// unset is kube-up's default, if it differs from the spec's.
	unset string
	// with is a block that an earlier row must have turned on.
	with string
}

// table is in the order of the spec's attributes. A row may depend on earlier ones, and the earlier of two wins.
func table() []row {
	const (
		audit, webhook  = "control_plane.audit", "control_plane.audit.webhook"
		logging, proxy  = "addon.logging", "addon.kube_proxy"
		autoscaler, npd = "addon.cluster_autoscaler", "addon.node_problem_detector"
		fluentBit       = logging + ".container.fluent-bit"
		googleRegistry  = "registry.k8s.io k8s.gcr.io gcr.io/google_containers gcr.io/google-containers"
	)
	calico, detector := gives(setting{path: "addon.calico"}), gives(setting{path: npd})
	grace := duration("control_plane.node_monitor_grace_period")
	signing := duration("control_plane.cluster_signing_duration")
	sync, minSync := duration(proxy+".sync_period"), duration(proxy+".min_sync_period")
	return []row{
		// Place
		{names: "CLUSTER_NAME INSTANCE_PREFIX", carry: text(clusterName), unset: "kubernetes"},
		{names: "PROJECT PROJECT_ID CLOUDSDK_CORE_PROJECT", carry: text("cluster.project")},
		{names: "ZONE", carry: zone, unset: "us-central1-b"},
		{names: "REGION", carry: region},
		{names: "KUBERNETES_RELEASE KUBERNETES_VERSION KUBE_VERSION",
			carry: edited(trimPrefix("v"), text("cluster.kubernetes_version"))},
		{names: "KUBERNETES_PROVIDER", carry: unless("gce", gone("Slipway builds clusters only on Compute Engine"))},
		{names: "MULTIZONE", carry: goneIfOn("list every zone in zones of cluster")},
		{names: "MULTIMASTER REPLICATE_EXISTING_MASTER", carry: goneIfOn("set replicas in control_plane")},

		// Network
		{names: "NETWORK NODE_NETWORK", carry: network},
		{names: "NETWORK_PROJECT NETWORK_PROJECT_ID", carry: hostProject},
		{names: "ENABLE_IP_ALIASES", carry: either(gives(textAt("network.pod_routing", "ip_aliases")),
			gives(textAt("network.pod_routing", "routes")))},
		{names: "SUBNETWORK IP_ALIAS_SUBNETWORK NODE_SUBNETWORK", carry: subnetwork},
		{names: "CREATE_CUSTOM_NETWORK", carry: goneIfOn("a VPC that Slipway makes is always a custom one")},
		{names: "NODE_IP_RANGE", carry: text("network.node_cidr")},
		{names: "CLUSTER_IP_RANGE", carry: text("network.pod_cidr")},
		{names: "SERVICE_CLUSTER_IP_RANGE", carry: text("network.service_cidr"), unset: "10.0.0.0/16"},
		{names: "MASTER_IP_RANGE", carry: gone("the control plane's pods take their addresses from pod_cidr")},
		{names: "MAX_PODS_PER_NODE", carry: number("nodes.max_pods")},
		{names: "IP_ALIAS_SIZE", carry: aliasSize},
		{names: "NON_MASQUERADE_CIDR", carry: nonMasquerade},
		{names: "ENABLE_METADATA_CONCEALMENT", carry: either(gives(textAt("network.metadata_concealment", "proxy")),
			gone(`pods are blocked from the metadata API; metadata_concealment = "off" in network opens it`))},
		{names: "PRIVATE_CLUSTER", carry: unless("true",
			gone("machines never have a public address, and reach the internet through Cloud NAT"))},
		{names: "NETWORK_PROVIDER CNI_*",
			carry: gone("containerd runs the network plugins; see pod_routing in network, and the addon calico")},
		{names: "DNS_DOMAIN", carry: unless("cluster.local", gone("the cluster's domain is always cluster.local"))},
		{names: "DNS_SERVER_IP", carry: gone("the DNS server has the tenth address of service_cidr")},

		// Workers
		{names: "ENABLE_CLUSTER_AUTOSCALER",
			carry: either(gives(setting{path: autoscaler}, setting{path: "node_pool.autoscaling"}), nothing)},
		{names: "AUTOSCALER_MIN_NODES", carry: number("node_pool.autoscaling.min"), with: autoscaler},
		{names: "AUTOSCALER_MAX_NODES", carry: number("node_pool.autoscaling.max"), with: autoscaler},
		{names: "AUTOSCALER_ENABLE_SCALE_DOWN", carry: flag(autoscaler + ".scale_down"), with: autoscaler},
		{names: "AUTOSCALER_EXPANDER_CONFIG", carry: edited(trimPrefix("--expander="), text(autoscaler+".expander")),
			with: autoscaler},
		{names: "AUTOSCALER_ENV_VARS AUTOSCALER_MIG_CONFIG", carry: gone("Slipway computes it from the pools")},
		{names: "NUM_NODES", carry: nodeCount, unset: "3"},
		{names: "NODE_ACCELERATORS", carry: accelerator},
		{names: "NODE_LOCAL_SSDS", carry: unless("0", number("node_pool.local_ssds"))},
		{names: "NODE_LOCAL_SSDS_EXT NODE_LOCAL_SSDS_EPHEMERAL",
			carry: goneIfOn("local SSDs always hold the storage of pods and images; set local_ssds in node_pool")},
		{names: "NODE_SIZE", carry: machineType, unset: "e2-standard-2"},
		{names: "NODE_DISK_SIZE", carry: gigabytes("node_pool.disk_size")},
		{names: "NODE_DISK_TYPE", carry: text("node_pool.disk_type")},
		{names: "PREEMPTIBLE_NODE", carry: either(gives(flagAt("node_pool.spot", true)), nothing)},
		{names: "NODE_LABELS NON_MASTER_NODE_LABELS", carry: pairs("=", label)},
		{names: "NODE_TAINTS", carry: each(element("node_pool.taints"))},
		{names: "NODE_TAGS", carry: each(tag)},
		{names: "NODE_EXTRA_METADATA", carry: metadata("metadata of node_pool")},
		{names: "MASTER_EXTRA_METADATA EXTRA_METADATA", carry: metadata("metadata of nodes")},
		{
			names: "NODE_SERVICE_ACCOUNT NODE_SCOPES",
			carry: gone(
				"machines have accounts of their own; for private images, set artifact_registry_projects in nodes"),
		},
		{names: "NUM_WINDOWS_NODES", carry: goneIfOn("there are no Windows nodes")},

		// Every machine
		{names: "VOLUME_PLUGIN_DIR", carry: text("nodes.volume_plugin_dir")},
		{names: "ROTATE_CERTIFICATES", carry: flag("nodes.rotate_certificates")},
		{
			names: "EVICTION_HARD", carry: pairs("<", func(signal string) carrier {
				return entry("nodes.kubelet_config", "evictionHard", signal)
			}),
		},
		{names: "HAIRPIN_MODE", carry: entry("nodes.kubelet_config", "hairpinMode")},
		{names: "KUBELET_EXTRA_ARGS KUBELET_TEST_ARGS", carry: kubeletFlags("nodes")},
		{names: "NODE_KUBELET_TEST_ARGS KUBELET_ARGS", carry: kubeletFlags("node_pool")},
		{names: "MASTER_KUBELET_TEST_ARGS MASTER_KUBELET_ARGS",
			carry: gone("the control plane's kubelets have the settings of nodes")},
		{names: "DOCKER_REGISTRY_MIRROR_URL", carry: entry("nodes.registry_mirrors", "docker.io")},
		{names: "ENABLE_AUTH_PROVIDER_GCP", carry: either(privateImages, nothing)},
		{names: "CONTAINER_RUNTIME* EXTRA_DOCKER_OPTS DOCKER_LOG_*",
			carry: unless("containerd",
				gone("machines run containerd; see containerd_tasks_max and kubelet_config in nodes"))},

		// Images
		{names: "NODE_IMAGE", carry: image("NODE")},
		{names: "MASTER_IMAGE", carry: image("MASTER")},
		{names: "GCI_VERSION", carry: cosVersion},
		{names: "NODE_OS_DISTRIBUTION", carry: distribution("NODE")},
		{names: "MASTER_OS_DISTRIBUTION", carry: distribution("MASTER")},
		{names: "OS_DISTRIBUTION", carry: distribution("NODE", "MASTER")},
		{names: "NODE_PROJECT NODE_IMAGE_PROJECT", carry: imageProject("NODE")},
		{names: "MASTER_PROJECT MASTER_IMAGE_PROJECT", carry: imageProject("MASTER")},
		{names: "*MOUNTER_*", carry: gone("CSI drivers have replaced the mounter, and bring their own helpers")},

		// Control plane
		{names: "MASTER_SIZE", carry: text("control_plane.machine_type")},
		{names: "MASTER_ROOT_DISK_SIZE", carry: gigabytes("control_plane.disk_size")},
		{names: "MASTER_DISK_SIZE", carry: gigabytes("control_plane.etcd_disk_size")},
		{names: "MASTER_DISK_TYPE", carry: text("control_plane.etcd_disk_type")},
		{names: "PREEMPTIBLE_MASTER", carry: goneIfOn("a control plane never runs on Spot machines")},
		{names: "CLUSTER_SIGNING_DURATION", carry: signing},
		{names: "ENABLE_APISERVER_LOGS_HANDLER", carry: flag("control_plane.logs_handler")},
		{names: "FEATURE_GATES", carry: pairs("=", featureGate)},
		{names: "ADMISSION_CONTROL", carry: each(element("control_plane.admission.enable"))},
		{names: "ENABLE_APISERVER_ADVANCED_AUDIT ENABLE_APISERVER_BASIC_AUDIT", carry: turnsOn(audit)},
		{names: "ADVANCED_AUDIT_POLICY", carry: auditPolicy, with: audit},
		{names: "ADVANCED_AUDIT_BACKEND", carry: each(auditBackend), with: audit},
		{names: "GCP_AUDIT_URL", carry: text(webhook + ".url"), with: webhook},
		{names: "ADVANCED_AUDIT_WEBHOOK_MODE", carry: text(webhook + ".mode"), with: webhook},
		{names: "ADVANCED_AUDIT_LOG_* ADVANCED_AUDIT_WEBHOOK_*", carry: auditTuning, with: audit},
		{names: "RUNTIME_CONFIG", carry: runtimeConfig},
		{names: "TERMINATED_POD_GC_THRESHOLD", carry: extraFlag("controller_manager", "terminated-pod-gc-threshold")},
		{names: "APISERVER_TEST_ARGS", carry: extraFlags("api_server", map[string]carrier{
			"enable-admission-plugins":  each(element("control_plane.admission.enable")),
			"runtime-config":            runtimeConfig,
			"enable-aggregator-routing": flag("control_plane.aggregator_routing"),
			"disable-admission-plugins": each(element("control_plane.admission.disable")),
		})},
		{names: "CONTROLLER_MANAGER_TEST_ARGS", carry: extraFlags("controller_manager", map[string]carrier{
			"node-monitor-grace-period": grace, "cluster-signing-duration": signing,
			"experimental-cluster-signing-duration": signing,
		})},
		{names: "SCHEDULER_TEST_ARGS", carry: extraFlags("scheduler", map[string]carrier{})},
		{names: "ETCD_EXTRA_ARGS", carry: extraFlags("etcd", nil)},
		{names: "KUBE_DOCKER_REGISTRY KUBE_ADDON_REGISTRY",
			carry: unless(googleRegistry, text("control_plane.image_repository"))},
		{names: "ETCD_DOCKER_REPOSITORY",
			carry: edited(func(name string) string { return strings.TrimSuffix(name, "/etcd") },
				unless(googleRegistry, text("control_plane.etcd_image_repository")))},
		{names: "ETCD_IMAGE", carry: etcdTag},
		{names: "GCE_API_ENDPOINT", carry: text("control_plane.gce_api_endpoint")},
		{names: "GCE_ALPHA_FEATURES", carry: each(element("control_plane.gce_alpha_features"))},
		{names: "ENCRYPTION_PROVIDER_CONFIG",
			carry: gone("it holds a key, so it is not copied; Secrets are always encrypted, with a new key")},
		{names: "CLOUD_KMS_*",
			carry: goneIfOn("set kms_key and kms_plugin_image in the encryption block of control_plane")},
		{names: "KUBE_USER KUBE_PASSWORD", carry: gone(retired.BasicAuth.Advice())},
		{names: "*_CERT *_CA_KEY CA_KEY PROXY_CLIENT_KEY MASTER_KEY KUBELET_KEY KUBE_PROXY_TOKEN KUBE_BEARER_TOKEN",
			carry: gone("it is not copied; Slipway makes new certificates, keys and tokens")},
		{names: "ENABLE_LEGACY_ABAC", carry: goneIfOn("RBAC has replaced it; " + retired.LegacyABAC.Successor)},
		{names: "ENABLE_POD_SECURITY_POLICY",
			carry: goneIfOn(retired.PodSecurityPolicy.Why + "; use pod_security in control_plane")},
		{names: "ENABLE_POD_PRIORITY", carry: gone(retired.PodPriority.Why)},
		{names: "HPA_USE_REST_CLIENTS",
			carry: gone(retired.RESTClients.Why + ", which the addon metrics_server serves")},
		{names: "FEDERATIONS_DOMAIN_MAP", carry: gone(retired.Federation.Why + ", and nothing succeeds it")},

		// Addons
		{names: "KUBE_PROXY_DISABLE", carry: either(gives(flagAt(proxy+".enabled", false)), nothing)},
		{names: "KUBE_PROXY_MODE", carry: unless("iptables", text(proxy+".proxy_mode"))},
		{names: "KUBEPROXY_TEST_ARGS", carry: flags(map[string]carrier{
			"iptables-sync-period": sync, "ipvs-sync-period": sync, "iptables-min-sync-period": minSync,
			"ipvs-min-sync-period": minSync,
			"proxy-mode":           text(proxy + ".proxy_mode"), "cleanup-ipvs": gone(retired.CleanupIPVS.Why),
		}, func(string) carrier { return gone("use a patch in the addon kube_proxy") })},
		{names: "KUBE_PROXY_DAEMONSET", carry: unless("true", gone(retired.StaticProxy.Why))},
		{names: "ENABLE_CLUSTER_DNS", carry: either(nothing, gives(flagAt("addon.coredns.enabled", false)))},
		{names: "CLUSTER_DNS_CORE_DNS", carry: withDNS(either(nothing, gives(setting{path: "addon.kube_dns"})))},
		{names: "DNS_MEMORY_LIMIT", carry: withDNS(dnsMemory)},
		{names: "ENABLE_DNS_HORIZONTAL_AUTOSCALER", carry: withDNS(turnsOn("addon.dns_autoscaler")), unset: "true"},
		{names: "NETWORK_POLICY_PROVIDER", carry: choice("calico kube-network-policies none", calico,
			gone("the addon calico enforces network policies"), nothing)},
		{names: "ENABLE_IP_MASQ_AGENT", carry: turnsOn("addon.ip_masq_agent")},
		{names: "ENABLE_DEFAULT_STORAGE_CLASS",
			carry: either(nothing, gives(flagAt("addon.pd_csi_driver.default_storage_class", false)))},
		{names: "ENABLE_METRICS_SERVER", carry: turnsOn("addon.metrics_server"), unset: "true"},
		{names: "ENABLE_CLUSTER_MONITORING HEAPSTER_*",
			carry: goneIfOn(retired.Heapster.Why + "; use the addon metrics_server, or custom_metrics")},
		{names: "ENABLE_NODE_PROBLEM_DETECTOR",
			carry: choice("daemonset standalone none", detector, detector, nothing), unset: "daemonset"},
		{names: "NODE_PROBLEM_DETECTOR_VERSION", carry: text(npd + ".version"), with: npd},
		{names: "NODE_PROBLEM_DETECTOR_TAR_HASH",
			carry: gone("the detector runs from an image, which image in its addon can pin")},
		{names: "ENABLE_NODE_LOGGING", carry: turnsOn(logging), unset: "true"},
		{names: "LOGGING_DESTINATION", with: logging, carry: choice("gcp elasticsearch",
			gives(textAt(logging+".destination", "cloud_logging")),
			gives(textAt(logging+".destination", "elasticsearch")))},
		{names: "ELASTICSEARCH_SERVICE_NAME", carry: elasticsearchService},
		{names: "ENABLE_CLUSTER_LOGGING ELASTICSEARCH_LOGGING_REPLICAS",
			carry: goneIfOn("no addon runs Elasticsearch or Kibana; examples/elasticsearch runs them from a chart")},
		{names: "FLUENTD_GCP_CPU_REQUEST", carry: entry(fluentBit+".requests", "cpu"), with: logging},
		{names: "FLUENTD_GCP_MEMORY_REQUEST", carry: entry(fluentBit+".requests", "memory"), with: logging},
		{names: "FLUENTD_GCP_MEMORY_LIMIT", carry: entry(fluentBit+".limits", "memory"), with: logging},
		{names: "FLUENTD_GCP_*", carry: gone("the addon logging runs Fluent Bit, not Fluentd")},
		{names: "ENABLE_METADATA_AGENT METADATA_AGENT_*",
			carry: goneIfOn("the metadata agent is retired; the addon logging labels its own entries")},
		{names: "ENABLE_PROMETHEUS_TO_SD PROMETHEUS_TO_SD_*",
			carry: goneIfOn("prometheus-to-sd is retired; use Google's Managed Service for Prometheus")},
		{names: "ENABLE_CLUSTER_UI", carry: turnsOn("addon.dashboard")},
		{names: "ENABLE_RESCHEDULER", carry: goneIfOn(retired.Rescheduler.Advice())},
		{names: "ENABLE_L7_LOADBALANCING ENABLE_NODELOCAL_DNS ENABLE_VOLUME_SNAPSHOTS ENABLE_NETD",
			carry: goneIfOn("there is no such addon; declare it in a manifest")},
		{names: "*_TAR_URL *_TAR_HASH",
			carry: gone("machines get the official releases; see downloads in control_plane")},
		{names: "ENV_TIMESTAMP KUBERNETES_MASTER* NODE_INSTANCE_PREFIX ALLOCATE_NODE_CIDRS *_RUNASUSER *_RUNASGROUP",
			carry: gone("kube-up set it for its own use")},
	}
}

func trimPrefix(prefix string) func(string) string {
	return func(text string) string { return strings.TrimPrefix(text, prefix) }
}
