package lang

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// Builder turns the blocks of a Language into the caller's own types.
type Builder interface {
	// Prepare runs once for each block, before any of it is evaluated. It returns the schema to check the block
	// against, which is usually n.Schema, or nil to skip the block.
	Prepare(n *Node) *Schema
	// Build runs for each key of for_each, or once without it. It gets blocks that have errors too, so that one run
	// reports every error.
	Build(b *Block)
	// Begin runs for each instance of a module, before any of it is evaluated.
	Begin(s *Scope)
}

// Module is a root folder of HCL files, with the modules that it calls. Only one goroutine may use it, but after Finish
// any may compute its Formulas.
type Module struct {
	Reporter
	Files *source.Tree
	// Inputs are the values given for the variables. Set them before anything is evaluated.
	Inputs *Inputs
	Root   *Scope
	Damage Damage
	// Outputs and Formulas grow as blocks are evaluated.
	Outputs  []schemas.Output
	Formulas schemas.Formulas

	language *Language
	builder  Builder
	schemas  map[string]*Schema // by type, with module, variable and output
	roots    []string           // the names that a reference may start with

	nodes map[string]*Node // by path
	// order is sorted by path. Formulas are numbered as they are met, so it must not depend on the order in the files.
	order []*Node
	stack []*Node // being evaluated
	scope *Scope  // in which names are looked up
	// declared holds the types of the written blocks.
	declared map[string]bool

	base       *evalContext
	trials     map[string]*evalContext // with sample values, by their symbols
	expansions map[*hclsyntax.Attribute]expansion
	used       tally
}

// Damage says what errors have hidden of a module's files.
type Damage struct {
	// Incomplete says that a declaration may be lost, so a name that seems undeclared is not reported.
	Incomplete bool
	// UnreadFile says that a whole file is lost.
	UnreadFile bool
	// Unexpanded says that the instances of some module are unknown.
	Unexpanded bool
	// Runaway says that a Builder has given up on work which it cannot stop.
	Runaway bool
	// UnreadTexts holds the rest of each file after its first syntax error.
	UnreadTexts []string
	// Ambiguous holds the type of each block that sets an attribute twice.
	Ambiguous []string
}

// Open declares the blocks of a folder, and evaluates nothing. If it reports false, the module holds only the error.
func Open(dir string, language *Language, builder Builder) (*Module, bool) {
	m := &Module{
		Formulas: schemas.Formulas{}, language: language, builder: builder,
		schemas: map[string]*Schema{}, roots: []string{"var", "local", "path"}, nodes: map[string]*Node{},
		trials: map[string]*evalContext{}, expansions: map[*hclsyntax.Attribute]expansion{},
		Root: newScope("", "."), declared: map[string]bool{},
	}
	m.scope, m.calls = m.Root, map[string]*Scope{}
	m.Inputs = &Inputs{module: m, values: map[string]input{}}
	m.texts, m.quotableRoots = map[string]string{}, language.QuotableRoots
	for _, s := range language.Schemas() {
		if m.schemas[s.Name] = s; !s.Private {
			m.roots = append(m.roots, s.Name)
		}
	}
	var entries []os.DirEntry
	var err error
	if m.Files, err = source.Open(dir); err == nil {
		dir = "." // messages name paths from the module's folder
		entries, err = os.ReadDir(m.Files.Dir)
	}
	m.base = newEvalContext(m.Files)
	if err != nil {
		m.Errorf(hcl.Range{}, "cannot read the folder %s: %v", dir, err).Fix("name the spec's folder with -C")
		return m, false
	}
	for _, entry := range entries {
		m.Inputs.folder = append(m.Inputs.folder, entry.Name())
	}
	found := declareFolder(m, m.Root, entries)
	if !found {
		m.Errorf(hcl.Range{}, "there is no .hcl file in %s", m.Files.Dir).
			Fix("name the spec's folder with -C, or start one with `slipway init`")
	}
	slices.SortFunc(m.order, byPath)
	return m, found
}

func byPath(a, b *Node) int { return cmp.Compare(a.Path, b.Path) }

// Schemas returns the language's blocks, and then module, variable and output.
func (l *Language) Schemas() []*Schema {
	return slices.Concat(l.Blocks, []*Schema{callSchema(), variableSchema(), outputSchema()})
}

// Node returns what a path such as var.size names, or nil.
func (m *Module) Node(path string) *Node { return m.nodes[path] }

// Nodes returns the variables, locals and blocks, sorted by path.
func (m *Module) Nodes() []*Node { return m.order }

// Declares reports whether the files hold a block of one of these types.
func (m *Module) Declares(types ...string) bool {
	return slices.ContainsFunc(types, func(blockType string) bool { return m.declared[blockType] })
}

// Imply adds an empty Shared block beside another, unless the files declare it, and returns its node. Errors in it
// point at the other, which may be nil.
func (m *Module) Imply(blockType, label string, beside *Node) *Node {
	if beside == nil {
		beside = &Node{Scope: m.Root}
	}
	n := blockNode(m.schemas[blockType], label, beside.Header)
	if m.nodes[n.Path] == nil {
		defer m.Enter(beside.Scope)()
		addNode(m, n)
		slices.SortFunc(m.order, byPath)
	}
	return m.nodes[n.Path]
}

// EvaluateAll evaluates every node. It counts the resources first, so that too many are refused at little cost.
func (m *Module) EvaluateAll() {
	m.ExpandCalls()
	for _, n := range m.order {
		if n.Syntax == nil || !n.Schema.ForEach || n.failed || n.call != nil {
			continue
		}
		if forEach := n.Syntax.Body.Attributes["for_each"]; forEach != nil {
			leave := m.Enter(n.Scope)
			expand(m, forEach)
			leave()
		} else {
			m.AddResources(n.Header, 1)
		}
	}
	for _, n := range m.order {
		m.Evaluate(n, hcl.Range{})
	}
}

// Evaluate evaluates a node, unless that is done. If the node is waiting for the caller, it reports the cycle at from
// and returns false.
func (m *Module) Evaluate(n *Node, from hcl.Range) bool {
	if n.state == unvisited && m.OverLimit() {
		n.Fail()
	}
	switch n.state {
	case visited:
		return true
	case visiting:
		var cycle []string
		for _, waiting := range m.stack[slices.Index(m.stack, n):] {
			cycle = append(cycle, waiting.Path)
		}
		m.Errorf(from, "reference cycle: %s -> %s", strings.Join(cycle, " -> "), n.Path).
			Fix("remove one of these references, or move the value that they share into a local")
		return false
	}
	n.state, n.value = visiting, cty.DynamicVal
	m.stack = append(m.stack, n)
	defer m.Enter(n.Scope)()
	switch {
	case n.Type == schemas.ModuleType:
		evaluateCall(m, n)
	case n.Type == "var":
		evaluateVariable(m, n)
	case n.Type == "local":
		n.local = analyse(m, n.localSyntax, nil)
		value, ok := evaluate(m, n.local, nil)
		n.value, n.traits = value, n.local.traits
		n.failed, n.late = n.failed || !ok, !value.IsWhollyKnown()
	case n.Type == "output" && n.Scope != m.Root:
		evaluateOutput(m, n)
	case n.Type == "output":
		evaluateBlock(m, n, buildOutput)
	default:
		if caller := n.Scope.call; caller != nil {
			m.Evaluate(caller, n.Header)
		}
		if s := m.builder.Prepare(n); s != nil {
			n.Schema = s
			evaluateBlock(m, n, m.builder.Build)
		}
	}
	m.stack = m.stack[:len(m.stack)-1]
	n.state = visited
	return true
}

// Finish ends the evaluation and sorts the diagnostics. If a limit was exceeded, it keeps only that error, since the
// others may follow from it.
func (m *Module) Finish() {
	m.base.meter.Finish()
	if m.List = sorted(m.List); m.OverLimit() {
		m.List = hcl.Diagnostics{m.base.meter.Refusal()}
	}
}

// tally is how much of each limit a module has used.
type tally struct {
	syntax                  limits.Syntax
	resources, nestedBlocks int
	modules                 int
	spellingHints           int // on references
}

// OverLimit reports whether the module has exceeded a limit. Nothing is evaluated after that.
func (m *Module) OverLimit() bool { return m.base.meter.Refusal() != nil }

// AddResources counts n more resources, and reports whether the module is still within its limits.
func (m *Module) AddResources(at hcl.Range, n int) bool {
	if m.used.resources += n; m.used.resources > limits.Resources {
		m.base.meter.Refuse(at,
			limits.Exceeded("the spec has more than %s resources", limits.Resources, limits.SplitFix))
	}
	return !m.OverLimit()
}

// ResourcesLeft returns how many more resources the limit allows.
func (m *Module) ResourcesLeft() int { return limits.Resources - m.used.resources }

// addNestedBlocks counts n more nested blocks, and reports whether the module is still within its limits.
func (m *Module) addNestedBlocks(at hcl.Range, n int) bool {
	const fix = "loop over less; for_each multiplies the blocks inside it"
	if m.used.nestedBlocks += n; m.used.nestedBlocks > limits.NestedBlocks {
		m.base.meter.Refuse(at, limits.Exceeded("the spec has more than %s nested blocks", limits.NestedBlocks, fix))
	}
	return !m.OverLimit()
}
