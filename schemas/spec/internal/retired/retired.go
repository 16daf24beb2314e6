// Package retired lists what Kubernetes has dropped, and what to use instead. Errors in a spec and the report of
// convert both take their advice from here.
package retired

import (
	"slices"
	"strings"
)

// Feature is something that Kubernetes has dropped.
type Feature struct {
	names string // that people know it by, with spaces between them
	// Why says what became of it, and Successor what to do instead.
	Why, Successor string
}

// Advice joins the reason and the successor in one sentence.
func (f Feature) Advice() string { return f.Why + "; " + f.Successor }

// AddonLabels stands in the place of a block's name, for the labels of addon blocks.
const AddonLabels = "addon label"

// The features that several blocks list, or that convert explains too.
var (
	LegacyABAC = Feature{
		"legacy_abac", "RBAC has replaced the legacy policy", "declare roles and bindings in a manifest",
	}
	Rescheduler    = Feature{"rescheduler", "the rescheduler is retired", "give critical pods a PriorityClass"}
	admissionOrder = Feature{
		"admission_control", "the order of admission plugins is built in",
		"use enable and disable in the admission block",
	}
	cloudProviders = Feature{
		"", "Kubernetes has dropped its built-in cloud providers",
		`remove it; addon "cloud_controller_manager" is on by default`,
	}
	BasicAuth = Feature{"basic_auth basic_auth_file kube_user kube_password username password master_auth",
		"Kubernetes has dropped basic authentication", "use a certificate block, or oidc in control_plane"}
	PodSecurityPolicy = Feature{"pod_security_policy pod_security_policies psp",
		"Kubernetes has dropped PodSecurityPolicy", "use Pod Security admission: pod_security in control_plane"}
	Federation = Feature{"federation federations federations_domain_map",
		"Kubernetes has dropped Federation", "remove it; nothing in Kubernetes succeeds it"}
	Heapster = Feature{"heapster cluster_monitoring influxdb",
		"Heapster is retired", `use addon "metrics_server"`}
	dynamicKubelet = Feature{"dynamic_kubelet_config dynamic_config_dir init_config_dir",
		"Kubernetes has dropped dynamic kubelet configuration", "set kubelet_config in nodes or in a node_pool"}
	docker = Feature{"docker container_runtime docker_endpoint docker_exec_handler docker_log_driver dockershim",
		"the kubelet has dropped Docker", "remove it; machines run containerd"}
	kubenet = Feature{"network_provider network_plugin network_plugin_dir kubenet cni_bin_dir cni_conf_dir",
		"the kubelet has dropped its network plugins", `set pod_routing in network, or use addon "calico"`}
	PodPriority = Feature{
		"pod_priority", "pod priority is always on", "remove it, and declare PriorityClasses in a manifest",
	}
	RESTClients = Feature{"hpa_use_rest_clients horizontal_pod_autoscaler_use_rest_clients",
		"the pod autoscaler always reads the metrics APIs", `remove it, and use addon "metrics_server"`}
	CleanupIPVS = Feature{
		"cleanup_ipvs", "kube-proxy no longer clears another mode's rules",
		"remove it, and replace the machines after a change of mode",
	}
	StaticProxy = Feature{
		"kube_proxy_daemonset", "kube-proxy is always a DaemonSet", `remove it; addon "kube_proxy" is on by default`,
	}
	checkpointing = Feature{"bootstrap_checkpoint_path bootstrap_checkpointing self_hosted",
		"Kubernetes has dropped self-hosted control planes", "remove it; the control plane runs as static pods"}
	apiServers = Feature{
		"api_servers require_kubeconfig", "a kubelet finds the API through its kubeconfig",
		"remove it; workers join by TLS bootstrap",
	}
	gpuGate = Feature{
		"accelerators experimental_nvidia_gpus", "device plugins have taken over GPUs",
		"use the accelerator block of a node_pool",
	}
	mounter = Feature{
		"containerized_mounter gluster glusterfs", "Kubernetes has dropped Gluster and deprecated its mounter",
		"use a CSI driver",
	}
	dockerMirror = Feature{"docker_registry_mirror_url", docker.Why, "set registry_mirrors in nodes"}
	dockerTasks  = Feature{"docker_tasks_max", docker.Why, "set containerd_tasks_max"}
	preemptible  = Feature{
		"preemptible preemptible_node", "Spot machines have succeeded preemptible ones", "set spot = true",
	}
	insecure = Feature{
		"insecure_port insecure_bind_address port address", "Kubernetes has dropped its unauthenticated ports",
		"remove it, and use a certificate block",
	}
)

// features are listed by the block, or the program, that people would look for them in.
var features = map[string][]Feature{
	"cluster": {BasicAuth, PodSecurityPolicy, Federation, Heapster, dynamicKubelet, docker, kubenet, PodPriority},
	"control_plane": {
		BasicAuth, PodSecurityPolicy, Federation, Heapster, dynamicKubelet, docker, PodPriority, RESTClients,
		checkpointing, insecure,
		{"advanced_audit apiserver_advanced_audit apiserver_basic_audit", "there is only one kind of auditing now",
			"use the audit block"},
		admissionOrder,
		LegacyABAC,
		{"pvc_protection", "claims in use are always protected", "remove it"},
		{"cloud_provider", cloudProviders.Why, cloudProviders.Successor},
	},
	"encryption": {{"cache_size cachesize", "version 2 of the KMS API has no cache to size", "remove it"}},
	"network":    {kubenet, CleanupIPVS, StaticProxy, Federation},
	"kube_proxy": {CleanupIPVS, StaticProxy},
	"nodes":      {dynamicKubelet, docker, kubenet, apiServers, mounter, gpuGate, dockerMirror, dockerTasks},
	"node_pool": {
		dynamicKubelet, docker, kubenet, apiServers, mounter, gpuGate, dockerMirror, dockerTasks, preemptible,
	},
	"instance": {preemptible},
	"kubelet": {
		dynamicKubelet, docker, kubenet, apiServers, checkpointing, gpuGate,
		{"non_masquerade_cidr", "the kubelet no longer masquerades", "set non_masquerade_cidrs in network"},
		{"cloud_config", cloudProviders.Why, cloudProviders.Successor},
		{"register_schedulable", "taints keep pods off a new node now", "set the pool's taints"},
		{"image_pull_progress_deadline", docker.Why, docker.Successor},
		{"allow_privileged", "the kubelet no longer judges pods", "use pod_security in control_plane"},
		{"cadvisor_port", "the kubelet no longer serves cAdvisor's pages", `use addon "metrics_server"`},
	},
	"addon": {Federation, CleanupIPVS},
	AddonLabels: {
		Heapster, PodSecurityPolicy, Federation,
		{"fluentd fluentd_gcp fluentd_elasticsearch", "the Fluentd addons are retired", `use addon "logging"`},
		{"metadata_agent", "Stackdriver's metadata agent is retired",
			`remove it; addon "logging" labels its own entries`},
		{"kubernetes_dashboard cluster_ui", "the Kubernetes Dashboard is retired",
			`use addon "dashboard", which is Headlamp`},
		Rescheduler,
		{"addon_manager", "Slipway applies addons itself", "use a manifest block for objects of your own"},
	},
	"kube-apiserver": {
		BasicAuth, insecure,
		admissionOrder,
		{"cloud_provider cloud_config", cloudProviders.Why, cloudProviders.Successor},
		{"experimental_encryption_provider_config", "encryption at rest is no longer experimental",
			"use the encryption block"},
		{"ssh_user ssh_keyfile", "the API server has dropped SSH tunnels", "remove it; it reaches nodes over the VPC"},
		{"swagger_ui", "the API server has dropped Swagger UI", "read /openapi/v3"},
		{"target_ram_mb kubelet_https", "the API server has dropped this flag", "remove it"},
		{"service_account_api_audiences", "this flag has a new name", "use api-audiences"},
	},
	"kube-controller-manager": {
		RESTClients, insecure,
		{"experimental_cluster_signing_duration", "this flag is no longer experimental",
			"set cluster_signing_duration"},
		{"pod_eviction_timeout taint_manager", "taints decide evictions now",
			"give the API server default-unreachable-toleration-seconds"},
	},
	"kube-scheduler": {
		insecure,
		{"policy_config_file policy_configmap algorithm_provider", "the scheduler has dropped policies",
			"run a second scheduler with profiles, from a manifest"},
	},
	"etcd": {{"v2 proxy", "etcd has dropped version 2 of its API", "remove it"}},
	"admission plugin": {
		{"podsecuritypolicy securitycontextdeny denyescalatingexec denyexeconprivileged",
			"Kubernetes has dropped this plugin", "use the pod_security block"},
		{"initializers podpreset", "Kubernetes has dropped this plugin", "use a mutating webhook"},
		{"persistentvolumelabel", "Kubernetes has dropped this plugin", "remove it; CSI drivers label their volumes"},
		{"pvcprotection", "this plugin has a new name", "remove it; StorageObjectInUseProtection is on by default"},
	},
	"API version": {
		{"settings.k8s.io/v1alpha1", "Kubernetes has dropped PodPreset", "remove it, and use a mutating webhook"},
		{"auditregistration.k8s.io/v1alpha1", "Kubernetes has dropped dynamic auditing",
			"remove it, and use the audit block"},
	},
	"feature gate": {
		{"podpriority", PodPriority.Why, PodPriority.Successor},
		{"dynamickubeletconfig", dynamicKubelet.Why, dynamicKubelet.Successor},
		{"accelerators deviceplugins", gpuGate.Why, gpuGate.Successor},
		{"advancedauditing", "auditing needs no gate", "use the audit block"},
		{"podsecurity", "Pod Security is always on", "use the pod_security block"},
		{"nodelease taintbasedevictions taintnodesbycondition rotatekubeletclientcertificate coredns",
			"this feature needs no gate any more", "remove it"},
		{"experimentalcriticalpodannotation", "Kubernetes has dropped the annotation",
			"give critical pods a PriorityClass"},
	},
}

// Lookup finds a setting or a flag that is gone from a block or a program. It ignores case, the difference between
// hyphens and underscores, and an "enable" in front.
func Lookup(where, name string) (Feature, bool) {
	key := strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(name, "-", "_")), "enable_")
	for _, feature := range features[where] {
		if slices.Contains(strings.Fields(feature.names), key) {
			return feature, true
		}
	}
	return Feature{}, false
}
