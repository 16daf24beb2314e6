package kinds

import "github.com/slipway-dev/slipway/schemas"

// ClusterStatus is what `slipway status` shows.
type ClusterStatus struct {
	Machines []MachineStatus `json:"machines"`
	Etcd     []EtcdMember    `json:"etcd"`
	Addons   []AddonStatus   `json:"addons"`
	Problems []Problem       `json:"problems"`
}

// Problem is something that is wrong, its cause as far as that is known, and the command to run next.
type Problem struct {
	What string `json:"what"`
	Why  string `json:"why"`
	Next string `json:"next"`
}

// Located is a machine, with its own record or that of its group.
type Located struct {
	ID     string
	Record schemas.Record
}

// MachineStatus is a machine and its Node. A Node that joined by hand has no Block and no Boot.
type MachineStatus struct {
	Name    string `json:"name"`
	Block   string `json:"block"`
	Boot    string `json:"boot"`
	Node    string `json:"node"`
	Version string `json:"version"`
}

// EtcdMember is an etcd member, as a ready control-plane machine last reported it.
type EtcdMember struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Serving says that its machine has booted, and reports a quorum.
	Serving bool `json:"serving"`
}

// AddonStatus counts the pods of one of an addon's workloads.
type AddonStatus struct {
	Addon    string `json:"addon"`
	Workload string `json:"workload"`
	Ready    int32  `json:"ready"`
	Wanted   int32  `json:"wanted"`
}
