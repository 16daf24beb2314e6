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

// facts reads attributes as words. They may be unknown or secret, so a typed configuration could not hold them.
type facts schemas.Attrs

// get returns an attribute, with spaces between the items of a list, or "".
func (f facts) get(name string) string {
	var words []string
	for _, item := range f.list(name) {
		words = append(words, abbreviate(fmt.Sprint(item)))
	}
	return strings.Join(words, " ")
}

func (f facts) list(name string) schemas.List {
	if list, ok := f[name].(schemas.List); ok || f[name] == nil {
		return list
	}
	return schemas.List{f[name]}
}

// known is get for an attribute that is not worth a word until it is known.
func (f facts) known(name string) string {
	if schemas.HasUnknown(f[name]) {
		return ""
	}
	return f.get(name)
}

// anyOf returns those of the attributes that are set, or else the fallback.
func (f facts) anyOf(fallback string, names ...string) string {
	var set []string
	for _, name := range names {
		if text := f.get(name); text != "" {
			set = append(set, text)
		}
	}
	return cmp.Or(strings.Join(set, " "), fallback)
}

func (f facts) when(name, text string) string {
	if f[name] == schemas.Bool(true) {
		return text
	}
	return ""
}

func phrases(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

func lastPart(id string) string { return id[strings.LastIndexByte(id, '/')+1:] }

// title says which object an address stands for, where the address may not.
func title(kind *schemas.Kind, id string, attrs schemas.Attrs) string {
	f := facts(attrs)
	switch kind {
	case kinds.CertificateKind:
		return strings.TrimSpace("CN=" + f.get("common_name") + labelled(" O=", f.get("organizations")))
	case kinds.InstanceTemplateKind:
		return cmp.Or(lastPart(id), f.get("name_prefix")+"-*")
	case kinds.NodePoolKind:
		return ""
	}
	return cmp.Or(f.get("name"), f.get("account_id"))
}

// summary says in one line what matters most about an object.
func summary(kind *schemas.Kind, id string, attrs schemas.Attrs) string {
	return phrases(title(kind, id, attrs), essentials(kind, facts(attrs)))
}

func essentials(kind *schemas.Kind, f facts) string {
	switch kind {
	case kinds.SubnetworkKind:
		parts := []string{f.get("range")}
		secondary := f.at("secondary_ranges")
		for _, name := range sortedKeys(schemas.Map(secondary)) {
			parts = append(parts, name+" "+secondary.get(name))
		}
		return phrases(parts...)
	case kinds.ObjectKind:
		return openedPorts(f.at(manifestAttr))
	case kinds.RouterKind:
		if f["nat_subnetworks"] != nil {
			return "with NAT"
		}
	case kinds.FirewallKind:
		return firewallEssentials(f)
	case kinds.AddressKind:
		return phrases(exposure(f), f.known("address"))
	case kinds.ForwardingRuleKind:
		return phrases(exposure(f), labelled("tcp:", f.get("ports")), f.known("address"))
	case kinds.BackendServiceKind:
		return strings.ToLower(f.get("scheme"))
	case kinds.HealthCheckKind:
		return "https :" + f.get("port") + f.get("path")
	case kinds.InstanceGroupKind:
		return phrases(f.get("zone"), count(len(f.list("instances")), "machine"))
	case kinds.ImageKind:
		return cmp.Or(f.known("image"), f.get("source"))
	case kinds.DiskKind:
		return phrases(f.get("size_gb")+" GB "+f.get("type"), f.get("zone"))
	case kinds.InstanceKind, kinds.InstanceTemplateKind:
		return phrases(f.get("machine_type"), f.get("zone"), f.when("public_ip", "with a public address"))
	case kinds.ManagedGroupKind:
		if f["autoscaled"] == schemas.Bool(true) {
			return phrases(f.get("zone"), "size "+f.anyOf("0", "min_size")+" to "+f.anyOf("0", "max_size"))
		}
		return phrases(f.get("zone"), labelled("size ", f.get("size")))
	case kinds.GrantKind:
		return f.get("role") + " for " + account(f.get("member"))
	case kinds.BucketGrantKind:
		return f.get("role") + " on gs://" + f.get("bucket") + " for " + account(f.get("member"))
	case kinds.SecretKind:
		var readers []string
		for _, reader := range f.list("readers") {
			readers = append(readers, account(fmt.Sprint(reader)))
		}
		return labelled("read by ", strings.Join(readers, " "))
	case kinds.CertificateKind:
		return certificateEssentials(f)
	case kinds.KeyPairKind, kinds.TokenKind:
		return labelled("kept in ", lastPart(f.known("secret")))
	case kinds.ControlPlaneKind:
		return phrases(count(len(f.list("members")), "member"), f.known("endpoint"))
	case kinds.NodePoolKind:
		return labelled("size ", f.get("size"))
	}
	return ""
}

func exposure(f facts) string {
	if f["subnetwork"] == nil {
		return "external"
	}
	return "internal"
}

// account shortens a service account to the part that tells it from others, which includes its project.
func account(member string) string {
	return strings.TrimSuffix(strings.TrimPrefix(member, "serviceAccount:"), ".iam.gserviceaccount.com")
}

func firewallEssentials(f facts) string {
	verb, rules := "allows", f.list("allow")
	if rules == nil {
		verb, rules = "denies", f.list("deny")
	}
	words := []string{verb}
	for _, rule := range rules {
		if traffic, ok := rule.(schemas.Map); ok {
			var ports []string
			for _, port := range facts(traffic).list("ports") {
				ports = append(ports, fmt.Sprint(port))
			}
			rule = schemas.String(facts(traffic).get("protocol") + labelled(":", strings.Join(ports, ",")))
		}
		words = append(words, fmt.Sprint(rule))
	}
	targets := f.anyOf("every machine", "target_tags", "target_service_accounts")
	if f["direction"] == schemas.String("EGRESS") {
		words = append(words, "from", targets+labelled(" in ", f.get("source_ranges")), "to", f.anyOf("anywhere", "destination_ranges"))
	} else {
		sources := f.anyOf("anywhere", "source_ranges", "source_tags", "source_service_accounts")
		words = append(words, "from", sources, "to", targets+labelled(" in ", f.get("destination_ranges")))
	}
	return phrases(strings.Join(words, " "), f.when("disabled", "disabled"))
}

func certificateEssentials(f facts) string {
	role := f.get("usages")
	if f["issuer"] == nil {
		role = "a CA"
	}
	life := labelled("valid for ", f.get("validity"))
	const day = 24 * time.Hour
	if validity, err := time.ParseDuration(f.get("validity")); err == nil && validity%day == 0 {
		life = "valid for " + count(int(validity/day), "day")
	}
	if notAfter, err := time.Parse(time.RFC3339, f.get("not_after")); err == nil {
		life = "expires " + notAfter.UTC().Format(time.DateOnly)
	}
	return phrases(role+labelled(" for ", f.anyOf("", "dns_names", "ip_addresses")), life)
}
