package spec

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/manifests"
	"github.com/slipway-dev/slipway/schemas/manifests/repository"
)

// Chart is a Helm chart whose objects Slipway owns. Spec.Render gives those.
type Chart struct {
	Block
	Release, Namespace string
	// Source has no Repository for a chart in the spec's own.
	Source repository.Source
	// Digest is that of a remote chart, and Locked says that the lock file has it.
	Digest string
	Locked bool
	// Timeout is how long to wait for a hook and, if Wait is set, for each object.
	Timeout time.Duration
	Wait    bool

	block    *lang.Block
	template *manifests.Chart // nil offline, for one that is not in the cache
}

// ID is NAMESPACE/RELEASE.
func (c Chart) ID() string { return c.Namespace + "/" + c.Release }

var (
	namespaceName = upTo(maxName, matching(dnsLabel, "a namespace", "use lower-case letters, digits and hyphens"))
	releaseName   = upTo(53, matching(dnsName, "a release's name", "use lower-case letters, digits and hyphens"))
	chartName     = matching(`[A-Za-z0-9][\w.-]*`, "a chart's name", "write it alone; the rest goes in repository")
	chartVersion  = matching(`v?\d+\.\d+\.\d+([-+][\w.+-]+)?`, "one exact version", `write it like "4.13.3"`)
)

func chartRepository(text string) (string, *lang.Problem) {
	address, err := url.Parse(text)
	switch {
	case err == nil && address.User != nil:
		return "", lang.Problemf("remove them, and set "+repository.LoginVariable(address.Host)+"=USER:PASSWORD",
			"the URL holds credentials")
	case err != nil || address.Host == "" || address.RawQuery != "" ||
		!slices.Contains([]string{"https", "http", "oci"}, address.Scheme):
		return notA(text, "a chart repository", "write it like https://charts.example.com or oci://example.com/charts")
	}
	return strings.TrimRight(text, "/"), nil
}

func chartSchema() *lang.Schema {
	return &lang.Schema{
		Name: "chart", Labelled: true, ForEach: true, DependsOn: true, RawBlocks: lifecycleOnly,
		MayHoldSecret: []string{"values", "for_each"}, NoWait: []string{"release_name"},
		Doc: "the objects of a Helm chart. It takes either `path`, or `repository`, `name` and `version`, " +
			"and needs `control_plane` or `cluster.kubeconfig`",
		Attributes: []lang.Attribute{
			{Name: "path", Type: cty.String, Rule: notEmpty, Doc: "a chart's folder or archive, inside the repository"},
			{Name: "repository", Type: cty.String, Rule: chartRepository,
				Doc: "a chart repository's URL, or `oci://` and a registry's path without the chart's name"},
			{Name: "name", Type: cty.String, Rule: chartName, Doc: "the chart's name there"},
			{Name: "version", Type: cty.String, Rule: chartVersion, Doc: "its exact version"},
			{Name: "release_name", Type: cty.String, Rule: releaseName,
				Doc: "by default the label, and after it the key of `for_each`"},
			{Name: "namespace", Type: cty.String, Default: cty.StringVal("default"), Rule: namespaceName,
				Doc: "the release's namespace"},
			{Name: "create_namespace", Type: cty.Bool, Default: cty.False,
				Doc: "make the namespace if there is none. As with Helm, it stays when the chart goes"},
			{Name: "namespace_labels", Type: lang.TextMap,
				Doc: "the labels of that namespace, such as `pod-security.kubernetes.io/enforce`"},
			{Name: "values_files", Type: lang.TextList, Rule: notEmpty, Doc: "YAML files of values; a later one wins"},
			{Name: "values", Type: lang.Any,
				Doc: "values that win over those: an object, YAML text, or a list of either. " +
					"`null` removes a default. They may be late or sensitive"},
			{Name: "skip_crds", Type: cty.Bool, Default: cty.False, Doc: "leave out what is in the folders `crds`"},
			{Name: "api_versions", Type: lang.TextList, Rule: notEmpty,
				Doc: "more entries of `.Capabilities.APIVersions`, for APIs that the spec does not define"},
			{Name: "wait", Type: cty.Bool, Default: cty.True, Doc: "wait for each object to be ready"},
			{Name: "timeout", Type: cty.String, Default: cty.StringVal("5m"), Rule: duration("h, m, s", "24h"),
				Doc: "how long to wait for each object and each hook, in `h`, `m` and `s`; at most 24 hours"},
		},
	}
}

func buildChart(d *draft, b *lang.Block) {
	requireControlPlane(d, b, true)
	c := Chart{
		Block: d.origin(b), Namespace: b.Text("namespace"), block: b,
		Timeout: parseDuration(b.Text("timeout")), Wait: b.Bool("wait"),
	}
	c.Release = b.DeriveText("release_name", readReleaseName(d, b, c))
	if b.Has("namespace_labels") && !b.Bool("create_namespace") && !b.Invalid("create_namespace") {
		d.Errorf(b.At("namespace_labels"), "namespace_labels has no namespace to label").
			Fix("set create_namespace = true")
	}
	if files := readChartSource(d, b, &c); files != nil && !b.Failed {
		c.Source.Name, c.Source.Version = cmp.Or(c.Source.Name, files.Name), cmp.Or(c.Source.Version, files.Version)
		c.Digest, c.template = files.Digest, manifests.NewChart(b, files, c.Release, c.Namespace)
	}
	d.spec.Charts = append(d.spec.Charts, c)
}

// readReleaseName returns "" after an error. Most charts put the name into their objects' names and selectors, so a
// block that is moved or imported keeps it.
func readReleaseName(d *draft, b *lang.Block, c Chart) string {
	if b.Invalid("release_name", "namespace") {
		return ""
	}
	own := Cluster{}.slug(Target{Label: b.Label, Key: b.Key})
	c.Release = cmp.Or(b.Text("release_name"), c.Kept.Name, own)
	switch _, p := releaseName(c.Release); {
	case p != nil:
		d.Errorf(b.Range, "the release's name %s", p.What).Fix("change the label, or set release_name: %s", p.Fix)
	case len(c.Imports) > 0 && c.Imports[0] != c.ID():
		d.Errorf(b.Range, "the import names %s, but %s describes the release %s", c.Imports[0], b.Address(), c.ID()).
			Fix("write the id as NAMESPACE/RELEASE, and give the block that namespace")
	case d.claim(b, b.Range, "the release "+c.ID(), "give one of them another namespace or release_name"):
		return c.Release
	}
	return ""
}

// readChartSource returns nil after an error, and offline for a chart that is not in the cache.
func readChartSource(d *draft, b *lang.Block, c *Chart) *manifests.Package {
	remote := slices.DeleteFunc([]string{"repository", "name", "version"}, func(name string) bool {
		return !b.Has(name)
	})
	switch {
	case b.Has("path") && len(remote) > 0:
		d.Errorf(b.At(remote[0]), "%s has both path and %s", b.Path(), remote[0]).
			Fix("keep either path, or repository, name and version")
	case b.Has("path"):
		if !b.Invalid("path") {
			return manifests.LocalChart(b, "path")
		}
	case len(remote) == 0 && !b.Malformed():
		d.Errorf(b.Range, "%s names no chart", b.Path()).Fix("set path, or repository, name and version")
	default:
		for _, name := range []string{"repository", "name", "version"} {
			b.Require(name, "")
		}
		if !b.Invalid("repository", "name", "version") {
			c.Source = repository.Source{
				Repository: b.Text("repository"), Name: b.Text("name"), Version: b.Text("version"),
			}
			return fetchChart(d, b, c)
		}
	}
	return nil
}

// Release is a chart with its objects.
type Release struct {
	Chart
	// Objects are as a Manifest's, after those in First: the namespace, the folders crds, and the generated values.
	First, Objects []ChartObject
	// Install and Upgrade each hold every hook, as that event renders it.
	Install, Upgrade []schemas.Map
	// Installing says that state lacks the release, and Settles that its objects change once it is installed.
	Installing, Settles bool
	// HelmSecrets are those of the release that is adopted.
	HelmSecrets []string
}

// ChartObject is one of a chart's objects.
type ChartObject struct {
	Fields schemas.Map
	Source string
	// Keep says that it outlives the chart, and Adopt that it is taken over if it exists.
	Keep, Adopt bool
	// Risk, if set, is what a reviewer should know when it changes.
	Risk string
}
