package boot

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/schemas/node"
	"github.com/slipway-dev/slipway/schemas/spec"
)

const auditLogDir = "/var/log/kubernetes/audit"

// flags are a program's arguments, in the order in which they were set.
type flags []argument

// set adds a flag, unless its value is empty.
func (f *flags) set(name, value string) {
	if value != "" {
		*f = append(*f, argument{name, value})
	}
}

func (f *flags) setDuration(name string, d time.Duration) {
	if d != 0 {
		f.set(name, d.String())
	}
}

// with adds the user's flags, which win. The result is sorted, so that a diff shows only what changes.
func (f flags) with(extra map[string]string) []argument {
	merged := slices.DeleteFunc(slices.Clone(f), func(a argument) bool {
		_, replaced := extra[a.Name]
		return replaced
	})
	for name, value := range extra {
		merged = append(merged, argument{name, value})
	}
	slices.SortStableFunc(merged, func(a, b argument) int { return cmp.Compare(a.Name, b.Name) })
	return merged
}

// commonFlags returns the flags of the API server, the controller manager and the scheduler alike.
func (c Cluster) commonFlags() (f flags) {
	f.set("feature-gates", c.gates())
	return f
}

func (c Cluster) gates() string {
	var gates []string
	for _, name := range slices.Sorted(maps.Keys(c.ControlPlane.FeatureGates)) {
		gates = append(gates, name+"="+strconv.FormatBool(c.ControlPlane.FeatureGates[name]))
	}
	return strings.Join(gates, ",")
}

// kubeletGates returns the feature gates as a part of a KubeletConfiguration.
func (c Cluster) kubeletGates() object {
	gates := object{}
	for name, on := range c.ControlPlane.FeatureGates {
		gates[name] = on
	}
	if len(gates) == 0 {
		return nil
	}
	return object{"featureGates": gates}
}

func writable(name, dir string) volume { return volume{name, dir, dir, false, "DirectoryOrCreate"} }

func (c Cluster) apiServer() component {
	cp, f := c.ControlPlane, c.commonFlags()
	volumes := []volume{readOnly("Directory", node.ConfigDir)}
	f.set("admission-control-config-file", admissionFile)
	f.set("enable-admission-plugins", strings.Join(c.admissionPlugins(), ","))
	f.set("disable-admission-plugins", strings.Join(slices.Sorted(slices.Values(cp.Admission.Disable)), ","))
	f.set("enable-aggregator-routing", strconv.FormatBool(cp.AggregatorRouting))
	f.set("encryption-provider-config", node.EncryptionFile)
	f.set("service-account-key-file", tokenKeysFile)
	if c.VerifyKubelets {
		f.set(KubeletCAFlag, node.CACertFile)
	}
	if len(cp.Encryption.KMSKeys()) > 0 {
		volumes = append(volumes, writable("kms-sockets", kmsSocketDir))
	}
	if cp.LogsHandler {
		f.set("enable-logs-handler", "true")
		volumes = append(volumes, readOnly("Directory", "/var/log"))
	}
	if cp.Audit != nil {
		f.set("audit-policy-file", auditPolicyFile)
		if log := cp.Audit.Log; log != nil {
			f.set("audit-log-path", auditLogDir+"/audit.log")
			f.set("audit-log-maxage", strconv.FormatInt(log.MaxAgeDays, 10))
			f.set("audit-log-maxbackup", strconv.FormatInt(log.MaxBackups, 10))
			f.set("audit-log-maxsize", strconv.FormatInt(log.MaxSizeMB, 10))
			volumes = append(volumes, writable("audit-log", auditLogDir))
		}
		if hook := cp.Audit.Webhook; hook != nil {
			f.set("audit-webhook-config-file", auditWebhookFile)
			f.set("audit-webhook-mode", hook.Mode)
		}
	}
	if cp.OIDC != nil {
		f.setOIDC(*cp.OIDC)
	}
	extra := map[string]string{}
	if maps.Copy(extra, cp.ExtraFlags.APIServer); c.PolicyAPI != "" {
		gates := cmp.Or(extra["feature-gates"], c.gates())
		extra["feature-gates"] = strings.TrimPrefix(gates+",MutatingAdmissionPolicy=true", ",")
		extra["runtime-config"] = strings.TrimPrefix(extra["runtime-config"]+","+c.PolicyAPI+"=true", ",")
	}
	return component{f.with(extra), volumes}
}

// admissionPlugins returns the plugins to enable. It includes NodeRestriction, since the flag replaces kubeadm's own.
func (c Cluster) admissionPlugins() []string {
	const tolerations = "ExtendedResourceToleration"
	admission := c.ControlPlane.Admission
	plugins := append([]string{"NodeRestriction"}, admission.Enable...)
	gpus := slices.ContainsFunc(c.NodePools, func(pool spec.NodePool) bool { return pool.Accelerator != nil })
	if gpus && !slices.Contains(admission.Disable, tolerations) {
		plugins = append(plugins, tolerations)
	}
	slices.Sort(plugins)
	return slices.Compact(plugins)
}

func (f *flags) setOIDC(oidc spec.OIDC) {
	f.set("oidc-issuer-url", oidc.IssuerURL)
	f.set("oidc-client-id", oidc.ClientID)
	f.set("oidc-username-claim", oidc.UsernameClaim)
	f.set("oidc-username-prefix", cmp.Or(oidc.UsernamePrefix, "-")) // an empty one would mean the issuer's URL
	if oidc.GroupsClaim != "" {
		f.set("oidc-groups-claim", oidc.GroupsClaim)
		f.set("oidc-groups-prefix", oidc.GroupsPrefix)
	}
	if oidc.CACertPEM != "" {
		f.set("oidc-ca-file", oidcCAFile)
	}
	for _, claim := range slices.Sorted(maps.Keys(oidc.RequiredClaims)) {
		f.set("oidc-required-claim", claim+"="+oidc.RequiredClaims[claim])
	}
}

func (c Cluster) controllerManager() component {
	cp, f := c.ControlPlane, c.commonFlags()
	// With aliases Google hands out the pod ranges, and the cloud controller copies them to the Nodes.
	f.set("allocate-node-cidrs", strconv.FormatBool(c.Network.PodRouting == spec.Routes))
	const flexDir = "flex-volume-plugin-dir"
	shared := c.nodeControllerFlags()
	shared[flexDir] = cmp.Or(cp.FlexVolumePluginDir, shared[flexDir])
	for name, value := range shared {
		f.set(name, value)
	}
	f.set("cloud-provider", "external")
	// The signer must be a single certificate, and ca.crt holds two during a rotation.
	f.set("cluster-signing-cert-file", node.PKIDir+"/signer.crt")
	f.set("cluster-signing-key-file", node.PKIDir+"/signer.key")
	f.setDuration("cluster-signing-duration", cp.SigningDuration)
	f.setDuration("node-monitor-grace-period", cp.NodeMonitorGracePeriod)
	var volumes []volume
	if dir := cmp.Or(cp.ExtraFlags.ControllerManager[flexDir], shared[flexDir]); dir != "" {
		volumes = append(volumes, writable("flexvolume-dir", dir)) // before 1.36, this replaces kubeadm's own
	}
	return component{f.with(cp.ExtraFlags.ControllerManager), volumes}
}

func (c Cluster) scheduler() component {
	// kubeadm expects the scheduler's credentials inside its kubeconfig, and mounts nothing else.
	return component{c.commonFlags().with(c.ControlPlane.ExtraFlags.Scheduler), []volume{
		readOnly("File", node.CACertFile), readOnly("File", node.PKIDir+"/scheduler.crt"),
		readOnly("File", node.PKIDir+"/scheduler.key"),
	}}
}

type localEtcd struct {
	DataDir         string     `json:"dataDir"`
	ImageRepository string     `json:"imageRepository,omitempty"`
	ImageTag        string     `json:"imageTag,omitempty"`
	ExtraArgs       []argument `json:"extraArgs,omitempty"`
}

func (c Cluster) etcd() localEtcd {
	cp := c.ControlPlane
	return localEtcd{node.EtcdDataDir, cp.EtcdImageRepository, cp.EtcdImageTag, flags{}.with(cp.ExtraFlags.Etcd)}
}
