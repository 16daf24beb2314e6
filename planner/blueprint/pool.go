package blueprint

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

var (
	// nodeSupport holds the objects without which a machine cannot join and be Ready.
	nodeSupport = schemas.Group("node-support")
	// pools holds each pool's readiness.
	pools = schemas.Group("pools")
)

// nodePool adds a pool. Its machines start alongside the control plane, and keep trying to join.
func (b *builder) nodePool(pool spec.NodePool) {
	template := b.add(pool.Block, pool.Label, pool.Key, kinds.InstanceTemplate{
		NamePrefix: pool.Name, Machine: b.node(pool.Machine, b.workerAccount, b.boot.Worker(pool), b.workerTag()),
	})
	zones := slices.Sorted(slices.Values(pool.Zones))
	var groups []string
	for i, zone := range zones {
		share := func(total int64) int64 { return (total + int64(len(zones)-1-i)) / int64(len(zones)) }
		group := kinds.ManagedGroup{
			Name: pool.Name, Zone: zone, BaseInstanceName: pool.Name, Subnetwork: b.subnetwork.id(),
			Template: template.id(), Size: share(pool.Size),
		}
		if bounds := pool.Autoscaling; bounds != nil {
			group.Autoscaled, group.MinSize, group.MaxSize = true, share(bounds.Min), share(bounds.Max)
		}
		key := strings.TrimPrefix(pool.Key+"/"+zone, "/")
		groups = append(groups, b.add(pool.Block, pool.Label, key, group).after(b.router.Address).id())
	}
	ready := b.add(pool.Block, pool.Label, pool.Key, kinds.NodePool{
		Name: pool.Name, Groups: groups, Template: template.id(), Size: pool.Size,
	}).after(ControlPlane, nodeSupport).in(pools)
	ready.Naming.Tag = pool.Tag
	ready.Notes = map[string]string{
		"template": "running machines are not replaced: they keep the old template, and only new ones get this",
	}
}

// maxNodes is how large the cluster may grow.
func (b *builder) maxNodes() int {
	total := int64(b.ControlPlane.Replicas)
	for _, pool := range b.NodePools {
		total += pool.Size
		if pool.Autoscaling != nil {
			total += pool.Autoscaling.Max - pool.Size
		}
	}
	return int(total)
}
