package kinds

import (
	"regexp"
	"slices"
	"strings"
)

// Constraint is a rule of an organisation's policy, such as compute.requireShieldedVm, as it applies to a project.
type Constraint struct{ Project, Name string }

// OrgPolicy is what an organisation has made of a Constraint. The zero value forbids nothing.
type OrgPolicy struct {
	// Enforced says that a constraint without values is on, or that one with values denies them all.
	Enforced bool
	// Allowed is empty if every value that is not Denied is allowed.
	Allowed, Denied []string
}

// unresolved matches the values that stand for others which only Google knows.
var unresolved = regexp.MustCompile(`^under:(folders/|organizations/|projects/\d)|^in:.*-locations$`)

// Forbids reports whether the policy is sure to forbid a value. The names are the value and the groups that hold it.
func (p OrgPolicy) Forbids(names ...string) bool {
	return p.Enforced || lists(p.Denied, names) ||
		p.omits(names) && !slices.ContainsFunc(p.Allowed, unresolved.MatchString)
}

// MayForbid reports whether the answer hangs on a folder, an organisation or another group that could hold any value.
func (p OrgPolicy) MayForbid(names ...string) bool {
	return p.omits(names) || slices.ContainsFunc(p.Denied, unresolved.MatchString)
}

// omits reports whether the policy allows only some values, and none of these.
func (p OrgPolicy) omits(names []string) bool { return len(p.Allowed) > 0 && !lists(p.Allowed, names) }

func lists(values, names []string) bool {
	return slices.ContainsFunc(values, func(value string) bool {
		return slices.Contains(names, strings.TrimPrefix(value, "is:"))
	})
}

const askForExemption = "ask the organisation's administrator for an exemption"

// waysOut holds what a spec can do to obey a constraint, or its managed twin.
var waysOut = map[string]string{
	"gcp.resourceLocations":        "choose a region and zones that it allows",
	"compute.trustedImageProjects": "set image to one from a project that it allows",
	"compute.requireShieldedVm": "set secure_boot = true, with an image that supports Shielded VM " +
		"and has a signed driver for any GPU",
	"compute.vmCanIpForward":     `set the network's pod_routing to "ip_aliases"`,
	"compute.vmExternalIpAccess": "use iap_ssh in the place of public_ip",
	"compute.requireOsLogin":     `set enable-oslogin = "TRUE" in metadata`,
	"compute.requireOsConfig":    `set enable-osconfig = "TRUE" in metadata`,
	"compute.disallowGlobalDns":  `set VmDnsSetting = "ZonalOnly" in metadata`,
	"compute.disableGuestAttributesAccess": "remove enable-guest-attributes from metadata; " +
		"machines that an earlier release booted need it until an apply has replaced them",
	"compute.restrictLoadBalancerCreationForTypes": "the API needs an internal balancer, " +
		"and api_access = [] leaves the external one out",
	"compute.restrictCloudNATUsage": "set the network's nat to false, and give the machines mirrors to download from",
	"compute.requireVpcFlowLogs": "set the network's flow_log_percent to what it allows: " +
		"10 for ESSENTIAL, 50 for LIGHT or 100 for COMPREHENSIVE",
	"iam.workloadIdentityPoolProviders": "set control_plane.addon_workload_identity to false, " +
		"and use no identity block",
	"iam.allowedPolicyMemberDomains": "name only the organisation's own principals in readers",
	"iam.allowedPolicyMembers":       "name only principals that it allows in readers",
}

// WayOut says what to do about a constraint that forbids something.
func WayOut(constraint string) string {
	if way, ok := waysOut[strings.Replace(constraint, ".managed.", ".", 1)]; ok {
		return way + "; or " + askForExemption
	}
	return askForExemption
}
