package blueprint

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

const (
	// iapRange is where Identity-Aware Proxy's tunnels come from.
	iapRange    = "35.235.240.0/20"
	kubeletPort = 10250

	blockProjectKeys = "block-project-ssh-keys"
)

// node returns a machine that runs pods.
func (b *builder) node(
	m spec.Machine, n spec.Node, account ref, metadata map[string]string, tags ...string,
) kinds.Machine {
	machine := b.machine(m, slices.Concat(tags, n.Tags)...)
	machine.ServiceAccount, machine.Metadata, machine.SecureBoot = account.attr("email"), metadata, !n.NoSecureBoot
	maps.Copy(metadata, n.Metadata)
	maps.Copy(machine.Labels, n.GoogleLabels)
	// Block the project's SSH keys, since the guest agent gives root to each of them. OS Login turns off all keys in
	// metadata, so it is not the default where the spec asks for such keys.
	metadata[blockProjectKeys] = cmp.Or(metadata[blockProjectKeys], "TRUE")
	if b.Nodes.IAPSSH || metadata["ssh-keys"] == "" && strings.EqualFold(metadata[blockProjectKeys], "true") {
		metadata[spec.OSLoginKey] = cmp.Or(metadata[spec.OSLoginKey], "TRUE")
	}
	// The project's metadata could have Container-Optimized OS update itself. Any image may be derived from that
	// system.
	metadata["cos-update-strategy"] = cmp.Or(metadata["cos-update-strategy"], "update_disabled")
	if b.Network.PodRouting == spec.IPAliases {
		machine.AliasRange, machine.AliasRangeName = "/"+strconv.Itoa(n.PodBits()), b.Network.PodRange
	} else {
		machine.CanIPForward = true
	}
	return machine
}

// nodeRisks returns the risks of each resource that carries a node's kube-env.
func (b *builder) nodeRisks() []schemas.Risk {
	if concealment := b.Network.MetadataConcealment; concealment != spec.ConcealBlock {
		return []schemas.Risk{{Code: "metadata-exposed", Text: `metadata_concealment is "` + string(concealment) +
			`", so any pod can fetch its machine's access token, and with it the secrets that the machine may read`}}
	}
	return nil
}

// nodeGrants adds what the cluster's machines may do outside the cluster.
func (b *builder) nodeGrants() {
	grant := func(block spec.Block, name, project, role string, account ref) ref {
		config := kinds.Grant{On: "projects/" + project, Role: role, Principal: principal(account)}
		return b.add(block, generatedPrefix+name, project+"/"+role, config).in(nodeSupport)
	}
	for _, project := range b.Nodes.ArtifactRegistryProjects {
		grant(b.Nodes.Block, "control_plane_images", project, "roles/artifactregistry.reader", b.controlPlaneAccount)
		grant(b.Nodes.Block, "worker_images", project, "roles/artifactregistry.reader", b.workerAccount)
	}
	// The cloud controller puts a Service's balancer in the host's subnetwork, and its rule in the host's network.
	if host := b.Network.Project; host != b.Cluster.Project {
		grant(b.ControlPlane.Block, "host", host, "roles/compute.networkUser", b.controlPlaneAccount)
		admin := grant(b.ControlPlane.Block, "host", host, "roles/compute.securityAdmin", b.controlPlaneAccount)
		admin.Risks = []schemas.Risk{{
			Code: "host-firewalls",
			Text: "the control plane may change every firewall rule of the host project " + host,
		}}
	}
}

// iapRule adds the firewall rule that lets IAP's SSH tunnels reach the machines that ask for them.
func (b *builder) iapRule() {
	var targets []string
	if b.Nodes.IAPSSH {
		targets = []string{b.ControlPlane.Tag, b.workerTag()}
	}
	for _, instance := range b.Instances {
		if instance.IAPSSH {
			targets = append(targets, instance.Tag)
		}
	}
	if len(targets) > 0 {
		b.add(b.Cluster.Block, generatedPrefix+"iap_ssh", "", kinds.Firewall{
			Name:         b.generated("iap_ssh"),
			Description:  "SSH, from Identity-Aware Proxy",
			Network:      b.vpc.id(),
			Direction:    "INGRESS",
			Priority:     1000,
			SourceRanges: []string{iapRange},
			TargetTags:   targets,
			Allow:        []kinds.Traffic{{Protocol: "tcp", Ports: []string{"22"}}},
		})
	}
}

// kubeletCheck returns the health check that autohealing pools share, and the rule that lets its probes in. It asks
// only for a TLS handshake, which every kubelet that has joined gives, so turning it on replaces no healthy machine.
func (b *builder) kubeletCheck() (check, rule ref) {
	const name = "autohealing"
	if made := b.byAddress[schemas.Address{Type: kinds.HealthCheckKind.Type, Name: name}]; made != nil {
		address := schemas.Address{Type: kinds.FirewallKind.Type, Name: generatedPrefix + name}
		return ref{made}, ref{b.byAddress[address]}
	}
	rule = b.add(b.Cluster.Block, generatedPrefix+name, "", kinds.Firewall{
		Name:         b.generated(name),
		Description:  "The kubelet, from Google's health checks",
		Network:      b.vpc.id(),
		Direction:    "INGRESS",
		Priority:     1000,
		SourceRanges: healthCheckRanges[:2],
		TargetTags:   []string{b.workerTag()},
		Allow:        []kinds.Traffic{{Protocol: "tcp", Ports: []string{strconv.Itoa(kubeletPort)}}},
	})
	return b.add(b.Cluster.Block, name, "", kinds.HealthCheck{
		Name: b.generated(name), Region: b.Cluster.Region, Port: kubeletPort,
		IntervalSeconds: 60, TimeoutSeconds: 10, HealthyThreshold: 1, UnhealthyThreshold: 5,
	}), rule
}
