package lang

import (
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

var (
	saysSensitive  = regexp.MustCompile(`\bsensitive\s*[=(]`)
	spacedHeredoc  = regexp.MustCompile(`^<<-?[\w-]+[ \t]+\n`)
	labelPattern   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)
	afterEveryLine = hcl.Pos{Line: source.MaxSize, Byte: math.MaxInt}
)

// declareFile declares a file's blocks, as far as its first syntax error.
func declareFile(m *Module, path string) {
	start := m.scope.inFile(path)
	name := start.Filename
	if m.scope != m.Root {
		m.calls[name] = m.scope
	}
	text, err := m.Files.Text(path)
	if err != nil {
		m.Errorf(start, "%v", err).Fix("save it as UTF-8 text inside the repository")
		m.Damage.Incomplete, m.Damage.UnreadFile = true, true
		return
	}
	if err := m.used.syntax.Config(text); err != nil {
		m.fileOverLimit(name, err)
		m.Damage.Incomplete, m.Damage.UnreadFile = true, true
		return
	}
	m.texts[name] = text
	top, diags := parseFile(name, text)
	validBytes := reportSyntaxErrors(m, top, text, diags)
	end := hcl.InitialPos
	for _, block := range top.Blocks {
		if block.Range().End.Byte > validBytes {
			break
		}
		end = block.Range().End
		hideSecrets(m, block, text)
		declareBlock(m, block)
	}
	if unread := text[end.Byte:]; diags.HasErrors() {
		m.Damage.UnreadTexts = append(m.Damage.UnreadTexts, unread)
		rest := hcl.Range{Filename: name, Start: end, End: afterEveryLine}
		if saysSensitive.MatchString(unread) {
			m.hidden = append(m.hidden, rest)
		}
		if source.MentionsSecret(unread) {
			m.secrets = append(m.secrets, rest)
		}
	}
	for _, attr := range top.Attributes {
		m.hidden = append(m.hidden, attr.SrcRange) // this may be a file of variable values, secrets among them
		if attr.SrcRange.End.Byte <= validBytes {
			m.Errorf(attr.NameRange, "%s is set outside any block", attr.Name).
				Fix("move it into a block; a file of variable values needs a name that does not end in .hcl")
		}
	}
}

// reportSyntaxErrors stops at the first error that the parser cannot recover from, and returns its offset.
func reportSyntaxErrors(m *Module, top *hclsyntax.Body, text string, diags hcl.Diagnostics) (validBytes int) {
	for _, diag := range sorted(diags) {
		at := Subject(diag)
		if diag.Summary == "Attribute redefined" {
			m.adopt(hcl.Diagnostics{diag}, false, "remove one of the two")
			for _, block := range top.Blocks {
				if block.Range().Overlaps(at) {
					m.Damage.Ambiguous = append(m.Damage.Ambiguous, block.Type)
				}
			}
			continue
		}
		fix := "correct the syntax here; the rest of this file is checked after that"
		if spacedHeredoc.MatchString(text[min(at.Start.Byte, len(text)):]) {
			fix = "remove the space at the end of this line; nothing may follow a heredoc's marker"
		}
		m.adopt(hcl.Diagnostics{diag}, false, fix)
		m.Damage.Incomplete = true
		return at.Start.Byte
	}
	return len(text)
}

// hideSecrets keeps errors from quoting the attributes of a block that may spell out a Kubernetes Secret. A plan
// hides the values of a Secret however they are written, so an error must not show them either.
func hideSecrets(m *Module, block *hclsyntax.Block, text string) {
	s, anyName := m.schemas[block.Type], block.Type == "locals" || block.Type == schemas.ModuleType
	if !anyName && (s == nil || s.MayHoldSecret == nil) {
		return
	}
	if at := block.Range(); source.MentionsSecret(text[at.Start.Byte:at.End.Byte]) {
		for name, attr := range block.Body.Attributes {
			if anyName || slices.Contains(s.MayHoldSecret, name) {
				m.secrets = append(m.secrets, attr.Expr.Range())
			}
		}
	}
}

// hideDefault keeps the default of a variable that may be sensitive out of excerpts, even if either word is misspelt.
func hideDefault(m *Module, block *hclsyntax.Block) {
	for name := range block.Body.Attributes {
		if Nearest(name, []string{"sensitive"}) == "" {
			continue
		}
		for name, attr := range block.Body.Attributes {
			if Nearest(name, []string{"default"}) != "" {
				m.hidden = append(m.hidden, attr.SrcRange)
			}
		}
	}
}

// declareBlock declares a block of a misspelt type as a failed one of the type that was meant, so that references to
// it get no errors of their own.
func declareBlock(m *Module, block *hclsyntax.Block) {
	s, known := m.schemas[block.Type]
	switch {
	case block.Type == "locals":
		declareLocals(m, block)
		return
	case slices.Contains(m.language.Statements, block.Type):
		m.scope.Statements = append(m.scope.Statements, block)
		return
	case !known:
		names := slices.Concat(slices.Sorted(maps.Keys(m.schemas)), m.language.Statements, []string{"locals"})
		m.Errorf(block.TypeRange, "there is no block type %q", block.Type).Fix("%s", Suggest(block.Type, names))
		guess := Nearest(block.Type, names)
		m.Damage.Incomplete = m.Damage.Incomplete || guess == "locals"
		if s = m.schemas[guess]; s == nil {
			return
		}
	}
	var label string
	if len(block.Labels) > 0 {
		label = block.Labels[0]
	}
	n := blockNode(s, label, block.DefRange())
	if n.Syntax = block; n.Type == "var" {
		hideDefault(m, block)
	}
	switch {
	case !known:
		n.Fail()
	case s.Labelled && len(block.Labels) != 1:
		m.Errorf(n.Header, "a %s block takes one label", s.Name).Fix(`write %s "NAME" {`, s.Name)
		m.Damage.Incomplete = true
		n.Fail()
	case !s.Labelled && len(block.Labels) > 0:
		m.Errorf(block.LabelRanges[0], "a %s block takes no label", s.Name).Fix("write %s {", s.Name)
		n.Fail()
	case s.Labelled && !labelPattern.MatchString(label):
		m.Errorf(block.LabelRanges[0], "%q is not a valid label", label).
			Fix("start with a letter, and use only letters, digits, _ and -")
		n.Fail()
	case s.Shared && m.scope.repeated:
		m.Errorf(n.Header, "a cluster has only one %s, so it cannot be in a module with for_each", n.Path).
			Fix("move it out of the module; for several clusters, call the module from a folder for each")
		m.Damage.Incomplete = true
		return
	}
	m.declared[n.Type] = true
	addNode(m, n)
}

func declareLocals(m *Module, block *hclsyntax.Block) {
	if len(block.Labels) > 0 {
		m.Errorf(block.LabelRanges[0], "a locals block takes no label").Fix("write locals {")
	}
	for _, nested := range block.Body.Blocks {
		m.Errorf(nested.TypeRange, "locals holds no blocks").Fix("write %s = { ... }", nested.Type)
		m.Damage.Incomplete = true
	}
	for name, attr := range block.Body.Attributes {
		addNode(m, &Node{
			Path: "local." + name, Type: "local", Label: name, Header: attr.NameRange, localSyntax: attr.Expr,
		})
	}
}

func addNode(m *Module, n *Node) {
	name, first := n.Path, m.lookUp(m.scope, n.Type, n.Path)
	n.Scope = m.scope
	if n.Path = n.Module().Qualify(name); first == nil {
		if m.scope.nodes[name] = n; m.scope.draft {
			return
		}
		m.nodes[n.Path] = n
		if m.order = append(m.order, n); len(m.order) > limits.Names {
			err := limits.Exceeded("the spec has more than %s blocks and locals", limits.Names, limits.SplitFix)
			m.base.meter.Refuse(n.Header, err)
		}
		return
	}
	if !n.failed && !first.failed {
		fix := "rename or remove one of the two"
		if name == n.Type {
			fix = m.language.Fixes.SecondBlock
		}
		m.Errorf(n.Header, "%s is already declared at %s", n.Path, Place(first.Header)).Fix("%s", fix)
	}
	first.Fail()
}
