package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/schemas/minors/vocabulary"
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

func programAttributes() []lang.Attribute {
	directory := matching(`(/\w[-.\w]*){2,}`, "a folder's absolute path",
		"write it like /var/lib/kubelet/volumeplugins")
	return []lang.Attribute{
		{Name: "cluster_signing_duration", Type: cty.String, Rule: atLeast("10m", duration("d, h and m", "3650d")),
			Doc: "how long the certificates last that the cluster signs, such as kubelets', in `d`, `h` and `m`; " +
				"by default a year"},
		{Name: "node_monitor_grace_period", Type: cty.String, Rule: atLeast("15s", duration("h, m and s", "24h")),
			Doc: "how long a node may be silent before it counts as unhealthy"},
		{Name: "aggregator_routing", Type: cty.Bool, Default: cty.True,
			Doc: "call extension API servers at their pods' addresses"},
		{Name: "logs_handler", Type: cty.Bool, Default: cty.False,
			Doc: "serve a member's `/var/log`, audit log included, at `/logs`"},
		{Name: "flex_volume_plugin_dir", Type: cty.String, Rule: directory,
			Doc: "where the controller manager looks for FlexVolume drivers; " +
				"by default `volume_plugin_dir` of `nodes`"},
		{Name: "feature_gates", Type: lang.TextMap, KeyRule: notRetired("feature gate", gateName),
			Rule: oneOf("true", "false"),
			Doc: "such as `{ ImageVolume = true }`, for the API server, controller manager, scheduler and kubelets. " +
				"A change replaces every worker"},
	}
}

func readPrograms(d *draft, b *lang.Block) Programs {
	p := Programs{
		SigningDuration:        parseDuration(b.Text("cluster_signing_duration")),
		NodeMonitorGracePeriod: parseDuration(b.Text("node_monitor_grace_period")),
		AggregatorRouting:      b.Bool("aggregator_routing"), LogsHandler: b.Bool("logs_handler"),
		FlexVolumePluginDir: b.Text("flex_volume_plugin_dir"),
		FeatureGates:        map[string]bool{}, PodSecurity: PodSecurity{Enforce: baseline, Warn: baseline},
	}
	check := startupCheckFor(d, d.spec.Cluster.KubernetesVersion)
	for name, on := range b.Map("feature_gates") {
		check.gate(vocabulary.Gates, name, on, b.AtKey("feature_gates", name))
		p.FeatureGates[name] = on == "true"
	}
	for _, audit := range b.Nested("audit") {
		p.Audit = readAudit(audit)
	}
	for _, encryption := range b.Nested("encryption") {
		p.Encryption = readEncryption(encryption)
	}
	for _, admission := range b.Nested("admission") {
		p.Admission = readAdmission(d, admission)
	}
	for _, security := range b.Nested("pod_security") {
		p.PodSecurity = podSecurity(security)
	}
	for _, oidc := range b.Nested("oidc") {
		p.OIDC = oidcIssuer(oidc)
	}
	for _, flags := range b.Nested("extra_flags") {
		of := func(name string) map[string]string {
			program, check := flagPrograms[name], check
			if program == "etcd" {
				check = check.forEtcd(b.Text("etcd_image_tag"))
			}
			for flag, value := range flags.Map(name) {
				check.flag(program, flag, value, flags.AtKey(name, flag))
			}
			return flags.Map(name)
		}
		p.ExtraFlags = ExtraFlags{of("api_server"), of("controller_manager"), of("scheduler"), of("etcd")}
	}
	if !b.Failed {
		check.checkAPIs(b, p)
	}
	return p
}

// forEtcd returns the check for the Kubernetes version that ships the etcd of an image tag. An empty tag changes
// nothing.
func (s startupCheck) forEtcd(tag string) startupCheck {
	release, _ := minors.EtcdOf(tag)
	if row, known := minors.ShipsEtcd(release.Minor); known {
		s.minor = row.Number()
	} else if tag != "" {
		s.approximate = true
	}
	return s
}

// checkAPIs checks the APIs that the API server is told to serve, and that they include those which its gates need.
func (s startupCheck) checkAPIs(b *lang.Block, p Programs) {
	gates, at := maps.Clone(p.FeatureGates), func(gate string) hcl.Range { return b.AtKey("feature_gates", gate) }
	var config runtimeConfig
	for _, flags := range b.Nested("extra_flags") {
		if value, set := p.ExtraFlags.APIServer["runtime-config"]; set {
			config = s.runtimeConfig(value, flags.AtKey("api_server", "runtime-config"))
		}
		if value, set := p.ExtraFlags.APIServer["feature-gates"]; set { // this flag replaces feature_gates
			gates, at = map[string]bool{}, func(string) hcl.Range { return flags.AtKey("api_server", "feature-gates") }
			for _, item := range vocabulary.Items(value) {
				name, on, _ := strings.Cut(strings.TrimPrefix(item, "kube:"), "=")
				gates[name], _ = strconv.ParseBool(on) // the check of the flag reports an error
			}
		}
	}
	if slices.Contains(p.Admission.Disable, "MutatingAdmissionPolicy") { // only the plugin waits for the API
		gates["MutatingAdmissionPolicy"] = false
	}
	s.gatedAPIs(gates, config, at)
}

func atLeast(shortest string, r lang.Rule) lang.Rule {
	return func(text string) (string, *lang.Problem) {
		text, p := r(text)
		if p == nil && parseDuration(text) < parseDuration(shortest) {
			return "", lang.Problemf("use at least "+shortest, "%s is too short", text)
		}
		return text, p
	}
}

func notRetired(where string, r lang.Rule) lang.Rule {
	return func(name string) (string, *lang.Problem) {
		if p := retiredIn(where, name); p != nil {
			return "", p
		}
		return r.Check(name)
	}
}

var flagPrograms = map[string]string{
	"api_server": "kube-apiserver", "controller_manager": "kube-controller-manager", "scheduler": "kube-scheduler",
	"etcd": "etcd",
}

// reservedFlags are the flags that booting, or the cluster's safety, depends on. Each entry is a pattern and its fix.
var reservedFlags = map[string][][2]string{
	"kube-apiserver": {
		{"enable-admission-plugins|disable-admission-plugins|admission-control-config-file",
			"use the admission and pod_security blocks"},
		{"encryption-provider-config", "use the encryption block"},
		{"audit-policy-file|audit-webhook-config-file|audit-log-path", "use the audit block"},
		{"authentication-config|oidc-ca-file", "use the oidc block"},
		{"service-cluster-ip-range", "set service_cidr in network"},
		{"anonymous-auth", "remove it; the balancers' health checks carry no credential"},
		{
			"advertise-address|allow-privileged|authorization-mode|enable-bootstrap-token-auth|" +
				"etcd-servers.*|etcd-prefix|storage-backend|kubelet-c.*|tls-sni-cert-key|requestheader-allowed-names",
			reservedFix,
		},
	},
	"kube-controller-manager": {
		{
			"cluster-cidr|service-cluster-ip-range|allocate-node-cidrs|node-cidr-mask-size.*|" +
				"cidr-allocator-type|configure-cloud-routes", "use the network block",
		},
		{"cloud-provider|master|leader-elect|use-service-account-credentials", reservedFix},
	},
	"kube-scheduler": {{"master|leader-elect|write-config-to", reservedFix}},
	"etcd": {
		{
			"name|initial-cluster.*|.*-urls|discovery.*|force-new-cluster|.*auto-tls|.*client-cert-auth|" +
				"enable-grpc-gateway|strict-reconfig-check|unsafe-no-fsync", reservedFix,
		},
	},
}

const reservedFix = "remove it; machines would not boot, or not safely, with another value"

func extraFlag(program string) lang.Rule {
	shape := matching(`[a-z][-a-z0-9]*`, "a flag's name", "write it without the dashes in front, as in event-ttl")
	reserved := append(slices.Clone(reservedFlags[program]), [][2]string{
		{"help|version|bind-address|secure-port|(cert|data|wal)-dir", reservedFix},
		{".*(file|-manifest|filepath-.*)|(kube|.*-kube|authorization-|cloud-|leader-migration-)?config",
			"remove it; a machine has only the files that Slipway writes"},
	}...)
	return notRetired(program, func(name string) (string, *lang.Problem) {
		if _, p := shape(name); p != nil {
			return "", p
		}
		for _, k := range reserved {
			if _, p := matching(k[0], "", "")(name); p == nil {
				return "", lang.Problemf(k[1], "%s cannot be an extra flag", name)
			}
		}
		return name, nil
	})
}

var singleLine = matching(`[^\p{Cc}]*`, "one line of text", "remove its line breaks and control characters")

func extraFlagsSchema() *lang.Schema {
	s := &lang.Schema{Name: "extra_flags", Single: true, Doc: "flags that win over Slipway's"}
	for _, name := range slices.Sorted(maps.Keys(flagPrograms)) {
		s.Attributes = append(s.Attributes, lang.Attribute{
			Name: name, Type: lang.TextMap, KeyRule: extraFlag(flagPrograms[name]), Rule: singleLine,
			Doc: "values for " + flagPrograms[name] + ", by the flag's name",
		})
	}
	return s
}
