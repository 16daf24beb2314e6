package gce

import "github.com/slipway-dev/slipway/schemas/kinds"

func (p *Provider) newHandlers() map[string]handler {
	return map[string]handler{
		kinds.NetworkKind.Type:            p.networkKind(),
		kinds.SubnetworkKind.Type:         p.subnetworkKind(),
		kinds.ExistingNetworkKind.Type:    p.existingNetworkKind(),
		kinds.ExistingSubnetworkKind.Type: p.existingSubnetworkKind(),
		kinds.RouterKind.Type:             p.routerKind(),
		kinds.AddressKind.Type:            p.addressKind(),
		kinds.FirewallKind.Type:           p.firewallKind(),
		kinds.InstanceGroupKind.Type:      p.instanceGroupKind(),
		kinds.HealthCheckKind.Type:        p.healthCheckKind(),
		kinds.BackendServiceKind.Type:     p.backendServiceKind(),
		kinds.ForwardingRuleKind.Type:     p.forwardingRuleKind(),
		kinds.DiskKind.Type:               p.diskKind(),
		kinds.InstanceKind.Type:           p.instanceKind(),
		kinds.InstanceTemplateKind.Type:   p.templateKind(),
		kinds.ManagedGroupKind.Type:       p.managedGroupKind(),
		kinds.ImageKind.Type:              imagePins{},
		kinds.ServiceAccountKind.Type:     accounts{},
		kinds.GrantKind.Type:              grants{},
		kinds.BucketGrantKind.Type:        bucketGrants{},
		kinds.LeftoverKind.Type:           leftovers{},
		kinds.SecretKind.Type:             secrets{},
	}
}
