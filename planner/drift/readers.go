package drift

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Guarded returns the places whose readers matter. The spec says who reads each of the secrets. Of the shared ones,
// which are the buckets and the project, state keeps the readers that the last apply found.
func Guarded(records []schemas.Record, project, stateBucket string) (secrets, shared []string) {
	buckets := map[string]bool{"gs://" + stateBucket: true}
	for _, record := range records {
		switch record.Address.Type {
		case kinds.SecretKind.Type:
			secrets = append(secrets, record.ID)
		case kinds.BackupsKind.Type:
			buckets["gs://"+record.Attrs.Text("bucket")] = true
		}
	}
	delete(buckets, "gs://")
	if shared = slices.Sorted(maps.Keys(buckets)); project != "" && len(secrets)+len(shared) > 0 {
		shared = append(shared, "projects/"+project)
	}
	return secrets, shared
}

// newReaders are those who can read a key, a backup or the state, and whom neither the spec nor the last apply knew.
func (e Evidence) newReaders() (findings []Finding) {
	known, secrets := map[string][]string{}, map[string]managed{}
	for _, c := range e.Live.Changes {
		for _, attrs := range []schemas.Attrs{c.Before, c.After} {
			switch c.Kind {
			case kinds.SecretKind:
				secret := subject(c)
				members := attrs.List("readers")
				for _, member := range members {
					known[secret.ID] = append(known[secret.ID], fmt.Sprint(member, " roles/secretmanager.secretAccessor"))
				}
				secrets[secret.ID] = secret
			case kinds.BucketGrantKind:
				known["gs://"+attrs.Text("bucket")] = append(known["gs://"+attrs.Text("bucket")], attrs.Text("member")+" "+attrs.Text("role"))
			case kinds.GrantKind:
				known[attrs.Text("on")] = append(known[attrs.Text("on")], attrs.Text("member")+" "+attrs.Text("role"))
			}
		}
	}
	for _, readers := range e.Readers {
		secret, isSecret := secrets[readers.Place]
		former, compared := e.FormerReaders[readers.Place]
		finding := Finding{Kind: Changed, Severity: High, Name: readers.Place, Detail: "it has new readers since the last apply"}
		if isSecret {
			finding = secret.finding(Changed, High, "it has readers that the spec does not name")
		}
		for _, grant := range readers.Grants {
			if !slices.ContainsFunc(slices.Concat(known[readers.Place], former), func(other string) bool { return strings.EqualFold(other, grant) }) {
				member, role, _ := strings.Cut(grant, " ")
				// An ignore pattern splits at a colon.
				finding.Fields = append(finding.Fields, Field{Path: "readers." + member[strings.LastIndexByte(member, ':')+1:], After: schemas.String(role)})
			}
		}
		switch {
		case readers.Err != nil:
			finding.Kind, finding.Detail = Unreadable, readers.Err.Error()
		case readers.Denied:
			finding.Kind, finding.Severity, finding.Detail = Skipped, Info, "not checked: this identity may not see who reads it"
		case !isSecret && !compared:
			finding = Finding{Kind: Skipped, Severity: Info, Name: readers.Place, Detail: "not checked: no apply has noted who reads it"}
		case finding.Fields == nil:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}
