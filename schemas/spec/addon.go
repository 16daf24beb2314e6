package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/spec/internal/retired"
)

// Addon is an entry of the catalogue, named by its Label.
type Addon struct {
	Block
	addons.Request
	// EnsureExists says that an object which exists is never changed.
	EnsureExists bool
}

const ensureExists = "ensure_exists"

// addonSchema holds what every addon takes.
func addonSchema() *schema {
	return &schema{
		name: "addon", labelled: true, dependsOn: true, build: (*loader).buildAddon, variant: addonVariant, doc: "an entry of the catalogue, which the label names. Overrides apply in the order `version` or `image`, `container`, `tolerations`, `patch`",
		attributes: []attribute{
			{name: "enabled", typ: cty.Bool, def: cty.True, doc: "`false` turns off one that is on by default"},
			{
				name: "mode", typ: cty.String, def: cty.StringVal("reconcile"), rule: addonMode(nil),
				doc: "`reconcile` undoes edits. `ensure_exists` makes what is missing and changes nothing else, not even for a new `version`, and `drift` then reports only a deletion",
			},
			{name: "version", typ: cty.String, rule: addonVersion, doc: "the tag of its own images, sidecars of other projects aside"},
			{name: "image", typ: cty.String, rule: addonImage,
				doc: "its own image, in full. Excludes `version`. `kube_dns` and `calico` have several, so use `container` there"},
			{name: "tolerations", typ: textList, rule: taint, doc: "more taints to tolerate, as `key=value:Effect`, or `key:Effect` for any value"},
		},
		blocks: []*schema{containerSchema(), patchSchema()},
	}
}

// addonVariant adds one addon's own settings. A misspelt name gets those of the addon that was meant.
func addonVariant(label string) *schema {
	s := addonSchema()
	d := cmp.Or(addons.Lookup(label), addons.Lookup(nearest(label, addonNames())))
	if d == nil {
		return s
	}
	s.doc, s.attribute("mode").rule = d.Doc, addonMode(d.Settings)
	for _, setting := range d.Settings {
		s.attributes = append(s.attributes, settingAttribute(setting))
	}
	if d.Release != nil {
		s.attributes = append(s.attributes,
			attribute{name: "url", typ: cty.String, rule: webURL, doc: "where to download its manifest, which is cached; by default that of `version`"},
			attribute{name: "sha256", typ: cty.String, rule: digest, doc: "the digest of that download; by default that of `version`"})
	}
	return s
}

func addonNames() (names []string) {
	for _, d := range addons.All() {
		names = append(names, d.Name)
	}
	return names
}

// addonMode also knows a value that was meant for one of the addon's own settings.
func addonMode(settings []addons.Setting) rule {
	return func(text string) (string, *problem) {
		for _, s := range settings {
			if slices.Contains(s.Choices, text) {
				return notA(text, "a way to apply an addon", fmt.Sprintf("write %s = %q", s.Name, text))
			}
		}
		return oneOf("reconcile", ensureExists)(text)
	}
}

func settingAttribute(s addons.Setting) attribute {
	a := attribute{name: s.Name, doc: s.Doc, typ: cty.String}
	if s.Default != "" {
		a.def = cty.StringVal(s.Default) // converted like a value that is written
	}
	switch {
	case s.Type == addons.Flag:
		a.typ = cty.Bool
	case s.Type == addons.Count:
		a.typ, a.rule = cty.Number, between(1, 10_000)
	case s.Type == addons.Duration:
		a.rule = func(text string) (string, *problem) {
			if d, err := time.ParseDuration(text); err != nil || d <= 0 {
				return notA(text, "a length of time", `write it like "90s" or "1h30m"`)
			}
			return text, nil
		}
	case s.Choices != nil:
		a.rule, a.doc = oneOf(s.Choices...), s.Doc+": `"+strings.Join(s.Choices, "`, `")+"`"
	default:
		a.rule = matching(s.Pattern, "allowed", "write it like "+s.Example)
	}
	return a
}

func (l *loader) buildAddon(b *body) {
	d := addons.Lookup(b.Label)
	if d == nil {
		if !l.retired(retired.AddonLabels, b.Label, b.Range) {
			l.errorf(b.Range, "there is no addon %q", b.Label).fix("%s", suggest(b.Label, addonNames()))
		}
		return
	}
	n := l.nodes[b.Path()]
	if n.absent = !b.flag("enabled") || l.replaced(n); n.absent {
		b.derived["enabled"] = cty.False
		return
	}
	l.needsControlPlane(b, d.Portable)
	addon := Addon{Block: b.Block, EnsureExists: b.text("mode") == ensureExists}
	addon.Settings, addon.Places = addons.Settings{}, map[string]hcl.Range{"": b.Range}
	for _, setting := range d.Settings {
		addon.Settings[setting.Name] = b.text(setting.Name)
	}
	for name := range b.fields {
		if b.set(name) {
			addon.Places[name] = b.at(name)
		}
	}
	addon.Overrides = l.overrides(b)
	if d.Release != nil && !b.bad("version", "url", "sha256") {
		l.downloadAddon(b, d, &addon)
	}
	l.spec.Addons = append(l.spec.Addons, addon)
}

// replaced reports whether an addon gives way to another that is on. Only one without a block does so in silence.
func (l *loader) replaced(n *node) bool {
	for _, d := range addons.All() {
		other := l.nodes["addon."+d.Name]
		if d.Replaces != n.label || other == nil || !l.need(other, n.header) || other.absent || other.failed {
			continue
		}
		if n.syntax != nil {
			l.errorf(n.header, "%s cannot be on beside %s", n.path, other.path).fix("remove one of the two blocks")
		}
		return true
	}
	return false
}

func (l *loader) downloadAddon(b *body, d *addons.Definition, addon *Addon) {
	url, sum := d.Release(addon.Version)
	url, sum = cmp.Or(b.text("url"), url), cmp.Or(b.text("sha256"), sum)
	if sum == "" {
		l.errorf(b.at("version"), "Slipway knows no digest for version %s of %s", addon.Version, b.Path()).
			fix("read %s, and set sha256 to what sha256sum prints for it", url)
		return
	}
	docs := l.download(b, url, sum, "check the URL and the connection, or set url to a copy of "+url[strings.LastIndexByte(url, '/')+1:])
	if docs != nil {
		addon.Downloaded, _ = l.objectsOf(b, b.at("url"), docs)
	}
}

// addWantedAddons turns on the addons that other blocks call for, unless a block of their own decides.
func (l *loader) addWantedAddons() {
	if l.spec.ControlPlane == nil {
		return
	}
	cluster := l.spec.AddonCluster()
	for _, d := range addons.All() {
		if path := "addon." + d.Name; d.Wanted != nil && l.nodes[path] == nil && d.Wanted(cluster) {
			l.add(&node{path: path, root: "addon", label: d.Name, header: l.nodes["cluster"].header, schema: blockTypes["addon"]})
			l.need(l.nodes[path], hcl.Range{})
		}
	}
}

// AddonCluster returns as much of what addons know as the spec alone can tell.
func (s *Spec) AddonCluster() addons.Cluster {
	c := addons.Cluster{Name: s.Cluster.Name}
	for _, addon := range s.Addons {
		c.Addons = append(c.Addons, addon.Label)
	}
	cp, network := s.ControlPlane, s.Network
	if cp == nil {
		return c
	}
	c.Project, c.Region, c.KubernetesVersion = s.Cluster.Project, s.Cluster.Region, s.Cluster.KubernetesVersion
	c.ImageRepository, c.GCEAPIEndpoint, c.GCEAlphaFeatures = cp.ImageRepository, cp.GCEAPIEndpoint, cp.GCEAlphaFeatures
	c.Network, c.Subnetwork, c.PodCIDR = network.Name, network.Subnetwork, network.PodCIDR.String()
	c.IPAliases, c.ProxiesMetadata = network.PodRouting == IPAliases, network.MetadataConcealment == ConcealProxy
	if network.Project != c.Project {
		c.NetworkProject = network.Project
	}
	for _, prefix := range network.NonMasqueradeCIDRs {
		c.NonMasqueradeCIDRs = append(c.NonMasqueradeCIDRs, prefix.String())
	}
	c.MinNodes, c.MaxNodes = cp.Replicas, cp.Replicas
	for _, pool := range s.NodePools {
		most := pool.Size
		if pool.Autoscaling != nil {
			most = pool.Autoscaling.Max
		}
		c.MinNodes, c.MaxNodes, c.HasGPUs = c.MinNodes+int(pool.Size), c.MaxNodes+int(most), c.HasGPUs || pool.Accelerator != nil
	}
	return c
}
