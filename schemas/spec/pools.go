package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
)

const maxPoolName, maxPerZone = 54, 1000

// NodePool is a set of like workers.
type NodePool struct {
	Block
	Machine
	Node        Node   // with what it inherits from the nodes block
	Name        string // of its groups, and the start of its machines' names
	Zones       []string
	Size        int64 // the total; with Autoscaling, its Min
	Autoscaling *Autoscaling
	// Labels and Taints are on the Nodes. They include those that follow from Accelerator and Spot.
	Labels      map[string]string
	Taints      []Taint
	KubeEnv     map[string]string // late values
	Accelerator *Accelerator
	Spot        bool
	LocalSSDs   int64
	// Autohealing is how long a new machine has before a silent kubelet gets it made again; 0 for never.
	Autohealing time.Duration
	Rollout     Rollout
	// KubernetesVersion is the cluster's, or an older one.
	KubernetesVersion string
}

// Autoscaling bounds a pool's total size.
type Autoscaling struct{ Min, Max int64 }

// Taint is a Kubernetes taint.
type Taint struct{ Key, Value, Effect string }

func nodePoolSchema() *schema {
	count := between(0, 1_000_000)
	return &schema{
		name: "node_pool", labelled: true, forEach: true, dependsOn: true, derived: []string{"tag"},
		build: (*loader).buildNodePool, doc: "a set of like workers. It needs `control_plane`, and exactly one of `size` and `autoscaling`, and has at most 1,000 machines in each zone. " +
			"Its maps and objects are laid over those of `nodes`, key by key, and its `tags` and `ignore_preflight_errors` are added",
		attributes: machineAttributes("e2-standard-4", 100, nodeAttributes([]attribute{
			{name: "name", typ: cty.String,
				doc: "the name of its groups, and the start of its machines' names, in at most 54 characters; by default `CLUSTER-LABEL`"},
			{name: "size", typ: cty.Number, rule: count, doc: "the number of machines, over all its zones"},
			{name: "zones", typ: textList, rule: zoneName, doc: "its zones; by default the cluster's"},
			{name: "labels", typ: textMap, keys: nodeLabelKey, rule: kubernetesValue, doc: "labels on its Nodes; only those that a kubelet may give itself"},
			{name: "taints", typ: textList, rule: taint, doc: "taints on its Nodes, each `key=value:Effect` or `key:Effect`"},
			{name: "kubernetes_version", typ: cty.String, rule: kubernetesVersion, doc: "an older version than the cluster's, to stay on"},
			{name: "spot", typ: cty.Bool, def: cty.False, doc: "use Spot machines, which Google may stop at any time"},
			{name: "local_ssds", typ: cty.Number, def: cty.Zero, rule: between(0, 32),
				doc: "the local SSDs of each machine, for the kubelet's and containerd's storage"},
			kubeEnv,
		}...)...),
		blocks: []*schema{acceleratorSchema(), autohealingSchema(), rolloutSchema(), {
			name: "autoscaling", single: true,
			doc: "bounds on the pool's total, in the place of a size. It scales nothing without the addon `cluster_autoscaler`, or an autoscaler of your own. " +
				"With your own, give that addon `enabled = false`, and there is no warning",
			attributes: []attribute{
				{name: "min", typ: cty.Number, required: true, rule: count, doc: "the fewest machines"},
				{name: "max", typ: cty.Number, required: true, rule: between(1, 1_000_000), doc: "the most machines"},
			},
		}},
	}
}

func autohealingSchema() *schema {
	return &schema{name: "autohealing", single: true, doc: "have Google make a machine again when its kubelet stops answering", attributes: []attribute{
		{name: "initial_delay", typ: cty.String, def: cty.StringVal("20m"), rule: duration("h, m, s", "1h"), doc: "how long a new machine has to join"},
	}}
}

func (l *loader) buildNodePool(b *body) {
	l.needsControlPlane(b, false)
	pool := NodePool{
		Block: b.Block, Name: l.name(b, maxPoolName), Size: b.number("size"), Zones: l.spec.Cluster.Zones,
		Labels: b.table("labels"), KubeEnv: b.table("kube_env"),
	}
	var tag string
	if pool.Name != "" {
		tag = cmp.Or(b.Kept.Tag, l.generated("pool-"+b.slug()))
		if _, p := googleName(tag); p != nil {
			l.errorf(b.Range, "the pool's network tag %s", p.what).fix("change the label or key: %s", p.fix)
			tag = ""
		} else {
			l.claim(b, b.Range, fmt.Sprintf("the network tag %q", tag), "change one label or key")
		}
	}
	pool.Machine = b.machine(tag)
	if b.set("zones") {
		pool.Zones = l.zones(b, "zones")
	}
	pool.Zones = b.deriveList("zones", pool.Zones)

	most, at := pool.Size, b.at("size")
	switch {
	case b.set("size") && b.set("autoscaling"):
		l.errorf(at, "%s has both size and autoscaling", b.Path()).fix("keep one of the two")
	case !b.set("size") && !b.set("autoscaling"):
		l.errorf(at, "%s has no size", b.Path()).fix("set size, or add an autoscaling block with min and max")
	}
	for _, bounds := range b.nested["autoscaling"] {
		pool.Autoscaling = &Autoscaling{Min: bounds.number("min"), Max: bounds.number("max")}
		pool.Size, most, at = pool.Autoscaling.Min, pool.Autoscaling.Max, bounds.at("max")
		if pool.Size > most && !bounds.failed {
			l.errorf(at, "max %d is less than min %d", most, pool.Size).fix("raise max or lower min")
		}
	}
	if limit := int64(maxPerZone * len(pool.Zones)); limit > 0 && most > limit {
		l.errorf(at, "%d machines are more than %d for each of the pool's zones", most, maxPerZone).fix("add zones, or split the pool")
		pool.Size, pool.Autoscaling = 0, nil // so that the network is not blamed as well
	}
	for _, text := range b.list("taints") {
		t := parseTaint(text)
		if slices.ContainsFunc(pool.Taints, func(other Taint) bool { return other.Key == t.Key && other.Effect == t.Effect }) {
			l.errorf(b.at("taints"), "two taints have the key %s and the effect %s", t.Key, t.Effect).fix("remove one")
		}
		pool.Taints = append(pool.Taints, t)
	}
	l.equip(b, &pool)
	l.poolNode(b, &pool)
	for _, healing := range b.nested["autohealing"] {
		pool.Autohealing = parseDuration(healing.text("initial_delay"))
	}
	l.checkMetadata(b, "kube_env", nil)
	pool.Rollout, pool.KubernetesVersion = l.rollout(b), l.poolVersion(b)
	l.spec.NodePools = append(l.spec.NodePools, pool)
}

// checkAutoscaler cannot see a user's own autoscaler, so it takes a block that turns the addon off as a sign of one.
func (l *loader) checkAutoscaler() {
	if l.nodes["addon.cluster_autoscaler"] != nil || l.HasErrors() {
		return
	}
	if i := slices.IndexFunc(l.spec.NodePools, func(pool NodePool) bool { return pool.Autoscaling != nil }); i >= 0 {
		pool := l.spec.NodePools[i]
		l.warnf(pool.Range, "%s has autoscaling, which scales nothing without an autoscaler", pool.Path()).
			fix(`add addon "cluster_autoscaler" {}; if you run your own, set enabled = false in that block`)
	}
}

const (
	kubernetesWord = `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`
	kubernetesFix  = "use at most 63 letters, digits, -, _ and ., with a letter or digit at each end"
)

var (
	kubernetesValue = matching(`(`+kubernetesWord+`)?`, "a value that Kubernetes accepts", kubernetesFix)
	keyShape        = matching(`(`+dnsName+`/)?`+kubernetesWord, "a key that Kubernetes accepts", kubernetesFix+", after an optional prefix such as example.com/")
	kubeletLabels   = []string{
		"kubernetes.io/hostname", "kubernetes.io/arch", "kubernetes.io/os", "topology.kubernetes.io/zone",
		"topology.kubernetes.io/region", "beta.kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/instance-type",
		"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
	}
)

func kubernetesKey(key string) (string, *problem) {
	if strings.Index(key, "/") > 253 {
		return notA(key, "a key that Kubernetes accepts", "shorten its prefix to 253 characters")
	}
	return keyShape(key)
}

// nodeLabelKey refuses the labels that would stop a kubelet from starting.
func nodeLabelKey(key string) (string, *problem) {
	prefix, _, prefixed := strings.Cut(key, "/")
	under := func(domain string) bool { return prefixed && strings.HasSuffix("."+prefix, "."+domain) }
	allowed := under("node.kubernetes.io") || under("kubelet.kubernetes.io") || slices.Contains(kubeletLabels, key)
	if !allowed && (under("kubernetes.io") || under("k8s.io")) {
		return "", problemf("use a prefix of your own, or node.kubernetes.io/", "a kubelet may not give itself the label %q", key)
	}
	return kubernetesKey(key)
}

func parseTaint(text string) (t Taint) {
	text, t.Effect, _ = strings.Cut(text, ":")
	t.Key, t.Value, _ = strings.Cut(text, "=")
	return t
}

func taint(text string) (string, *problem) {
	t, effects := parseTaint(text), []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}
	if t.Effect == "" {
		return notA(text, "a taint", "write key=value:Effect, as in dedicated=ml:NoSchedule")
	}
	if !slices.Contains(effects, t.Effect) {
		return notA(t.Effect, "an effect", suggest(t.Effect, effects))
	}
	if _, p := kubernetesKey(t.Key); p != nil {
		return "", p
	}
	_, p := kubernetesValue(t.Value)
	return text, p
}
