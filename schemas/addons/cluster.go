package addons

import (
	"slices"
)

// Cluster is what addons know of their cluster. For one that Slipway did not build, only Name and Addons are set.
type Cluster struct {
	Name, Project, Region string
	KubernetesVersion     string   // without the leading v
	Addons                []string // those that are on
	// MaxNodes is the most machines that the cluster may have, control plane included.
	MaxNodes, ControlPlaneReplicas int
	HasGPUs                        bool
	ProxiesMetadata                bool

	Network, Subnetwork string // names, not paths
	PodCIDR             string
	IPAliases           bool
	NetworkProject      string // of a shared VPC
	NonMasqueradeCIDRs  []string

	ImageRepository  string
	GCEAPIEndpoint   string
	GCEAlphaFeatures []string
	// WorkloadIdentity is false if addons must use their machine's Google account.
	WorkloadIdentity bool

	// The remaining fields depend on the machines, so they are set for Objects and not for Needs.

	NodeTag    string // the network tag of every worker
	DNSAddress string
	// InternalEndpoint is https://ADDRESS:6443, and may hold a placeholder.
	InternalEndpoint string
	Autoscaled       []Group
	// AccountUID is the unique id of the control plane's account, and may be a placeholder.
	AccountUID string
	// Zone is any one of the cluster's. Audience is that of tokens for Google, and may hold a placeholder.
	Zone, Audience string
	// VerifyKubelets says that every kubelet serves with a certificate of the cluster's CA.
	VerifyKubelets bool
}

// Group is the machines that an autoscaled pool has in one zone.
type Group struct {
	Name, Zone string
	Min, Max   int64
}

// Pool describes the Nodes that a pool will have.
type Pool struct {
	Autoscaled  bool
	MachineType string
	COS         bool // its image is Container-Optimized OS
	Labels      map[string]string
	Taints      []Taint
	// KubeReserved and EvictionHard are the kubelet's settings of those names.
	KubeReserved, EvictionHard map[string]string
}

// Taint is a Kubernetes taint.
type Taint struct{ Key, Value, Effect string }

// Needs is what an addon asks for besides its objects.
type Needs struct {
	// ControlPlaneRoles and WorkerRoles are project roles for the machines' accounts.
	ControlPlaneRoles, WorkerRoles []string
	// Permissions make up a custom role on the project. OwnPermissions make up another, which is held to the cluster's
	// own machines and disks.
	Permissions, OwnPermissions []string
	// Account is the service account of kube-system that gets those roles. Without one, the control plane's does.
	Account string
	// ActsAsMachines lets that account act as the accounts of both kinds of machine. Google requires that to attach a
	// disk.
	ActsAsMachines bool
	// Ports are TCP ports of the control plane that the cluster's machines may reach, and pods may not.
	Ports        []int
	WorkerLabels map[string]string
	// KubeEnv is for every machine, and PoolEnv for those of one pool.
	KubeEnv map[string]string
	PoolEnv func(Pool) map[string]string
	// NodesWait says that nodes are not Ready, or not usable, without the addon.
	NodesWait bool
}

// always returns a needs function for an addon that needs the same in every cluster.
func always(needs Needs) func(Cluster, Settings) Needs {
	return func(Cluster, Settings) Needs { return needs }
}

func (c Cluster) has(addon string) bool { return slices.Contains(c.Addons, addon) }
