package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/spec/internal/vocabulary"
)

// Programs is how the control plane's programs are configured. A zero duration or an empty text is Kubernetes' default.
type Programs struct {
	SigningDuration, NodeMonitorGracePeriod time.Duration
	AggregatorRouting, LogsHandler          bool
	FlexVolumePluginDir                     string
	// FeatureGates are for kubelets too.
	FeatureGates map[string]bool
	Audit        *Audit
	Encryption   Encryption
	Admission    Admission
	PodSecurity  PodSecurity
	OIDC         *OIDC
	ExtraFlags   ExtraFlags
}

// ExtraFlags are values by a flag's name, without its dashes.
type ExtraFlags struct{ APIServer, ControllerManager, Scheduler, Etcd map[string]string }

func programAttributes() []attribute {
	directory := matching(`(/\w[-.\w]*){2,}`, "a folder's absolute path", "write it like /var/lib/kubelet/volumeplugins")
	return []attribute{
		{name: "cluster_signing_duration", typ: cty.String, rule: atLeast("10m", duration("d, h and m", "3650d")),
			doc: "how long the certificates last that the cluster signs, such as kubelets', in `d`, `h` and `m`; by default a year"},
		{name: "node_monitor_grace_period", typ: cty.String, rule: atLeast("15s", duration("h, m and s", "24h")),
			doc: "how long a node may be silent before it counts as unhealthy"},
		{name: "aggregator_routing", typ: cty.Bool, def: cty.True, doc: "call extension API servers at their pods' addresses"},
		{name: "logs_handler", typ: cty.Bool, def: cty.False, doc: "serve a member's `/var/log`, audit log included, at `/logs`"},
		{name: "flex_volume_plugin_dir", typ: cty.String, rule: directory,
			doc: "where the controller manager looks for FlexVolume drivers; by default `volume_plugin_dir` of `nodes`"},
		{name: "feature_gates", typ: textMap, keys: notRetired("feature gate", gateName), rule: oneOf("true", "false"),
			doc: "such as `{ ImageVolume = true }`, for the API server, controller manager, scheduler and kubelets. A change replaces every worker"},
	}
}

func (l *loader) programs(b *body) Programs {
	p := Programs{
		SigningDuration: parseDuration(b.text("cluster_signing_duration")), NodeMonitorGracePeriod: parseDuration(b.text("node_monitor_grace_period")),
		AggregatorRouting: b.flag("aggregator_routing"), LogsHandler: b.flag("logs_handler"), FlexVolumePluginDir: b.text("flex_volume_plugin_dir"),
		FeatureGates: map[string]bool{}, PodSecurity: PodSecurity{Enforce: baseline, Warn: baseline},
	}
	starts := l.startupOf(l.spec.Cluster.KubernetesVersion)
	for name, on := range b.table("feature_gates") {
		starts.gate(name, on, b.atKey("feature_gates", name))
		p.FeatureGates[name] = on == "true"
	}
	for _, audit := range b.nested["audit"] {
		p.Audit = l.audit(audit)
	}
	for _, encryption := range b.nested["encryption"] {
		p.Encryption = l.encryption(encryption)
	}
	for _, admission := range b.nested["admission"] {
		p.Admission = l.admission(admission)
	}
	for _, security := range b.nested["pod_security"] {
		p.PodSecurity = podSecurity(security)
	}
	for _, oidc := range b.nested["oidc"] {
		p.OIDC = oidcIssuer(oidc)
	}
	for _, flags := range b.nested["extra_flags"] {
		of := func(name string) map[string]string {
			program, starts := flagPrograms[name], starts
			if program == "etcd" {
				starts = starts.forEtcd(b.text("etcd_image_tag"))
			}
			for flag, value := range flags.table(name) {
				starts.flag(program, flag, value, flags.atKey(name, flag))
			}
			return flags.table(name)
		}
		p.ExtraFlags = ExtraFlags{of("api_server"), of("controller_manager"), of("scheduler"), of("etcd")}
	}
	if !b.failed {
		starts.checkAPIs(b, p)
	}
	return p
}

// forEtcd returns the checks of the Kubernetes version whose etcd is like the one of an image's tag, if there is a tag.
func (s startup) forEtcd(tag string) startup {
	switch tag = strings.TrimPrefix(tag, "v"); {
	case strings.HasPrefix(tag, "3.5."):
		s.minor = 33
	case strings.HasPrefix(tag, "3.6."):
		s.minor = 34
	case tag != "":
		s.guess = true
	}
	return s
}

// checkAPIs checks the APIs that the API server is told to serve, and that they include those which its gates need.
func (s startup) checkAPIs(b *body, p Programs) {
	gates, at := maps.Clone(p.FeatureGates), func(gate string) hcl.Range { return b.atKey("feature_gates", gate) }
	var config runtimeConfig
	for _, flags := range b.nested["extra_flags"] {
		if value, set := p.ExtraFlags.APIServer["runtime-config"]; set {
			config = s.runtimeConfig(value, flags.atKey("api_server", "runtime-config"))
		}
		if value, set := p.ExtraFlags.APIServer["feature-gates"]; set { // it takes the place of feature_gates
			gates, at = map[string]bool{}, func(string) hcl.Range { return flags.atKey("api_server", "feature-gates") }
			for _, item := range vocabulary.Items(value) {
				name, on, _ := strings.Cut(strings.TrimPrefix(item, "kube:"), "=")
				gates[name], _ = strconv.ParseBool(on) // its flag is checked
			}
		}
	}
	if slices.Contains(p.Admission.Disable, "MutatingAdmissionPolicy") { // it is the plugin that waits
		gates["MutatingAdmissionPolicy"] = false
	}
	s.gatedAPIs(gates, config, at)
}

// atKey returns where one key of a map is written.
func (b *body) atKey(name, key string) hcl.Range {
	if _, literal := b.fields[name].expr.Expression.(interface{ ExprMap() []hcl.KeyValuePair }); !literal {
		return b.at(name)
	}
	return elementRange(b.fields[name].expr, cty.StringVal(key), b.at(name))
}

func atLeast(shortest string, r rule) rule {
	return func(text string) (string, *problem) {
		text, p := r(text)
		if p == nil && parseDuration(text) < parseDuration(shortest) {
			return "", problemf("use at least "+shortest, "%s is too short", text)
		}
		return text, p
	}
}

func notRetired(where string, r rule) rule {
	return func(name string) (string, *problem) {
		if p := retiredIn(where, name); p != nil {
			return "", p
		}
		return r.check(name)
	}
}

var flagPrograms = map[string]string{
	"api_server": "kube-apiserver", "controller_manager": "kube-controller-manager", "scheduler": "kube-scheduler", "etcd": "etcd",
}

// keptFlags are those that a boot, or the cluster's safety, rests on. Each list has patterns, and then the fix.
var keptFlags = map[string][][2]string{
	"kube-apiserver": {
		{"enable-admission-plugins|disable-admission-plugins|admission-control-config-file", "use the admission and pod_security blocks"},
		{"encryption-provider-config", "use the encryption block"},
		{"audit-policy-file|audit-webhook-config-file|audit-log-path", "use the audit block"},
		{"authentication-config|oidc-ca-file", "use the oidc block"},
		{"service-cluster-ip-range", "set service_cidr in network"},
		{"anonymous-auth", "remove it; the balancers' health checks carry no credential"},
		{"advertise-address|allow-privileged|authorization-mode|enable-bootstrap-token-auth|etcd-servers.*|etcd-prefix|storage-backend|" +
			"kubelet-c.*|tls-sni-cert-key|requestheader-allowed-names", keptFix},
	},
	"kube-controller-manager": {
		{"cluster-cidr|service-cluster-ip-range|allocate-node-cidrs|node-cidr-mask-size.*|cidr-allocator-type|configure-cloud-routes", "use the network block"},
		{"cloud-provider|master|leader-elect|use-service-account-credentials", keptFix},
	},
	"kube-scheduler": {{"master|leader-elect|write-config-to", keptFix}},
	"etcd": {{"name|initial-cluster.*|.*-urls|discovery.*|force-new-cluster|.*auto-tls|.*client-cert-auth|enable-grpc-gateway|" +
		"strict-reconfig-check|unsafe-no-fsync", keptFix}},
}

const keptFix = "remove it; machines would not boot, or not safely, with another value"

func extraFlag(program string) rule {
	shape := matching(`[a-z][-a-z0-9]*`, "a flag's name", "write it without the dashes in front, as in event-ttl")
	kept := append(slices.Clone(keptFlags[program]), [][2]string{
		{"help|version|bind-address|secure-port|(cert|data|wal)-dir", keptFix},
		{".*(file|-manifest|filepath-.*)|(kube|.*-kube|authorization-|cloud-|leader-migration-)?config", "remove it; a machine has only the files that Slipway writes"},
	}...)
	return notRetired(program, func(name string) (string, *problem) {
		if _, p := shape(name); p != nil {
			return "", p
		}
		for _, k := range kept {
			if _, p := matching(k[0], "", "")(name); p == nil {
				return "", problemf(k[1], "%s cannot be an extra flag", name)
			}
		}
		return name, nil
	})
}

var singleLine = matching(`[^\p{Cc}]*`, "one line of text", "remove its line breaks and control characters")

func extraFlagsSchema() *schema {
	s := &schema{name: "extra_flags", single: true, doc: "flags that win over Slipway's"}
	for _, name := range slices.Sorted(maps.Keys(flagPrograms)) {
		s.attributes = append(s.attributes, attribute{
			name: name, typ: textMap, keys: extraFlag(flagPrograms[name]), rule: singleLine, doc: "values for " + flagPrograms[name] + ", by the flag's name",
		})
	}
	return s
}
