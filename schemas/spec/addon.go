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
	"github.com/slipway-dev/slipway/schemas/lang"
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
func addonSchema() *lang.Schema {
	return &lang.Schema{
		Name: "addon", Labelled: true, Shared: true, DependsOn: true, RawBlocks: lifecycleOnly,
		Doc: "an entry of the catalogue, which the label names. Overrides apply in the order `version` or `image`, " +
			"`container`, `tolerations`, `patch`",
		Attributes: []lang.Attribute{
			{Name: "enabled", Type: cty.Bool, Default: cty.True, Doc: "`false` turns off one that is on by default"},
			{Name: "mode", Type: cty.String, Default: cty.StringVal("reconcile"), Rule: addonMode(nil),
				Doc: "`reconcile` undoes edits. `ensure_exists` makes what is missing and changes nothing else, " +
					"not even for a new `version`, and `drift` then reports only a deletion"},
			{Name: "version", Type: cty.String, Rule: addonVersion,
				Doc: "the tag of its own images, sidecars of other projects aside"},
			{Name: "image", Type: cty.String, Rule: addonImage,
				Doc: "its own image, in full. Excludes `version`. `kube_dns` and `calico` have several, " +
					"so use `container` there"},
			{Name: "tolerations", Type: lang.TextList, Rule: taint,
				Doc: "more taints to tolerate, as `key=value:Effect`, or `key:Effect` for any value"},
		},
		Blocks: []*lang.Schema{containerSchema(), patchSchema()},
	}
}

// addonVariant adds one addon's own settings. A misspelt name gets those of the addon that was meant.
func addonVariant(label string) *lang.Schema {
	s := addonSchema()
	def := cmp.Or(addons.Lookup(label), addons.Lookup(lang.Nearest(label, addonNames())))
	if def == nil {
		return s
	}
	s.Doc, s.Attribute("mode").Rule = def.Doc, addonMode(def.Settings)
	for _, setting := range def.Settings {
		s.Attributes = append(s.Attributes, settingAttribute(setting))
	}
	if def.Release != nil {
		s.Attributes = append(s.Attributes,
			lang.Attribute{
				Name: "url", Type: cty.String, Rule: webURL,
				Doc: "where to download its manifest, which is cached; by default that of `version`",
			},
			lang.Attribute{
				Name: "sha256", Type: cty.String, Rule: digest,
				Doc: "the digest of that download; by default that of `version`",
			})
	}
	return s
}

func addonNames() (names []string) {
	for _, def := range addons.All() {
		names = append(names, def.Name)
	}
	return names
}

// addonMode checks mode, and recognises a value that was meant for one of the addon's own settings.
func addonMode(settings []addons.Setting) lang.Rule {
	return func(text string) (string, *lang.Problem) {
		for _, s := range settings {
			if slices.Contains(s.Choices, text) {
				return notA(text, "a way to apply an addon", fmt.Sprintf("write %s = %q", s.Name, text))
			}
		}
		return oneOf("reconcile", ensureExists)(text)
	}
}

func settingAttribute(s addons.Setting) lang.Attribute {
	a := lang.Attribute{Name: s.Name, Doc: s.Doc, Type: cty.String}
	if s.Default != "" {
		a.Default = cty.StringVal(s.Default) // converted like a value that is written
	}
	switch {
	case s.Type == addons.Flag:
		a.Type = cty.Bool
	case s.Type == addons.Count:
		a.Type, a.Rule = cty.Number, between(1, 10_000)
	case s.Type == addons.Duration:
		a.Rule = func(text string) (string, *lang.Problem) {
			if d, err := time.ParseDuration(text); err != nil || d <= 0 {
				return notA(text, "a length of time", `write it like "90s" or "1h30m"`)
			}
			return text, nil
		}
	case s.Choices != nil:
		a.Rule, a.Doc = oneOf(s.Choices...), s.Doc+": `"+strings.Join(s.Choices, "`, `")+"`"
	default:
		a.Rule = matching(s.Pattern, "allowed", "write it like "+s.Example)
	}
	return a
}

func buildAddon(d *draft, b *lang.Block) {
	def := addons.Lookup(b.Label)
	if def == nil {
		if !d.Reject(b.Range, retiredIn(retired.AddonLabels, b.Label)) {
			d.Errorf(b.Range, "there is no addon %q", b.Label).Fix("%s", lang.Suggest(b.Label, addonNames()))
		}
		return
	}
	n := b.Node
	if n.NothingToApply = !b.Bool("enabled") || isReplaced(d, n); n.NothingToApply {
		b.Derive("enabled", cty.False)
		return
	}
	requireControlPlane(d, b, def.Portable)
	addon := Addon{Block: d.origin(b), EnsureExists: b.Text("mode") == ensureExists}
	addon.Settings, addon.Places = addons.Settings{}, map[string]hcl.Range{"": b.Range}
	for _, setting := range def.Settings {
		addon.Settings[setting.Name] = b.Text(setting.Name)
	}
	for _, a := range b.Schema.Attributes {
		if b.Has(a.Name) {
			addon.Places[a.Name] = b.At(a.Name)
		}
	}
	if def.Deprecated != nil {
		if why, fix := def.Deprecated(addon.Settings); why != "" {
			d.Warnf(b.Range, "%s", why).Fix("%s", fix)
		}
	}
	addon.Overrides = readOverrides(b)
	if def.Release != nil && !b.Invalid("version", "url", "sha256") {
		downloadAddon(d, b, def, &addon)
	}
	d.spec.Addons = append(d.spec.Addons, addon)
}

// isReplaced reports whether another addon that is on replaces this one. That is an error if this one has a block.
func isReplaced(d *draft, n *lang.Node) bool {
	for _, def := range addons.All() {
		other := d.Node("addon." + def.Name)
		if def.Replaces != n.Label || other == nil {
			continue
		}
		if !d.Evaluate(other, n.Header) || other.NothingToApply || other.Failed() {
			continue
		}
		if n.Syntax != nil {
			d.Errorf(n.Header, "%s cannot be on beside %s", n.Path, other.Path).Fix("remove one of the two blocks")
		}
		return true
	}
	return false
}

func downloadAddon(d *draft, b *lang.Block, def *addons.Definition, addon *Addon) {
	url, sum := def.Release(addon.Version)
	url, sum = cmp.Or(b.Text("url"), url), cmp.Or(b.Text("sha256"), sum)
	if sum == "" {
		d.Errorf(b.At("version"), "Slipway knows no digest for version %s of %s", addon.Version, b.Path()).
			Fix("read %s, and set sha256 to what sha256sum prints for it", url)
		return
	}
	fix := "check the URL and the connection, or set url to a copy of " + url[strings.LastIndexByte(url, '/')+1:]
	if docs := d.downloader.FromURL(d.ctx, b, url, sum, fix); docs != nil {
		addon.Downloaded, _ = claimObjects(d, b, b.At("url"), docs, "")
	}
}

// addWantedAddons turns on the addons that other blocks need, unless the addon has a block of its own.
func addWantedAddons(d *draft) {
	if d.spec.ControlPlane == nil {
		return
	}
	cluster := d.spec.AddonCluster()
	for _, def := range addons.All() {
		if def.Wanted != nil && def.Wanted(cluster) {
			d.Evaluate(d.Imply("addon", def.Name, d.Node("cluster")), hcl.Range{})
		}
	}
}

// AddonCluster returns the facts about the cluster that addons need, as far as they follow from the spec.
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
	// Google takes only an issuer that has HTTPS.
	c.WorkloadIdentity = cp.AddonIdentity && strings.HasPrefix(cp.TokenIssuer(), "https://")
	c.Network, c.Subnetwork, c.PodCIDR = network.Name, network.Subnetwork, network.PodCIDR.String()
	c.IPAliases, c.ProxiesMetadata = network.PodRouting == IPAliases, network.MetadataConcealment == ConcealProxy
	if network.Project != c.Project {
		c.NetworkProject = network.Project
	}
	for _, prefix := range network.NonMasqueradeCIDRs {
		c.NonMasqueradeCIDRs = append(c.NonMasqueradeCIDRs, prefix.String())
	}
	c.ControlPlaneReplicas, c.MaxNodes = cp.Replicas, cp.Replicas
	for _, pool := range s.NodePools {
		most := pool.Size
		if pool.Autoscaling != nil {
			most = pool.Autoscaling.Max
		}
		c.MaxNodes += int(most)
		c.HasGPUs = c.HasGPUs || pool.Accelerator != nil
	}
	return c
}
