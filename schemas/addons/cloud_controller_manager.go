package addons

import (
	"fmt"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/minors"
)

func init() {
	register(Definition{
		Name: "cloud_controller_manager", Doc: "initializes Nodes, and makes routes and load balancers", Default: true,
		imagePrefix: "registry.k8s.io/cloud-provider-gcp/cloud-controller-manager:", complete: cloudControllerManager,
		needs: cloudControllerNeeds,
	})
}

// It keeps the machine's account, since it must run before any pod has a network.
func cloudControllerNeeds(c Cluster, _ Settings) Needs {
	permissions := kinds.Permissions(
		"instances zones subnetworks: get list", "networks: get use updatePolicy", "subnetworks: use",
		"globalOperations regionOperations zoneOperations: get",
		"addresses: create delete get list use createInternal deleteInternal useInternal",
		"firewalls: create delete get update", "forwardingRules: create delete get",
		"healthChecks httpHealthChecks: create delete get update useReadOnly",
		"instanceGroups: create delete get list update use", "regionBackendServices: create delete get update use",
		"targetPools: create delete get use addInstance removeInstance",
	)
	if !c.IPAliases {
		permissions = append(permissions, kinds.Permissions("routes: create delete list")...)
	}
	return Needs{Permissions: permissions, OwnPermissions: kinds.Permissions("instances: use"), NodesWait: true}
}

func cloudControllerManager(m *manifest, c Cluster, _ Settings) {
	const name = "cloud-controller-manager"
	m.fill(map[string]string{
		"name": c.Name, "project": c.Project, "network": c.Network, "subnetwork": c.Subnetwork, "node tag": c.NodeTag,
		"pod range": c.PodCIDR, "tag": minors.Of(c.KubernetesVersion).CloudController,
	})
	configure := func(key, value string) {
		if value != "" {
			m.addText(name, "gce.conf", fmt.Sprintf("%s = %q\n", key, value))
		}
	}
	configure("network-project-id", c.NetworkProject)
	configure("api-endpoint", c.GCEAPIEndpoint)
	for _, feature := range c.GCEAlphaFeatures {
		configure("alpha-features", feature)
	}
	m.restartOnChange("DaemonSet/"+name, "ConfigMap/"+name)

	if c.IPAliases {
		m.addArgs(name, "--allocate-node-cidrs=true", "--cidr-allocator-type=CloudAllocator",
			"--configure-cloud-routes=false")
	} else {
		// kube-controller-manager hands out the ranges, and the allocator here would stop the program if it were
		// started with nothing to do.
		m.addArgs(name, "--allocate-node-cidrs=false", "--controllers=*,-node-ipam-controller",
			"--configure-cloud-routes=true")
	}
}
