package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
)

// Identity gives the pods of a Kubernetes service account rights in Google Cloud.
type Identity struct {
	Block
	Namespace, ServiceAccount string
	// Impersonate is the email address of the Google account that the pods act as, if any.
	Impersonate string
	Grants      []Grant
}

// Subject is the account's name in its tokens.
func (i Identity) Subject() string {
	return "system:serviceaccount:" + i.Namespace + ":" + i.ServiceAccount
}

// Grant is a role on a bucket, or on what On has the path of, or else on the project.
type Grant struct{ Role, Bucket, On string }

func identitySchema() *lang.Schema {
	role := matching(`(roles|(projects|organizations)/[-a-z0-9.:]+/roles)/[\w.]+`, "a role",
		"write it like roles/storage.objectViewer")
	account := matching(`[a-z][-a-z0-9]*@[a-z][-a-z0-9]*\.iam\.gserviceaccount\.com`, "a service account of yours",
		"write it like NAME@PROJECT.iam.gserviceaccount.com")
	secret := matching(`(projects/[-a-z0-9.:]+/secrets/)?[-\w]{1,255}`, "a secret",
		"write its name, or projects/PROJECT/secrets/NAME")
	return &lang.Schema{
		Name: "identity", Labelled: true, ForEach: true, RawBlocks: lifecycleOnly, Late: []string{"principal"},
		NoWait: []string{"namespace", "service_account"},
		Doc:    "rights in Google Cloud for a Kubernetes service account's pods, with no key. Needs `control_plane`",
		Attributes: []lang.Attribute{
			{Name: "namespace", Type: cty.String, Required: true, Rule: namespaceName, Doc: "the account's namespace"},
			{Name: "service_account", Type: cty.String, Rule: accountName,
				Doc: "its name; by default the label, and after it the key of `for_each`"},
			{Name: "project_roles", Type: lang.TextList, Rule: role, Doc: "its roles on the cluster's project"},
			{Name: "impersonate", Type: cty.String, Rule: account,
				Doc: "a Google service account that the pods act as, with that account's roles"},
		},
		Blocks: []*lang.Schema{{
			Name: "grant", Doc: "a role on one bucket, secret or key, which must exist",
			Attributes: []lang.Attribute{
				{Name: "role", Type: cty.String, Required: true, Rule: role,
					Doc: "such as `roles/storage.objectViewer`"},
				{Name: "bucket", Type: cty.String, Rule: stateBucket, Doc: "a bucket with uniform access"},
				{Name: "secret", Type: cty.String, Rule: secret,
					Doc: "a secret's name, or `projects/PROJECT/secrets/NAME`"},
				{Name: "kms_key", Type: cty.String, Rule: kmsKey, Doc: "the full name of a key of Cloud KMS"},
			},
		}},
	}
}

var accountName = matching(dnsName, "the name of a service account", "use lower-case letters, digits and hyphens")

func buildIdentity(d *draft, b *lang.Block) {
	requireControlPlane(d, b, false)
	own := Cluster{}.slug(Target{Label: b.Label, Key: b.Key})
	i := Identity{
		Block: d.origin(b), Namespace: b.Text("namespace"), Impersonate: b.Text("impersonate"),
		ServiceAccount: b.DeriveText("service_account", cmp.Or(b.Text("service_account"), own)),
	}
	for _, role := range distinct(b.Texts("project_roles")) {
		i.Grants = append(i.Grants, Grant{Role: role})
	}
	for _, block := range b.Nested("grant") {
		if grant := readGrant(d, block); !slices.Contains(i.Grants, grant) {
			i.Grants = append(i.Grants, grant)
		}
	}
	const longestSubject = 127
	switch _, p := accountName(i.ServiceAccount); {
	case b.Invalid("namespace", "service_account"):
	case p != nil:
		d.Errorf(b.Range, "%s", p.What).Fix("set service_account")
	case len(i.Subject()) > longestSubject:
		d.Errorf(b.Range, "%s is longer than the %d bytes that Google takes", i.Subject(), longestSubject).
			Fix("use a shorter namespace or service account")
	case i.Impersonate != "" && len(i.Grants) > 0:
		d.Errorf(b.At("impersonate"), "the pods would act as %s, and have none of this block's roles", i.Impersonate).
			Fix("grant the roles to that account, or remove impersonate")
	default:
		d.claim(b, b.Range, "rights to "+i.Namespace+"/"+i.ServiceAccount, "put them all in one block")
	}
	d.spec.Identities = append(d.spec.Identities, i)
}

func readGrant(d *draft, b *lang.Block) Grant {
	grant := Grant{Role: b.Text("role"), Bucket: b.Text("bucket"), On: b.Text("kms_key")}
	if b.Has("secret") {
		grant.On = d.inProject("secrets", b.Text("secret"))
	}
	places := slices.DeleteFunc([]string{"bucket", "secret", "kms_key"}, func(name string) bool { return !b.Has(name) })
	if len(places) != 1 && !b.Malformed() {
		d.Errorf(b.Range, "a grant needs exactly one of bucket, secret and kms_key").
			Fix("write a grant for each; roles on the project go in project_roles")
	}
	return grant
}

// TokenIssuer is the issuer of the service accounts' tokens.
func (p Programs) TokenIssuer() string {
	return cmp.Or(p.ExtraFlags.APIServer["service-account-issuer"], "https://kubernetes.default.svc.cluster.local")
}

// checkIdentities refuses the settings of the API server with which no pod would get a token that Google takes.
func checkIdentities(d *draft) {
	plane := d.spec.ControlPlane
	if len(d.spec.Identities) == 0 || plane == nil {
		return
	}
	const plugin = "MutatingAdmissionPolicy"
	first := d.spec.Identities[0]
	if !strings.HasPrefix(plane.TokenIssuer(), "https://") {
		d.Errorf(first.Range, "%s needs an issuer that starts with https://", first.Path()).
			Fix("change service-account-issuer in the control plane's extra_flags")
	}
	if on, set := plane.FeatureGates[plugin]; set && !on || slices.Contains(plane.Admission.Disable, plugin) {
		d.Errorf(first.Range, "%s needs %s, which the control plane turns off", first.Path(), plugin).
			Fix("remove it from feature_gates and from admission")
	}
}
