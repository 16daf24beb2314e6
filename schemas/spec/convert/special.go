package convert

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// clusterName is the path of the setting that becomes the cluster block's label.
const clusterName = "cluster.name"

// sibling returns the value of another variable, under any of its spellings.
func (u use) sibling(names ...string) string {
	for _, name := range names {
		for _, prefix := range prefixes {
			v := u.variables[prefix+name]
			if v == nil || v.text == "" && v.unknown == "" {
				continue
			}
			if v.unknown != "" || holdsSecret(u.redacted(v)) {
				break // it still wins over the other spellings
			}
			return strings.TrimSpace(v.text)
		}
	}
	return ""
}

// given returns the text that an earlier row gave an attribute.
func (u use) given(path string) string { return valueAt(u.changes, path, cty.StringVal("")).AsString() }

func zone(u use) {
	u.add(textAt("cluster.region", u.text[:max(strings.LastIndex(u.text, "-"), 0)]), elementAt("cluster.zones", u.text))
}

func region(u use) {
	unless(u.given("cluster.region"), gone("the region follows from ZONE"))(u)
}

func network(u use) {
	if u.text == "default" {
		u.add(textAt("network.name", u.text), flagAt("network.existing", true))
		return
	}
	u.add(textAt("network.name", u.text))
	if u.sibling("SUBNETWORK", "IP_ALIAS_SUBNETWORK", "NODE_SUBNETWORK") == "" {
		u.notes = append(u.notes, "if the VPC exists already, set existing = true in network")
	}
}

func hostProject(u use) { unless(u.given("cluster.project"), text("network.project"))(u) }

func subnetwork(u use) {
	settings := []setting{textAt("network.subnetwork", u.text)}
	if u.given("network.pod_routing") != "routes" {
		settings = append(settings, textAt("network.pod_range", "pods-default"))
	}
	// Machines have no public address, and only a private cluster had a NAT.
	u.add(append(settings, flagAt("network.nat", u.sibling("PRIVATE_CLUSTER") != "true"))...)
}

func aliasSize(u use) {
	bits, err := strconv.Atoi(strings.TrimPrefix(u.text, "/"))
	switch {
	case err != nil || bits < 1 || bits > 31:
		u.omit("its value is not a size such as /24")
	case has(u.changes, "nodes.max_pods"): // kube-up computes the size from that too
	case bits != 24:
		u.add(setting{path: "nodes.max_pods", value: cty.NumberIntVal(1 << (31 - bits))})
	}
}

func nonMasquerade(u use) {
	if u.text == "0.0.0.0/0" {
		u.omit("this value only turned the kubelet's own masquerading off; " +
			"list ranges in non_masquerade_cidrs of network")
		return
	}
	each(element("network.non_masquerade_cidrs"))(u)
}

// machineType leaves out kube-up's default if the pool has GPUs or local SSDs, which that type cannot have.
func machineType(u use) {
	if !u.from.implied || !has(u.changes, "node_pool.accelerator") && !has(u.changes, "node_pool.local_ssds") {
		text("node_pool.machine_type")(u)
	}
}

func nodeCount(u use) {
	if has(u.changes, "node_pool.autoscaling") {
		u.omit("a pool with autoscaling starts at its min")
		return
	}
	number("node_pool.size")(u)
}

var gpus = regexp.MustCompile(`^(?:count=(\d{1,3}),)?type=([^,]+)(?:,count=(\d{1,3}))?$`)

func accelerator(u use) {
	match := gpus.FindStringSubmatch(u.text)
	if match == nil {
		u.omit("its value is not written as type=TYPE,count=COUNT")
		return
	}
	count, err := strconv.ParseInt(match[1]+match[3], 10, 64)
	if err != nil {
		count = 1
	}
	u.add(textAt("node_pool.accelerator.type", match[2]),
		setting{path: "node_pool.accelerator.count", value: cty.NumberIntVal(count)})
}

func label(key string) carrier {
	if strings.HasSuffix(key, "-ds-ready") || strings.HasSuffix(key, "/ds-ready") ||
		strings.HasSuffix(key, "/metadata-proxy-ready") {
		return gone("addons bring their own labels")
	}
	return entry("node_pool.labels", key)
}

func tag(u use) {
	if strings.HasSuffix(u.text, "-minion") {
		u.omit("kube-up's own firewall rules apply to this tag")
		return
	}
	element("node_pool.tags")(u)
}

func metadata(path string) carrier {
	// kube-up passes these to gcloud's --metadata-from-file.
	return pairs("=", func(string) carrier {
		return gone("its value names a file, and none is read; use file() in " + path)
	})
}

func featureGate(name string) carrier {
	gate := func(on bool) carrier {
		return gives(setting{path: "control_plane.feature_gates", keys: []string{name}, value: cty.BoolVal(on)})
	}
	return either(gate(true), gate(false))
}

func kubeletFlags(block string) carrier {
	special := map[string]carrier{
		"feature-gates":     pairs("=", featureGate),
		"max-pods":          number(block + ".max_pods"),
		"volume-plugin-dir": text("nodes.volume_plugin_dir"),
		"manifest-url-header": gone(
			"a header may hold a secret, so it is not copied; set staticPodURLHeader in kubelet_config"),
		"node-labels": pairs("=", label), "register-with-taints": each(element("node_pool.taints")),
	}
	return flags(special, func(name string) carrier {
		return func(u use) {
			if strings.HasPrefix(u.text, "/") && !strings.Contains(name, "cgroup") {
				u.omit("it names a file of kube-up's machines")
				return
			}
			entry(block+".kubelet_flags", name)(u)
		}
	})
}

func extraFlag(program, name string) carrier {
	return entry("control_plane.extra_flags."+program, name)
}

// runtimeConfig takes the APIs one by one, so that only those which are gone are left out.
var runtimeConfig = each(func(u use) {
	u.add(setting{
		path: "control_plane.extra_flags.api_server", keys: []string{"runtime-config"}, element: true,
		value: cty.StringVal(u.text),
	})
})

func extraFlags(program string, special map[string]carrier) carrier {
	if program != "etcd" {
		special["feature-gates"] = pairs("=", featureGate)
	}
	return flags(special, func(name string) carrier { return extraFlag(program, name) })
}

func auditBackend(u use) {
	settings := []setting{elementAt("control_plane.audit.backends", u.text)}
	if u.text == "webhook" {
		settings = append(settings, setting{path: "control_plane.audit.webhook"})
	}
	u.add(settings...)
}

var oldAuditVersion = regexp.MustCompile(`audit\.k8s\.io/v1(alpha|beta)1`)

func auditPolicy(u use) {
	u.add(textAt("control_plane.audit.policy", oldAuditVersion.ReplaceAllString(u.text, "audit.k8s.io/v1")+"\n"))
}

// auditTuning turns ADVANCED_AUDIT_LOG_MAX_BATCH_SIZE into audit-log-batch-max-size.
func auditTuning(u use) {
	_, rest, _ := strings.Cut(u.from.name, "ADVANCED_AUDIT_")
	backend, name, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(rest, "_", "-")), "-")
	if name != "mode" && name != "initial-backoff" {
		name = "batch-" + strings.Replace(name, "batch-", "", 1)
	}
	extraFlag("api_server", "audit-"+backend+"-"+name)(u)
}

var oldEtcd = regexp.MustCompile(`^v?(2|3\.[0-4])\.`)

func etcdTag(u use) {
	if oldEtcd.MatchString(u.text) {
		u.omit("this etcd is too old for Kubernetes today; kubeadm picks one")
		return
	}
	text("control_plane.etcd_image_tag")(u)
}

func privateImages(u use) {
	if project := u.given("cluster.project"); project != "" {
		u.add(elementAt("nodes.artifact_registry_projects", project))
	} else {
		u.omit("list the project in artifact_registry_projects of nodes")
	}
}

// withDNS leaves out a setting that needs a DNS server, if the cluster has none.
func withDNS(next carrier) carrier {
	return func(u use) {
		if has(u.changes, "addon.coredns.enabled") {
			u.omit("the cluster has no DNS server")
			return
		}
		next(u)
	}
}

func dnsMemory(u use) {
	path := "addon.coredns.container.coredns.limits"
	if has(u.changes, "addon.kube_dns") {
		path = "addon.kube_dns.container.kubedns.limits"
	}
	entry(path, "memory")(u)
}

func elasticsearchService(u use) {
	if u.given("addon.logging.destination") != "elasticsearch" {
		u.omit("logs do not go to Elasticsearch")
		return
	}
	u.add(textAt("addon.logging.elasticsearch_url", "http://"+u.text+".kube-system.svc:9200"))
	u.notes = append(u.notes, "no addon runs Elasticsearch: see examples/elasticsearch, or change elasticsearch_url")
}
