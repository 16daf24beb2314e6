package kinds

import "github.com/slipway-dev/slipway/schemas"

// LeftoverKind is in no spec. It is recorded only on its way out.
var LeftoverKind = declare[Leftover](schemas.Kind{Type: "gce_leftover", Provider: GCE})

// Leftover is a Compute Engine object of any type that the cluster's own controllers made.
type Leftover struct {
	Path string `json:"path" slipway:"replace"`
	// Proof says what ties it to the cluster. It completes "because ...".
	Proof string `json:"proof" slipway:"replace"`
	Compute
}

// ID implements schemas.Config.
func (l Leftover) ID(string) string { return l.Path }

// The labels of a volume's disk. The second holds the unique id of the control plane's account, which a later
// cluster of the same name does not share.
const (
	VolumeClusterLabel = "kubernetes-cluster"
	VolumeOwnerLabel   = "slipway-volume-of"
)

// Remains is everything near a cluster that its controllers could have made, whoever did make it.
type Remains struct {
	// Rules and Routes are those on the cluster's network.
	Rules  []Firewall
	Routes []SeenRoute
	// Machines has the network of every machine in the project.
	Machines map[string]string
	// Members are the machines of the cluster's managed groups.
	Members map[string]bool
	// Objects are the parts of balancers, and disks.
	Objects []SeenObject
}

// SeenObject is a Compute Engine object, as far as it tells whose it is.
type SeenObject struct {
	ID, UID, Description string
	// Behind is what it sends traffic to: a rule's pool or service, a service's groups, a pool's or group's machines.
	Behind []string
	// Checks are its health checks, and Users what holds an address or a disk.
	Checks, Users []string
	Labels        map[string]string
}
