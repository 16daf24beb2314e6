// Package spec declares Slipway's blocks, with their defaults and rules, and loads a folder of them into a Spec.
// Package lang evaluates the HCL.
package spec

import (
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
)

// Spec describes one cluster. Its lists are ordered by name and key, whatever the order in the files. A string
// marked "late" may hold a placeholder; every other value is known, and none is sensitive.
type Spec struct {
	Cluster      Cluster
	State        State
	Drift        Drift
	Network      Network
	ControlPlane *ControlPlane
	Nodes        Nodes
	NodePools    []NodePool
	Instances    []Instance
	Firewalls    []Firewall
	Certificates []Certificate
	Identities   []Identity
	Addons       []Addon // those that are on, by default or by a block
	Manifests    []Manifest
	// Charts are each after those that they depend on. Releases is empty until Render has run.
	Charts   []Chart
	Releases []Release
	Outputs  []schemas.Output
	schemas.Guards
	// Moved says that there are moved blocks, so names depend on Options.Existing.
	Moved bool
	// Formulas compute the late values, from the symbols that Block.Symbol names.
	Formulas schemas.Formulas
	// Sensitive lists the sensitive texts as they were given, whatever uses them.
	Sensitive schemas.Secret

	draft *draft // for Render, if there are charts
}

// Block says where a part of the Spec comes from.
type Block struct {
	Type, Label string
	Key         string // of for_each
	// Home is the module that it is written in. Module is that too, but empty if a cluster has only one such block.
	Module, Home schemas.ModulePath
	Range        hcl.Range // the block's header; the cluster's, for a block that is only implied
	// DependsOn holds the Path of each block that must be applied first.
	DependsOn []string
	Lifecycle Lifecycle
	// Formerly holds its earlier addresses, from moved blocks. Imports holds the ids from import blocks.
	Formerly []Target
	Imports  []string
	// Kept is the name that its objects keep after a move or an import, instead of the one from its label.
	Kept schemas.Naming
}

// Path is the block's address without its key, as in module.a.firewall.web or control_plane.
func (b Block) Path() string { return b.Target().path() }

// Symbol names an attribute that is unknown until apply. The blueprint defines these:
//
//	control_plane: address, endpoint, internal_endpoint, ca_cert_pem
//	instance:      internal_ip, external_ip
//	certificate:   cert_pem, not_after, secret_version
//	identity:      principal
func (b Block) Symbol(attr string) string { return b.Target().String() + "." + attr }

// Cluster is the one required block.
type Cluster struct {
	Block
	// InGoogle says that the cluster may have objects in a project. ProjectVaries says that a variable chooses the
	// project.
	InGoogle, ProjectVaries bool
	Name, Project, Region   string
	Zones                   []string
	KubernetesVersion       string // without a "v"
	// Kubeconfig is the absolute path of a file whose current context is a cluster that exists.
	Kubeconfig string
}

// State says where state is kept.
type State struct {
	// Dir is absolute: by default .slipway/PROJECT/CLUSTER beside the spec. With a bucket, it is that default.
	Dir string
	// Bucket is empty for local state. Prefix has no slash at either end.
	Bucket, Prefix string
	// ByName says that the location follows from the cluster's project and name.
	ByName bool
}

// Machine is what control planes, pools and instances share.
type Machine struct {
	MachineType string
	// Image is projects/P/global/images/family/F, or projects/P/global/images/NAME.
	Image      string
	DiskType   string
	DiskSizeGB int64
	// DefaultDisk, DefaultDiskType and DefaultImage say that the spec gives no size, no type, and no image.
	DefaultDisk, DefaultDiskType, DefaultImage bool
	// Tag is the network tag that picks out this block's machines.
	Tag string
}

// Instance is a machine outside Kubernetes.
type Instance struct {
	Block
	Machine
	Name, Zone                           string
	DefaultZone                          bool // the spec gives none
	PublicIP, Spot, NoSecureBoot, IAPSSH bool
	ServiceAccount                       string   // an email address, or empty for none
	Tags                                 []string // besides Tag
	Labels                               map[string]string
	Metadata                             map[string]string // late values; startup_script is here as startup-script
}

// Firewall is a rule on the cluster's network.
type Firewall struct {
	Block
	Name, Description               string
	Direction                       string // INGRESS or EGRESS
	Priority                        int64
	SourceRanges, DestinationRanges []string // late
	SourceTags, TargetTags          []string
	Allow, Deny                     []Traffic
	Disabled, Logging               bool
}

// Traffic is a protocol, in lower case, and its ports.
type Traffic struct {
	Protocol string
	Ports    []string
}

// Certificate is a client or server certificate from the cluster's CA.
type Certificate struct {
	Block
	Name          string // of its secret
	CommonName    string
	Organizations []string
	DNSNames      []string
	IPAddresses   []string // late
	Usages        []string // "client", "server"
	Validity      time.Duration
}

// Manifest is the user's own Kubernetes objects.
type Manifest struct {
	Block
	// Objects each have a known apiVersion, kind, name and, if any, namespace. Their other leaves may be late, or a
	// schemas.Secret. Lists are unpacked.
	Objects []schemas.Map
	// Sources says where each object is written.
	Sources []string
	// Timeout is how long to wait for each object to be ready; 0 if wait is false.
	Timeout time.Duration
}
