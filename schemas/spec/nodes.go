package spec

import (
	"cmp"
	"maps"
	"math/bits"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// Node is the settings that the nodes block gives every machine of the cluster. A pool may override them.
type Node struct {
	// KubeletConfig holds fields of KubeletConfiguration. KubeletFlags override it, and are named without the leading
	// dashes.
	KubeletConfig         schemas.Map
	KubeletFlags          map[string]string
	Metadata              map[string]string
	Tags                  []string
	NoSecureBoot          bool
	ContainerdTasksMax    int64 // 0 for no limit
	IgnorePreflightErrors []string
	GoogleLabels          map[string]string
}

// Nodes is the settings of the cluster's machines. Control-plane machines use its Node unchanged.
type Nodes struct {
	Block
	Node
	IAPSSH bool
	// RegistryMirrors are the URLs to try first, by registry.
	RegistryMirrors map[string]string
	// ArtifactRegistryProjects are those whose private images the machines may pull.
	ArtifactRegistryProjects []string
}

const defaultMaxPods = 110

// MaxPods returns the kubelet's limit on pods: from its flags, its configuration or the default.
func (n Node) MaxPods() int64 {
	flagged, _ := strconv.ParseInt(n.KubeletFlags["max-pods"], 10, 64) // it is checked, or absent
	configured := n.KubeletConfig.Int("maxPods")
	return cmp.Or(flagged, configured, defaultMaxPods)
}

// PodBits is the prefix length of a node's range for pods. The range has twice as many addresses as pods, so a new pod
// seldom gets one that was just freed.
func (n Node) PodBits() int { return 32 - bits.Len64(uint64(max(2*n.MaxPods()-1, 1))) }

// RoutedPodBits is PodBits for pod_routing = "routes", where every node's range has the same size.
func (s *Spec) RoutedPodBits() int {
	size := s.Nodes.PodBits()
	for _, pool := range s.NodePools {
		size = min(size, pool.Node.PodBits())
	}
	return size
}

var (
	metadataName = matching(`[a-zA-Z0-9_-]{1,128}`, "a metadata key", "use at most 128 letters, digits, _ and -")
	iapSSH       = lang.Attribute{
		Name: "iap_ssh", Type: cty.Bool, Default: cty.False,
		Doc: "turn on OS Login, and open port 22 to Identity-Aware Proxy",
	}
)

func bootMetadata(key string) bool {
	return strings.HasPrefix(key, "file-") || strings.HasPrefix(key, "slipway-") || slices.Contains([]string{
		"startup-script", "startup-script-url", "kube-env", "kubeadm-config", "kubelet-config", "cluster-name",
		"cluster-location", "created-by", "instance-template",
	}, key)
}

func preflightCheck(name string) (string, *lang.Problem) {
	if strings.EqualFold(name, "all") {
		return "", lang.Problemf("name each check, as in Swap",
			`kubeadm does not take "all" beside the check that the startup script names`)
	}
	return matching(`[A-Za-z][-\w.]*`, "the name of a check", "write it as kubeadm prints it, as in Swap")(name)
}

// nodeAttributes adds the attributes of a Node to a block's own.
func nodeAttributes(own ...lang.Attribute) []lang.Attribute {
	flagName := matching(`[a-z][-a-z0-9]*`, "a flag's name", `write it without the dashes in front, as in "max-pods"`)
	flagValue := matching(`[^\s"'\\[:cntrl:]]*`, "a value that kubeadm can pass on",
		"leave out spaces, quotes and backslashes, or use kubelet_config")
	typed := slices.SortedFunc(maps.Values(kubeletSettings()), func(a, b lang.Attribute) int {
		return cmp.Compare(a.Name, b.Name)
	})
	return slices.Concat(own, typed, []lang.Attribute{
		{Name: "kubelet_config", Type: lang.Any,
			Doc: "fields of `KubeletConfiguration`, as in `{ kubeReserved = { memory = \"1Gi\" } }`"},
		{Name: "kubelet_flags", Type: lang.TextMap, KeyRule: flagName, Rule: flagValue,
			Doc: "flags of the kubelet without their dashes, as in `{ v = 2 }`. They win over its configuration"},
		{Name: "metadata", Type: lang.TextMap, KeyRule: unreserved(metadataName, bootMetadata),
			Doc: "more instance metadata"},
		{Name: "google_labels", Type: lang.TextMap, KeyRule: labelKey, Rule: labelValue, MaxElements: 30,
			Doc: "up to 30 Google labels on the instances. Keys that start with `slipway-` are reserved"},
		{Name: "tags", Type: lang.TextList, Rule: googleName, MaxElements: 30, Doc: "up to 30 more network tags"},
		{Name: "secure_boot", Type: cty.Bool, Doc: "boot only signed code; on by default, except with GPUs"},
		{Name: "containerd_tasks_max", Type: cty.Number, Rule: between(512, 1<<22),
			Doc: "`TasksMax` of containerd's systemd unit; by default no limit"},
		{Name: "ignore_preflight_errors", Type: lang.TextList, Rule: preflightCheck,
			Doc: "the checks of `kubeadm join` that only warn, by name. Only workers run them"},
	})
}

func mirrorURL(text string) (string, *lang.Problem) {
	if _, p := webURL(text); p != nil {
		return "", p
	}
	text = strings.TrimRight(text, "/")
	if u, _ := url.Parse(text); u.Path != "" && !strings.Contains(u.Path+"/", "/v2/") {
		return notA(text, "the root of a registry's API",
			"leave the path out, or write all of it, as in https://us-docker.pkg.dev/v2/PROJECT/REPOSITORY")
	}
	return matching(`https?://[-\w.:/~]+`, "a mirror's address", "write it like https://mirror.gcr.io")(text)
}

func nodesSchema() *lang.Schema {
	registry := matching(dnsName+`(:\d{1,5})?`, "a registry's host", "write it like docker.io")
	return &lang.Schema{
		Name: "nodes", Single: true, Shared: true,
		Doc: "the settings of every machine of the cluster, the control plane's included. Needs `control_plane`",
		Attributes: nodeAttributes(
			iapSSH,
			lang.Attribute{Name: "registry_mirrors", Type: lang.TextMap, KeyRule: registry, Rule: mirrorURL,
				Doc: "the URL to try first, by registry, as in `{ \"docker.io\" = \"https://mirror.gcr.io\" }`. " +
					"A path must be whole: `/v2/PROJECT/REPOSITORY`"},
			lang.Attribute{
				Name: "artifact_registry_projects", Type: lang.TextList, Rule: projectID,
				Doc: "the projects whose private images may be pulled",
			},
		),
	}
}

func buildNodes(d *draft, b *lang.Block) {
	requireControlPlane(d, b, false)
	nodes := Nodes{
		Block: d.origin(b), Node: readNode(d, b, Node{}), IAPSSH: b.Bool("iap_ssh"),
		RegistryMirrors:          b.Map("registry_mirrors"),
		ArtifactRegistryProjects: distinct(b.Texts("artifact_registry_projects")),
	}
	const controlPlanePods = 16
	if nodes.MaxPods() < controlPlanePods {
		d.Errorf(b.At("max_pods"), "%d pods are too few for a control-plane machine", nodes.MaxPods()).
			Fix("use %d or more here, and set the lower limit in a pool", controlPlanePods)
	}
	checkOSLogin(b, nodes.IAPSSH, nodes.Metadata)
	d.spec.Nodes = nodes
}

func checkOSLogin(b *lang.Block, iap bool, metadata map[string]string) {
	if _, set := metadata[OSLoginKey]; set && iap {
		b.Errorf(b.At("metadata"), "iap_ssh sets the metadata %s", OSLoginKey).Fix("remove that key")
	}
}

// OSLoginKey is the metadata key that makes IAM decide who may log in.
const OSLoginKey = "enable-oslogin"

// readNode lays a block's Node settings over those that it inherits.
func readNode(d *draft, b *lang.Block, base Node) Node {
	n := Node{
		KubeletConfig:         Overlay(base.KubeletConfig, readKubeletConfig(d, b)),
		KubeletFlags:          merged(base.KubeletFlags, readKubeletFlags(d, b)),
		Metadata:              merged(base.Metadata, b.Map("metadata")),
		GoogleLabels:          merged(base.GoogleLabels, b.Map("google_labels")),
		Tags:                  distinct(slices.Concat(base.Tags, b.Texts("tags"))),
		NoSecureBoot:          base.NoSecureBoot,
		ContainerdTasksMax:    cmp.Or(b.Int("containerd_tasks_max"), base.ContainerdTasksMax),
		IgnorePreflightErrors: distinct(slices.Concat(base.IgnorePreflightErrors, b.Texts("ignore_preflight_errors"))),
	}
	if b.Has("secure_boot") {
		n.NoSecureBoot = !b.Bool("secure_boot")
	}
	if b.Map("metadata") != nil {
		checkMetadata(d, b, "metadata", n.Metadata)
	}
	return n
}

// readPoolNode reads a pool's Node, whose defaults depend on the pool's hardware.
func readPoolNode(d *draft, b *lang.Block, pool *NodePool) {
	if nodes := d.Node("nodes"); nodes != nil {
		d.Evaluate(nodes, b.Range)
	}
	base := d.spec.Nodes.Node
	if pool.Spot {
		// Google gives a Spot machine 30 seconds' notice.
		base.KubeletConfig = Overlay(schemas.Map{
			"shutdownGracePeriod": schemas.String("30s"), "shutdownGracePeriodCriticalPods": schemas.String("15s"),
		}, base.KubeletConfig)
	}
	// The GPU driver that a machine builds is not signed. An image may bring one that is.
	base.NoSecureBoot = base.NoSecureBoot || pool.Accelerator != nil
	pool.Node = readNode(d, b, base)
	if pool.Accelerator != nil && b.Bool("secure_boot") && !b.Has("image") {
		d.Errorf(b.At("secure_boot"), "Secure Boot would refuse the GPU driver that the machines build").
			Fix("remove secure_boot, or set image to one that has a signed driver")
	}
	if config := pool.Node.KubeletConfig; pool.Spot && config["shutdownGracePeriodByPodPriority"] != nil {
		delete(config, "shutdownGracePeriod") // the kubelet refuses both ways at once
		delete(config, "shutdownGracePeriodCriticalPods")
	}
	checkOSLogin(b, d.spec.Nodes.IAPSSH, b.Map("metadata"))
}

func merged[V any](under, over map[string]V) map[string]V {
	if len(under)+len(over) == 0 {
		return nil
	}
	out := map[string]V{}
	maps.Copy(out, under)
	maps.Copy(out, over)
	return out
}

// Overlay returns one tree laid over another: objects are merged, and anything else is replaced.
func Overlay(under, over schemas.Map) schemas.Map {
	out := merged(under, over)
	for key, value := range over {
		lower := under.Map(key)
		if upper, ok := value.(schemas.Map); ok && len(lower) > 0 {
			out[key] = Overlay(lower, upper)
		}
	}
	return out
}
