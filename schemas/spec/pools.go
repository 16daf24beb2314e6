package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
)

const maxPoolName, maxPerZone = 54, 1000

// NodePool is a set of identical workers.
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
	// Autohealing is how long a new machine's kubelet has to answer before Google recreates the machine; 0 for never.
	Autohealing time.Duration
	Rollout     Rollout
	// KubernetesVersion is the cluster's, or an older one.
	KubernetesVersion string
}

// Autoscaling bounds a pool's total size.
type Autoscaling struct{ Min, Max int64 }

// Taint is a Kubernetes taint.
type Taint struct{ Key, Value, Effect string }

func nodePoolSchema() *lang.Schema {
	count := between(0, 1_000_000)
	return &lang.Schema{
		Name: "node_pool", Labelled: true, ForEach: true, DependsOn: true, RawBlocks: lifecycleOnly,
		Derived: tagOnly, NoWait: tagOnly,
		Doc: "a set of like workers. It needs `control_plane`, and exactly one of `size` and `autoscaling`, " +
			"and has at most 1,000 machines in each zone. " +
			"Its maps and objects are laid over those of `nodes`, key by key, " +
			"and its `tags` and `ignore_preflight_errors` are added",
		Attributes: machineAttributes("e2-standard-4", 100, nodeAttributes([]lang.Attribute{
			{Name: "name", Type: cty.String,
				Doc: "the name of its groups, and the start of its machines' names, in at most 54 characters; " +
					"by default `CLUSTER-LABEL`"},
			{Name: "size", Type: cty.Number, Rule: count, Doc: "the number of machines, over all its zones"},
			{Name: "zones", Type: lang.TextList, Rule: zoneName, Doc: "its zones; by default the cluster's"},
			{Name: "labels", Type: lang.TextMap, KeyRule: nodeLabelKey, Rule: kubernetesValue,
				Doc: "labels on its Nodes; only those that a kubelet may give itself"},
			{Name: "taints", Type: lang.TextList, Rule: taint,
				Doc: "taints on its Nodes, each `key=value:Effect` or `key:Effect`"},
			{Name: "kubernetes_version", Type: cty.String, Rule: kubernetesVersion,
				Doc: "an older version than the cluster's, to stay on"},
			{Name: "spot", Type: cty.Bool, Default: cty.False,
				Doc: "use Spot machines, which Google may stop at any time"},
			{Name: "local_ssds", Type: cty.Number, Default: cty.Zero, Rule: between(0, 32),
				Doc: "the local SSDs of each machine, for the kubelet's and containerd's storage"},
			kubeEnv,
		}...)...),
		Blocks: []*lang.Schema{acceleratorSchema(), autohealingSchema(), rolloutSchema(), {
			Name: "autoscaling", Single: true,
			Doc: "bounds on the pool's total, in the place of a size. " +
				"It scales nothing without the addon `cluster_autoscaler`, or an autoscaler of your own. " +
				"With your own, give that addon `enabled = false`, and there is no warning",
			Attributes: []lang.Attribute{
				{Name: "min", Type: cty.Number, Required: true, Rule: count, Doc: "the fewest machines"},
				{Name: "max", Type: cty.Number, Required: true, Rule: between(1, 1_000_000), Doc: "the most machines"},
			},
		}},
	}
}

func autohealingSchema() *lang.Schema {
	return &lang.Schema{
		Name: "autohealing", Single: true, Doc: "have Google make a machine again when its kubelet stops answering",
		Attributes: []lang.Attribute{
			{Name: "initial_delay", Type: cty.String, Default: cty.StringVal("20m"), Rule: duration("h, m, s", "1h"),
				Doc: "how long a new machine has to join"},
		},
	}
}

func buildNodePool(d *draft, b *lang.Block) {
	requireControlPlane(d, b, false)
	pool := NodePool{
		Block: d.origin(b), Name: readName(d, b, maxPoolName), Size: b.Int("size"), Zones: d.spec.Cluster.Zones,
		Labels: b.Map("labels"), KubeEnv: b.Map("kube_env"),
	}
	var tag string
	if pool.Name != "" {
		tag = cmp.Or(d.origin(b).Kept.Tag, d.generated("pool-"+d.spec.Cluster.slug(targetOf(b))))
		if _, p := googleName(tag); p != nil {
			d.Errorf(b.Range, "the pool's network tag %s", p.What).Fix("change the label or key: %s", p.Fix)
			tag = ""
		} else {
			d.claim(b, b.Range, fmt.Sprintf("the network tag %q", tag), "change one label or key")
		}
	}
	pool.Machine = readMachine(d, b, tag)
	if b.Has("zones") {
		pool.Zones = readZones(d, b, "zones")
	}
	pool.Zones = b.DeriveTexts("zones", pool.Zones)

	most, at := pool.Size, b.At("size")
	switch {
	case b.Has("size") && b.Has("autoscaling"):
		d.Errorf(at, "%s has both size and autoscaling", b.Path()).Fix("keep one of the two")
	case !b.Has("size") && !b.Has("autoscaling"):
		d.Errorf(at, "%s has no size", b.Path()).Fix("set size, or add an autoscaling block with min and max")
	}
	for _, bounds := range b.Nested("autoscaling") {
		pool.Autoscaling = &Autoscaling{Min: bounds.Int("min"), Max: bounds.Int("max")}
		pool.Size, most, at = pool.Autoscaling.Min, pool.Autoscaling.Max, bounds.At("max")
		if pool.Size > most && !bounds.Failed {
			d.Errorf(at, "max %d is less than min %d", most, pool.Size).Fix("raise max or lower min")
		}
	}
	if limit := int64(maxPerZone * len(pool.Zones)); limit > 0 && most > limit {
		d.Errorf(at, "%d machines are more than %d for each of the pool's zones", most, maxPerZone).
			Fix("add zones, or split the pool")
		pool.Size, pool.Autoscaling = 0, nil // so that the network's ranges get no error too
	}
	for _, text := range b.Texts("taints") {
		t := parseTaint(text)
		clashes := func(other Taint) bool { return other.Key == t.Key && other.Effect == t.Effect }
		if slices.ContainsFunc(pool.Taints, clashes) {
			d.Errorf(b.At("taints"), "two taints have the key %s and the effect %s", t.Key, t.Effect).Fix("remove one")
		}
		pool.Taints = append(pool.Taints, t)
	}
	readHardware(b, &pool)
	readPoolNode(d, b, &pool)
	for _, healing := range b.Nested("autohealing") {
		pool.Autohealing = parseDuration(healing.Text("initial_delay"))
	}
	checkMetadata(d, b, "kube_env", nil)
	pool.Rollout, pool.KubernetesVersion = readRollout(b), readPoolVersion(d, b)
	d.spec.NodePools = append(d.spec.NodePools, pool)
}

// checkAutoscaler warns of autoscaling with no autoscaler. A block that turns the addon off counts as a sign that the
// user runs their own.
func checkAutoscaler(d *draft) {
	if d.Node("addon.cluster_autoscaler") != nil || d.HasErrors() {
		return
	}
	if i := slices.IndexFunc(d.spec.NodePools, func(pool NodePool) bool { return pool.Autoscaling != nil }); i >= 0 {
		pool := d.spec.NodePools[i]
		d.Warnf(pool.Range, "%s has autoscaling, which scales nothing without an autoscaler", pool.Path()).
			Fix(`add addon "cluster_autoscaler" {}; if you run your own, set enabled = false in that block`)
	}
}

const (
	kubernetesWord = `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`
	kubernetesFix  = "use at most 63 letters, digits, -, _ and ., with a letter or digit at each end"
)

var (
	kubernetesValue = matching(`(`+kubernetesWord+`)?`, "a value that Kubernetes accepts", kubernetesFix)
	keyShape        = matching(`(`+dnsName+`/)?`+kubernetesWord, "a key that Kubernetes accepts",
		kubernetesFix+", after an optional prefix such as example.com/")
	kubeletLabels = []string{
		"kubernetes.io/hostname", "kubernetes.io/arch", "kubernetes.io/os", "topology.kubernetes.io/zone",
		"topology.kubernetes.io/region", "beta.kubernetes.io/arch", "beta.kubernetes.io/os",
		"beta.kubernetes.io/instance-type",
		"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
	}
)

func kubernetesKey(key string) (string, *lang.Problem) {
	if strings.Index(key, "/") > 253 {
		return notA(key, "a key that Kubernetes accepts", "shorten its prefix to 253 characters")
	}
	return keyShape(key)
}

// nodeLabelKey refuses the labels that would stop a kubelet from starting.
func nodeLabelKey(key string) (string, *lang.Problem) {
	prefix, _, prefixed := strings.Cut(key, "/")
	under := func(domain string) bool { return prefixed && strings.HasSuffix("."+prefix, "."+domain) }
	allowed := under("node.kubernetes.io") || under("kubelet.kubernetes.io") || slices.Contains(kubeletLabels, key)
	if !allowed && (under("kubernetes.io") || under("k8s.io")) {
		return "", lang.Problemf("use a prefix of your own, or node.kubernetes.io/",
			"a kubelet may not give itself the label %q", key)
	}
	return kubernetesKey(key)
}

func parseTaint(text string) (t Taint) {
	text, t.Effect, _ = strings.Cut(text, ":")
	t.Key, t.Value, _ = strings.Cut(text, "=")
	return t
}

func taint(text string) (string, *lang.Problem) {
	t, effects := parseTaint(text), []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}
	if t.Effect == "" {
		return notA(text, "a taint", "write key=value:Effect, as in dedicated=ml:NoSchedule")
	}
	if !slices.Contains(effects, t.Effect) {
		return notA(t.Effect, "an effect", lang.Suggest(t.Effect, effects))
	}
	if _, p := kubernetesKey(t.Key); p != nil {
		return "", p
	}
	_, p := kubernetesValue(t.Value)
	return text, p
}
