package kinds

import "github.com/slipway-dev/slipway/schemas"

// IdentityPoolKind lets Google trust the tokens of the cluster's service accounts.
var IdentityPoolKind = declare[IdentityPool](schemas.Kind{
	Type: "gce_workload_identity_pool", Provider: GCE, CreateFirst: true,
})

// IdentityProvider is the id of a pool's one provider.
const IdentityProvider = "kubernetes"

// IdentityPool is a workload identity pool with its provider. Each attribute decides who may act as any pod.
type IdentityPool struct {
	Name   string `json:"name" slipway:"replace"`
	Issuer string `json:"issuer"`
	// PublicKeys are in PEM. One that someone else uploaded may be in JSON.
	PublicKeys []string `json:"public_keys" slipway:"set"`
	// Mapping says which claim of a token each of Google's attributes is.
	Mapping   map[string]string `json:"mapping"`
	Condition string            `json:"condition"`
	Audiences []string          `json:"audiences" slipway:"set"`
	Disabled  bool              `json:"disabled"`
	// OtherProviders are never wanted, since a principal belongs to the pool, whichever provider vouches for it.
	OtherProviders []string `json:"other_providers" slipway:"set"`
	// FullName has the project's number.
	FullName string `json:"full_name" slipway:"computed"`
}

// ID implements schemas.Config.
func (p IdentityPool) ID(project string) string {
	return "projects/" + project + "/locations/global/workloadIdentityPools/" + p.Name
}

// ProbeAnnotation on an admission policy names a pod of kube-system to whose dry run the policy adds IdentityVolume.
// That shows when the policy is at work.
const ProbeAnnotation = "slipway.dev/probe"

// IdentityVolume holds a pod's token for Google, and CredentialsFile. It is mounted at IdentityDir.
const (
	IdentityVolume  = "slipway-google"
	IdentityDir     = "/var/run/secrets/slipway.dev/google"
	CredentialsFile = "credentials.json"
)

// Credentials returns the CredentialsFile, which says how to exchange the token and holds no secret. impersonate is
// the email address of an account, or empty. Neither text needs escaping.
func Credentials(audience, impersonate string) string {
	text := `{"type": "external_account", "audience": "` + audience + `", ` +
		`"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", ` +
		`"token_url": "https://sts.googleapis.com/v1/token", `
	if impersonate != "" {
		text += `"service_account_impersonation_url": "https://iamcredentials.googleapis.com/v1/projects/-/` +
			`serviceAccounts/` + impersonate + `:generateAccessToken", `
	}
	return text + `"credential_source": {"file": "` + IdentityDir + `/token"}}`
}
