package spec

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

// Audit says which requests are recorded, and where. It has at least one backend.
type Audit struct {
	// Policy is the user's, in YAML. Empty means Slipway's.
	Policy string
	// LogsSecrets says that Policy records the body of some request for a Secret.
	LogsSecrets bool
	Log         *AuditLog
	Webhook     *AuditWebhook
}

// AuditLog bounds the log files on each machine.
type AuditLog struct{ MaxAgeDays, MaxBackups, MaxSizeMB int64 }

// AuditWebhook is a server that receives events.
type AuditWebhook struct {
	URL, CACertPEM, Mode string
	// TokenSecret is the secret version that holds a bearer token, if any.
	TokenSecret string
}

var defaultAuditLog = AuditLog{MaxAgeDays: 30, MaxBackups: 10, MaxSizeMB: 100}

// maxFileText limits a file that travels in a machine's metadata, to leave room for the other files.
const maxFileText = 64 << 10

func auditSchema() *lang.Schema {
	version := matching(`projects/[-a-z0-9.:]+/secrets/[-\w]+/versions/[1-9]\d*`, "a secret version",
		"write projects/PROJECT/secrets/NAME/versions/N, with a number, so that a new token shows in a plan")
	return &lang.Schema{
		Name: "audit", Single: true, Doc: "record requests to the API",
		Attributes: []lang.Attribute{
			{Name: "backends", Type: lang.TextList, Rule: oneOf("log", "webhook"),
				Doc: "`log`, `webhook` or both; by default `log`, and `webhook` if it has a block"},
			{Name: "policy", Type: cty.String, Rule: upTo(maxFileText, notEmpty),
				Doc: "an audit `Policy` in YAML, in the place of Slipway's. " +
					"One that records the contents of Secrets is a plan risk"},
		},
		Blocks: []*lang.Schema{
			{Name: "log", Single: true, Doc: "the rotation of the log", Attributes: []lang.Attribute{
				{Name: "max_age", Type: cty.Number, Default: cty.NumberIntVal(defaultAuditLog.MaxAgeDays),
					Rule: between(1, 3650), Doc: "the days to keep old files"},
				{Name: "max_backups", Type: cty.Number, Default: cty.NumberIntVal(defaultAuditLog.MaxBackups),
					Rule: between(1, 10_000),
					Doc:  "how many old files to keep"},
				{Name: "max_size", Type: cty.Number, Default: cty.NumberIntVal(defaultAuditLog.MaxSizeMB),
					Rule: between(1, 100_000), Doc: "a file's size in MB"},
			}},
			{Name: "webhook", Single: true, Doc: "a server that receives events", Attributes: []lang.Attribute{
				{Name: "url", Type: cty.String, Required: true, Rule: httpsURL,
					Doc: "the `https` URL to post events to"},
				{Name: "ca_cert_pem", Type: cty.String, Rule: onlyCertificates,
					Doc: "the server's CA; by default the machine's roots"},
				{Name: "token_secret", Type: cty.String, Rule: version,
					Doc: "`projects/P/secrets/S/versions/N`, which holds a bearer token. " +
						"Slipway grants the members access to the secret, and never reads it"},
				{Name: "mode", Type: cty.String, Default: cty.StringVal("batch"),
					Rule: oneOf("batch", "blocking", "blocking-strict"),
					Doc: "`batch`, `blocking`, or `blocking-strict`, " +
						"with which requests fail while the server is down"},
			}},
		},
	}
}

func httpsURL(text string) (string, *lang.Problem) {
	if _, p := webURL(text); p != nil {
		return "", p
	}
	if !strings.HasPrefix(text, "https://") || strings.ContainsAny(text, "?#") {
		return "", lang.Problemf("write it like https://example.com/path",
			"the URL must use https, and have no query or fragment")
	}
	return text, nil
}

// onlyCertificates refuses anything but certificates, so that a private key cannot reach metadata. Its errors do not
// quote the text.
func onlyCertificates(text string) (string, *lang.Problem) {
	var out []byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil || block.Type != "CERTIFICATE" {
			return "", lang.Problemf("keep only the certificates",
				"the text holds a %s block that is not a certificate", lang.Shorten(block.Type))
		}
		out = append(out, pem.EncodeToMemory(block)...)
	}
	if len(out) == 0 || len(out) > maxFileText {
		return "", lang.Problemf(`give the CA in PEM, as with file("ca.pem")`,
			"the text holds no certificate, or more than %d bytes of them", maxFileText)
	}
	return string(out), nil
}

func readAudit(b *lang.Block) *Audit {
	audit, backends := &Audit{Policy: b.Text("policy")}, b.Texts("backends")
	if !b.Has("backends") {
		if backends = []string{"log"}; b.Has("webhook") {
			backends = append(backends, "webhook")
		}
	}
	if slices.Contains(backends, "log") {
		audit.Log = new(defaultAuditLog)
	}
	for _, log := range b.Nested("log") {
		audit.Log = &AuditLog{log.Int("max_age"), log.Int("max_backups"), log.Int("max_size")}
	}
	for _, hook := range b.Nested("webhook") {
		audit.Webhook = &AuditWebhook{
			hook.Text("url"), hook.Text("ca_cert_pem"), hook.Text("mode"), hook.Text("token_secret"),
		}
	}
	switch {
	case b.Invalid("backends"):
	case len(backends) == 0:
		b.Errorf(b.At("backends"), "audit has no backend").Fix(`list "log" or "webhook", or remove the audit block`)
	case slices.Contains(backends, "webhook") && !b.Has("webhook"):
		b.Errorf(b.At("backends"), "the webhook backend has no server").Fix(`add webhook { url = "https://..." }`)
	default:
		for _, name := range []string{"log", "webhook"} {
			if len(b.Nested(name)) > 0 && !slices.Contains(backends, name) {
				b.Errorf(b.At(name), "backends does not list %s", name).Fix("add %q to it, or remove this block", name)
			}
		}
	}
	if audit.Policy != "" {
		policy, err := readAuditPolicy(audit.Policy)
		if err != nil {
			b.Errorf(b.At("policy"), "policy: %v", err).
				Fix("write a Policy of audit.k8s.io/v1, or leave it out to use Slipway's")
		}
		audit.LogsSecrets = policy.logsSecrets()
	}
	return audit
}

// auditPolicy mirrors the Policy of audit.k8s.io/v1. Importing that type would link in the API server.
type auditPolicy struct {
	APIVersion, Kind  string
	Metadata          struct{ Name string }
	OmitStages        []string
	OmitManagedFields bool
	Rules             []auditRule
}

type auditRule struct {
	Level                                                             string
	Users, UserGroups, Verbs, Namespaces, NonResourceURLs, OmitStages []string
	OmitManagedFields                                                 bool
	Resources                                                         []struct {
		Group                    string
		Resources, ResourceNames []string
	}
}

func readAuditPolicy(text string) (policy auditPolicy, err error) {
	var size limits.YAML
	if err := size.Count(text); err != nil {
		return auditPolicy{}, err
	}
	if err := size.Aliases(text); err != nil {
		return auditPolicy{}, err
	}
	if err := yaml.UnmarshalStrict([]byte(text), &policy); err != nil {
		return auditPolicy{}, err
	}
	if policy.APIVersion != "audit.k8s.io/v1" || policy.Kind != "Policy" || len(policy.Rules) == 0 {
		return policy, fmt.Errorf("it is %q of %q with %d rules", policy.Kind, policy.APIVersion, len(policy.Rules))
	}
	stages := policy.OmitStages
	for i, r := range policy.Rules {
		stages = slices.Concat(stages, r.OmitStages)
		if !slices.Contains([]string{"None", "Metadata", "Request", "RequestResponse"}, r.Level) {
			return policy, fmt.Errorf("rule %d has the level %q, not None, Metadata, Request or RequestResponse",
				i+1, r.Level)
		}
		if len(r.NonResourceURLs) > 0 && len(r.Resources)+len(r.Namespaces) > 0 {
			return policy, fmt.Errorf("rule %d has both nonResourceURLs and resources or namespaces", i+1)
		}
		for _, url := range r.NonResourceURLs {
			if url != "*" && (!strings.HasPrefix(url, "/") || strings.Contains(url[:len(url)-1], "*")) {
				return policy, fmt.Errorf("rule %d has the URL %q, which must start with / and may only end in *", i+1,
					url)
			}
		}
		for _, group := range r.Resources {
			_, p := hostName(group.Group)
			if p != nil && group.Group != "" || len(group.ResourceNames) > 0 && len(group.Resources) == 0 {
				return policy, fmt.Errorf("rule %d: %q is not an API group, or has resourceNames without resources",
					i+1, group.Group)
			}
		}
	}
	for _, stage := range stages {
		if !slices.Contains([]string{"RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"}, stage) {
			return policy, fmt.Errorf("%q is not a stage", stage)
		}
	}
	return policy, nil
}

// logsSecrets reports whether the policy records the body of any request for a Secret. The first matching rule wins, so
// it stops at a rule that matches all such requests.
func (p auditPolicy) logsSecrets() bool {
	coversSecrets := func(name string) bool { return name == "secrets" || name == "secrets/*" || name == "*" }
	for _, r := range p.Rules {
		some := len(r.Resources)+len(r.NonResourceURLs) == 0
		all := some
		for _, group := range r.Resources {
			if group.Group == "" && (len(group.Resources) == 0 || slices.ContainsFunc(group.Resources, coversSecrets)) {
				some, all = true, all || len(group.ResourceNames) == 0
			}
		}
		if some && strings.HasPrefix(r.Level, "Request") {
			return true
		}
		if all && len(r.Users)+len(r.UserGroups)+len(r.Verbs)+len(r.Namespaces) == 0 {
			return false
		}
	}
	return false
}
