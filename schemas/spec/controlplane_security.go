package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/minors/vocabulary"
)

// Encryption names the Cloud KMS keys that protect Secrets in etcd. The generated key can always decrypt too.
type Encryption struct {
	// KMSKey encrypts, if it is not empty. ReadKMSKeys only decrypt.
	KMSKey      string
	ReadKMSKeys []string
	PluginImage string
}

// KMSKeys returns every Cloud KMS key, with the one that encrypts first.
func (e Encryption) KMSKeys() []string {
	return slices.DeleteFunc(distinct(append([]string{e.KMSKey}, e.ReadKMSKeys...)), func(key string) bool {
		return key == ""
	})
}

func encryptionSchema() *lang.Schema {
	image := matching(`[a-z0-9][-\w.:/]*(:\w[-.\w]*|@sha256:[0-9a-f]{64})`, "an image with a tag or digest",
		"write it like REPOSITORY/k8s-cloudkms-plugin:TAG")
	return &lang.Schema{
		Name: "encryption", Single: true, Doc: "encrypt Secrets with a Cloud KMS key", Attributes: []lang.Attribute{
			{Name: "kms_key", Type: cty.String, Rule: kmsKey,
				Doc: "`projects/P/locations/L/keyRings/R/cryptoKeys/K`, the key that encrypts. " +
					"The generated key still reads older Secrets"},
			{Name: "read_kms_keys", Type: lang.TextList, Rule: kmsKey,
				Doc: "keys that only decrypt, during a change of key"},
			{Name: "kms_plugin_image", Type: cty.String, Rule: image,
				Doc: "your build of Google's k8s-cloudkms-plugin, which runs as a static pod. Required with a key"},
		},
	}
}

func readEncryption(b *lang.Block) Encryption {
	e := Encryption{b.Text("kms_key"), b.Texts("read_kms_keys"), b.Text("kms_plugin_image")}
	switch keys := len(e.KMSKeys()); {
	case b.Failed:
	case keys > 0 && !b.Has("kms_plugin_image"):
		b.Errorf(b.Range, "a Cloud KMS key needs kms_plugin_image").
			Fix("build github.com/GoogleCloudPlatform/k8s-cloudkms-plugin, which has no released image, and name yours")
	case keys == 0 && b.Has("kms_plugin_image") && !b.Has("kms_key"):
		b.Errorf(b.At("kms_plugin_image"), "the plugin has no key").
			Fix("set kms_key, or remove the block to use the generated key")
	}
	return e
}

// Admission changes the API server's default set of plugins.
type Admission struct {
	Enable, Disable []string
	// EventRateLimit is the most events a second from one namespace, if that plugin is enabled.
	EventRateLimit int64
}

func admissionSchema() *lang.Schema {
	plugin := func(refused map[string]string) lang.Rule {
		return notRetired("admission plugin", func(name string) (string, *lang.Problem) {
			if why := refused[name]; why != "" {
				return "", lang.Problemf("remove it from the list", "%s", why)
			}
			return gateName(name)
		})
	}
	return &lang.Schema{Name: "admission", Single: true, Doc: "admission plugins", Attributes: []lang.Attribute{
		{
			Name: "enable", Type: lang.TextList,
			Doc: "plugins to turn on, besides Kubernetes' defaults. " +
				"`ExtendedResourceToleration` is on when a pool has GPUs",
			Rule: plugin(map[string]string{
				"AlwaysDeny": "with AlwaysDeny no node could register",
				"ImagePolicyWebhook": "ImagePolicyWebhook needs files that machines lack, " +
					"and a validating webhook does the same",
			}),
		},
		{
			Name: "disable", Type: lang.TextList,
			Doc: "plugins to turn off. `NodeRestriction` and `ServiceAccount` stay on",
			Rule: plugin(map[string]string{
				"NodeRestriction": "without NodeRestriction any node could change every other",
				"ServiceAccount":  "without ServiceAccount no addon could reach the API",
			}),
		},
		{Name: "event_rate_limit", Type: cty.Number, Default: cty.NumberIntVal(50), Rule: between(1, 100_000),
			Doc: "events a second from one namespace, when `EventRateLimit` is enabled"},
	}}
}

func readAdmission(d *draft, b *lang.Block) Admission {
	a := Admission{Enable: distinct(b.Texts("enable")), Disable: distinct(b.Texts("disable"))}
	for _, list := range []string{"enable", "disable"} {
		for _, name := range b.Texts(list) {
			startupCheckFor(d, d.spec.Cluster.KubernetesVersion).listed(vocabulary.Plugins, name, b.At(list))
			if list == "disable" && slices.Contains(a.Enable, name) {
				d.Errorf(b.At(list), "%s is both enabled and disabled", name).Fix("remove it from one list")
			}
		}
	}
	if slices.Contains(a.Enable, "EventRateLimit") {
		a.EventRateLimit = b.Int("event_rate_limit")
	} else if b.Has("event_rate_limit") && !b.Failed {
		d.Errorf(b.At("event_rate_limit"), "event_rate_limit needs its plugin").Fix(`add "EventRateLimit" to enable`)
	}
	return a
}

const baseline = "baseline"

// PodSecurity holds the levels of a namespace that has no labels of its own. kube-system is always exempt.
type PodSecurity struct {
	Enforce, Warn, Audit, Version                       string // the last two may be empty
	ExemptNamespaces, ExemptUsers, ExemptRuntimeClasses []string
}

func podSecuritySchema() *lang.Schema {
	level := oneOf("privileged", baseline, "restricted")
	const fix = "use lower-case letters, digits and hyphens"
	return &lang.Schema{
		Name: "pod_security", Single: true, Doc: "the defaults of Pod Security admission", Attributes: []lang.Attribute{
			{Name: "enforce", Type: cty.String, Default: cty.StringVal(baseline), Rule: level,
				Doc: "the level below which a pod is refused: `privileged`, `baseline` or `restricted`"},
			{Name: "warn", Type: cty.String, Rule: level,
				Doc: "the level below which its author is warned; by default `enforce`, and at least `baseline`"},
			{Name: "audit", Type: cty.String, Rule: level, Doc: "the level below which the audit log says so"},
			{Name: "version", Type: cty.String,
				Rule: matching(`latest|v1\.(0|[1-9]\d*)`, "a version of the levels",
					`write "latest", or one like "v1.34"`),
				Doc: "the version of the levels, such as `v1.34`; by default `latest`"},
			{Name: "exempt_namespaces", Type: lang.TextList,
				Rule: upTo(maxName, matching(dnsLabel, "a namespace", fix)),
				Doc:  "namespaces besides kube-system that are not checked"},
			{Name: "exempt_users", Type: lang.TextList, Rule: notEmpty, Doc: "users whose pods are not checked"},
			{Name: "exempt_runtime_classes", Type: lang.TextList,
				Rule: upTo(253, matching(dnsName, "a runtime class", fix)),
				Doc:  "runtime classes that are not checked"},
		},
	}
}

func podSecurity(b *lang.Block) PodSecurity {
	return PodSecurity{
		Enforce: b.Text("enforce"),
		Warn:    cmp.Or(b.Text("warn"), strings.Replace(b.Text("enforce"), "privileged", baseline, 1)),
		Audit:   b.Text("audit"), Version: b.Text("version"),
		ExemptNamespaces: slices.DeleteFunc(distinct(b.Texts("exempt_namespaces")), func(name string) bool {
			return name == "kube-system"
		}),
		ExemptUsers:          distinct(b.Texts("exempt_users")),
		ExemptRuntimeClasses: distinct(b.Texts("exempt_runtime_classes")),
	}
}

// OIDC is an issuer whose tokens the API accepts. An empty prefix means none.
type OIDC struct {
	IssuerURL, ClientID, CACertPEM string
	UsernameClaim, UsernamePrefix  string
	GroupsClaim, GroupsPrefix      string
	RequiredClaims                 map[string]string
}

func oidcSchema() *lang.Schema {
	word := matching(`[^\s\p{Cc}=]+`, "one word", "write it without spaces or =")
	prefix := func(text string) (string, *lang.Problem) {
		if strings.HasPrefix(text, "system:") {
			return notA(text, "a safe prefix", "choose another; Kubernetes keeps system: for itself")
		}
		return singleLine(text)
	}
	return &lang.Schema{
		Name: "oidc", Single: true, Doc: "accept an OpenID Connect issuer's tokens", Attributes: []lang.Attribute{
			{Name: "issuer_url", Type: cty.String, Required: true, Rule: httpsURL, Doc: "the issuer"},
			{Name: "client_id", Type: cty.String, Required: true, Rule: word,
				Doc: "the audience that tokens must have"},
			{Name: "ca_cert_pem", Type: cty.String, Rule: onlyCertificates,
				Doc: "the issuer's CA; by default the machine's roots"},
			{Name: "username_claim", Type: cty.String, Default: cty.StringVal("sub"), Rule: word,
				Doc: "the claim that names the user"},
			{Name: "username_prefix", Type: cty.String, Default: cty.StringVal("oidc:"), Rule: prefix,
				Doc: "put before each user's name. Empty is a plan risk, unless the name is an `email`"},
			{Name: "groups_claim", Type: cty.String, Rule: word, Doc: "the claim that lists the user's groups"},
			{Name: "groups_prefix", Type: cty.String, Default: cty.StringVal("oidc:"), Rule: prefix,
				Doc: "put before each group's name. Empty is a plan risk"},
			{Name: "required_claims", Type: lang.TextMap, KeyRule: word, Rule: singleLine,
				Doc: "claims that tokens must have, with their values"},
		},
	}
}

func oidcIssuer(b *lang.Block) *OIDC {
	return &OIDC{
		IssuerURL: b.Text("issuer_url"), ClientID: b.Text("client_id"), CACertPEM: b.Text("ca_cert_pem"),
		UsernameClaim: b.Text("username_claim"), UsernamePrefix: b.Text("username_prefix"),
		GroupsClaim: b.Text("groups_claim"), GroupsPrefix: b.Text("groups_prefix"),
		RequiredClaims: b.Map("required_claims"),
	}
}

var kmsKey = matching(`projects/[-a-z0-9.:]+/locations/[-a-z0-9]+/keyRings/[-\w]{1,63}/cryptoKeys/[-\w]{1,63}`,
	"a Cloud KMS key",
	"write projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY, with no version")
