package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// demand is something that a plan does, and that an organisation's policy could forbid.
type demand struct {
	kinds.Constraint
	// what completes "the policy forbids".
	what string
	// names are the value that a constraint with values judges, and the groups that hold it.
	names []string
	// unlessProject is a key that, if the project's metadata turns it on, satisfies the constraint.
	unlessProject string
	// unsure says that only Google can tell whether a policy that restricts anything forbids this.
	unsure bool
}

// demands gathers those of one object.
type demands struct {
	project, block, id string
	list               []demand
}

func (d *demands) add(constraint, what string, names ...string) *demand {
	d.list = append(d.list, demand{Constraint: kinds.Constraint{Project: d.project, Name: constraint}, what: what,
		names: names})
	return &d.list[len(d.list)-1]
}

// addTwins adds a demand for a constraint, and for the managed one of the same name.
func (d *demands) addTwins(constraint, what string, names ...string) {
	d.add(constraint, what, names...)
	d.add(strings.Replace(constraint, ".", ".managed.", 1), what)
}

// stores adds the demands of keeping data with a service, in a zone or a region.
func (d *demands) stores(service, region, zone string) {
	if region != "" {
		d.add("gcp.resourceLocations", "objects in "+cmp.Or(zone, region), cmp.Or(zone, region), region,
			"in:"+region+"-locations")
	}
	service += ".googleapis.com"
	d.add("gcp.restrictNonCmekServices", "data in "+service+" that no key of yours encrypts", service)
}

func (d *demands) machine(m schemas.Attrs, zone string) {
	d.stores("compute", regionOf(zone), zone)
	d.add("compute.restrictNonConfidentialComputing", "machines that are not Confidential VMs",
		"compute.googleapis.com")
	if project := projectOf(m.Text("image")); project != "" {
		d.add("compute.trustedImageProjects", fmt.Sprintf("the image of %s, from %s", d.block, project),
			"projects/"+project)
	}
	if !m.Bool("secure_boot") {
		d.add("compute.requireShieldedVm", d.block+" without Secure Boot")
	}
	if m.Bool("can_ip_forward") {
		d.addTwins("compute.vmCanIpForward", "the IP forwarding of "+d.block, d.id, "under:projects/"+d.project)
	}
	if m.Bool("public_ip") {
		d.addTwins("compute.vmExternalIpAccess", "the external address of "+d.block, d.id)
	}
	metadata := m.Map("metadata")
	if isOn(metadata.Text("enable-guest-attributes")) {
		d.addTwins("compute.disableGuestAttributesAccess", "the guest attributes of "+d.block)
	}
	for _, required := range []struct{ key, name string }{
		{"enable-oslogin", "requireOsLogin"}, {"enable-osconfig", "requireOsConfig"},
	} {
		value, what := metadata[required.key], d.block+" without "+required.key
		if value == nil {
			d.add("compute.managed."+required.name, what).unlessProject = required.key
		} else if !schemas.HasUnknown(value) && !isOn(schemas.Text(value)) {
			d.addTwins("compute."+required.name, d.block+" to turn "+required.key+" off")
		}
	}
}

// isOn reads a metadata value as Google does.
func isOn(value string) bool {
	return slices.Contains([]string{"true", "y", "yes", "1"}, strings.ToLower(value))
}

// readers adds the demands of granting to principals from outside the project. A policy names customers by their
// ids, so only an account of Gmail is known to belong to none.
func (d *demands) readers(principals schemas.List) {
	for _, value := range principals {
		principal := schemas.Text(value)
		if principal == "" || strings.HasSuffix(principal, kinds.ServiceAccount{}.Address(d.project)) {
			continue
		}
		what := "a grant to " + principal
		d.add("iam.allowedPolicyMemberDomains", what).unsure = !strings.HasSuffix(principal, "@gmail.com")
		d.add("iam.managed.allowedPolicyMembers", what).unsure = true
	}
}

func (d *demands) object(kind *schemas.Kind, attrs schemas.Attrs) {
	switch kind {
	case kinds.InstanceKind:
		d.machine(attrs, attrs.Text("zone"))
	case kinds.DiskKind:
		d.stores("compute", regionOf(attrs.Text("zone")), attrs.Text("zone"))
	case kinds.SecretKind:
		d.stores("secretmanager", attrs.Text("region"), "")
		d.readers(attrs.List("readers"))
	case kinds.BucketKind:
		d.stores("storage", attrs.Text("region"), "")
		d.add("storage.retentionPolicySeconds", "the cluster's bucket, which has no retention policy")
	case kinds.ServiceAccountKind:
		d.addTwins("iam.disableServiceAccountCreation", "the cluster's service accounts")
	case kinds.IdentityPoolKind:
		issuer := attrs.Text("issuer")
		d.add("iam.workloadIdentityPoolProviders", "trusting the cluster's tokens, whose issuer is "+issuer, issuer)
	case kinds.ForwardingRuleKind:
		if attrs["subnetwork"] != nil {
			d.add("compute.restrictLoadBalancerCreationForTypes", "the API's internal load balancer",
				"INTERNAL_TCP_UDP", "in:INTERNAL")
		} else {
			d.add("compute.restrictLoadBalancerCreationForTypes", "the API's external load balancer",
				"EXTERNAL_NETWORK_TCP_UDP", "in:EXTERNAL")
		}
	case kinds.RouterKind:
		for _, subnetwork := range attrs.List("nat_subnetworks") {
			d.add("compute.restrictCloudNATUsage", "the cluster's NAT", schemas.Text(subnetwork),
				"under:projects/"+d.project)
		}
	case kinds.SubnetworkKind:
		percent := attrs.Int("flow_log_percent")
		var levels []string
		for level, least := range map[string]int64{"ESSENTIAL": 10, "LIGHT": 50, "COMPREHENSIVE": 100} {
			if percent >= least {
				levels = append(levels, level)
			}
		}
		d.add("compute.requireVpcFlowLogs", fmt.Sprintf("a subnetwork that logs %d%% of its flows", percent), levels...)
	}
}

// projectOf returns the project in an ID, or "".
func projectOf(id string) string {
	return append(strings.Split(id, "/"), "")[1]
}

// demandsOf leaves out what an updated object did before, since a policy binds only what is new.
func demandsOf(plan *planner.Plan) (all []demand) {
	for _, c := range plan.Changes {
		if !writes(c) || c.Kind.Provider != kinds.GCE {
			continue
		}
		after := demands{project: cmp.Or(projectOf(c.AfterID), plan.Project), block: c.Block, id: c.AfterID}
		before := after
		if after.object(c.Kind, c.After); c.Action == schemas.Update {
			before.object(c.Kind, c.Before)
		}
		all = append(all, slices.DeleteFunc(after.list, func(d demand) bool {
			return slices.ContainsFunc(before.list, func(old demand) bool { return old.what == d.what })
		})...)
	}
	for _, f := range fleetsOf(plan) {
		if f.grouped {
			group := demands{project: plan.Project, block: f.block}
			group.machine(f.after, f.zone)
			all = append(all, group.list...)
		}
	}
	return all
}

// checkConstraints finds what an organisation's policy forbids.
func checkConstraints(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
	for _, d := range demandsOf(plan) {
		policy, way := capacity.OrgPolicies[d.Constraint], kinds.WayOut(d.Name)
		if d.unlessProject != "" {
			if isOn(capacity.ProjectSwitches[d.unlessProject]) {
				continue
			}
			d.unsure = capacity.ProjectSwitches == nil
		}
		switch forbidden := policy.Forbids(d.names...); {
		case forbidden && !d.unsure:
			findings = append(findings, failure(schemas.OrgPolicy, "the organisation's policy %s forbids %s: %s",
				d.Name, d.what, way))
		case forbidden, policy.MayForbid(d.names...):
			findings = append(findings, warning(schemas.OrgPolicy,
				"only Google can tell whether the organisation's policy %s forbids %s; if so, %s", d.Name, d.what, way))
		}
	}
	return findings
}
