package schemas

import (
	"fmt"
	"slices"
)

// Check is the name of a preflight check.
type Check string

// The checks.
const (
	APIEnabled   Check = "api-enabled"
	MachineType  Check = "machine-type"
	GPUType      Check = "gpu-type"
	Quota        Check = "quota"
	OrgPolicy    Check = "org-policy"
	RangeRoom    Check = "range-room"
	NATPorts     Check = "nat-ports"
	VersionSkew  Check = "version-skew"
	MetadataSize Check = "metadata-size"
	BucketExists Check = "bucket-exists"
	Rights       Check = "rights"
	OutsideUse   Check = "outside-use"
	ObjectValid  Check = "object-valid"
	PodSecurity  Check = "pod-security"
	DryRun       Check = "dry-run"
)

// AllChecks stands for every check in IgnoredChecks.
const AllChecks = "all"

// IgnoredChecks names the checks whose failures only warn.
type IgnoredChecks []string

// Validate refuses a name that no check has.
func (i IgnoredChecks) Validate() error {
	checks := []Check{
		APIEnabled, MachineType, GPUType, Quota, OrgPolicy, RangeRoom, NATPorts, VersionSkew, MetadataSize,
		BucketExists, Rights, OutsideUse, ObjectValid, PodSecurity, DryRun,
	}
	for _, name := range i {
		if name != AllChecks && !slices.Contains(checks, Check(name)) {
			return fmt.Errorf("--ignore-preflight-errors: no check is named %q: use %s, or some of %v", name,
				AllChecks, checks)
		}
	}
	return nil
}

// Has reports whether a check is ignored.
func (i IgnoredChecks) Has(check Check) bool {
	return slices.Contains(i, AllChecks) || slices.Contains(i, string(check))
}
