package gce

import (
	"context"

	"google.golang.org/api/cloudkms/v1"
	crm "google.golang.org/api/cloudresourcemanager/v1"
)

func (p *Provider) keyPolicy(id string) policyOf {
	keys := p.kms.Projects.Locations.KeyRings.CryptoKeys
	return policyOf{
		service: "cloudkms.cryptoKeys", resource: id,
		get: func(ctx context.Context) (*crm.Policy, error) {
			policy, err := keys.GetIamPolicy(id).OptionsRequestedPolicyVersion(policyVersion).Context(ctx).Do()
			if err != nil {
				return nil, err
			}
			return retype[crm.Policy](policy)
		},
		set: func(ctx context.Context, policy *crm.Policy) error {
			own, err := retype[cloudkms.Policy](policy)
			if err == nil {
				_, err = keys.SetIamPolicy(id, &cloudkms.SetIamPolicyRequest{Policy: own}).Context(ctx).Do()
			}
			return err
		},
	}
}
