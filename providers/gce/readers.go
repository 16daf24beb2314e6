package gce

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// On a secret or a bucket, any role but these may allow reading the data.
var nonReaderRoles = []string{
	"roles/secretmanager.viewer", "roles/secretmanager.secretVersionAdder", "roles/secretmanager.secretVersionManager",
	"roles/storage.legacyBucketReader", "roles/storage.legacyBucketWriter", "roles/storage.objectCreator",
	"roles/storage.bucketViewer",
}

// On a project, these roles read every secret, or every bucket's objects.
var (
	secretReaderRoles = []string{"roles/owner", "roles/secretmanager.admin", kinds.SecretReaderRole}
	objectReaderRoles = []string{
		"roles/owner", "roles/editor", "roles/viewer",
		"roles/storage.admin", "roles/storage.objectAdmin", "roles/storage.objectUser", "roles/storage.objectViewer",
	}
)

// Readers says who can read each place: a secret by its ID, a bucket as gs://NAME, or a project as projects/P. For a
// project it counts the roles that read every secret and, if a bucket is among the places, those that read every
// object. A binding with a condition counts too.
func (p *Provider) Readers(ctx context.Context, places []string) []kinds.Readers {
	projectRoles := secretReaderRoles
	if slices.ContainsFunc(places, func(place string) bool { return strings.HasPrefix(place, "gs://") }) {
		projectRoles = slices.Concat(secretReaderRoles, objectReaderRoles)
	}
	found := make([]kinds.Readers, len(places))
	var reads sync.WaitGroup
	for i, place := range places {
		of, counts := p.secretPolicy(place), func(role string) bool { return !slices.Contains(nonReaderRoles, role) }
		if bucket, ok := strings.CutPrefix(place, "gs://"); ok {
			of = p.bucketPolicy(bucket)
		} else if !strings.Contains(place, "/secrets/") {
			of = p.projectPolicy(projectOf(place))
			counts = func(role string) bool { return slices.Contains(projectRoles, role) }
		}
		reads.Go(func() {
			found[i].Place = place
			switch policy, err := p.readPolicy(ctx, of); {
			case IsDenied(err):
				found[i].Denied = true
			case classify(err) == notFound: // drift reports a missing place elsewhere
			case err != nil:
				found[i].Err = err
			default:
				for _, binding := range policy.Bindings {
					for _, principal := range binding.Members {
						if counts(binding.Role) && !strings.HasPrefix(principal, "deleted:") {
							found[i].Grants = append(found[i].Grants, principal+" "+binding.Role)
						}
					}
				}
				found[i].Grants = slices.Compact(slices.Sorted(slices.Values(found[i].Grants)))
			}
		})
	}
	reads.Wait()
	return found
}
