package spec

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec/internal/fold"
	"github.com/slipway-dev/slipway/schemas/spec/internal/source"
)

// Options say which spec to load, and with what.
type Options struct {
	// Dir is the spec's folder. The relative paths in the spec and in these options start there.
	Dir string
	// Vars are in the order of the command line; a later value wins.
	Vars []Var
	// Saved are values that Given returned. Vars and Environ win over them, but no file beside the spec does.
	Saved map[string]json.RawMessage
	// Environ gives SLIPWAY_VAR_name, and HOME for a path that starts with ~.
	Environ []string
	// HTTP downloads manifests. With nil, a manifest that is not in the cache is left empty.
	HTTP     *http.Client
	CacheDir string
	// Existing holds the names in state, by Naming.Instance. A moved or imported block keeps its name.
	Existing map[string]schemas.Naming
	// Zones holds the zone of each instance that exists, by its name. One that the spec gives no zone stays there.
	Zones map[string]string
	// Ignored names the preflight checks that only warn.
	Ignored schemas.IgnoredChecks
}

// Var is either NAME=VALUE or a file of values, relative to Dir.
type Var struct{ Assignment, File string }

// loader is one reading of a spec.
type loader struct {
	reporter
	*evaluator
	statements
	tally
	ctx     context.Context
	options Options
	spec    Spec

	nodes  map[string]*node // by path
	order  []*node
	stack  []*node // being evaluated
	inputs map[string]input
	claims map[string]claim // names that only one block may have

	cluster, network *body // nil until they are decoded
	// incomplete says that part of a file was lost, so what seems to be missing may be there.
	incomplete bool
	// inputsLost says the same of a file of variable values.
	inputsLost bool
	// unlocated says that an error leaves the place of state in doubt.
	unlocated bool
	hints     int // spelling hints spent on references
}

// Load reads a spec. The Spec is nil if there are errors.
func Load(ctx context.Context, options Options) (*Spec, Diagnostics) {
	l, ok := newLoader(ctx, options)
	if !ok {
		return nil, l.Diagnostics
	}
	l.checkVariables()
	l.readStatements()
	l.countResources()
	for _, n := range l.order {
		l.need(n, hcl.Range{})
	}
	if !l.refused() {
		l.addWantedAddons()
		l.checkStatements()
		l.readProtections()
		l.checkRoom()
		l.sizeControlPlane()
		l.placeBackups()
		l.checkAutoscaler()
	}
	l.finish()
	if l.Read = l.tree.Read(); l.HasErrors() {
		return nil, l.Diagnostics
	}
	spec := l.spec
	sortBlocks(spec.NodePools)
	sortBlocks(spec.Instances)
	sortBlocks(spec.Firewalls)
	sortBlocks(spec.Certificates)
	sortBlocks(spec.Addons)
	sortBlocks(spec.Manifests)
	return &spec, l.Diagnostics
}

// LoadState reads only what locates state: the cluster's name and project, and the state block. Errors elsewhere are
// not reported, and leave the Cluster's other fields empty at worst.
func LoadState(ctx context.Context, options Options) (Cluster, State, Diagnostics) {
	l, ok := newLoader(ctx, options)
	if ok {
		l.need(l.nodes["cluster"], hcl.Range{})
		l.need(l.nodes["state"], hcl.Range{})
	}
	if !ok || l.unlocated || l.spec.Cluster.Name == "" || l.spec.State.Dir == "" || l.refused() {
		l.finish()
		return Cluster{}, State{}, l.Diagnostics
	}
	l.List = nil
	return l.spec.Cluster, l.spec.State, l.Diagnostics
}

func (b Block) block() Block { return b }

func sortBlocks[T interface{ block() Block }](list []T) {
	slices.SortFunc(list, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.block().Label, b.block().Label), cmp.Compare(a.block().Key, b.block().Key))
	})
}

func newLoader(ctx context.Context, options Options) (*loader, bool) {
	l := &loader{
		reporter: reporter{Diagnostics{files: map[string]string{}}, map[reported]bool{}},
		ctx:      ctx, options: options, spec: Spec{Formulas: schemas.Formulas{}},
		nodes: map[string]*node{}, inputs: map[string]input{}, claims: map[string]claim{},
		tally: tally{expansions: map[*hclsyntax.Attribute]expansion{}},
	}
	dir := cmp.Or(options.Dir, ".")
	tree, err := source.Open(dir)
	l.evaluator = newEvaluator(tree)
	var entries []os.DirEntry
	if err == nil {
		dir = "." // messages name paths from the spec's folder
		l.options.CacheDir = source.Within(tree.Dir, options.CacheDir)
		entries, err = os.ReadDir(tree.Dir)
	}
	if err != nil {
		l.errorf(hcl.Range{}, "cannot read the folder %s: %v", dir, err).fix("name the spec's folder with -C")
		return l, false
	}
	found := false
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".hcl") && name[0] != '.' && !entry.IsDir() {
			found = true
			l.readFile(name)
		}
	}
	if !found {
		l.errorf(hcl.Range{}, "there is no .hcl file in %s", tree.Dir).fix("name the spec's folder with -C, or start one with `slipway init`")
		return l, false
	}
	l.implyBlocks()
	// Formulas are numbered as they are met, so the order of evaluation must not be that of the files.
	slices.SortFunc(l.order, func(a, b *node) int { return cmp.Compare(a.path, b.path) })
	l.readSaved()
	l.readInputs(entries)
	return l, true
}

var (
	locatesState   = regexp.MustCompile(`(?m)^\s*(state|cluster)\s+["\w{]`)
	saysSensitive  = regexp.MustCompile(`\bsensitive\s*[=(]`)
	spacedHeredoc  = regexp.MustCompile(`^<<-?[\w-]+[ \t]+\n`)
	afterEveryLine = hcl.Pos{Line: source.MaxSize, Byte: math.MaxInt}
)

// readFile declares a file's blocks, as far as its first syntax error.
func (l *loader) readFile(name string) {
	text, err := l.tree.Text(name)
	if err != nil {
		l.errorf(hcl.Range{Filename: name, Start: hcl.InitialPos}, "%v", err).fix("save it as UTF-8 text inside the repository")
		l.incomplete, l.unlocated = true, true
		return
	}
	if err := l.syntax.Config(text); err != nil {
		l.tooMuch(name, err)
		l.incomplete, l.unlocated = true, true
		return
	}
	l.files[name] = text
	file, diags := fold.ParseConfig(text, name, hcl.InitialPos)
	top := file.Body.(*hclsyntax.Body)
	sound := len(text)
	for _, diag := range sorted(diags) {
		if diag.Summary == "Attribute redefined" {
			l.adopt(hcl.Diagnostics{diag}, false, "remove one of the two")
			l.unlocated = l.unlocated || slices.ContainsFunc(top.Blocks, func(block *hclsyntax.Block) bool {
				return block.Range().Overlaps(subject(diag)) && slices.Contains([]string{"cluster", "state", "variable", "locals"}, block.Type)
			})
			continue
		}
		fix := "correct the syntax here; the rest of this file is checked after that"
		if spacedHeredoc.MatchString(text[min(subject(diag).Start.Byte, len(text)):]) {
			fix = "remove the space at the end of this line; nothing may follow a heredoc's marker"
		}
		l.adopt(hcl.Diagnostics{diag}, false, fix)
		sound, l.incomplete = subject(diag).Start.Byte, true
		break
	}
	end := hcl.InitialPos
	for _, block := range top.Blocks {
		if block.Range().End.Byte > sound {
			break
		}
		end = block.Range().End
		l.noteSecrets(block, text)
		l.declare(block)
	}
	if lost := text[end.Byte:]; diags.HasErrors() {
		l.unlocated = l.unlocated || locatesState.MatchString(lost)
		if saysSensitive.MatchString(lost) {
			l.hidden = append(l.hidden, hcl.Range{Filename: name, Start: end, End: afterEveryLine})
		}
		if source.MentionsSecret(lost) {
			l.secrets = append(l.secrets, hcl.Range{Filename: name, Start: end, End: afterEveryLine})
		}
	}
	for _, attr := range top.Attributes {
		l.hidden = append(l.hidden, attr.SrcRange) // this may be a file of variable values, secrets among them
		if attr.SrcRange.End.Byte <= sound {
			l.errorf(attr.NameRange, "%s is set outside any block", attr.Name).
				fix("move it into a block; a file of variable values needs a name that does not end in .hcl")
		}
	}
}

// absolute makes a path that the user wrote absolute.
func (l *loader) absolute(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		for _, entry := range slices.Backward(l.options.Environ) {
			if home, ok := strings.CutPrefix(entry, "HOME="); ok && home != "" {
				return filepath.Join(source.Within(l.tree.Dir, home), path[1:]), nil
			}
		}
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	return filepath.Join(l.tree.Dir, path), nil
}

// checkf reports the failure of a preflight check that the spec alone decides.
func (l *loader) checkf(check schemas.Check, at hcl.Range, format string, args ...any) report {
	complain := l.errorf
	if l.options.Ignored.Has(check) {
		complain = l.warnf
	}
	return complain(at, format+" (preflight check %s)", append(args, check)...)
}
