package kinds

import "github.com/slipway-dev/slipway/schemas"

// Offer is a machine type or a GPU type in a zone.
type Offer struct {
	Zone, Name string
	GPU        bool
}

// WholeProject stands for a region where a quota covers them all.
const WholeProject = "all regions"

// Inquiry lists what preflight needs to know about a project to check a plan.
type Inquiry struct {
	Offers []Offer
	// Regions are those whose quotas are needed, and may hold WholeProject.
	Regions     []string
	Subnetworks []string
	Constraints []Constraint
	// Images are those whose names do not tell their architecture.
	Images []string
	// Policies has the On of each new grant, whose IAM policy must be readable. Planning does not read the policy of a
	// grant whose principal does not exist yet.
	Policies []string
	// Buckets are the new bucket grants, whose buckets must exist.
	Buckets []BucketGrant
	// Storage asks whether the project can have a bucket made in it. Looking for one by name does not show that.
	Storage bool
}

// Capacity answers an Inquiry. What could not be read is missing from its maps.
type Capacity struct {
	Offers map[Offer]Offered
	// Quotas are by region, and then by metric.
	Quotas map[string]map[string]Quota
	// ProjectSwitches holds the project's metadata whose keys start with "enable-". It comes with the quotas of
	// WholeProject.
	ProjectSwitches map[string]string
	OrgPolicies     map[Constraint]OrgPolicy
	// Architectures are by image. An image need not state one.
	Architectures map[string]string
	// Free counts the unused addresses by subnetwork, and then by range. The primary range has no name.
	Free     map[string]map[string]int64
	Disabled []DisabledAPI
	Unread   []Unread
	// NoBuckets has an error for each missing bucket, which says how to create it.
	NoBuckets []error
}

// Offered says whether a zone has a type, and how large a machine type is.
type Offered struct {
	Exists               bool
	CPUs, MemoryMB, GPUs int64
	// Shared says that the CPUs are only a share of a core.
	Shared       bool
	Architecture string
}

// Quota is a limit, and how much of it is taken.
type Quota struct{ Limit, Usage int64 }

// DisabledAPI is a service, such as iam.googleapis.com, that a project has not enabled.
type DisabledAPI struct{ Service, Project string }

// Unread is a fact that a check needs and that could not be read.
type Unread struct {
	Check schemas.Check
	Err   error
}
