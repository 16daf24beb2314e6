package spec_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestAnIdentityHasItsDefaults(t *testing.T) {
	i := load(t, `identity "web_app" {
  namespace     = "shop"
  project_roles = ["roles/browser", "roles/browser"]
  grant {
    secret = "token"
    role   = "roles/secretmanager.secretAccessor"
  }
}`).Identities[0]
	same(t, i.Subject(), "system:serviceaccount:shop:web-app")
	same(t, i.Grants, []spec.Grant{
		{Role: "roles/browser"},
		{Role: "roles/secretmanager.secretAccessor", On: "projects/demo-project/secrets/token"},
	})
}

func TestAnIdentityThatCannotWorkIsRefused(t *testing.T) {
	const account = "impersonate = \"a@b.iam.gserviceaccount.com\"\n"
	for settings, want := range map[string]string{
		`service_account = "` + strings.Repeat("a", 101) + `"`:        "longer than the 127 bytes",
		`service_account = "a'b"`:                                     "is not the name of a service account",
		`project_roles = ["viewer"]`:                                  "is not a role",
		`grant { role = "roles/browser" }`:                            "exactly one of bucket",
		account + `project_roles = ["roles/browser"]`:                 "none of this block's roles",
		"for_each = toset([\"x\", \"y\"])\nservice_account = \"web\"": "rights to shop/web",
	} {
		refused(t, files{"main.hcl": "identity \"a\" {\nnamespace = \"shop\"\n" + settings + "\n}"}, want)
	}
}
