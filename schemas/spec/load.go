package spec

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// Options say which spec to load, and with what.
type Options struct {
	// Dir is the spec's folder. The relative paths in the spec and in these options start there.
	Dir string
	// Vars are in the order of the command line; a later value wins.
	Vars []Var
	// Saved are values that GivenVariables returned. Vars and Environ win over them, but no file beside the spec does.
	Saved map[string]json.RawMessage
	// Environ gives SLIPWAY_VAR_name, and HOME for a path that starts with ~.
	Environ []string
	// HTTP downloads manifests and charts. With nil, one that is not in the cache is left empty.
	HTTP     *http.Client
	CacheDir string
	// Existing holds the names in state, by Naming.Instance. A moved or imported block keeps its name.
	Existing map[string]schemas.Naming
	// Zones holds the zone of each instance that exists, by its name. One that the spec gives no zone stays there.
	Zones map[string]string
	// Ignored names the preflight checks that only warn.
	Ignored schemas.IgnoredChecks
	// Now decides which versions of Kubernetes have reached their end of life. If it is zero, none has.
	Now time.Time
}

// Var is either NAME=VALUE or a file of values, relative to Dir.
type Var struct{ Assignment, File string }

// Diagnostics are the errors and warnings of a spec.
type Diagnostics struct {
	lang.Diagnostics
	// Read holds the absolute paths of the files that Load read.
	Read []string
	// Runaway says that a chart or a kustomization went past its limits, and runs until the process ends.
	Runaway bool
}

// Load reads a spec. The Spec is nil if there are errors.
func Load(ctx context.Context, options Options) (*Spec, Diagnostics) {
	d, ok := open(ctx, options)
	if !ok {
		return nil, d.diagnostics()
	}
	d.ValidateVariables()
	readStatements(d, d.Root)
	d.EvaluateAll()
	if !d.OverLimit() { // these need every block
		addWantedAddons(d)
		checkStatements(d)
		readProtections(d)
		checkAddressSpace(d)
		checkStorageClass(d)
		checkArchitectures(d)
		sizeControlPlane(d)
		completeBackup(d)
		checkAutoscaler(d)
		checkIdentities(d)
	}
	d.Finish()
	diags := Diagnostics{d.Diagnostics, d.Files.Read(), d.Damage.Runaway}
	if diags.HasErrors() {
		return nil, diags
	}
	spec := d.spec
	spec.Outputs, spec.Formulas, spec.Sensitive = d.Outputs, d.Formulas, d.Sensitive()
	if len(spec.Charts) > 0 {
		spec.draft = d
	}
	sortBlocks(spec.NodePools)
	sortBlocks(spec.Instances)
	sortBlocks(spec.Firewalls)
	sortBlocks(spec.Certificates)
	sortBlocks(spec.Identities)
	sortBlocks(spec.Addons)
	sortBlocks(spec.Manifests)
	return &spec, diags
}

func sortBlocks[T interface{ Target() Target }](list []T) {
	slices.SortFunc(list, func(a, b T) int {
		x, y := a.Target(), b.Target()
		return cmp.Or(cmp.Compare(x.Module, y.Module), cmp.Compare(x.Label, y.Label), cmp.Compare(x.Key, y.Key))
	})
}

// LoadState reads only what locates state: the cluster's name and project, and the state block. Errors elsewhere are
// not reported, and leave the Cluster's other fields empty at worst.
func LoadState(ctx context.Context, options Options) (Cluster, State, Diagnostics) {
	d, ok := open(ctx, options)
	if ok {
		d.Evaluate(d.Node("cluster"), hcl.Range{})
		d.Evaluate(d.Node("state"), hcl.Range{})
	}
	if d.spec.Cluster.Name == "" || d.spec.State.Dir == "" || d.badInputs || mayHideState(d.Damage) || d.OverLimit() {
		d.Finish()
		return Cluster{}, State{}, d.diagnostics()
	}
	d.List = nil
	return d.spec.Cluster, d.spec.State, d.diagnostics()
}

var startsStateOrCluster = regexp.MustCompile(`(?m)^\s*(state|cluster)\s+["\w{]`)

// mayHideState reports whether an error may hide something that would put state elsewhere.
func mayHideState(damage lang.Damage) bool {
	locatesState := func(blockType string) bool {
		return slices.Contains([]string{"cluster", "state", "variable", "locals", schemas.ModuleType}, blockType)
	}
	return damage.UnreadFile || slices.ContainsFunc(damage.UnreadTexts, startsStateOrCluster.MatchString) ||
		slices.ContainsFunc(damage.Ambiguous, locatesState)
}

// GivenVariables returns, as JSON, the variables that got a value from outside the spec. The value is nil for one
// that is sensitive, or comes from a file beside the spec, which may hold secrets and is read again anyway.
// Errors are left for Load to report.
func GivenVariables(ctx context.Context, options Options) map[string]json.RawMessage {
	d, _ := open(ctx, options)
	return d.Inputs.Given()
}
