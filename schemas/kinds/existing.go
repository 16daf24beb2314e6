package kinds

import "github.com/slipway-dev/slipway/schemas"

// The kinds for objects that others own. Slipway reads and checks them, and never creates, changes or deletes them.
var (
	ExistingNetworkKind = declare[ExistingNetwork](schemas.Kind{
		Type: "gce_existing_network", Provider: GCE, External: true,
	})
	ExistingSubnetworkKind = declare[ExistingSubnetwork](schemas.Kind{
		Type: "gce_existing_subnetwork", Provider: GCE, External: true,
	})
)

// ExistingNetwork is a VPC that the cluster uses.
type ExistingNetwork struct {
	Project string `json:"project" slipway:"replace"`
	Name    string `json:"name" slipway:"replace"`
}

// ID implements schemas.Config.
func (n ExistingNetwork) ID(string) string { return global(n.Project, "networks", n.Name) }

// ExistingSubnetwork is a subnetwork that the cluster uses, as the spec describes it.
type ExistingSubnetwork struct {
	Name    string `json:"name" slipway:"replace"`
	Region  string `json:"region" slipway:"replace"`
	Network string `json:"network"`
	Range   string `json:"range"`
	// SecondaryRanges leaves out those that the cluster does not use.
	SecondaryRanges map[string]string `json:"secondary_ranges"`
}

// ID implements schemas.Config.
func (s ExistingSubnetwork) ID(project string) string {
	return regional(hostProject(s.Network, project), s.Region, "subnetworks", s.Name)
}
