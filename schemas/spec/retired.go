package spec

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// retirement is something that Kubernetes has dropped, under the names that people know it by.
type retirement struct{ names, why, successor string }

// addonLabels stands in the place of a block's name, for the labels of addon blocks.
const addonLabels = "addon label"

var (
	basicAuth = retirement{"basic_auth basic_auth_file kube_user kube_password username password master_auth",
		"Kubernetes has dropped basic authentication", "use a certificate block, or oidc in control_plane"}
	podSecurityPolicy = retirement{"pod_security_policy pod_security_policies psp",
		"Kubernetes has dropped PodSecurityPolicy", "use Pod Security admission: pod_security in control_plane"}
	federation = retirement{"federation federations federations_domain_map",
		"Kubernetes has dropped Federation", "remove it; nothing in Kubernetes succeeds it"}
	heapster = retirement{"heapster cluster_monitoring influxdb",
		"Heapster is retired", `use addon "metrics_server"`}
	dynamicKubelet = retirement{"dynamic_kubelet_config dynamic_config_dir init_config_dir",
		"Kubernetes has dropped dynamic kubelet configuration", "set kubelet_config in nodes or in a node_pool"}
	docker = retirement{"docker container_runtime docker_endpoint docker_exec_handler docker_log_driver dockershim",
		"the kubelet has dropped Docker", "remove it; machines run containerd"}
	kubenet = retirement{"network_provider network_plugin network_plugin_dir kubenet cni_bin_dir cni_conf_dir",
		"the kubelet has dropped its network plugins", `set pod_routing in network, or use addon "calico"`}
	podPriority = retirement{"pod_priority", "pod priority is always on", "remove it, and declare PriorityClasses in a manifest"}
	restClients = retirement{"hpa_use_rest_clients horizontal_pod_autoscaler_use_rest_clients",
		"the pod autoscaler always reads the metrics APIs", `remove it, and use addon "metrics_server"`}
	cleanupIPVS   = retirement{"cleanup_ipvs", "kube-proxy no longer clears another mode's rules", "remove it, and replace the machines after a change of mode"}
	staticProxy   = retirement{"kube_proxy_daemonset", "kube-proxy is always a DaemonSet", `remove it; addon "kube_proxy" is on by default`}
	checkpointing = retirement{"bootstrap_checkpoint_path bootstrap_checkpointing self_hosted",
		"Kubernetes has dropped self-hosted control planes", "remove it; the control plane runs as static pods"}
	apiServers   = retirement{"api_servers require_kubeconfig", "a kubelet finds the API through its kubeconfig", "remove it; workers join by TLS bootstrap"}
	gpuGate      = retirement{"accelerators experimental_nvidia_gpus", "device plugins have taken over GPUs", "use the accelerator block of a node_pool"}
	mounter      = retirement{"containerized_mounter gluster glusterfs", "Kubernetes has dropped Gluster and deprecated its mounter", "use a CSI driver"}
	dockerMirror = retirement{"docker_registry_mirror_url", docker.why, "set registry_mirrors in nodes"}
	dockerTasks  = retirement{"docker_tasks_max", docker.why, "set containerd_tasks_max"}
	preemptible  = retirement{"preemptible preemptible_node", "Spot machines have succeeded preemptible ones", "set spot = true"}
	insecure     = retirement{"insecure_port insecure_bind_address port address", "Kubernetes has dropped its unauthenticated ports", "remove it, and use a certificate block"}
)

// retirements are listed by the block, or the program, that people would look for them in.
var retirements = map[string][]retirement{
	"cluster": {basicAuth, podSecurityPolicy, federation, heapster, dynamicKubelet, docker, kubenet, podPriority},
	"control_plane": {
		basicAuth, podSecurityPolicy, federation, heapster, dynamicKubelet, docker, podPriority, restClients, checkpointing, insecure,
		{"advanced_audit apiserver_advanced_audit apiserver_basic_audit", "there is only one kind of auditing now", "use the audit block"},
		{"admission_control", "the order of admission plugins is built in", "use enable and disable in the admission block"},
		{"legacy_abac", "RBAC has replaced the legacy policy", "declare roles and bindings in a manifest"},
		{"pvc_protection", "claims in use are always protected", "remove it"},
		{"cloud_provider", "Kubernetes has dropped its built-in cloud providers", `remove it; addon "cloud_controller_manager" is on by default`},
	},
	"encryption": {{"cache_size cachesize", "version 2 of the KMS API has no cache to size", "remove it"}},
	"network":    {kubenet, cleanupIPVS, staticProxy, federation},
	"kube_proxy": {cleanupIPVS, staticProxy},
	"nodes":      {dynamicKubelet, docker, kubenet, apiServers, mounter, gpuGate, dockerMirror, dockerTasks},
	"node_pool":  {dynamicKubelet, docker, kubenet, apiServers, mounter, gpuGate, dockerMirror, dockerTasks, preemptible},
	"instance":   {preemptible},
	"kubelet": {
		dynamicKubelet, docker, kubenet, apiServers, checkpointing, gpuGate,
		{"non_masquerade_cidr", "the kubelet no longer masquerades", "set non_masquerade_cidrs in network"},
		{"cloud_config", "Kubernetes has dropped its built-in cloud providers", `remove it; addon "cloud_controller_manager" is on by default`},
		{"register_schedulable", "taints keep pods off a new node now", "set the pool's taints"},
		{"image_pull_progress_deadline", docker.why, docker.successor},
		{"allow_privileged", "the kubelet no longer judges pods", "use pod_security in control_plane"},
		{"cadvisor_port", "the kubelet no longer serves cAdvisor's pages", `use addon "metrics_server"`},
	},
	"addon": {federation, cleanupIPVS},
	addonLabels: {
		heapster, podSecurityPolicy, federation,
		{"fluentd fluentd_gcp fluentd_elasticsearch", "the Fluentd addons are retired", `use addon "logging"`},
		{"metadata_agent", "Stackdriver's metadata agent is retired", `remove it; addon "logging" labels its own entries`},
		{"kubernetes_dashboard cluster_ui", "the Kubernetes Dashboard is retired", `use addon "dashboard", which is Headlamp`},
		{"rescheduler", "the rescheduler is retired", "give critical pods a PriorityClass"},
		{"addon_manager", "Slipway applies addons itself", "use a manifest block for objects of your own"},
	},
	"kube-apiserver": {
		basicAuth, insecure,
		{"admission_control", "the order of admission plugins is built in", "use enable and disable in the admission block"},
		{"cloud_provider cloud_config", "Kubernetes has dropped its built-in cloud providers", `remove it; addon "cloud_controller_manager" is on by default`},
		{"experimental_encryption_provider_config", "encryption at rest is no longer experimental", "use the encryption block"},
		{"ssh_user ssh_keyfile", "the API server has dropped SSH tunnels", "remove it; it reaches nodes over the VPC"},
		{"swagger_ui", "the API server has dropped Swagger UI", "read /openapi/v3"},
		{"target_ram_mb kubelet_https", "the API server has dropped this flag", "remove it"},
		{"service_account_api_audiences", "this flag has a new name", "use api-audiences"},
	},
	"kube-controller-manager": {
		restClients, insecure,
		{"experimental_cluster_signing_duration", "this flag is no longer experimental", "set cluster_signing_duration"},
		{"pod_eviction_timeout taint_manager", "taints decide evictions now", "give the API server default-unreachable-toleration-seconds"},
	},
	"kube-scheduler": {
		insecure,
		{"policy_config_file policy_configmap algorithm_provider", "the scheduler has dropped policies", "run a second scheduler with profiles, from a manifest"},
	},
	"etcd": {{"v2 proxy", "etcd has dropped version 2 of its API", "remove it"}},
	"admission plugin": {
		{"podsecuritypolicy securitycontextdeny denyescalatingexec denyexeconprivileged", "Kubernetes has dropped this plugin", "use the pod_security block"},
		{"initializers podpreset", "Kubernetes has dropped this plugin", "use a mutating webhook"},
		{"persistentvolumelabel", "Kubernetes has dropped this plugin", "remove it; CSI drivers label their volumes"},
		{"pvcprotection", "this plugin has a new name", "remove it; StorageObjectInUseProtection is on by default"},
	},
	"API version": {
		{"settings.k8s.io/v1alpha1", "Kubernetes has dropped PodPreset", "remove it, and use a mutating webhook"},
		{"auditregistration.k8s.io/v1alpha1", "Kubernetes has dropped dynamic auditing", "remove it, and use the audit block"},
	},
	"feature gate": {
		{"podpriority", podPriority.why, podPriority.successor},
		{"dynamickubeletconfig", dynamicKubelet.why, dynamicKubelet.successor},
		{"accelerators deviceplugins", gpuGate.why, gpuGate.successor},
		{"advancedauditing", "auditing needs no gate", "use the audit block"},
		{"podsecurity", "Pod Security is always on", "use the pod_security block"},
		{"nodelease taintbasedevictions taintnodesbycondition rotatekubeletclientcertificate coredns", "this feature needs no gate any more", "remove it"},
		{"experimentalcriticalpodannotation", "Kubernetes has dropped the annotation", "give critical pods a PriorityClass"},
	},
}

// retiredIn explains a setting or a flag that is gone, or returns nil. Case, hyphens and an "enable" in front do not matter.
func retiredIn(where, name string) *problem {
	key := strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(name, "-", "_")), "enable_")
	for _, r := range retirements[where] {
		if slices.Contains(strings.Fields(r.names), key) {
			return problemf(r.successor, "%s is gone: %s", name, r.why)
		}
	}
	return nil
}

// retired reports an unknown name if it is one that is gone.
func (l *loader) retired(block, name string, at hcl.Range) bool {
	p := retiredIn(block, name)
	if p != nil {
		l.errorf(at, "%s", p.what).fix("%s", p.fix)
	}
	return p != nil
}
