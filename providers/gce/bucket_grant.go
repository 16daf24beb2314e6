package gce

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/api/storage/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.BucketGrantKind, func(*Provider) handler { return bucketGrants{} })
}

// bucketGrants handles a principal's role in a bucket's IAM policy.
type bucketGrants struct{}

func (bucketGrants) observe(ctx context.Context, v *view, q schemas.Query) (schemas.Observation, error) {
	grant, err := decodeKnown[kinds.BucketGrant](q.Attrs)
	if err != nil {
		return schemas.Observation{}, err
	}
	policy, err := v.readPolicy(ctx, v.bucketPolicy(grant.Bucket))
	switch {
	case classify(err) == notFound:
		return schemas.Observation{}, nil
	case IsDenied(err):
		return schemas.Observation{Skipped: "this identity may not read the policy of gs://" + grant.Bucket}, nil
	case err != nil || !hasRole(policy, grant.Role, grant.Principal):
		return schemas.Observation{}, err
	}
	return schemas.Observation{Exists: true, Ours: true, Attrs: attrsOf(grant)}, nil
}

func (bucketGrants) create(ctx context.Context, s *step) (schemas.Attrs, error) {
	grant, err := schemas.Decode[kinds.BucketGrant](s.After)
	if err != nil {
		return nil, err
	}
	if err = requireUniformAccess(ctx, s, grant); err == nil {
		err = s.editPolicy(ctx, s.bucketPolicy(grant.Bucket), grant.Role, []string{grant.Principal}, nil)
	}
	if classify(err) == notFound {
		err = NoBucketError{grant.Bucket, projectOf(s.ID), grant.Region}
	}
	if err != nil {
		return nil, err
	}
	return attrsOf(grant), nil
}

func (h bucketGrants) update(ctx context.Context, s *step) (schemas.Attrs, error) {
	return h.create(ctx, s)
}

func (bucketGrants) delete(ctx context.Context, s *step) error {
	policy := s.bucketPolicy(s.Before.Text("bucket"))
	err := s.editPolicy(ctx, policy, s.Before.Text("role"), nil, []string{s.Before.Text("member")})
	if classify(err) == notFound {
		return nil
	}
	return err
}

// requireUniformAccess refuses a grant that Google would take and not honour.
func requireUniformAccess(ctx context.Context, s *step, grant kinds.BucketGrant) error {
	if !strings.HasPrefix(grant.Principal, "principal://") {
		return nil
	}
	live, err := fetch(ctx, s.Provider, call{"storage.buckets.get", "gs://" + grant.Bucket},
		func() (*storage.Bucket, error) { return s.storage.Buckets.Get(grant.Bucket).Context(ctx).Do() })
	if err != nil {
		return err
	}
	if access := live.IamConfiguration; access == nil || access.UniformBucketLevelAccess == nil ||
		!access.UniformBucketLevelAccess.Enabled {
		return fmt.Errorf("gs://%s lacks uniform access, so a pod cannot use it directly: use impersonate, or run "+
			"`gcloud storage buckets update gs://%[1]s --uniform-bucket-level-access`", grant.Bucket)
	}
	return nil
}
