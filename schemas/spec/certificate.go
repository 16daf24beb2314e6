package spec

import (
	"cmp"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
)

const maxSecretName = 255

func certificateSchema() *lang.Schema {
	shape := upTo(253, matching(`(\*\.)?`+dnsName, "a DNS name", "write it like api.example.com or *.example.com"))
	host := func(text string) (string, *lang.Problem) { return shape(strings.ToLower(text)) }
	return &lang.Schema{
		Name: "certificate", Labelled: true, ForEach: true, DependsOn: true, RawBlocks: lifecycleOnly,
		Derived: []string{"name"}, Late: []string{"cert_pem", "not_after", "secret_version"},
		Doc: "a client or server certificate from the cluster's CA. Its key is in Secret Manager. " +
			"Needs `control_plane`",
		Attributes: []lang.Attribute{
			{Name: "common_name", Type: cty.String, Rule: notEmpty,
				Doc: "the user's name in Kubernetes; by default the label"},
			{Name: "organizations", Type: lang.TextList, Rule: notEmpty, Doc: "the user's groups in Kubernetes"},
			{Name: "dns_names", Type: lang.TextList, Rule: host, Doc: "the names that it serves"},
			{Name: "ip_addresses", Type: lang.TextList, Late: true, Rule: address, Doc: "the addresses that it serves"},
			{Name: "usages", Type: lang.TextList, Rule: oneOf("client", "server"),
				Doc: "by default `client`, and `server` if it has names or addresses"},
			{Name: "validity", Type: cty.String, Default: cty.StringVal("365d"), Rule: duration("d, h, m", "3653d"),
				Doc: "how long it lasts, in `d`, `h` and `m`; at most ten years"},
		},
	}
}

func buildCertificate(d *draft, b *lang.Block) {
	requireControlPlane(d, b, false)
	c := Certificate{
		Block: d.origin(b), Name: readName(d, b, maxSecretName),
		CommonName:    b.DeriveText("common_name", cmp.Or(b.Text("common_name"), b.Label)),
		Organizations: b.Texts("organizations"), DNSNames: b.Texts("dns_names"), IPAddresses: b.Texts("ip_addresses"),
		Usages: distinct(b.Texts("usages")), Validity: parseDuration(b.Text("validity")),
	}
	if b.IsEmpty("usages") {
		d.Errorf(b.At("usages"), "usages is empty").Fix(`list "client", "server" or both, or leave it out`)
	}
	if !b.Has("usages") {
		if c.Usages = []string{"client"}; len(c.DNSNames)+len(c.IPAddresses) > 0 {
			c.Usages = append(c.Usages, "server")
		}
	}
	b.DeriveTexts("usages", c.Usages)
	d.spec.Certificates = append(d.spec.Certificates, c)
}
