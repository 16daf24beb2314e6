package kinds

import (
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// The kinds that wait for machines to become a working cluster.
var (
	ControlPlaneKind = declare[ControlPlane](schemas.Kind{
		Type: "kubernetes_control_plane", Provider: Nodes, Awaited: true,
	})
	NodePoolKind = declare[NodePool](schemas.Kind{
		Type: "kubernetes_node_pool", Provider: Nodes, Awaited: true, CreateFirst: true, DeleteLast: true,
	})
)

// PodRoutes is the ControlPlane.PodRouting of a cluster that reaches each node's pods by a VPC route.
const PodRoutes = "routes"

// ControlPlane is etcd and the API, up and answering. Its record says how to reach them.
type ControlPlane struct {
	Endpoint         string `json:"endpoint"`
	InternalEndpoint string `json:"internal_endpoint"`
	// NamedEndpoint is Endpoint by a DNS name. It is for users: the name may not resolve yet.
	NamedEndpoint string `json:"named_endpoint"`
	CACertPEM     string `json:"ca_cert_pem"`
	CAVersion     string `json:"ca_version"`
	// ReaderVersion is the secret version with the read-only credential, for users who may not read the CA's key.
	ReaderVersion string `json:"reader_version"`
	// Version is that of Kubernetes.
	Version string `json:"version"`
	// EtcdTag is that of etcd's image. It is empty where kubeadm chose it.
	EtcdTag string `json:"etcd_image_tag"`
	// These cannot change: etcd identifies its members by address, and Services and Nodes keep their ranges.
	Subnetwork  string `json:"subnetwork" slipway:"fixed"`
	ServiceCIDR string `json:"service_cidr" slipway:"fixed"`
	PodCIDR     string `json:"pod_cidr" slipway:"fixed"`
	PodRouting  string `json:"pod_routing" slipway:"fixed"`
	// Machines are the IDs of the control-plane machines. One that is not ready is observed as missing, so a plan waits
	// for it.
	Machines []string `json:"members" slipway:"set"`
}

// ID implements schemas.Config.
func (ControlPlane) ID(string) string { return "control-plane" }

// NodePool is the machines of some managed groups: on one template, joined and Ready. Every machine that goes is
// drained first.
type NodePool struct {
	Name     string   `json:"name" slipway:"replace"`
	Groups   []string `json:"groups" slipway:"set"`
	Template string   `json:"template"`
	Size     int64    `json:"size"` // the minimum, if it is autoscaled
	// Limits has the maximum size of each zone's group. A zone that is not listed has no maximum.
	Limits     map[string]int64 `json:"limits"`
	Autoscaled bool             `json:"autoscaled"`
	// During a rollout, the pool may have MaxSurge extra machines, and MaxUnavailable that do not serve.
	MaxSurge       int64  `json:"max_surge"`
	MaxUnavailable int64  `json:"max_unavailable"`
	DrainTimeout   string `json:"drain_timeout"` // as time.ParseDuration reads it
	NodeSettings
	// Renew lists the groups, and the names of the machines, that --replace asks to replace. It is never recorded.
	Renew []string `json:"renew" slipway:"set"`
	// InPlace lists the earlier templates whose machines can take the new one while they run. Only a step has it.
	InPlace []FormerTemplate `json:"in_place"`
}

// NodeSettings are what a pool gives its Nodes. A taint is KEY=VALUE:EFFECT, or KEY:EFFECT.
type NodeSettings struct {
	Labels map[string]string `json:"labels"`
	Taints []string          `json:"taints" slipway:"set"`
}

// FormerTemplate is a template that a pool leaves.
type FormerTemplate struct {
	ID string `json:"id"`
	NodeSettings
}

// Relabelling is a pool's change in place, to the template with the ID To.
type Relabelling struct {
	From FormerTemplate
	To   string
}

// The attributes NodePool.Renew and NodePool.InPlace.
const (
	RenewAttr   = "renew"
	InPlaceAttr = "in_place"
)

// Share returns how many of a pool's machines go to its ith zone, with the zones in order of name.
func Share(total int64, i, zones int) int64 { return (total + int64(zones-1-i)) / int64(zones) }

// PoolOf returns the name of the pool that a worker of that name would be in.
func PoolOf(machine string) string { return machine[:max(strings.LastIndex(machine, "-"), 0)] }

// ControlPlaneGroup returns the name of the instance group that holds the control-plane machine of that name.
func ControlPlaneGroup(machine string) string {
	return strings.TrimRight(strings.TrimRight(machine, "0123456789"), "-")
}

// ID implements schemas.Config.
func (p NodePool) ID(string) string { return p.Name }

var peersLine = regexp.MustCompile(`(?m)^ETCD_PEERS: .*$`)

// Reboots reports whether a control-plane machine must reboot for a change of metadata. A change of etcd peers or SSH
// keys needs no reboot.
func Reboots(before, after schemas.Attrs) bool {
	booted := func(attrs schemas.Attrs) schemas.Value {
		metadata := maps.Clone(attrs.Map("metadata"))
		if metadata != nil {
			metadata["kube-env"] = schemas.String(peersLine.ReplaceAllString(fmt.Sprint(metadata["kube-env"]), ""))
			delete(metadata, "ssh-keys")
		}
		return metadata
	}
	return !schemas.Equal(booted(before), booted(after))
}

// The codes of the risks of an update in place.
const (
	InPlaceRisk  = "in-place"
	EvictionRisk = "eviction"
)
