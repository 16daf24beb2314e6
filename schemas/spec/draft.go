package spec

import (
	"cmp"
	"context"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/lang/source"
	"github.com/slipway-dev/slipway/schemas/manifests"
	"github.com/slipway-dev/slipway/schemas/manifests/repository"
)

// draft is a Spec in the making. It is the lang.Builder of its module.
type draft struct {
	*lang.Module
	statements
	locks
	ctx        context.Context
	options    Options
	downloader manifests.Downloader
	spec       Spec

	cluster, network *lang.Block // nil until they are built
	lifecycles       map[*lang.Node]Lifecycle
	claims           map[string]claim // by a name that only one block may have
	badInputs        bool             // the values given for the variables have an error
}

// open reads a spec's files and variables, and evaluates nothing. It reports false if there is no spec.
func open(ctx context.Context, options Options) (*draft, bool) {
	d := &draft{ctx: ctx, options: options, lifecycles: map[*lang.Node]Lifecycle{}, claims: map[string]claim{}}
	d.statements, d.fetched = newStatements(), map[repository.Source]*manifests.Package{}
	var ok bool
	if d.Module, ok = lang.Open(cmp.Or(options.Dir, "."), language(), d); !ok {
		return d, false
	}
	d.downloader = manifests.Downloader{
		HTTP: options.HTTP, CacheDir: source.Within(d.Files.Dir, options.CacheDir), Environ: options.Environ,
	}
	implyBlocks(d.Module)
	before := len(d.List)
	readInputs(d.Inputs, options)
	d.badInputs = d.List[before:].HasErrors()
	return d, true
}

// implyBlocks declares the blocks that a spec has even if it does not write them.
func implyBlocks(m *lang.Module) {
	if m.Node("cluster") == nil {
		if !m.Damage.Incomplete {
			m.Errorf(hcl.Range{}, "the spec has no cluster block").
				Fix(`add cluster "NAME" { ... } with a project and a region`)
		}
		m.Imply("cluster", "", nil).Fail()
	}
	cluster := m.Node("cluster")
	m.Imply("network", "", cluster)
	m.Imply("state", "local", cluster)
	for _, addon := range addons.All() {
		if addon.Default && m.Node("control_plane") != nil {
			m.Imply("addon", addon.Name, cluster)
		}
	}
}

// readInputs goes from the weakest source to the strongest.
func readInputs(inputs *lang.Inputs, options Options) {
	inputs.ReadSaved(options.Saved)
	inputs.ReadEnviron(options.Environ)
	inputs.ReadAutomaticFiles()
	for _, v := range options.Vars {
		if v.File != "" {
			inputs.ReadFile(v.File, options.Environ)
		} else {
			inputs.Assign(v.Assignment)
		}
	}
}

// Prepare implements lang.Builder.
func (d *draft) Prepare(n *lang.Node) *lang.Schema {
	s := n.Schema
	switch n.Type {
	case "cluster":
	case "state":
		if n.Label != "local" && n.Label != "gcs" {
			d.Errorf(n.Header, "there is no state backend %q", n.Label).Fix(`use state "local" or state "gcs"`)
			return nil
		}
	default:
		d.Evaluate(d.Node("cluster"), n.Header) // the builders read its name, region and version
	}
	if n.Type == "addon" {
		s = addonVariant(n.Label)
	}
	if n.Syntax != nil && makesObjects(s) {
		d.lifecycles[n] = readLifecycle(d, s, n.Syntax.Body)
	}
	return s
}

// Build implements lang.Builder.
func (d *draft) Build(b *lang.Block) { builders[b.Schema.Name](d, b) }

// Begin implements lang.Builder.
func (d *draft) Begin(s *lang.Scope) { readStatements(d, s) }

// claim says which block has taken a name, and where.
type claim struct {
	owner string
	at    hcl.Range
}

// claim takes a name for a block. If another block has it, claim reports the error and returns false.
func (d *draft) claim(b *lang.Block, at hcl.Range, what, fix string) bool {
	first, taken := d.claims[what]
	if taken {
		d.Errorf(at, "%s gives %s, as %s does at %s", b.Address(), what, first.owner, lang.Place(first.at)).
			Fix("%s", fix)
	} else {
		d.claims[what] = claim{b.Address(), at}
	}
	return !taken
}

// failCheck reports the failure of a preflight check that the spec alone decides. An ignored check only warns.
func (d *draft) failCheck(check schemas.Check, at hcl.Range, format string, args ...any) lang.Report {
	report := d.Errorf
	if d.options.Ignored.Has(check) {
		report = d.Warnf
	}
	return report(at, format+" (preflight check %s)", append(args, check)...)
}

func (d *draft) diagnostics() Diagnostics {
	return Diagnostics{Diagnostics: d.Diagnostics, Runaway: d.Damage.Runaway}
}
