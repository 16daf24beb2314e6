package kinds

import (
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// The kinds that stand for machines having become a cluster.
var (
	ControlPlaneKind = declare[ControlPlane](schemas.Kind{Type: "kubernetes_control_plane", Provider: Nodes, Awaited: true})
	NodePoolKind     = declare[NodePool](schemas.Kind{
		Type: "kubernetes_node_pool", Provider: Nodes, Awaited: true, CreateFirst: true, DeleteLast: true,
	})
)

// Bootstrappers is the group of a join token, which the cluster lets ask for a node's certificate.
const Bootstrappers = "system:bootstrappers:kubeadm:default-node-token"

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
	// ReaderVersion holds the credential of those who may not read the CA's key.
	ReaderVersion string `json:"reader_version"`
	// Version is that of Kubernetes.
	Version string `json:"version"`
	// etcd knows its members by their addresses, and Services and Nodes keep theirs.
	Subnetwork  string `json:"subnetwork" slipway:"fixed"`
	ServiceCIDR string `json:"service_cidr" slipway:"fixed"`
	PodCIDR     string `json:"pod_cidr" slipway:"fixed"`
	PodRouting  string `json:"pod_routing" slipway:"fixed"`
	// Members are instances. One that is not ready is observed as missing, so that a plan waits for it.
	Members []string `json:"members" slipway:"set"`
}

// ID implements schemas.Config.
func (ControlPlane) ID(string) string { return "control-plane" }

// NodePool is the machines of some managed groups: on one template, joined and Ready. Every machine that goes is
// drained first.
type NodePool struct {
	Name     string   `json:"name" slipway:"replace"`
	Groups   []string `json:"groups" slipway:"set"`
	Template string   `json:"template"`
	Size     int64    `json:"size"` // the least, if it is autoscaled
	// Limits are the most machines that a group may have, by its zone. Without one, any number will do.
	Limits     map[string]int64 `json:"limits"`
	Autoscaled bool             `json:"autoscaled"`
	// A rollout has up to MaxSurge machines more than the pool, and up to MaxUnavailable fewer that serve.
	MaxSurge       int64  `json:"max_surge"`
	MaxUnavailable int64  `json:"max_unavailable"`
	DrainTimeout   string `json:"drain_timeout"` // as time.ParseDuration reads it
	// Renew holds the groups whose machines --replace asks for anew. It is never recorded.
	Renew []string `json:"renew" slipway:"set"`
}

// RenewAttr is the attribute NodePool.Renew.
const RenewAttr = "renew"

// Share returns the part of a pool's total that falls to the ith of its zones, in the order of their names.
func Share(total int64, i, zones int) int64 { return (total + int64(zones-1-i)) / int64(zones) }

// MemberGroup returns the name of the instance group that a member of this name is in, in its zone.
func MemberGroup(member string) string {
	return strings.TrimRight(strings.TrimRight(member, "0123456789"), "-")
}

// ID implements schemas.Config.
func (p NodePool) ID(string) string { return p.Name }

var peersLine = regexp.MustCompile(`(?m)^ETCD_PEERS: .*$`)

// Reboots reports whether a member must boot again to take up new metadata. It need not for other peers, or for SSH keys.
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
