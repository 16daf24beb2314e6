package addons

import (
	"fmt"
	"strings"
)

// cloudControllerTags are the releases of the cloud controller manager, whose major is the Kubernetes minor.
var cloudControllerTags = map[string]string{"33": "v33.1.1", "34": "v34.2.0", "35": "v35.0.0"}

func cloudControllerManager(m *manifest, c Cluster) {
	const name = "cloud-controller-manager"
	m.fill(map[string]string{
		"name": c.Name, "project": c.Project, "network": c.Network, "subnetwork": c.Subnetwork,
		"node tag": c.NodeTag, "pod range": c.PodCIDR, "tag": cloudControllerTag(c),
	})
	m.rollWith("DaemonSet/"+name, "ConfigMap/"+name)

	roles := []string{"roles/compute.viewer", "roles/compute.loadBalancerAdmin", "roles/compute.securityAdmin"}
	container := m.container("DaemonSet/"+name, name)
	if c.IPAliases {
		addArgs(container, "--allocate-node-cidrs=true", "--cidr-allocator-type=CloudAllocator", "--configure-cloud-routes=false")
	} else {
		// kube-controller-manager hands out the ranges, and the allocator here would stop the program if it were
		// started with nothing to do.
		addArgs(container, "--allocate-node-cidrs=false", "--controllers=*,-node-ipam-controller", "--configure-cloud-routes=true")
		roles = append(roles, "roles/compute.networkAdmin")
	}
	m.ControlPlaneRoles, m.NodesNeedIt = roles, true
}

// cloudControllerTag falls back on the first release of a minor that is not listed.
func cloudControllerTag(c Cluster) string {
	minor, _, _ := strings.Cut(strings.TrimPrefix(c.version(), "v1."), ".")
	if tag, ok := cloudControllerTags[minor]; ok {
		return tag
	}
	return fmt.Sprintf("v%s.0.0", minor)
}
