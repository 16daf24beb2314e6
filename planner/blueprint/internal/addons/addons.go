// Package addons is the built-in catalogue: it turns the facts of a cluster into an addon's Kubernetes objects.
//
// An addon is a Go file and a YAML file of the same name. The YAML holds what is the same in every cluster. The Go
// file puts the rest into the parsed objects, since a value may hold a placeholder, which YAML text cannot carry.
package addons

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// Cluster is what addons know of their cluster. For a cluster that Slipway did not build, only Name is set.
type Cluster struct {
	Name, Project, Region string
	KubernetesVersion     string // with or without the leading v
	// Network and Subnetwork are names, not paths. NodeTag is the network tag that every node bears.
	Network, Subnetwork, NodeTag     string
	PodCIDR, ServiceCIDR, DNSAddress string
	IPAliases                        bool
	// InternalEndpoint is https://ADDRESS:6443, and may hold a placeholder.
	InternalEndpoint string
	MaxNodes         int
}

// Addon is what one entry of the catalogue asks for.
type Addon struct {
	Objects []map[string]schemas.Value
	// ControlPlaneRoles are the project roles that the control plane's account needs.
	ControlPlaneRoles []string
	// NodesNeedIt says that nodes are not Ready, or not usable, without the addon.
	NodesNeedIt bool
}

// catalogue holds the function that completes each addon's manifest.
var catalogue = map[string]func(*manifest, Cluster){
	"cloud_controller_manager": cloudControllerManager,
	"coredns":                  coreDNS,
	"kube_proxy":               kubeProxy,
	"metrics_server":           metricsServer,
}

// Build returns the addon of that name. It may add to formulas.
func Build(name string, c Cluster, formulas schemas.Formulas) (Addon, error) {
	complete, ok := catalogue[name]
	if !ok {
		return Addon{}, fmt.Errorf("there is no addon %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(catalogue)), ", "))
	}
	m := load(name, formulas)
	complete(m, c)
	if m.err != nil {
		return Addon{}, fmt.Errorf("addon %s: %w", name, m.err)
	}
	return m.Addon, nil
}

// version returns the Kubernetes version as image tags spell it.
func (c Cluster) version() string { return "v" + strings.TrimPrefix(c.KubernetesVersion, "v") }
