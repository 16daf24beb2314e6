// Package checks judges a finished plan, with no I/O. The preflight checks find what would stop an apply half way.
// Assess finds the risks that a reviewer must not miss.
package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Finding is a problem that a preflight check found. Its text says what to do about it.
type Finding struct {
	Check   schemas.Check
	Text    string
	Warning bool
}

func failure(check schemas.Check, format string, args ...any) Finding {
	return Finding{Check: check, Text: fmt.Sprintf(format, args...)}
}

func warning(check schemas.Check, format string, args ...any) Finding {
	return Finding{Check: check, Text: fmt.Sprintf(format, args...), Warning: true}
}

// Judge returns the warnings as notes for the plan, and the failures as one error. An ignored check only warns.
func Judge(findings []Finding, ignored schemas.IgnoredChecks) (notes []planner.Note, err error) {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Check, b.Check), cmp.Compare(a.Text, b.Text))
	})
	var failures *multierror.Error
	for _, f := range slices.Compact(findings) {
		if f.Warning || ignored.Has(f.Check) {
			notes = append(notes, planner.Note{Text: fmt.Sprintf("preflight check %s warns: %s", f.Check, f.Text)})
		} else {
			failures = multierror.Append(failures, fmt.Errorf("preflight check %s failed: %s", f.Check, f.Text))
		}
	}
	return notes, failures.ErrorOrNil()
}

// Disabled returns a failure for each Google API that is not enabled.
func Disabled(apis []kinds.DisabledAPI) (findings []Finding) {
	for _, api := range apis {
		findings = append(findings, failure(schemas.APIEnabled,
			"%s is not enabled: run `gcloud services enable %[1]s --project %s`", api.Service, api.Project))
	}
	return findings
}

// writes reports whether a change creates, updates or replaces its object.
func writes(c *planner.Change) bool {
	return c.Action == schemas.Create || c.Action == schemas.Update || c.Action == schemas.Replace
}

// Inquire returns what Run needs to know about the project. A plan that writes nothing asks for nothing.
func Inquire(plan *planner.Plan) (inquiry kinds.Inquiry) {
	for _, f := range fleetsAndRenewals(plan) {
		for _, offer := range slices.Concat(offersOf(f.after, f.zone), offersOf(f.before, f.zone)) {
			appendNew(&inquiry.Offers, offer)
		}
		appendNew(&inquiry.Regions, f.region())
		appendNew(&inquiry.Regions, kinds.WholeProject)
		if image := f.after.Text("image"); image != "" && kinds.ImageArchitecture(image) == "" {
			appendNew(&inquiry.Images, image)
		}
	}
	if s := stockOf(plan); s != nil {
		for _, name := range slices.Sorted(maps.Keys(s.offers)) {
			appendNew(&inquiry.Offers, s.offers[name])
		}
	}
	for _, d := range demandsOf(plan) {
		appendNew(&inquiry.Constraints, d.Constraint)
	}
	for _, c := range plan.Changes {
		if c.Kind == kinds.BucketGrantKind && writes(c) {
			grant := kinds.BucketGrant{Bucket: c.After.Text("bucket"), Region: c.After.Text("region")}
			appendNew(&inquiry.Buckets, grant)
		}
		inquiry.Storage = inquiry.Storage || c.Kind == kinds.BucketKind && c.Action == schemas.Create
		if c.Kind == kinds.GrantKind && c.Action == schemas.Create && !schemas.HasUnknown(c.After["on"]) {
			// Observing a service account or a secret has already shown whether its API is enabled.
			on := c.After.Text("on")
			if !strings.Contains(on, "/serviceAccounts/") && !strings.Contains(on, "/secrets/") {
				appendNew(&inquiry.Policies, on)
			}
		}
	}
	for _, need := range objectNeeds(plan) {
		appendNew(&inquiry.Regions, need.region)
	}
	for needed := range addressNeeds(plan, true) {
		appendNew(&inquiry.Subnetworks, needed.subnetwork)
	}
	return inquiry
}

func appendNew[T comparable](list *[]T, item T) {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// Run checks a plan against the records that it was made from, and against the answer to Inquire.
func Run(plan *planner.Plan, records []schemas.Record, capacity kinds.Capacity) []Finding {
	findings := slices.Concat(
		Disabled(capacity.Disabled), checkOffers(plan, capacity), checkQuota(plan, capacity),
		checkArchitectures(plan, capacity), checkConstraints(plan, capacity),
		checkRanges(plan, capacity), checkSkew(plan, records), checkMetadataSize(plan),
	)
	for _, err := range capacity.NoBuckets {
		findings = append(findings, failure(schemas.BucketExists, "%v", err))
	}
	// Warn once for each check that lacks facts, since one cause usually hides all of them.
	causes := map[schemas.Check][]string{}
	for _, unread := range capacity.Unread {
		causes[unread.Check] = append(causes[unread.Check], unread.Err.Error())
	}
	for check, texts := range causes {
		findings = append(findings, warning(check, "not checked: %s", slices.Min(texts)))
	}
	return findings
}
