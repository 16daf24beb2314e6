package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/minors"
)

var (
	projectID = matching(`([a-z][-a-z0-9.]*[a-z0-9]:)?[a-z][-a-z0-9]{0,28}[a-z0-9]`, "a project ID",
		"use the ID, such as acme-prod, and not the project's name or number")
	regionName = matching(`[a-z]+(-[a-z]+)+[0-9]+`, "a region", "write it like us-central1")
	zoneName   = matching(`[a-z]+(-[a-z]+)+[0-9]+-[a-z][a-z0-9]*`, "a zone", "write it like us-central1-a")
)

func clusterSchema() *lang.Schema {
	return &lang.Schema{
		Name: "cluster", Labelled: true, Single: true, Shared: true, Derived: []string{"name"},
		Doc: "the cluster's name and place. It is the only required block. " +
			"The name has at most 32 lower-case letters, digits and single hyphens",
		Attributes: []lang.Attribute{
			{Name: "project", Type: cty.String, Rule: projectID,
				Doc: "the ID of the Google Cloud project. It and `region` are required, " +
					"except with `kubeconfig` and no `network`, `firewall` or `instance`"},
			{Name: "region", Type: cty.String, Rule: regionName, Doc: `the region, such as "us-central1"`},
			{Name: "zones", Type: lang.TextList, Rule: zoneName,
				Doc: `zones of the region, such as ["us-central1-a"]. Required once there are machines`},
			{Name: "kubernetes_version", Type: cty.String, Rule: kubernetesVersion,
				Doc: fmt.Sprintf(
					"the version to run, such as `%s`: 1.%d or newer. One that has reached its end of life, "+
						"or is after 1.%d, gets a warning. Required with `control_plane`",
					minors.Newest.Version, minors.Oldest.Number(), minors.Newest.Number())},
			{Name: "kubeconfig", Type: cty.String, Rule: notEmpty,
				Doc: "a file whose current context is a cluster that exists. Excludes `control_plane`. " +
					"It may start with `~`, and lie outside the repository"},
		},
	}
}

func buildCluster(d *draft, b *lang.Block) {
	d.cluster, b.Node.NothingToApply = b, true
	c := &d.spec.Cluster
	*c = Cluster{
		Block: d.origin(b), Project: b.Text("project"), Region: b.Text("region"),
		KubernetesVersion: b.Text("kubernetes_version"), Kubeconfig: readPath(d, b, "kubeconfig"),
	}
	if _, p := upTo(maxClusterName, nameShape)(b.Label); p != nil {
		d.Errorf(b.Range, "the cluster's name: %s", p.What).Fix("%s", p.Fix)
	} else if strings.Contains(b.Label, "--") {
		d.Errorf(b.Range, "the cluster's name holds two hyphens in a row").
			Fix("use one; two mark the names that Slipway generates")
	} else {
		c.Name = b.Label
	}
	b.DeriveText("name", c.Name)
	c.Zones = readZones(d, b, "zones")

	d.spec.Network.Used = !b.Has("kubeconfig") || d.Declares("network", "firewall", "instance")
	if project := b.Expr("project"); project != nil {
		c.ProjectVaries = len(variablesIn(d, b.Node.Scope, project)) > 0
	}
	if c.InGoogle = d.spec.Network.Used; c.InGoogle {
		b.Require("project", "")
		b.Require("region", "")
	}
	if d.Declares("instance") || !b.Has("kubeconfig") && d.Declares("control_plane", "node_pool") {
		b.Require("zones", ", since the spec has machines")
	}
	if plane := d.Node("control_plane"); plane != nil && b.Has("kubeconfig") {
		d.Errorf(b.At("kubeconfig"), "kubeconfig names a cluster that exists, but %s builds one",
			lang.Place(plane.Header)).
			Fix("remove kubeconfig or the control_plane block")
	} else if plane != nil {
		b.Require("kubernetes_version", ", since the spec has a control_plane")
	}
	if !b.Has("kubeconfig") {
		warnOfVersion(d, b)
	}
}

func readPath(d *draft, b *lang.Block, name string) string {
	if b.Text(name) == "" {
		return ""
	}
	path, err := d.Files.Abs(b.Text(name), d.options.Environ)
	if err != nil {
		d.Errorf(b.At(name), "%s: cannot expand ~: %v", name, err).Fix("write the path in full")
		return ""
	}
	return path
}

// readZones checks an attribute's zones against the cluster's region.
func readZones(d *draft, b *lang.Block, name string) []string {
	zones, region := b.Texts(name), d.spec.Cluster.Region
	if b.Has(name) && !b.Invalid(name) && len(zones) == 0 {
		d.Errorf(b.At(name), "%s is empty", name).Fix("name at least one zone, or leave it out")
	}
	for i, zone := range zones {
		at := b.AtIndex(name, i)
		if region != "" && !strings.HasPrefix(zone, region+"-") {
			d.Errorf(at, "the zone %s is outside the region %s", zone, region).
				Fix("use a zone of the region, such as %s-b", region)
		} else if slices.Contains(zones[:i], zone) {
			d.Errorf(at, "the zone %s is listed twice", zone).Fix("remove one")
		}
	}
	return zones
}

var (
	stateBucket = matching(`[a-z0-9][-a-z0-9_.]{1,220}[a-z0-9]`, "a bucket name",
		"write the name alone, such as acme-state, without gs://")
	statePrefix = matching(`[\w-][\w.:=@+-]*(/[\w-][\w.:=@+-]*)*/?`, "a prefix", "write it like clusters/prod")
)

func stateSchema() *lang.Schema {
	return &lang.Schema{
		Name: "state", Private: true, Labelled: true, Single: true, Shared: true,
		Doc: "where state is kept. The label is `local` or `gcs`",
		Attributes: []lang.Attribute{
			{Name: "path", Type: cty.String, Rule: notEmpty,
				Doc: "for `local`, the folder; by default `.slipway/PROJECT/CLUSTER` beside the spec, " +
					"with `_` for no project"},
			{Name: "bucket", Type: cty.String, Rule: stateBucket,
				Doc: "for `gcs`, which requires it, the Cloud Storage bucket"},
			{Name: "prefix", Type: cty.String, Rule: upTo(512, statePrefix),
				Doc: "for `gcs`, the folder in the bucket; by default `PROJECT/CLUSTER`"},
		},
	}
}

// checkBackendSettings reports whether a state block has the attributes of its own backend, and only those.
func checkBackendSettings(b *lang.Block) bool {
	ok := !b.Invalid("bucket", "prefix")
	for _, setting := range [][2]string{{"path", "local"}, {"bucket", "gcs"}, {"prefix", "gcs"}} {
		if name, backend := setting[0], setting[1]; b.Has(name) && b.Label != backend {
			b.Errorf(b.At(name), "state %q has no %s", b.Label, name).Fix("remove it, or use state %q", backend)
			ok = false
		}
	}
	if ok && b.Label == "gcs" && !b.Has("bucket") && !b.Malformed() {
		b.Errorf(b.Range, `state "gcs" needs a bucket`).Fix(`add bucket = "NAME"`)
		return false
	}
	return ok
}

func buildState(d *draft, b *lang.Block) {
	switch c := &d.spec.Cluster; {
	case !checkBackendSettings(b):
	case !d.Evaluate(d.Node("cluster"), b.Range) || c.Name == "" || d.cluster.Invalid("project"):
	case b.Has("path"):
		d.spec.State.Dir = readPath(d, b, "path")
	case !b.Malformed():
		// No project is named _, and some file systems do not allow a colon.
		project := cmp.Or(strings.ReplaceAll(c.Project, ":", "_"), "_")
		d.spec.State.Dir = filepath.Join(d.Files.Dir, ".slipway", project, c.Name)
		if d.spec.State.ByName = !b.Has("prefix"); b.Label == "gcs" {
			d.spec.State.Bucket = b.Text("bucket")
			d.spec.State.Prefix = cmp.Or(strings.TrimSuffix(b.Text("prefix"), "/"), project+"/"+c.Name)
		}
	}
}

// slug is a block's label and key, as they appear in Google's names. Before them come those of the calls that lead to
// it, but for the calls that lead to the cluster block too.
func (c Cluster) slug(t Target) string {
	var words []string
	for _, call := range t.Module.Calls() {
		if !slices.Contains(c.Home.Calls(), call) {
			words = append(words, call.Name, call.Key)
		}
	}
	words = slices.DeleteFunc(append(words, t.Label, t.Key), func(word string) bool { return word == "" })
	return strings.ToLower(strings.ReplaceAll(strings.Join(words, "-"), "_", "-"))
}

// DefaultNaming returns the names that follow from a block's label and key.
func (c Cluster) DefaultNaming(t Target) schemas.Naming {
	naming := schemas.Naming{Instance: t.String(), Name: c.Name + "-" + c.slug(t)}
	if t.Type == "node_pool" {
		naming.Tag = c.Generated("pool-" + c.slug(t))
	}
	return naming
}

// NamedFromElsewhere reports whether a block got its name while the cluster block was in another module.
func (c Cluster) NamedFromElsewhere(naming schemas.Naming) bool {
	block, _ := schemas.ParseAddress(naming.Instance) // one with no label is in no module
	t, name := Target{block.Type, block.Name, block.Key, block.Module}, naming.Name
	if t.Module == "" || name == c.DefaultNaming(t).Name {
		return false
	}
	homes := []schemas.ModulePath{t.Module}
	for _, call := range t.Module.Calls() {
		homes = append(homes, call.Module)
	}
	return slices.ContainsFunc(homes, func(home schemas.ModulePath) bool {
		c.Home = home
		return name == c.DefaultNaming(t).Name
	})
}

// inProject completes a bare name to the path of that object in the cluster's project.
func (d *draft) inProject(collection, name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return "projects/" + d.spec.Cluster.Project + "/" + collection + "/" + name
}

// readName returns a block's Google name, or "" after an error.
func readName(d *draft, b *lang.Block, most int) string {
	c, name := d.spec.Cluster, b.Text("name")
	if c.Name == "" || b.Invalid("name") {
		return b.DeriveText("name", "")
	}
	if !b.Has("name") {
		name = cmp.Or(d.origin(b).Kept.Name, c.Name+"-"+c.slug(targetOf(b)))
	}
	otherwise := "change the label or key"
	if b.Schema.Attribute("name") != nil {
		otherwise += ", or set name"
	}
	_, p := upTo(most, nameShape)(name)
	switch {
	case p != nil && b.Has("name"):
		d.Errorf(b.At("name"), "name: %s", p.What).Fix("%s", p.Fix)
	case p != nil:
		d.Errorf(b.Range, "the name %s", p.What).Fix("%s: %s", otherwise, p.Fix)
	case strings.HasPrefix(name, c.Generated("")):
		d.Errorf(b.At("name"), "names that start with %s are kept for what Slipway generates", c.Generated("")).
			Fix("use one hyphen after %s", c.Name)
	case d.claim(b, b.At("name"), fmt.Sprintf("the %s name %q", b.Schema.Name, name),
		"give one of them another name: "+otherwise):
		return b.DeriveText("name", name)
	}
	return b.DeriveText("name", "")
}

// requireControlPlane reports a block that needs a control_plane and has none. With orKubeconfig, an existing cluster
// will do too.
func requireControlPlane(d *draft, b *lang.Block, orKubeconfig bool) {
	switch {
	case d.Node("control_plane") != nil || d.Damage.Incomplete:
	case !orKubeconfig:
		d.Errorf(b.Range, "%s needs a control_plane", b.Path()).Fix("add a control_plane block, or remove this one")
	case d.cluster != nil && !d.cluster.Has("kubeconfig"):
		d.Errorf(b.Range, "%s needs a Kubernetes cluster", b.Path()).
			Fix("add a control_plane block, or set kubeconfig in the cluster block")
	}
}
