package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// describer turns attributes into words for a summary. Unlike Map's getters, it also shows numbers, and unknown and
// secret values.
type describer schemas.Attrs

// get returns an attribute, with spaces between the items of a list, or "".
func (f describer) get(name string) string {
	var words []string
	for _, item := range f.list(name) {
		words = append(words, abbreviate(fmt.Sprint(item)))
	}
	return strings.Join(words, " ")
}

func (f describer) list(name string) schemas.List {
	if list, ok := f[name].(schemas.List); ok || f[name] == nil {
		return list
	}
	return schemas.List{f[name]}
}

// known is get, but returns "" for an attribute that is not known yet.
func (f describer) known(name string) string {
	if schemas.HasUnknown(f[name]) {
		return ""
	}
	return f.get(name)
}

// anyOf returns those of the attributes that are set, or else the fallback.
func (f describer) anyOf(fallback string, names ...string) string {
	var set []string
	for _, name := range names {
		if text := f.get(name); text != "" {
			set = append(set, text)
		}
	}
	return cmp.Or(strings.Join(set, " "), fallback)
}

func (f describer) when(name, text string) string {
	if schemas.Map(f).Bool(name) {
		return text
	}
	return ""
}

// joinPhrases joins the parts that are not empty with commas.
func joinPhrases(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// prefixed puts a prefix before a text, unless the text is "".
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func lastPart(id string) string { return id[strings.LastIndexByte(id, '/')+1:] }

// title returns the name of an object, which its address may not show.
func title(kind *schemas.Kind, id string, attrs schemas.Attrs) string {
	f := describer(attrs)
	switch kind {
	case kinds.CertificateKind:
		return strings.TrimSpace("CN=" + f.get("common_name") + prefixed(" O=", f.get("organizations")))
	case kinds.InstanceTemplateKind:
		return cmp.Or(lastPart(id), f.get("name_prefix")+"-*")
	case kinds.BucketKind:
		return cmp.Or(f.known("name"), f.get("name_prefix")+"-*")
	case kinds.NodePoolKind:
		return ""
	case kinds.ReleaseKind:
		return f.get("chart") + " " + f.get("version")
	}
	return cmp.Or(f.get("name"), f.get("account_id"))
}

// summary says in one line what matters most about an object.
func summary(kind *schemas.Kind, id string, attrs schemas.Attrs) string {
	return joinPhrases(title(kind, id, attrs), keyFacts(kind, describer(attrs)))
}

func keyFacts(kind *schemas.Kind, f describer) string {
	switch kind {
	case kinds.SubnetworkKind:
		parts := []string{f.get("range")}
		secondary := schemas.Map(f).Map("secondary_ranges")
		for _, name := range sortedKeys(secondary) {
			parts = append(parts, name+" "+describer(secondary).get(name))
		}
		return joinPhrases(parts...)
	case kinds.ObjectKind:
		return openedPorts(kinds.ManifestOf(schemas.Map(f)))
	case kinds.RouterKind:
		if f["nat_subnetworks"] != nil {
			return "with NAT"
		}
	case kinds.FirewallKind:
		return firewallFacts(f)
	case kinds.AddressKind:
		return joinPhrases(exposure(f), f.known("address"))
	case kinds.ForwardingRuleKind:
		return joinPhrases(exposure(f), prefixed("tcp:", f.get("ports")), f.known("address"))
	case kinds.BackendServiceKind:
		return strings.ToLower(f.get("scheme"))
	case kinds.HealthCheckKind:
		return "https :" + f.get("port") + f.get("path")
	case kinds.InstanceGroupKind:
		return joinPhrases(f.get("zone"), count(len(f.list("instances")), "machine"))
	case kinds.ImageKind:
		return cmp.Or(f.known("image"), f.get("source"))
	case kinds.DiskKind:
		return joinPhrases(f.get("size_gb")+" GB "+f.get("type"), f.get("zone"))
	case kinds.InstanceKind, kinds.InstanceTemplateKind:
		return joinPhrases(f.get("machine_type"), f.get("zone"), f.when("public_ip", "with a public address"))
	case kinds.ManagedGroupKind:
		if schemas.Map(f).Bool("autoscaled") {
			return joinPhrases(f.get("zone"), "size "+f.anyOf("0", "min_size")+" to "+f.anyOf("0", "max_size"))
		}
		return joinPhrases(f.get("zone"), prefixed("size ", f.get("size")))
	case kinds.GrantKind:
		return cmp.Or(f.known("role"), "a custom role") + prefixed(" on ", f.get("only")) + " for " +
			account(f.get("member"))
	case kinds.RoleKind:
		return count(len(f.list("permissions")), "permission")
	case kinds.BucketGrantKind:
		return f.get("role") + " on gs://" + f.get("bucket") + " for " + account(f.get("member"))
	case kinds.DNSRecordKind:
		return "in " + f.get("zone")
	case kinds.BucketKind:
		return joinPhrases(f.when("prevent_public_access", "private"), f.get("region"))
	case kinds.AgentKind:
		return "slipway-node version " + f.get("version")
	case kinds.SecretKind:
		var readers []string
		for _, reader := range f.list("readers") {
			readers = append(readers, account(fmt.Sprint(reader)))
		}
		return prefixed("read by ", strings.Join(readers, " "))
	case kinds.CertificateKind:
		return certificateFacts(f)
	case kinds.KeyPairKind, kinds.TokenKind:
		return prefixed("kept in ", lastPart(f.known("secret")))
	case kinds.ControlPlaneKind:
		return joinPhrases(count(len(f.list("members")), "member"), f.known("endpoint"))
	case kinds.NodePoolKind:
		return prefixed("size ", f.get("size"))
	}
	return ""
}

func exposure(f describer) string {
	if f["subnetwork"] == nil {
		return "external"
	}
	return "internal"
}

// account shortens a service account to the part that tells it from others, which includes its project.
func account(principal string) string {
	if _, name, ok := strings.Cut(principal, "/subject/system:serviceaccount:"); ok {
		return "the pods of " + strings.Replace(name, ":", "/", 1)
	}
	return strings.TrimSuffix(strings.TrimPrefix(principal, "serviceAccount:"), ".iam.gserviceaccount.com")
}

func firewallFacts(f describer) string {
	verb, rules := "allows", f.list("allow")
	if rules == nil {
		verb, rules = "denies", f.list("deny")
	}
	words := []string{verb}
	for _, rule := range rules {
		if traffic, ok := rule.(schemas.Map); ok {
			var ports []string
			for _, port := range describer(traffic).list("ports") {
				ports = append(ports, fmt.Sprint(port))
			}
			words = append(words, describer(traffic).get("protocol")+prefixed(":", strings.Join(ports, ",")))
		} else {
			words = append(words, fmt.Sprint(rule))
		}
	}
	targets := f.anyOf("every machine", "target_tags", "target_service_accounts")
	if f.get("direction") == "EGRESS" {
		destinations := f.anyOf("anywhere", "destination_ranges")
		words = append(words, "from", targets+prefixed(" in ", f.get("source_ranges")), "to", destinations)
	} else {
		sources := f.anyOf("anywhere", "source_ranges", "source_tags", "source_service_accounts")
		words = append(words, "from", sources, "to", targets+prefixed(" in ", f.get("destination_ranges")))
	}
	return joinPhrases(strings.Join(words, " "), f.when("disabled", "disabled"))
}

func certificateFacts(f describer) string {
	role := f.get("usages")
	if f["issuer"] == nil {
		role = "a CA"
	}
	life := prefixed("valid for ", f.get("validity"))
	const day = 24 * time.Hour
	if validity, err := time.ParseDuration(f.get("validity")); err == nil && validity%day == 0 {
		life = "valid for " + count(int(validity/day), "day")
	}
	if notAfter, err := time.Parse(time.RFC3339, f.get("not_after")); err == nil {
		life = "expires " + notAfter.UTC().Format(time.DateOnly)
	}
	return joinPhrases(role+prefixed(" for ", f.anyOf("", "dns_names", "ip_addresses")), life)
}
