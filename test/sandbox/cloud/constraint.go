package cloud

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

// Constraint is a rule of an organisation's policy, without the "constraints/" in front.
type Constraint string

// NoGuestAttributes closes Compute Engine's API for guest attributes. Machines can still write their own.
const NoGuestAttributes Constraint = "compute.disableGuestAttributesAccess"

const (
	locations    Constraint = "gcp.resourceLocations"
	nonCMEK      Constraint = "gcp.restrictNonCmekServices"
	domains      Constraint = "iam.allowedPolicyMemberDomains"
	issuers      Constraint = "iam.workloadIdentityPoolProviders"
	noAccounts   Constraint = "iam.disableServiceAccountCreation"
	softDeletion Constraint = "storage.softDeletePolicySeconds"
)

// takesValues holds the constraints that the sandbox enforces, and says which of them allow or deny values.
var takesValues = map[Constraint]bool{
	locations: true, nonCMEK: true, domains: true, softDeletion: true, "storage.retentionPolicySeconds": true,
	"compute.trustedImageProjects": true, "compute.vmCanIpForward": true, "compute.vmExternalIpAccess": true,
	"compute.restrictLoadBalancerCreationForTypes": true, "compute.restrictCloudNATUsage": true,
	"compute.requireVpcFlowLogs": true, "compute.restrictNonConfidentialComputing": true, issuers: true,

	NoGuestAttributes: false, noAccounts: false, "compute.requireShieldedVm": false, "compute.requireOsLogin": false,
	"compute.requireOsConfig": false, "storage.uniformBucketLevelAccess": false,
	"storage.publicAccessPrevention": false,

	"compute.managed.vmCanIpForward": false, "compute.managed.vmExternalIpAccess": false,
	"compute.managed.requireOsLogin": false, "compute.managed.requireOsConfig": false,
	"compute.managed.disableGuestAttributesAccess": false, "iam.managed.disableServiceAccountCreation": false,
	"iam.managed.allowedPolicyMembers": false,
}

// OrgPolicy sets a constraint. With no values it enforces the constraint, or denies every value.
type OrgPolicy struct {
	Constraint  Constraint
	Allow, Deny []string
}

// ParseOrgPolicy reads CONSTRAINT[,allow=VALUE...][,deny=VALUE...].
func ParseOrgPolicy(text string) (OrgPolicy, error) {
	parts := strings.Split(text, ",")
	p := OrgPolicy{Constraint: Constraint(strings.TrimPrefix(parts[0], "constraints/"))}
	listed, known := takesValues[p.Constraint]
	if !known {
		return p, fmt.Errorf("the sandbox does not enforce %q: use one of %v", parts[0],
			slices.Sorted(maps.Keys(takesValues)))
	}
	for _, part := range parts[1:] {
		switch option, value, _ := strings.Cut(part, "="); {
		case !listed:
			return p, fmt.Errorf("%s takes no values: give only its name", p.Constraint)
		case option == "allow" && value != "":
			p.Allow = append(p.Allow, value)
		case option == "deny" && value != "":
			p.Deny = append(p.Deny, value)
		default:
			return p, fmt.Errorf("%q is not an option: write allow=VALUE or deny=VALUE", part)
		}
	}
	return p, nil
}

// SetOrgPolicy sets a policy for a project, or for all if the id is empty. It returns a function that lifts it.
func (c *Cloud) SetOrgPolicy(project string, p OrgPolicy) (lift func()) {
	key := [2]string{project, string(p.Constraint)}
	if p.Constraint == locations {
		p.Allow, p.Deny = expandLocations(p.Allow), expandLocations(p.Deny)
	}
	c.locked(func() { c.limits.policies[key] = &p })
	return func() { c.locked(func() { delete(c.limits.policies, key) }) }
}

// SetConstraint enforces a constraint on a project, or lifts it.
func (c *Cloud) SetConstraint(project string, constraint Constraint, enforced bool) {
	if lift := c.SetOrgPolicy(project, OrgPolicy{Constraint: constraint}); !enforced {
		lift()
	}
}

// expandLocations replaces a group such as in:europe-locations with the regions and zones whose names start like it.
func expandLocations(values []string) (places []string) {
	for _, value := range values {
		start := strings.TrimSuffix(strings.TrimPrefix(value, "in:"), "-locations")
		places = append(places, start)
		for _, scope := range allScopes {
			if place := path.Base(scope); strings.HasPrefix(place, start+"-") {
				places = append(places, place)
			}
		}
	}
	return places
}

func (c *Cloud) orgPolicy(project string, constraint Constraint) *OrgPolicy {
	return cmp.Or(c.limits.policies[[2]string{project, string(constraint)}],
		c.limits.policies[[2]string{"", string(constraint)}])
}

// forbids judges a value, which is given with the groups that hold it. Every project is under every folder and
// organisation.
func (r *call) forbids(constraint Constraint, names ...string) bool {
	p := r.orgPolicy(r.project.id, constraint)
	if p == nil {
		return false
	}
	matches := func(value string) bool {
		return slices.Contains(names, strings.TrimPrefix(value, "is:")) || value == "under:projects/"+r.project.id ||
			strings.HasPrefix(value, "under:") && !strings.HasPrefix(value, "under:projects/")
	}
	return len(p.Allow)+len(p.Deny) == 0 || slices.ContainsFunc(p.Deny, matches) ||
		len(p.Allow) > 0 && !slices.ContainsFunc(p.Allow, matches)
}

// servePolicy answers the Organization Policy API. rest is the path after projects/.
func (r *call) servePolicy(rest string) any {
	project, rest, _ := strings.Cut(rest, "/policies/")
	name, ok := strings.CutSuffix(rest, ":getEffectivePolicy")
	if !ok || r.method != http.MethodGet {
		return r.unknown()
	}
	r.project = r.projectNamed(project)
	r.accept()
	r.requireService(r.project, "orgpolicy.googleapis.com")
	p, listed := r.readOrgPolicy(Constraint(name))
	type values struct {
		Allowed []string `json:"allowedValues,omitempty"`
		Denied  []string `json:"deniedValues,omitempty"`
	}
	type rule struct {
		Enforce  *bool   `json:"enforce,omitempty"`
		AllowAll bool    `json:"allowAll,omitempty"`
		DenyAll  bool    `json:"denyAll,omitempty"`
		Values   *values `json:"values,omitempty"`
	}
	var only rule
	switch {
	case !listed:
		only.Enforce = new(p != nil)
	case p == nil || len(p.Allow)+len(p.Deny) == 0:
		only.AllowAll, only.DenyAll = p == nil, p != nil
	default:
		only.Values = &values{p.Allow, p.Deny}
	}
	return struct {
		Name string            `json:"name"`
		Spec map[string][]rule `json:"spec"`
	}{"projects/" + r.project.numberText() + "/policies/" + name, map[string][]rule{"rules": {only}}}
}

// serveLegacyPolicy answers Resource Manager's older read, which knows no managed constraint.
func (r *call) serveLegacyPolicy() any {
	type list struct {
		All     string   `json:"allValues,omitempty"`
		Allowed []string `json:"allowedValues,omitempty"`
		Denied  []string `json:"deniedValues,omitempty"`
	}
	var sent struct {
		Constraint string `json:"constraint"`
	}
	r.decode(&sent)
	r.require(!strings.Contains(sent.Constraint, ".managed."),
		"%s is in a Managed constraint format. Managed constraints are only supported with Org Policy V2 API.",
		sent.Constraint)
	out := struct {
		Constraint string          `json:"constraint"`
		Boolean    map[string]bool `json:"booleanPolicy,omitempty"`
		List       *list           `json:"listPolicy,omitempty"`
	}{Constraint: sent.Constraint}
	switch p, listed := r.readOrgPolicy(Constraint(strings.TrimPrefix(sent.Constraint, "constraints/"))); {
	case !listed:
		out.Boolean = map[string]bool{"enforced": p != nil}
	case p == nil:
		out.List = &list{All: "ALLOW"}
	case len(p.Allow)+len(p.Deny) == 0:
		out.List = &list{All: "DENY"}
	default:
		out.List = &list{Allowed: p.Allow, Denied: p.Deny}
	}
	return out
}

func (r *call) readOrgPolicy(constraint Constraint) (p *OrgPolicy, listed bool) {
	r.authorize("orgpolicy.policy.get", nil)
	listed, known := takesValues[constraint]
	r.require(known, "The sandbox does not know the constraint %s.", constraint)
	return r.orgPolicy(r.project.id, constraint), listed
}
