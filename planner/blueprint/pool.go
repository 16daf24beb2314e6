package blueprint

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

var (
	// nodeSupport is the group of the resources that a machine needs in order to join and become Ready.
	nodeSupport = schemas.Group("node-support")
	// pools is the group of the resources that wait for each pool to be Ready.
	pools = schemas.Group("pools")
)

// nodePool adds a pool. Its machines start alongside the control plane, and keep trying to join.
func (b *builder) nodePool(pool spec.NodePool) {
	machine := b.node(pool.Machine, pool.Node, b.workerAccount, b.boot.WorkerMetadata(pool), b.workerTag())
	machine.Spot, machine.LocalSSDs = pool.Spot, pool.LocalSSDs
	if gpu := pool.Accelerator; gpu != nil {
		machine.GPUType, machine.GPUs = gpu.Type, gpu.Count
		if isCOS(pool.Image) {
			b.notes = append(b.notes, pool.Path()+" gets Google's GPU driver, but no container toolkit from Slipway: "+
				"on Container-Optimized OS, run Google's device plugin and not the addon nvidia_device_plugin")
		}
	}
	template := b.add(pool.Block, pool.Label, pool.Key, kinds.InstanceTemplate{NamePrefix: pool.Name, Machine: machine})
	template.Risks = b.nodeRisks()
	zones := slices.Sorted(slices.Values(pool.Zones))
	var groups []string
	limits := map[string]int64{}
	for i, zone := range zones {
		share := func(total int64) int64 { return kinds.Share(total, i, len(zones)) }
		group := kinds.ManagedGroup{
			Name: pool.Name, Zone: zone, BaseInstanceName: pool.Name, Subnetwork: b.subnetwork.id(),
			Template: template.id(), Size: share(pool.Size),
		}
		if bounds := pool.Autoscaling; bounds != nil {
			group.Autoscaled, group.MinSize, group.MaxSize = true, share(bounds.Min), share(bounds.Max)
		}
		limits[zone] = max(group.Size, group.MaxSize)
		first := []schemas.Address{b.router.Address, ownGrants}
		if b.upgrading() { // a kubelet must not be newer than the API server
			first = append(first, ControlPlane)
		}
		key := strings.TrimPrefix(pool.Key+"/"+zone, "/")
		// A running control plane would refuse the machines of a group that it does not know.
		address := schemas.Address{Type: kinds.ManagedGroupKind.Type, Name: pool.Label, Key: key, Module: pool.Module}
		if b.recorded(ControlPlane) && !b.recorded(address) {
			first = append(first, joinPolicy)
		}
		if pool.Autohealing > 0 {
			check, rule := b.kubeletCheck()
			group.HealthCheck, group.InitialDelaySeconds = check.id(), int64(pool.Autohealing.Seconds())
			first = append(first, rule.Address)
		}
		groups = append(groups, b.add(pool.Block, pool.Label, key, group).after(first...).id())
	}
	isSize := func(ignored spec.IgnoredChange) bool { return slices.Equal(ignored.Path, []string{"size"}) }
	if slices.ContainsFunc(pool.Lifecycle.IgnoreChanges, isSize) {
		limits = nil
	}
	ready := b.add(pool.Block, pool.Label, pool.Key, kinds.NodePool{
		Name:           pool.Name,
		Groups:         groups,
		Template:       template.id(),
		Size:           pool.Size,
		Limits:         limits,
		Autoscaled:     pool.Autoscaling != nil,
		MaxSurge:       pool.Rollout.MaxSurge,
		MaxUnavailable: pool.Rollout.MaxUnavailable,
		DrainTimeout:   pool.Rollout.DrainTimeout.String(),
		NodeSettings: kinds.NodeSettings{
			Labels: boot.NodeLabels(b.Cluster.Name, pool), Taints: boot.NodeTaints(pool),
		},
	}).after(nodeSupport).in(pools)
	ready.Within, ready.Naming.Tag = ControlPlane, pool.Tag
}

func (b *builder) upgrading() bool {
	return slices.ContainsFunc(b.records, func(r schemas.Record) bool {
		return r.Address == ControlPlane && r.Attrs.Text("version") != b.Cluster.KubernetesVersion
	})
}
