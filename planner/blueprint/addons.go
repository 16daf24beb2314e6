package blueprint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// addonTimeout allows for a first image pull on a new machine.
const addonTimeout = 10 * time.Minute

func (b *builder) needsOf(addon spec.Addon) addons.Needs {
	return addons.Lookup(addon.Label).Needs(b.AddonCluster(), addon.Request)
}

// applyAddonNeeds adds the labels and kube-env variables that addons need to the builder's copy of the control plane
// and the pools.
func (b *builder) applyAddonNeeds() {
	if b.ControlPlane == nil {
		return
	}
	b.ControlPlane, b.NodePools = new(*b.ControlPlane), slices.Clone(b.NodePools)
	for _, addon := range b.Addons {
		needs := b.needsOf(addon)
		b.ControlPlane.KubeEnv = b.extend(b.ControlPlane.Block, addon, b.ControlPlane.KubeEnv, needs.KubeEnv)
		for i := range b.NodePools {
			pool := &b.NodePools[i]
			pool.KubeEnv = b.extend(pool.Block, addon, pool.KubeEnv, needs.KubeEnv)
			pool.Labels = b.extend(pool.Block, addon, pool.Labels, needs.WorkerLabels)
		}
	}
	// A second pass, since PoolEnv describes a pool's labels, and so needs those of all addons.
	for _, addon := range b.Addons {
		if describe := b.needsOf(addon).PoolEnv; describe != nil {
			for i, pool := range b.NodePools {
				b.NodePools[i].KubeEnv = b.extend(pool.Block, addon, pool.KubeEnv, describe(b.addonPool(pool)))
			}
		}
	}
}

// extend returns a block's labels or variables together with an addon's.
func (b *builder) extend(block spec.Block, addon spec.Addon, present, more map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, present)
	for _, key := range slices.Sorted(maps.Keys(more)) {
		if value, taken := present[key]; taken && value != more[key] {
			b.fail(block, block.Path()+" sets "+key+", which "+addon.Path()+" sets too", "remove it from "+block.Path())
		}
		all[key] = more[key]
	}
	return all
}

func (b *builder) addonPool(pool spec.NodePool) addons.Pool {
	out := addons.Pool{
		Autoscaled: pool.Autoscaling != nil, MachineType: pool.MachineType, COS: isCOS(pool.Image),
		Labels: boot.NodeLabels(b.Cluster.Name, pool),
	}
	out.KubeReserved = kubeletAmounts(pool.Node, "kubeReserved", "kube-reserved", "=")
	out.EvictionHard = kubeletAmounts(pool.Node, "evictionHard", "eviction-hard", "<")
	for _, taint := range pool.Taints {
		out.Taints = append(out.Taints, addons.Taint(taint))
	}
	return out
}

// kubeletAmounts reads a kubelet setting such as kubeReserved. It is a map in the kubelet's configuration, or a list of
// pairs in a flag, which wins.
func kubeletAmounts(node spec.Node, field, flag, sign string) map[string]string {
	amounts := map[string]string{}
	if list, set := node.KubeletFlags[flag]; set {
		for pair := range strings.SplitSeq(list, ",") {
			if name, amount, ok := strings.Cut(pair, sign); ok {
				amounts[strings.TrimSpace(name)] = strings.TrimSpace(amount)
			}
		}
		return amounts
	}
	for name, amount := range node.KubeletConfig.Map(field) {
		amounts[name] = fmt.Sprint(amount)
	}
	return amounts
}

// addonCluster returns what addons may know of the cluster. Call it after the machines have been added.
func (b *builder) addonCluster() addons.Cluster {
	c := b.AddonCluster()
	if b.ControlPlane == nil {
		return c
	}
	c.NodeTag, c.DNSAddress, c.InternalEndpoint = b.workerTag(), b.boot.DNSAddress(), "https://"+b.boot.APIAddress
	c.AccountUID, c.VerifyKubelets = b.controlPlaneAccount.attr("uid"), b.boot.VerifyKubelets
	if c.Zone = slices.Min(b.Cluster.Zones); b.identityPool.Resource != nil {
		c.Audience = b.audience()
	}
	for _, resource := range b.resources {
		if resource.Address.Type != kinds.ManagedGroupKind.Type {
			continue
		}
		// A pool whose max is less than its number of zones has groups that stay empty.
		group, err := schemas.Decode[kinds.ManagedGroup](resource.Attrs)
		if err == nil && group.Autoscaled && group.MaxSize > 0 {
			c.Autoscaled = append(c.Autoscaled,
				addons.Group{Name: group.Name, Zone: group.Zone, Min: group.MinSize, Max: group.MaxSize})
		}
	}
	return c
}

func (s *objectSet) addons() {
	cluster := s.addonCluster()
	for _, addon := range s.Addons {
		needs := s.needsOf(addon)
		s.addonGrants(addon, needs)
		s.addonRule(addon.Block, needs.Ports)
		manifests, diags := addons.Lookup(addon.Label).Objects(cluster, addon.Request, s.Formulas)
		s.diags = append(s.diags, diags...)
		for _, manifest := range manifests {
			if manifest.Text("kind") == "CustomResourceDefinition" {
				s.definitions = append(s.definitions, manifest)
			}
		}
		for _, manifest := range manifests {
			object := s.object(addon.Block, manifest, addonTimeout)
			if needs.NodesWait {
				object.in(nodeSupport)
			}
			if addon.EnsureExists {
				object.Ignore, object.CreateOnly = append(object.Ignore, []string{"manifest"}), true
			}
		}
	}
}

func (b *builder) addonRule(block spec.Block, ports []int) {
	if len(ports) == 0 {
		return
	}
	allow := kinds.Traffic{Protocol: "tcp"}
	for _, port := range ports {
		allow.Ports = append(allow.Ports, strconv.Itoa(port))
	}
	machines := []string{b.ControlPlane.Tag, b.workerTag()}
	b.add(block, generatedPrefix+block.Label, "", kinds.Firewall{
		Name: b.generated(block.Label), Description: "The addon " + block.Label + ", between nodes",
		Network:   b.vpc.id(),
		Direction: "INGRESS", Priority: 1000, SourceTags: machines, TargetTags: machines,
		Allow: []kinds.Traffic{allow},
	}).in(tierGroup(block.Path(), "settings"))
}
