package kinds

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// The kinds that say who may do what.
var (
	ServiceAccountKind = declare[ServiceAccount](schemas.Kind{
		Type: "gce_service_account", Provider: GCE, CreateFirst: true,
	})
	GrantKind  = declare[Grant](schemas.Kind{Type: "gce_iam_member", Provider: GCE, CreateFirst: true})
	RoleKind   = declare[Role](schemas.Kind{Type: "gce_custom_role", Provider: GCE, CreateFirst: true})
	SecretKind = declare[Secret](schemas.Kind{Type: "gce_secret", Provider: GCE, MergeLive: keepReplicas})
)

// ServiceAccount is an identity for machines.
type ServiceAccount struct {
	AccountID   string `json:"account_id" slipway:"replace"`
	DisplayName string `json:"display_name"`
	Email       string `json:"email" slipway:"computed"`
	UID         string `json:"uid" slipway:"computed"`
}

// ID implements schemas.Config.
func (a ServiceAccount) ID(project string) string {
	return "projects/" + project + "/serviceAccounts/" + a.Address(project)
}

// Address returns the email address that the account has, or will have, in a project.
func (a ServiceAccount) Address(project string) string {
	// A domain-scoped project, example.com:name, puts its domain last.
	if domain, name, scoped := strings.Cut(project, ":"); scoped {
		project = name + "." + domain
	}
	return a.AccountID + "@" + project + ".iam.gserviceaccount.com"
}

// Grant gives one principal one role on the project, and leaves the role's other principals alone. It cannot carry the
// cluster's mark, so one that exists counts as ours.
type Grant struct {
	Role      string `json:"role" slipway:"replace"`
	Principal string `json:"member" slipway:"replace"` // such as serviceAccount:EMAIL
	// On, if set, is the full name of what the role is granted on instead: another project, a secret, a service account
	// or a Cloud KMS key.
	On string `json:"on" slipway:"replace"`
	// Only, if set, holds the role to some machines and disks, and never covers a disk of etcd. Each is instances/NAME
	// or disks/NAME, where NAME may end in *.
	Only []string `json:"only" slipway:"set,replace"`
}

// MostOnly is how many names fit one Grant, since a condition may have only 12 operators.
const MostOnly = 10

// ID implements schemas.Config.
func (g Grant) ID(project string) string {
	id := cmp.Or(g.On, "projects/"+project) + "/" + g.Role + "/" + g.Principal
	if len(g.Only) > 0 {
		digest := sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(g.Only))))
		id += fmt.Sprintf("/only-%x", digest[:6])
	}
	return id
}

// Covers reports whether a name, such as disks/data, is among those that a Grant's Only has.
func Covers(only []string, name string) bool {
	return slices.ContainsFunc(only, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// Role is a custom role of the project.
type Role struct {
	Name        string   `json:"name" slipway:"replace"`
	Permissions []string `json:"permissions" slipway:"set"`
	Disabled    bool     `json:"disabled"`
	// FullName is what a Grant names. It has a digest of the cluster's unique id, since Google keeps a deleted role's
	// id for weeks.
	FullName string `json:"full_name" slipway:"computed"`
}

// ID implements schemas.Config. It lacks the digest, which only the provider knows.
func (r Role) ID(project string) string { return "projects/" + project + "/roles/" + r.Name }

// Secret is a container in Secret Manager. Its versions belong to the pki kinds.
type Secret struct {
	Name string `json:"name" slipway:"replace"`
	// Region holds its one replica. Without one, Google places the replicas.
	Region string `json:"region" slipway:"replace"`
	// Readers are principals that may read its versions. Readers that others added are left alone.
	Readers []string `json:"readers" slipway:"set,shared"`
}

// ID implements schemas.Config.
func (s Secret) ID(project string) string { return "projects/" + project + "/secrets/" + s.Name }

// keepReplicas leaves a secret that exists where it is, since it cannot move. One that replaces it is new.
func keepReplicas(before, after schemas.Attrs) {
	if before != nil && before.Text("name") == after.Text("name") {
		after.Copy("region", before)
	}
}

// SecretReaderRole is the role that a Secret's Readers have on it.
const SecretReaderRole = "roles/secretmanager.secretAccessor"

// MachinesOf returns the pattern, as Covers reads it, for the machines of the groups with that base instance name.
func MachinesOf(base string) string { return "instances/" + base + "-*" }
