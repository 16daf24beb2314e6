package gce

import (
	"context"

	crm "google.golang.org/api/cloudresourcemanager/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// grants are members of the project's policy.
type grants struct{}

func (p *Provider) projectPolicy(project string) policyOf {
	return policyOf{
		service: "resourcemanager.projects", resource: "projects/" + project,
		get: func(ctx context.Context) (*crm.Policy, error) {
			request := &crm.GetIamPolicyRequest{Options: &crm.GetPolicyOptions{RequestedPolicyVersion: policyVersion}}
			return p.resourceManager.Projects.GetIamPolicy(project, request).Context(ctx).Do()
		},
		set: func(ctx context.Context, policy *crm.Policy) error {
			_, err := p.resourceManager.Projects.SetIamPolicy(project, &crm.SetIamPolicyRequest{Policy: policy}).Context(ctx).Do()
			return err
		},
	}
}

func grantOf(attrs schemas.Attrs) kinds.Grant {
	return kinds.Grant{Role: attrs.Text("role"), Member: attrs.Text("member")}
}

func (grants) observe(ctx context.Context, v *view, q schemas.Query) (schemas.Observation, error) {
	of, grant := v.projectPolicy(projectOf(q.ID)), grantOf(q.Attrs)
	policy, err := once(v, of.resource, func() (*crm.Policy, error) { return v.readPolicy(ctx, of) })
	if err != nil || !holds(policy, grant.Role, grant.Member) {
		return schemas.Observation{}, err
	}
	return schemas.Observation{Exists: true, Ours: true, Attrs: attrsOf(grant)}, nil
}

func (grants) create(ctx context.Context, s *step) (schemas.Attrs, error) {
	grant := grantOf(s.After)
	if err := s.editPolicy(ctx, s.projectPolicy(projectOf(s.ID)), grant.Role, []string{grant.Member}, nil); err != nil {
		return nil, err
	}
	return attrsOf(grant), nil
}

func (h grants) update(ctx context.Context, s *step) (schemas.Attrs, error) { return h.create(ctx, s) }

func (grants) delete(ctx context.Context, s *step) error {
	grant := grantOf(s.Before)
	return s.editPolicy(ctx, s.projectPolicy(projectOf(s.ID)), grant.Role, nil, []string{grant.Member})
}
