package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/spec/internal/vocabulary"
)

// Encryption says what protects Secrets in etcd besides the generated key, which can always read.
type Encryption struct {
	// KMSKey writes, if it is not empty. ReadKMSKeys only read.
	KMSKey      string
	ReadKMSKeys []string
	PluginImage string
}

// KMSKeys returns every Cloud KMS key, with the one that writes first.
func (e Encryption) KMSKeys() []string {
	return slices.DeleteFunc(distinct(append([]string{e.KMSKey}, e.ReadKMSKeys...)), func(key string) bool { return key == "" })
}

func encryptionSchema() *schema {
	key := matching(`projects/[-a-z0-9.:]+/locations/[-a-z0-9]+/keyRings/[-\w]{1,63}/cryptoKeys/[-\w]{1,63}`, "a Cloud KMS key",
		"write projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY, with no version")
	image := matching(`[a-z0-9][-\w.:/]*(:\w[-.\w]*|@sha256:[0-9a-f]{64})`, "an image with a tag or digest", "write it like REPOSITORY/k8s-cloudkms-plugin:TAG")
	return &schema{name: "encryption", single: true, doc: "encrypt Secrets with a Cloud KMS key", attributes: []attribute{
		{name: "kms_key", typ: cty.String, rule: key,
			doc: "`projects/P/locations/L/keyRings/R/cryptoKeys/K`, the key that encrypts. The generated key still reads older Secrets"},
		{name: "read_kms_keys", typ: textList, rule: key, doc: "keys that only decrypt, during a change of key"},
		{name: "kms_plugin_image", typ: cty.String, rule: image,
			doc: "your build of Google's k8s-cloudkms-plugin, which runs as a static pod. Required with a key"},
	}}
}

func (l *loader) encryption(b *body) Encryption {
	e := Encryption{b.text("kms_key"), b.list("read_kms_keys"), b.text("kms_plugin_image")}
	switch keys := len(e.KMSKeys()); {
	case b.failed:
	case keys > 0 && !b.set("kms_plugin_image"):
		l.errorf(b.Range, "a Cloud KMS key needs kms_plugin_image").
			fix("build github.com/GoogleCloudPlatform/k8s-cloudkms-plugin, which has no released image, and name yours")
	case keys == 0 && b.set("kms_plugin_image") && !b.set("kms_key"):
		l.errorf(b.at("kms_plugin_image"), "the plugin has no key").fix("set kms_key, or remove the block to use the generated key")
	}
	return e
}

// Admission changes the API server's default set of plugins.
type Admission struct {
	Enable, Disable []string
	// EventRateLimit is the most events a second from one namespace, if that plugin is enabled.
	EventRateLimit int64
}

func admissionSchema() *schema {
	plugin := func(refused map[string]string) rule {
		return notRetired("admission plugin", func(name string) (string, *problem) {
			if why := refused[name]; why != "" {
				return "", problemf("remove it from the list", "%s", why)
			}
			return gateName(name)
		})
	}
	return &schema{name: "admission", single: true, doc: "admission plugins", attributes: []attribute{
		{name: "enable", typ: textList, doc: "plugins to turn on, besides Kubernetes' defaults. `ExtendedResourceToleration` is on when a pool has GPUs", rule: plugin(map[string]string{
			"AlwaysDeny":         "with AlwaysDeny no node could register",
			"ImagePolicyWebhook": "ImagePolicyWebhook needs files that machines lack, and a validating webhook does the same",
		})},
		{name: "disable", typ: textList, doc: "plugins to turn off. `NodeRestriction` and `ServiceAccount` stay on", rule: plugin(map[string]string{
			"NodeRestriction": "without NodeRestriction any node could change every other",
			"ServiceAccount":  "without ServiceAccount no addon could reach the API",
		})},
		{name: "event_rate_limit", typ: cty.Number, def: cty.NumberIntVal(50), rule: between(1, 100_000),
			doc: "events a second from one namespace, when `EventRateLimit` is enabled"},
	}}
}

func (l *loader) admission(b *body) Admission {
	a := Admission{Enable: distinct(b.list("enable")), Disable: distinct(b.list("disable"))}
	for _, list := range []string{"enable", "disable"} {
		for _, name := range b.list(list) {
			l.startupOf(l.spec.Cluster.KubernetesVersion).listed(vocabulary.Plugins, name, b.at(list))
			if list == "disable" && slices.Contains(a.Enable, name) {
				l.errorf(b.at(list), "%s is both enabled and disabled", name).fix("remove it from one list")
			}
		}
	}
	if slices.Contains(a.Enable, "EventRateLimit") {
		a.EventRateLimit = b.number("event_rate_limit")
	} else if b.set("event_rate_limit") && !b.failed {
		l.errorf(b.at("event_rate_limit"), "event_rate_limit needs its plugin").fix(`add "EventRateLimit" to enable`)
	}
	return a
}

const baseline = "baseline"

// PodSecurity holds the levels of a namespace that has no labels of its own. kube-system is always exempt.
type PodSecurity struct {
	Enforce, Warn, Audit, Version                       string // the last two may be empty
	ExemptNamespaces, ExemptUsers, ExemptRuntimeClasses []string
}

func podSecuritySchema() *schema {
	level := oneOf("privileged", baseline, "restricted")
	const fix = "use lower-case letters, digits and hyphens"
	return &schema{name: "pod_security", single: true, doc: "the defaults of Pod Security admission", attributes: []attribute{
		{name: "enforce", typ: cty.String, def: cty.StringVal(baseline), rule: level,
			doc: "the level below which a pod is refused: `privileged`, `baseline` or `restricted`"},
		{name: "warn", typ: cty.String, rule: level, doc: "the level below which its author is warned; by default `enforce`, and at least `baseline`"},
		{name: "audit", typ: cty.String, rule: level, doc: "the level below which the audit log says so"},
		{name: "version", typ: cty.String, rule: matching(`latest|v1\.(0|[1-9]\d*)`, "a version of the levels", `write "latest", or one like "v1.34"`),
			doc: "the version of the levels, such as `v1.34`; by default `latest`"},
		{name: "exempt_namespaces", typ: textList, rule: upTo(maxName, matching(dnsLabel, "a namespace", fix)),
			doc: "namespaces besides kube-system that are not checked"},
		{name: "exempt_users", typ: textList, rule: notEmpty, doc: "users whose pods are not checked"},
		{name: "exempt_runtime_classes", typ: textList, rule: upTo(253, matching(dnsName, "a runtime class", fix)),
			doc: "runtime classes that are not checked"},
	}}
}

func podSecurity(b *body) PodSecurity {
	return PodSecurity{
		Enforce: b.text("enforce"), Warn: cmp.Or(b.text("warn"), strings.Replace(b.text("enforce"), "privileged", baseline, 1)),
		Audit: b.text("audit"), Version: b.text("version"),
		ExemptNamespaces: slices.DeleteFunc(distinct(b.list("exempt_namespaces")), func(name string) bool { return name == "kube-system" }),
		ExemptUsers:      distinct(b.list("exempt_users")), ExemptRuntimeClasses: distinct(b.list("exempt_runtime_classes")),
	}
}

// OIDC is an issuer whose tokens the API accepts. An empty prefix means none.
type OIDC struct {
	IssuerURL, ClientID, CACertPEM string
	UsernameClaim, UsernamePrefix  string
	GroupsClaim, GroupsPrefix      string
	RequiredClaims                 map[string]string
}

func oidcSchema() *schema {
	word := matching(`[^\s\p{Cc}=]+`, "one word", "write it without spaces or =")
	prefix := func(text string) (string, *problem) {
		if strings.HasPrefix(text, "system:") {
			return notA(text, "a safe prefix", "choose another; Kubernetes keeps system: for itself")
		}
		return singleLine(text)
	}
	return &schema{name: "oidc", single: true, doc: "accept an OpenID Connect issuer's tokens", attributes: []attribute{
		{name: "issuer_url", typ: cty.String, required: true, rule: httpsURL, doc: "the issuer"},
		{name: "client_id", typ: cty.String, required: true, rule: word, doc: "the audience that tokens must have"},
		{name: "ca_cert_pem", typ: cty.String, rule: onlyCertificates, doc: "the issuer's CA; by default the machine's roots"},
		{name: "username_claim", typ: cty.String, def: cty.StringVal("sub"), rule: word, doc: "the claim that names the user"},
		{name: "username_prefix", typ: cty.String, def: cty.StringVal("oidc:"), rule: prefix,
			doc: "put before each user's name. Empty is a plan risk, unless the name is an `email`"},
		{name: "groups_claim", typ: cty.String, rule: word, doc: "the claim that lists the user's groups"},
		{name: "groups_prefix", typ: cty.String, def: cty.StringVal("oidc:"), rule: prefix, doc: "put before each group's name. Empty is a plan risk"},
		{name: "required_claims", typ: textMap, keys: word, rule: singleLine, doc: "claims that tokens must have, with their values"},
	}}
}

func oidcIssuer(b *body) *OIDC {
	return &OIDC{
		IssuerURL: b.text("issuer_url"), ClientID: b.text("client_id"), CACertPEM: b.text("ca_cert_pem"),
		UsernameClaim: b.text("username_claim"), UsernamePrefix: b.text("username_prefix"),
		GroupsClaim: b.text("groups_claim"), GroupsPrefix: b.text("groups_prefix"), RequiredClaims: b.table("required_claims"),
	}
}
