package blueprint

import (
	"path"
	"slices"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// joinPolicy is the group of the ConfigMap that tells the approvers which machines may join.
var joinPolicy = schemas.Group("join-policy")

// attestJoins lets the control plane ask Google about the machines that want to join, and decides whether kubelets are
// verified.
func (b *builder) attestJoins() {
	role := b.role(b.ControlPlane.Block, generatedPrefix+"joins", "", kinds.JoinPermissions)
	b.add(b.ControlPlane.Block, generatedPrefix+"joins", "",
		kinds.Grant{Role: role, Principal: principal(b.controlPlaneAccount)}).in(nodeSupport)
	b.boot.VerifyKubelets = b.boot.KubeletsHaveCertificates() && !b.movingToAttestedJoins()
}

// kubeletRisks returns the risk of a spec that keeps kubelets from having certificates of the cluster's CA.
func (b *builder) kubeletRisks() []schemas.Risk {
	if b.boot.KubeletsHaveCertificates() || b.ControlPlane.ExtraFlags.APIServer[boot.KubeletCAFlag] != "" {
		return nil
	}
	return []schemas.Risk{{Code: "kubelet-tls", Text: "verifies no kubelet's serving certificate, since the spec " +
		"turns serverTLSBootstrap off or brings its own: whoever takes a node's address can read exec and logs"}}
}

// joining adds the objects through which machines join.
func (s *objectSet) joining() {
	block := s.ControlPlane.Block
	for _, manifest := range s.boot.Objects() {
		s.object(block, manifest, 0).in(nodeSupport)
	}
	s.object(block, s.boot.Policy(s.policy()), 0).in(nodeSupport).in(joinPolicy)
	token := s.object(block, s.boot.Token(), 0).in(nodeSupport).after(joinPolicy)
	token.Attrs["token_version"] = schemas.String(s.boot.TokenVersion)
	s.keepAutoApproval()
}

func (b *builder) policy() node.JoinPolicy {
	p := node.JoinPolicy{
		Project: b.Cluster.Project, WorkerAccount: b.workerAccount.attr("email"), Groups: []node.Group{},
		ControlPlanePrefix: b.generated("control_plane_"), AutoApproval: b.movingToAttestedJoins(),
		Reserved: []string{b.Network.PodCIDR.String(), b.Network.ServiceCIDR.String()},
	}
	for _, pool := range b.NodePools {
		for _, zone := range slices.Sorted(slices.Values(pool.Zones)) {
			p.Groups = append(p.Groups, node.Group{Name: pool.Name, Zone: zone, NoRenewal: !boot.Renews(pool.Node)})
		}
	}
	for _, id := range b.letGoGroups() {
		// Its settings are no longer known, so it may have either kind of certificate.
		group := node.Group{Name: path.Base(id), Zone: zoneOf(id), NoRenewal: true}
		declared := func(g node.Group) bool { return g.Name == group.Name && g.Zone == group.Zone }
		if !slices.ContainsFunc(p.Groups, declared) {
			p.Groups = append(p.Groups, group)
		}
	}
	// The API servers' certificates have every name and address of the control plane and its balancers.
	for _, resource := range b.resources {
		if address := resource.Address; address.Type == kinds.CertificateKind.Type &&
			address.Name == generatedPrefix+"apiserver" {
			for _, name := range slices.Concat(resource.Attrs.Texts("dns_names"),
				resource.Attrs.Texts("ip_addresses")) {
				if !slices.Contains(p.Reserved, name) {
					p.Reserved = append(p.Reserved, name)
				}
			}
		}
	}
	return p
}

// letGoGroups returns the IDs of the groups that a removed block lets go of, or once did. Their machines go on joining
// and renewing.
func (b *builder) letGoGroups() (ids []string) {
	for _, r := range slices.Concat(b.records, b.letGo) {
		removed := func(target string) bool { return r.Named(target, r.Address) }
		if r.Address.Type == kinds.ManagedGroupKind.Type && (r.LetGo || slices.ContainsFunc(b.Forget, removed)) {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
