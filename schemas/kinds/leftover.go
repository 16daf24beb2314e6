package kinds

import "github.com/slipway-dev/slipway/schemas"

// LeftoverKind is never in a spec. Destroy records a leftover in state just before it deletes it.
var LeftoverKind = declare[Leftover](schemas.Kind{Type: "gce_leftover", Provider: GCE})

// Leftover is a Compute Engine object of any type that the cluster's own controllers made.
type Leftover struct {
	Path string `json:"path" slipway:"replace"`
	// Proof says why it belongs to the cluster. It completes the phrase "because ...".
	Proof string `json:"proof" slipway:"replace"`
	Compute
}

// ID implements schemas.Config.
func (l Leftover) ID(string) string { return l.Path }

// The labels on a PersistentVolume's disk. The second holds the unique ID of the control plane's service account, which
// differs for a later cluster of the same name.
const (
	VolumeClusterLabel = "kubernetes-cluster"
	VolumeOwnerLabel   = "slipway-volume-of"
)

// Remains lists the objects that a cluster's controllers could have made. Some of them may belong to others.
type Remains struct {
	// Rules and Routes are those on the cluster's network.
	Rules  []Firewall
	Routes []SeenRoute
	// Machines maps each machine in the project to its network.
	Machines map[string]string
	// Workers are the machines of the cluster's managed groups.
	Workers map[string]bool
	// Objects are the parts of balancers, and disks.
	Objects []SeenObject
}

// SeenObject is a Compute Engine object, with the fields that show whose it is.
type SeenObject struct {
	ID, UID, Description string
	// Behind is what it sends traffic to: a rule's pool or service, a service's groups, a pool's or group's machines.
	Behind []string
	// Checks are its health checks. Users are what uses it, if it is an address or a disk.
	Checks, Users []string
	Labels        map[string]string
}
