// Package lang evaluates a folder of HCL against the block schemas that its caller supplies.
//
// The language itself has variables, locals, outputs, references, for_each, dynamic blocks, functions and modules. A
// Module evaluates each block on demand, checks it against its Schema, and hands it to a Builder as a Block.
//
// A late value is one that is unknown until apply. It reaches the Builder as the placeholder of a schemas.Formula,
// which evaluates the expression again once its inputs are known. A sensitive value reaches it as a schemas.Secret.
package lang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Language is what a caller adds to variables, locals and outputs. Any number of modules may share one.
type Language struct {
	Blocks []*Schema
	// Statements are types of block that hold addresses and not values. The caller reads them from Scope.Statements.
	Statements []string
	// Sample returns a plausible value for a late attribute. Different indexes must give different values, or a set
	// of them would shrink. The variants 0 and 1 must differ in every part that could.
	Sample func(attr string, index, variant int) string
	// Retired, if set, explains an unknown setting of a block that it recognises. It returns nil for any other.
	Retired func(block, setting string) *Problem
	// QuotableRoots are the roots of the references that an error may quote even from within a Kubernetes Secret.
	QuotableRoots []string
	Fixes         Fixes
}

// Fixes are the advice for those errors of the language whose remedy depends on the caller's blocks.
type Fixes struct {
	// SecondBlock is for a second block of a Single type, and DependsOn for a malformed depends_on.
	SecondBlock, DependsOn string
	// Null is for a null element, and Sensitive for a sensitive value in an attribute that cannot hold one.
	Null, Sensitive string
}

// Schema declares a type of block.
type Schema struct {
	Name, Doc  string
	Attributes []Attribute
	Blocks     []*Schema
	Labelled   bool
	// Single says that a module, or the block around it, has at most one.
	Single bool
	// Shared says that every module sees the block, and that its address is the same wherever it is written.
	Shared bool
	// ForEach and DependsOn say that the block takes those arguments.
	ForEach, DependsOn bool
	// RawBlocks are types of nested block that are not evaluated. The Builder reads them from Node.Syntax.
	RawBlocks []string
	// Private says that no expression can refer to the block.
	Private bool
	// Derived names what a reference can take besides the attributes. The Builder gives those their values.
	Derived []string
	// Late names what a reference can take that is unknown until apply.
	Late []string
	// NoWait names the attributes that a reference can take without being applied after the block.
	NoWait []string
	// MayHoldSecret names the arguments that may spell out a Kubernetes Secret, which errors must not quote.
	MayHoldSecret []string
}

// Attribute declares a setting. Its type is a primitive, TextList, TextMap or Any.
type Attribute struct {
	Name, Doc string
	Type      cty.Type
	Default   cty.Value
	Required  bool
	// Late says that its value, or each element, may be unknown until apply.
	Late bool
	// Rule checks the value or each element, and KeyRule each key of a map.
	Rule, KeyRule Rule
	// MaxElements is 0 if there is no limit.
	MaxElements int
}

// The types of attribute besides the primitives. One of type Any is not checked, and may be late or sensitive.
var (
	TextList = cty.List(cty.String)
	TextMap  = cty.Map(cty.String)
	Any      = cty.DynamicPseudoType
)

// Attribute returns the attribute of that name, or nil.
func (s *Schema) Attribute(name string) *Attribute {
	for i := range s.Attributes {
		if s.Attributes[i].Name == name {
			return &s.Attributes[i]
		}
	}
	return nil
}

func (s *Schema) block(name string) *Schema {
	if i := slices.IndexFunc(s.Blocks, func(b *Schema) bool { return b.Name == name }); i >= 0 {
		return s.Blocks[i]
	}
	return nil
}

// Settings names the attributes and the nested blocks.
func (s *Schema) Settings() []string {
	var names []string
	for _, a := range s.Attributes {
		names = append(names, a.Name)
	}
	for _, b := range s.Blocks {
		names = append(names, b.Name)
	}
	return names
}

// exposed names what a reference may take from the block.
func (s *Schema) exposed() []string { return slices.Concat(s.Settings(), s.Derived, s.Late) }

// mayHoldLate reports whether a user can write a late value in a setting.
func (s *Schema) mayHoldLate(setting string) bool {
	a := s.Attribute(setting)
	return a != nil && (a.Late || a.Type == Any) || s.block(setting) != nil
}

// Rule checks one value, and returns its canonical spelling.
type Rule func(text string) (string, *Problem)

// Check refuses a text that holds NUL, and then applies the rule, which may be nil.
func (r Rule) Check(text string) (string, *Problem) {
	if strings.Contains(text, "\x00") {
		return "", NULProblem()
	}
	if r == nil {
		return text, nil
	}
	return r(text)
}

// Problem is what is wrong with a value, and the fix.
type Problem struct{ What, Fix string }

func (p *Problem) Error() string { return p.What + "; " + p.Fix }

// Problemf formats what is wrong.
func Problemf(fix, format string, args ...any) *Problem {
	return &Problem{fmt.Sprintf(format, args...), fix}
}

// NULProblem refuses a user's text that could pass for a placeholder, which starts with NUL.
func NULProblem() *Problem {
	return Problemf("remove it, or encode the text with base64encode()", "the text holds a NUL character")
}
