// Package checks judges a finished plan, with no I/O. The preflight checks find what would stop an apply half way.
// Assess finds the risks that a reviewer must not miss.
package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Finding is a fault, with what to do about it.
type Finding struct {
	Check   schemas.Check
	Text    string
	Warning bool
}

func failure(check schemas.Check, format string, args ...any) Finding {
	return Finding{Check: check, Text: fmt.Sprintf(format, args...)}
}

// Judge parts findings into notes for the plan, and an error that lists the failures.
func Judge(findings []Finding, ignored schemas.IgnoredChecks) (notes []planner.Note, err error) {
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Check, b.Check), cmp.Compare(a.Text, b.Text)) })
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

// Disabled is the findings for APIs that are not enabled.
func Disabled(apis []kinds.DisabledAPI) (findings []Finding) {
	for _, api := range apis {
		findings = append(findings, failure(schemas.APIEnabled, "%s is not enabled: run `gcloud services enable %[1]s --project %s`", api.Service, api.Project))
	}
	return findings
}

func makes(c *planner.Change) bool {
	return c.Action == schemas.Create || c.Action == schemas.Update || c.Action == schemas.Replace
}

// Inquire says what Run needs to know. For a plan that makes and changes nothing, that is nothing.
func Inquire(plan *planner.Plan) (inquiry kinds.Inquiry) {
	for _, f := range fleetsOf(plan) {
		for _, offer := range slices.Concat(offersOf(f.after, f.zone), offersOf(f.before, f.zone)) {
			include(&inquiry.Offers, offer)
		}
		include(&inquiry.Regions, f.region())
	}
	for _, c := range plan.Changes {
		if c.Kind == kinds.BucketGrantKind && makes(c) {
			include(&inquiry.Buckets, kinds.BucketGrant{Bucket: c.After.Text("bucket"), Region: c.After.Text("region")})
		}
		if c.Kind == kinds.GrantKind && c.Action == schemas.Create && !schemas.HasUnknown(c.After["on"]) {
			// Looking for the account or the secret has already tried the API of its policy.
			if on := c.After.Text("on"); !strings.Contains(on, "/serviceAccounts/") && !strings.Contains(on, "/secrets/") {
				include(&inquiry.Policies, kinds.Grant{On: on})
			}
		}
	}
	for _, need := range otherNeeds(plan) {
		include(&inquiry.Regions, need.region)
	}
	for span := range addressNeeds(plan, true) {
		include(&inquiry.Subnetworks, span.subnetwork)
	}
	return inquiry
}

func include[T comparable](list *[]T, item T) {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// Run checks a plan against the records that it was made from, and the answer to its inquiry.
func Run(plan *planner.Plan, records []schemas.Record, capacity kinds.Capacity) []Finding {
	findings := slices.Concat(
		Disabled(capacity.Disabled), offered(plan, capacity), quota(plan, capacity), room(plan, capacity), skew(plan, records), metadataSize(plan),
	)
	for _, err := range capacity.NoBuckets {
		findings = append(findings, failure(schemas.BucketExists, "%v", err))
	}
	// One cause usually hides all the facts of a sort.
	causes := map[schemas.Check][]string{}
	for _, unread := range capacity.Unread {
		causes[unread.Check] = append(causes[unread.Check], unread.Err.Error())
	}
	for check, texts := range causes {
		findings = append(findings, Finding{Check: check, Warning: true, Text: "not checked: " + slices.Min(texts)})
	}
	return findings
}
