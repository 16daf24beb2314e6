package kinds

import "github.com/slipway-dev/slipway/schemas"

// Survey lists what is on a network, whoever made it.
type Survey struct {
	Network  string
	Rules    []Firewall
	Routes   []SeenRoute
	Machines []SeenMachine
	// Errs say what is missing from the lists.
	Errs []error
}

// SeenRoute is a static route. Its NextHop is an ID or an address.
type SeenRoute struct {
	Name, UID, Description, Destination, NextHop string
	Tags                                         []string // none means every machine
}

// SeenMachine is an instance.
type SeenMachine struct {
	schemas.Object
	Zone, MachineType string
	PublicIP          bool
	Subnetworks       []string
	// Selectors are what firewall rules select it by: its network tags and its service account.
	Selectors []string
}

// BalancedService is a Kubernetes Service of type LoadBalancer.
type BalancedService struct {
	Name         string   // NAMESPACE/NAME
	Ports        []string // each like tcp:443
	SourceRanges []string // none means the internet
}
