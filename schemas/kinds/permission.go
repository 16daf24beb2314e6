package kinds

import "strings"

// Requirement is what a feature needs of the people who run Slipway, for one of Google's services.
type Requirement struct {
	// Feature and On are Markdown, for the reference page. On is where the roles are granted; empty is the project.
	Feature, On string
	// API must be enabled, and ends in .googleapis.com. Reader and Operator are roles.
	API, Reader, Operator string
	// Calls is the start of the calls that these roles allow. An error about one of them advises the role.
	Calls string
}

// The features of Requirements that need roles on the project itself.
const (
	AnySpec         = "Any spec"
	AnyControlPlane = "`control_plane`"
)

// Requirements is the table behind the permissions page and the advice in errors.
var Requirements = []Requirement{
	{AnySpec, "", "compute", "compute.viewer", "compute.admin", "compute"},
	{AnySpec, "", "orgpolicy", "orgpolicy.policyViewer", "orgpolicy.policyViewer", "orgpolicy"},
	{AnyControlPlane, "", "cloudresourcemanager", "browser", "resourcemanager.projectIamAdmin", "resourcemanager"},
	{AnyControlPlane, "", "iam", "iam.serviceAccountViewer", "iam.serviceAccountAdmin", "iam.serviceAccounts"},
	{AnyControlPlane, "", "iam", "", "iam.serviceAccountUser", ActAs},
	{AnyControlPlane, "", "iam", "iam.roleViewer", "iam.roleAdmin", "iam.roles"},
	{AnyControlPlane, "", "sts", "iam.workloadIdentityPoolViewer", "iam.workloadIdentityPoolAdmin",
		"iam.workloadIdentityPools"},
	{AnyControlPlane, "", "secretmanager", "secretmanager.viewer", "secretmanager.admin", "secretmanager"},
	{AnyControlPlane, "", "storage", "", "storage.admin", "storage"},

	{"`instance`, with `service_account`", "The account", "iam", "", "iam.serviceAccountUser", ""},
	{"`state \"gcs\"`", "The bucket", "storage", "storage.objectViewer", "storage.objectUser", "objects"},
	{"`drift`, to see who reads the buckets", "Their project", "storage", "iam.securityReviewer", "", ""},
	{"`backup`", "The bucket", "storage", "storage.legacyBucketReader", "storage.admin", ""},
	// cloudkms.viewer cannot read a key's policy.
	{"`kms_key`, wherever it is", "The key", "cloudkms", "iam.securityReviewer", "cloudkms.admin", "cloudkms"},
	{"`api_dns_zone`", "The zone's project", "dns", "dns.reader", "dns.admin", "dns"},
	{"`identity`, with `bucket`", "The bucket", "storage", "", "storage.admin", ""},
	{"`identity`, to see its bucket's policy", "The bucket's project", "storage", "iam.securityReviewer", "", ""},
	{"A secret of another project", "The secret", "secretmanager", "secretmanager.viewer", "secretmanager.admin", ""},
	{"`identity`, with `impersonate`", "The account", "iamcredentials", "iam.serviceAccountViewer",
		"iam.serviceAccountAdmin", ""},
	{"`artifact_registry_projects`", "Each of them", "artifactregistry", "browser", "resourcemanager.projectIamAdmin",
		""},
	{"A shared VPC", "The host project", "compute", "compute.viewer", "compute.networkAdmin", ""},
	{"A shared VPC", "The host project", "compute", "", "compute.securityAdmin", ""},
	{"A shared VPC", "The host project", "cloudresourcemanager", "browser", "resourcemanager.projectIamAdmin", ""},
	{"Credentials with a quota project", "That project", "", "serviceusage.serviceUsageConsumer",
		"serviceusage.serviceUsageConsumer", UseQuota},
}

// These are permissions that a call of another service may need.
const (
	ActAs    = "iam.serviceAccounts.actAs"
	UseQuota = "serviceusage.services.use"
)

// RequirementOf returns the Requirement whose Calls fits a call or a permission best. It is zero if none does.
func RequirementOf(call string) (best Requirement) {
	for _, r := range Requirements {
		if strings.HasPrefix(call+".", r.Calls+".") && len(r.Calls) > len(best.Calls) {
			best = r
		}
	}
	return best
}

// JoinPermissions let the control plane ask Google about a machine that wants to join.
var JoinPermissions = Permissions("instances: get", "instanceGroupManagers: list", "disks: get")

// Permissions spells out permissions of Compute Engine, which are given as "COLLECTION ...: VERB ...".
func Permissions(groups ...string) (all []string) {
	for _, group := range groups {
		collections, verbs, _ := strings.Cut(group, ":")
		for collection := range strings.FieldsSeq(collections) {
			for verb := range strings.FieldsSeq(verbs) {
				all = append(all, "compute."+collection+"."+verb)
			}
		}
	}
	return all
}
