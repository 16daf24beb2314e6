package gce

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// blindRoles let nobody read the secret or the objects that they are granted on. Any other role there may.
var blindRoles = []string{
	"roles/secretmanager.viewer", "roles/secretmanager.secretVersionAdder", "roles/secretmanager.secretVersionManager",
	"roles/storage.legacyBucketReader", "roles/storage.legacyBucketWriter", "roles/storage.objectCreator", "roles/storage.bucketViewer",
}

// On a project, these roles read every secret, or every bucket's objects.
var (
	secretReaderRoles = []string{"roles/owner", "roles/secretmanager.admin", readerRole}
	objectReaderRoles = []string{
		"roles/owner", "roles/editor", "roles/viewer",
		"roles/storage.admin", "roles/storage.objectAdmin", "roles/storage.objectUser", "roles/storage.objectViewer",
	}
)

// Readers says who can read some places: secrets by their IDs, buckets as gs://NAME, and projects/P for the roles
// there that read every secret or, if a bucket is among the places, every object. A binding with a condition counts too.
func (p *Provider) Readers(ctx context.Context, places []string) []kinds.Readers {
	projectRoles := secretReaderRoles
	if slices.ContainsFunc(places, func(place string) bool { return strings.HasPrefix(place, "gs://") }) {
		projectRoles = slices.Concat(secretReaderRoles, objectReaderRoles)
	}
	found := make([]kinds.Readers, len(places))
	var reads sync.WaitGroup
	for i, place := range places {
		of, counts := p.secretPolicy(place), func(role string) bool { return !slices.Contains(blindRoles, role) }
		if bucket, ok := strings.CutPrefix(place, "gs://"); ok {
			of = p.bucketPolicy(bucket)
		} else if !strings.Contains(place, "/secrets/") {
			of, counts = p.projectPolicy(projectOf(place)), func(role string) bool { return slices.Contains(projectRoles, role) }
		}
		reads.Go(func() {
			found[i].Place = place
			switch policy, err := p.readPolicy(ctx, of); {
			case IsDenied(err):
				found[i].Denied = true
			case classify(err) == notFound: // a finding of its own
			case err != nil:
				found[i].Err = err
			default:
				for _, binding := range policy.Bindings {
					for _, member := range binding.Members {
						if counts(binding.Role) && !strings.HasPrefix(member, "deleted:") {
							found[i].Grants = append(found[i].Grants, member+" "+binding.Role)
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
