package gce

import (
	"context"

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
	err = s.editPolicy(ctx, s.bucketPolicy(grant.Bucket), grant.Role, []string{grant.Principal}, nil)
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
