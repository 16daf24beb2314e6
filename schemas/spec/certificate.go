package spec

import (
	"cmp"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

const maxSecretName = 255

func certificateSchema() *schema {
	shape := upTo(253, matching(`(\*\.)?`+dnsName, "a DNS name", "write it like api.example.com or *.example.com"))
	host := func(text string) (string, *problem) { return shape(strings.ToLower(text)) }
	return &schema{
		name: "certificate", labelled: true, forEach: true, dependsOn: true, build: (*loader).buildCertificate,
		derived: []string{"name"}, late: []string{"cert_pem", "not_after", "secret_version"},
		doc: "a client or server certificate from the cluster's CA. Its key is in Secret Manager. Needs `control_plane`",
		attributes: []attribute{
			{name: "common_name", typ: cty.String, rule: notEmpty, doc: "the user's name in Kubernetes; by default the label"},
			{name: "organizations", typ: textList, rule: notEmpty, doc: "the user's groups in Kubernetes"},
			{name: "dns_names", typ: textList, rule: host, doc: "the names that it serves"},
			{name: "ip_addresses", typ: textList, late: true, rule: address, doc: "the addresses that it serves"},
			{name: "usages", typ: textList, rule: oneOf("client", "server"), doc: "by default `client`, and `server` if it has names or addresses"},
			{name: "validity", typ: cty.String, def: cty.StringVal("365d"), rule: duration("d, h, m", "3653d"),
				doc: "how long it lasts, in `d`, `h` and `m`; at most ten years"},
		},
	}
}

func (l *loader) buildCertificate(b *body) {
	l.needsControlPlane(b, false)
	c := Certificate{
		Block: b.Block, Name: l.name(b, maxSecretName), CommonName: b.derive("common_name", cmp.Or(b.text("common_name"), b.Label)),
		Organizations: b.list("organizations"), DNSNames: b.list("dns_names"), IPAddresses: b.list("ip_addresses"),
		Usages: distinct(b.list("usages")), Validity: parseDuration(b.text("validity")),
	}
	if b.emptied("usages") {
		l.errorf(b.at("usages"), "usages is empty").fix(`list "client", "server" or both, or leave it out`)
	}
	if !b.set("usages") {
		if c.Usages = []string{"client"}; len(c.DNSNames)+len(c.IPAddresses) > 0 {
			c.Usages = append(c.Usages, "server")
		}
	}
	b.deriveList("usages", c.Usages)
	l.spec.Certificates = append(l.spec.Certificates, c)
}
