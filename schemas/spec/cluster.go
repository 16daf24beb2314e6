package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
)

var (
	projectID  = matching(`([a-z][-a-z0-9.]*[a-z0-9]:)?[a-z][-a-z0-9]{0,28}[a-z0-9]`, "a project ID", "use the ID, such as acme-prod, and not the project's name or number")
	regionName = matching(`[a-z]+(-[a-z]+)+[0-9]+`, "a region", "write it like us-central1")
	zoneName   = matching(`[a-z]+(-[a-z]+)+[0-9]+-[a-z][a-z0-9]*`, "a zone", "write it like us-central1-a")
)

func clusterSchema() *schema {
	return &schema{
		name: "cluster", labelled: true, single: true, derived: []string{"name"}, build: (*loader).buildCluster,
		doc: "the cluster's name and place. It is the only required block. The name has at most 32 lower-case letters, digits and single hyphens",
		attributes: []attribute{
			{name: "project", typ: cty.String, rule: projectID,
				doc: "the ID of the Google Cloud project. It and `region` are required, except with `kubeconfig` and no `network`, `firewall` or `instance`"},
			{name: "region", typ: cty.String, rule: regionName, doc: `the region, such as "us-central1"`},
			{name: "zones", typ: textList, rule: zoneName, doc: `zones of the region, such as ["us-central1-a"]. Required once there are machines`},
			{name: "kubernetes_version", typ: cty.String, rule: kubernetesVersion,
				doc: "the version to run, such as `1.34.3`: 1.33 or newer, and after 1.34 with a warning. Required with `control_plane`"},
			{name: "kubeconfig", typ: cty.String, rule: notEmpty,
				doc: "a file whose current context is a cluster that exists. Excludes `control_plane`. It may start with `~`, and lie outside the repository"},
		},
	}
}

var versionPattern = regexp.MustCompile(`^1\.([1-9]\d{0,3})\.(0|[1-9]\d*)$`)

const oldestMinor, newestMinor = 33, 34

func minorVersion(version string) (minor int) {
	if match := versionPattern.FindStringSubmatch(version); match != nil {
		minor, _ = strconv.Atoi(match[1])
	}
	return minor
}

func kubernetesVersion(text string) (string, *problem) {
	version := strings.TrimPrefix(text, "v")
	switch minor := minorVersion(version); {
	case minor == 0:
		return notA(text, "a Kubernetes version", `write all three numbers, as in "1.34.3"`)
	case minor < oldestMinor:
		return "", problemf(fmt.Sprintf("use 1.%d or newer", oldestMinor), "Kubernetes %s is too old", version)
	}
	return version, nil
}

func (l *loader) buildCluster(b *body) {
	l.cluster = b
	c := &l.spec.Cluster
	*c = Cluster{
		Block: b.Block, Project: b.text("project"), Region: b.text("region"),
		KubernetesVersion: b.text("kubernetes_version"), Kubeconfig: l.path(b, "kubeconfig"),
	}
	if _, p := upTo(maxClusterName, nameShape)(b.Label); p != nil {
		l.errorf(b.Range, "the cluster's name: %s", p.what).fix("%s", p.fix)
	} else if strings.Contains(b.Label, "--") {
		l.errorf(b.Range, "the cluster's name holds two hyphens in a row").fix("use one; two mark the names that Slipway generates")
	} else {
		c.Name = b.Label
	}
	b.derive("name", c.Name)
	c.Zones = l.zones(b, "zones")

	require := func(name, why string) {
		if !b.set(name) {
			l.errorf(b.Range, "cluster needs %s%s", name, why).fix("set %s: %s", name, b.form.schema.attribute(name).doc)
			b.fields[name], b.failed = &field{value: cty.DynamicVal, bad: true}, true
		}
	}
	l.spec.Network.Used = !b.set("kubeconfig") || l.written("network", "firewall", "instance")
	if project := b.form.attrs["project"]; project != nil {
		c.ProjectVaries = len(l.variablesIn(project.Expression, map[string]bool{})) > 0
	}
	if c.InGoogle = l.spec.Network.Used; c.InGoogle {
		require("project", "")
		require("region", "")
	}
	if l.written("instance") || !b.set("kubeconfig") && l.written("control_plane", "node_pool") {
		require("zones", ", since the spec has machines")
	}
	if plane := l.nodes["control_plane"]; plane != nil && b.set("kubeconfig") {
		l.errorf(b.at("kubeconfig"), "kubeconfig names a cluster that exists, but %s builds one", place(plane.header)).
			fix("remove kubeconfig or the control_plane block")
	} else if plane != nil {
		require("kubernetes_version", ", since the spec has a control_plane")
	}
	if minorVersion(c.KubernetesVersion) > newestMinor {
		l.warnf(b.at("kubernetes_version"), "Slipway has not been tested with Kubernetes %s", c.KubernetesVersion).
			fix("use 1.%d or 1.%d, or try this version on a cluster that you can lose", oldestMinor, newestMinor)
	}
}

func (l *loader) path(b *body, name string) string {
	if b.text(name) == "" {
		return ""
	}
	path, err := l.absolute(b.text(name))
	if err != nil {
		l.errorf(b.at(name), "%s: cannot expand ~: %v", name, err).fix("write the path in full")
		return ""
	}
	return path
}

// zones checks an attribute's zones against the cluster's region.
func (l *loader) zones(b *body, name string) []string {
	zones, region := b.list(name), l.spec.Cluster.Region
	if b.set(name) && !b.bad(name) && len(zones) == 0 {
		l.errorf(b.at(name), "%s is empty", name).fix("name at least one zone, or leave it out")
	}
	for i, zone := range zones {
		at := elementRange(b.fields[name].expr, cty.NumberIntVal(int64(i)), b.at(name))
		if region != "" && !strings.HasPrefix(zone, region+"-") {
			l.errorf(at, "the zone %s is outside the region %s", zone, region).fix("use a zone of the region, such as %s-b", region)
		} else if slices.Contains(zones[:i], zone) {
			l.errorf(at, "the zone %s is listed twice", zone).fix("remove one")
		}
	}
	return zones
}

var (
	stateBucket = matching(`[a-z0-9][-a-z0-9_.]{1,220}[a-z0-9]`, "a bucket name", "write the name alone, such as acme-state, without gs://")
	statePrefix = matching(`[\w-][\w.:=@+-]*(/[\w-][\w.:=@+-]*)*/?`, "a prefix", "write it like clusters/prod")
)

func stateSchema() *schema {
	return &schema{
		name: "state", labelled: true, single: true, build: (*loader).buildState, doc: "where state is kept. The label is `local` or `gcs`",
		attributes: []attribute{
			{name: "path", typ: cty.String, rule: notEmpty,
				doc: "for `local`, the folder; by default `.slipway/PROJECT/CLUSTER` beside the spec, with `_` for no project"},
			{name: "bucket", typ: cty.String, rule: stateBucket, doc: "for `gcs`, which requires it, the Cloud Storage bucket"},
			{name: "prefix", typ: cty.String, rule: upTo(512, statePrefix), doc: "for `gcs`, the folder in the bucket; by default `PROJECT/CLUSTER`"},
		},
	}
}

func (l *loader) checkBackend(n *node) bool {
	known := n.label == "local" || n.label == "gcs"
	if !known {
		l.errorf(n.header, "there is no state backend %q", n.label).fix(`use state "local" or state "gcs"`)
	}
	return known
}

// checkBackendSettings reports whether a state block has the attributes of its own backend, and only those.
func (l *loader) checkBackendSettings(b *body) bool {
	ok := !b.bad("bucket", "prefix")
	for _, setting := range [][2]string{{"path", "local"}, {"bucket", "gcs"}, {"prefix", "gcs"}} {
		if name, backend := setting[0], setting[1]; b.set(name) && b.Label != backend {
			l.errorf(b.at(name), "state %q has no %s", b.Label, name).fix("remove it, or use state %q", backend)
			ok = false
		}
	}
	if ok && b.Label == "gcs" && !b.set("bucket") && len(b.form.garbled) == 0 {
		l.errorf(b.Range, `state "gcs" needs a bucket`).fix(`add bucket = "NAME"`)
		return false
	}
	return ok
}

func (l *loader) buildState(b *body) {
	switch c := &l.spec.Cluster; {
	case !l.checkBackendSettings(b):
	case !l.need(l.nodes["cluster"], b.Range) || c.Name == "" || l.cluster.bad("project"):
	case b.set("path"):
		l.spec.State.Dir = l.path(b, "path")
	case len(b.form.garbled) == 0:
		// No project is named _, and a colon cannot be in every system's file names.
		project := cmp.Or(strings.ReplaceAll(c.Project, ":", "_"), "_")
		l.spec.State.Dir = filepath.Join(l.tree.Dir, ".slipway", project, c.Name)
		if l.spec.State.ByName = !b.set("prefix"); b.Label == "gcs" {
			l.spec.State.Bucket = b.text("bucket")
			l.spec.State.Prefix = cmp.Or(strings.TrimSuffix(b.text("prefix"), "/"), project+"/"+c.Name)
		}
	}
}

// claim is a block's hold on a name.
type claim struct {
	owner string
	at    hcl.Range
}

// claim reports a name that another block has.
func (l *loader) claim(b *body, at hcl.Range, what, fix string) bool {
	owner := strings.TrimSuffix(b.Symbol(""), ".")
	first, taken := l.claims[what]
	if taken {
		l.errorf(at, "%s gives %s, as %s does at %s", owner, what, first.owner, place(first.at)).fix("%s", fix)
	} else {
		l.claims[what] = claim{owner, at}
	}
	return !taken
}

// slug is a block's label and key, as they appear in Google's names.
func (b *body) slug() string { return b.Target().slug() }

func (t Target) slug() string {
	slug := t.Label
	if t.Key != "" {
		slug += "-" + t.Key
	}
	return strings.ToLower(strings.ReplaceAll(slug, "_", "-"))
}

// DefaultNaming returns what a block's label calls its objects.
func (c Cluster) DefaultNaming(t Target) schemas.Naming {
	naming := schemas.Naming{Instance: t.String(), Name: c.Name + "-" + t.slug()}
	if t.Type == "node_pool" {
		naming.Tag = c.Generated("pool-" + t.slug())
	}
	return naming
}

// name returns a block's Google name, or "" after an error.
func (l *loader) name(b *body, most int) string {
	c, name := l.spec.Cluster, b.text("name")
	if c.Name == "" || b.bad("name") {
		return b.derive("name", "")
	}
	if !b.set("name") {
		name = cmp.Or(b.Kept.Name, c.Name+"-"+b.slug())
	}
	otherwise := "change the label or key"
	if b.form.schema.attribute("name") != nil {
		otherwise += ", or set name"
	}
	_, p := upTo(most, nameShape)(name)
	switch {
	case p != nil && b.set("name"):
		l.errorf(b.at("name"), "name: %s", p.what).fix("%s", p.fix)
	case p != nil:
		l.errorf(b.Range, "the name %s", p.what).fix("%s: %s", otherwise, p.fix)
	case strings.HasPrefix(name, c.Generated("")):
		l.errorf(b.at("name"), "names that start with %s are kept for what Slipway generates", c.Generated("")).fix("use one hyphen after %s", c.Name)
	case l.claim(b, b.at("name"), fmt.Sprintf("the %s name %q", b.Type, name), "give one of them another name: "+otherwise):
		return b.derive("name", name)
	}
	return b.derive("name", "")
}

// needsControlPlane reports a block that has no cluster to belong to.
func (l *loader) needsControlPlane(b *body, orKubeconfig bool) {
	switch {
	case l.nodes["control_plane"] != nil || l.incomplete:
	case !orKubeconfig:
		l.errorf(b.Range, "%s needs a control_plane", b.Path()).fix("add a control_plane block, or remove this one")
	case l.cluster != nil && !l.cluster.set("kubeconfig"):
		l.errorf(b.Range, "%s needs a Kubernetes cluster", b.Path()).fix("add a control_plane block, or set kubeconfig in the cluster block")
	}
}
