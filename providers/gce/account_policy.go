package gce

import (
	"context"

	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"
)

// accountPolicy says who may use a service account.
func (p *Provider) accountPolicy(id string) policyOf {
	accounts := p.iam.Projects.ServiceAccounts
	return policyOf{
		service: "iam.serviceAccounts", resource: id,
		get: func(ctx context.Context) (*crm.Policy, error) {
			policy, err := accounts.GetIamPolicy(id).OptionsRequestedPolicyVersion(policyVersion).Context(ctx).Do()
			if err != nil {
				return nil, err
			}
			return retype[crm.Policy](policy)
		},
		set: func(ctx context.Context, policy *crm.Policy) error {
			own, err := retype[iam.Policy](policy)
			if err == nil {
				_, err = accounts.SetIamPolicy(id, &iam.SetIamPolicyRequest{Policy: own}).Context(ctx).Do()
			}
			return err
		},
	}
}
