package spec

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/spec/internal/limits"
)

// node is something that an expression can name: a variable, a local or a block. Each is evaluated once, on demand.
type node struct {
	path, root, label string // as in firewall.web, firewall and web
	header            hcl.Range
	schema            *schema          // nil for a local
	syntax            *hclsyntax.Block // nil for a local
	formula           hclsyntax.Expression

	state int
	value cty.Value
	traits
	local  *expression
	bodies []*body // one for each key
	keyed  bool
	absent bool // it gives nothing to apply
}

const (
	unvisited = iota
	visiting
	visited
)

// fail gives a node a value that every use accepts in silence.
func (n *node) fail() { n.value, n.failed, n.state = cty.DynamicVal, true, visited }

var labelPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)

func (l *loader) declare(block *hclsyntax.Block) {
	s, known := blockTypes[block.Type]
	switch {
	case block.Type == "locals":
		l.declareLocals(block)
		return
	case slices.Contains(statementTypes, block.Type):
		l.blocks = append(l.blocks, block)
		return
	case !known:
		names := slices.Concat(slices.Sorted(maps.Keys(blockTypes)), statementTypes, []string{"locals"})
		l.errorf(block.TypeRange, "there is no block type %q", block.Type).fix("%s", suggest(block.Type, names))
		guess := nearest(block.Type, names)
		l.incomplete = l.incomplete || guess == "locals"
		if s = blockTypes[guess]; s == nil {
			return
		}
	}
	n := &node{root: s.name, header: block.DefRange(), schema: s, syntax: block}
	if s.name == "variable" {
		n.root = "var"
		l.hideDefault(block)
	}
	if len(block.Labels) > 0 {
		n.label = block.Labels[0]
	}
	if n.path = n.root; !s.single {
		n.path += "." + n.label
	}
	switch {
	case !known:
		n.fail()
	case s.labelled && len(block.Labels) != 1:
		l.errorf(n.header, "a %s block takes one label", s.name).fix(`write %s "NAME" {`, s.name)
		l.incomplete = true
		n.fail()
	case !s.labelled && len(block.Labels) > 0:
		l.errorf(block.LabelRanges[0], "a %s block takes no label", s.name).fix("write %s {", s.name)
		n.fail()
	case s.labelled && !labelPattern.MatchString(n.label):
		l.errorf(block.LabelRanges[0], "%q is not a valid label", n.label).fix("start with a letter, and use only letters, digits, _ and -")
		n.fail()
	}
	l.add(n)
}

func (l *loader) declareLocals(block *hclsyntax.Block) {
	if len(block.Labels) > 0 {
		l.errorf(block.LabelRanges[0], "a locals block takes no label").fix("write locals {")
	}
	for _, nested := range block.Body.Blocks {
		l.errorf(nested.TypeRange, "locals holds no blocks").fix("write %s = { ... }", nested.Type)
		l.incomplete = true
	}
	for name, attr := range block.Body.Attributes {
		l.add(&node{path: "local." + name, root: "local", label: name, header: attr.NameRange, formula: attr.Expr})
	}
}

func (l *loader) add(n *node) {
	first := l.nodes[n.path]
	if first == nil {
		l.nodes[n.path] = n
		if l.order = append(l.order, n); len(l.order) > limits.Names {
			l.meter.Refuse(n.header, limits.Passed("the spec has more than %s blocks and locals", limits.Names, limits.SplitFix))
		}
		return
	}
	if !n.failed && !first.failed {
		fix := "rename or remove one of the two"
		if n.path == n.root {
			fix = "keep one of the two; a folder describes one cluster"
		}
		l.errorf(n.header, "%s is already declared at %s", n.path, place(first.header)).fix("%s", fix)
	}
	first.fail()
}

// implyBlocks declares what a spec has without saying so.
func (l *loader) implyBlocks() {
	if l.nodes["cluster"] == nil {
		if !l.incomplete {
			l.errorf(hcl.Range{}, "the spec has no cluster block").fix(`add cluster "NAME" { ... } with a project and a region`)
		}
		l.add(&node{path: "cluster", root: "cluster", schema: blockTypes["cluster"]})
		l.nodes["cluster"].fail()
	}
	imply := func(path, root, label string) {
		if l.nodes[path] == nil {
			l.add(&node{path: path, root: root, label: label, header: l.nodes["cluster"].header, schema: blockTypes[root]})
		}
	}
	imply("network", "network", "")
	imply("state", "state", "local")
	for _, addon := range addons.All() {
		if addon.Default && l.nodes["control_plane"] != nil {
			imply("addon."+addon.Name, "addon", addon.Name)
		}
	}
}

// written reports whether the files hold a block of one of these types.
func (l *loader) written(types ...string) bool {
	return slices.ContainsFunc(l.order, func(n *node) bool { return n.syntax != nil && slices.Contains(types, n.root) })
}

// need evaluates a node, if that is still to do. It reports false if the node is waiting for the caller.
func (l *loader) need(n *node, from hcl.Range) bool {
	if n.state == unvisited && l.refused() {
		n.fail()
	}
	switch n.state {
	case visited:
		return true
	case visiting:
		var cycle []string
		for _, waiting := range l.stack[slices.Index(l.stack, n):] {
			cycle = append(cycle, waiting.path)
		}
		l.errorf(from, "reference cycle: %s -> %s", strings.Join(cycle, " -> "), n.path).
			fix("remove one of these references, or move the value that they share into a local")
		return false
	}
	n.state, n.value = visiting, cty.DynamicVal
	l.stack = append(l.stack, n)
	switch n.root {
	case "var":
		l.evaluateVariable(n)
	case "local":
		n.local = l.analyse(n.formula, nil)
		value, ok := l.value(n.local, nil)
		n.value, n.traits = value, n.local.traits
		n.failed, n.late = n.failed || !ok, !value.IsWhollyKnown()
	default:
		l.evaluateBlock(n)
	}
	l.stack = l.stack[:len(l.stack)-1]
	n.state = visited
	return true
}

// pathSet is a set of block paths. A large union points at its parts, so a long chain of locals copies nothing.
type pathSet struct {
	paths []string
	parts []*pathSet
}

func union(a, b *pathSet) *pathSet {
	const small = 16
	switch {
	case a == nil || a == b:
		return b
	case b == nil:
		return a
	case a.parts == nil && b.parts == nil && len(a.paths)+len(b.paths) <= small:
		return &pathSet{paths: slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.paths, b.paths))))}
	}
	return &pathSet{parts: []*pathSet{a, b}}
}

func (s *pathSet) list() []string {
	var paths []string
	seen := map[*pathSet]bool{nil: true}
	for todo := []*pathSet{s}; len(todo) > 0; todo = todo[1:] {
		if set := todo[0]; !seen[set] {
			seen[set] = true
			paths, todo = append(paths, set.paths...), append(todo, set.parts...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// dependOn returns the edge to a block, unless there is nothing to wait for.
func dependOn(n *node) *pathSet {
	if n.root == "cluster" || n.absent {
		return nil
	}
	return &pathSet{paths: []string{n.path}}
}
