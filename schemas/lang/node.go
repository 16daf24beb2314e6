package lang

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
)

// Node is something that an expression can name: a variable, a local or a block. Each is evaluated once, on demand.
type Node struct {
	// Path is TYPE.LABEL, or TYPE for a Single block, after the path of its module unless it is Shared. Type is var or
	// local for those.
	Path, Type, Label string
	Scope             *Scope
	Header            hcl.Range
	// Schema is nil for a local. Syntax is nil for a local, and for a block that is only implied.
	Schema *Schema
	Syntax *hclsyntax.Block
	// Blocks holds what has been evaluated, in the order of the keys.
	Blocks []*Block
	// NothingToApply says that no block has to wait for this one. It is set for an empty for_each, or by the Builder.
	NothingToApply bool

	state nodeState
	value cty.Value // in the base context
	traits
	keyed       bool // it has for_each
	localSyntax hclsyntax.Expression
	local       *expression
	passing     *passing    // for a variable or an output of a module
	call        *call       // for a module block
	outputs     outputsUsed // for what stands for a module block within one expression
}

type nodeState int

const (
	unvisited nodeState = iota
	visiting
	visited
)

func blockNode(s *Schema, label string, header hcl.Range) *Node {
	n := &Node{Type: s.Name, Label: label, Header: header, Schema: s}
	if s.Name == "variable" {
		n.Type = "var"
	}
	if n.Path = n.Type; !s.Single {
		n.Path += "." + label
	}
	return n
}

// Fail marks a node whose error is reported. It gets a value that every reference accepts with no further error.
func (n *Node) Fail() { n.value, n.failed, n.state = cty.DynamicVal, true, visited }

// Failed reports whether the node, or something that it refers to, has an error.
func (n *Node) Failed() bool { return n.failed }

// asDependency returns the set of just this block, or nil if there is nothing to wait for.
func (n *Node) asDependency() *pathSet {
	if n.NothingToApply {
		return nil
	}
	return &pathSet{paths: []string{n.Path}}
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

// Module returns the module that the node's address is in.
func (n *Node) Module() schemas.ModulePath {
	if n.Schema != nil && n.Schema.Shared {
		return ""
	}
	return n.Scope.Path
}
