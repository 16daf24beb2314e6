package lang

import (
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
)

// Block is a block evaluated for one key. Its getters return the zero value for an attribute that has no value, or
// that has an error.
type Block struct {
	Module *Module
	Schema *Schema
	// Node is nil for a nested block.
	Node *Node
	// Key is the key of for_each, or empty.
	Label, Key string
	// Range is the block's header.
	Range hcl.Range
	// DependsOn holds the Path of each block that must be applied first.
	DependsOn []string
	// Failed says that an attribute or a nested block has an error.
	Failed bool

	compiled   *compiledBlock
	iteration  *Iteration
	fields     map[string]*field
	nested     map[string][]*Block
	unexpanded map[string]bool      // dynamic blocks whose for_each has an error
	derived    map[string]cty.Value // what references see instead of the fields, or beside them
	value      cty.Value            // in the base context
}

// field is an attribute that has a value, written or by default.
type field struct {
	expr    *expression // nil for a default
	value   cty.Value
	invalid bool // an error is reported
	// texts are the checked elements, or the one value. A late one is a placeholder.
	texts, keys []string
}

// Path is that of a top-level block's Node.
func (b *Block) Path() string { return b.Node.Path }

// Address is the Path with the key, if there is one.
func (b *Block) Address() string { return schemas.WithKey(b.Path(), b.Key) }

// symbol names one of the block's late attributes. The caller defines it in Module.Formulas.
func (b *Block) symbol(attr string) string { return b.Address() + "." + attr }

// Errorf reports an error to the module.
func (b *Block) Errorf(at hcl.Range, format string, args ...any) Report {
	return b.Module.Errorf(at, format, args...)
}

// Has reports whether the user wrote an attribute or a nested block, even with an error.
func (b *Block) Has(name string) bool {
	f := b.fields[name]
	return f != nil && (f.expr != nil || f.invalid) ||
		len(b.nested[name]) > 0 || b.unexpanded[name] || b.compiled.malformed[name]
}

// Invalid reports whether one of these attributes has an error already.
func (b *Block) Invalid(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return b.fields[name] != nil && b.fields[name].invalid })
}

// Malformed reports whether the block has a setting that is unknown or miswritten.
func (b *Block) Malformed() bool { return len(b.compiled.malformed) > 0 }

// IsEmpty reports whether a list is written and has no elements.
func (b *Block) IsEmpty(name string) bool {
	return b.Has(name) && !b.Invalid(name) && len(b.Texts(name)) == 0
}

// Require reports an attribute that is missing. The message ends with why.
func (b *Block) Require(name, why string) {
	if !b.Has(name) {
		b.Errorf(b.Range, "%s needs %s%s", b.Schema.Name, name, why).
			Fix("set %s: %s", name, b.Schema.Attribute(name).Doc)
		b.fields[name], b.Failed = &field{value: cty.DynamicVal, invalid: true}, true
	}
}

// At returns where a setting is written, or else the block's header.
func (b *Block) At(name string) hcl.Range {
	if f := b.fields[name]; f != nil && f.expr != nil {
		return f.expr.Range()
	}
	if nested := b.nested[name]; len(nested) > 0 {
		return nested[0].Range
	}
	return b.Range
}

// AtIndex returns where one element of a list is written, or else the whole list.
func (b *Block) AtIndex(name string, i int) hcl.Range {
	return elementRange(b.fields[name].expr, cty.NumberIntVal(int64(i)), b.At(name))
}

// AtKey returns where one entry of a map is written, or else the whole map.
func (b *Block) AtKey(name, key string) hcl.Range {
	return elementRange(b.fields[name].expr, cty.StringVal(key), b.At(name))
}

// Expr returns the expression that is written for an attribute, or nil.
func (b *Block) Expr(name string) hclsyntax.Expression {
	if e := b.compiled.attrs[name]; e != nil {
		return e.Expression
	}
	return nil
}

// Nested returns the nested blocks of one type, with dynamic ones expanded.
func (b *Block) Nested(name string) []*Block { return b.nested[name] }

// Texts returns the elements of a list. A late one is a placeholder.
func (b *Block) Texts(name string) []string {
	if f := b.fields[name]; f != nil {
		return f.texts
	}
	return nil
}

// Text returns a string, a number or a bool as text. A late one is a placeholder.
func (b *Block) Text(name string) string {
	if texts := b.Texts(name); len(texts) > 0 {
		return texts[0]
	}
	return ""
}

// Bool returns a bool.
func (b *Block) Bool(name string) bool { return b.Text(name) == "true" }

// Int returns a number, which the attribute's rule must have checked to be whole.
func (b *Block) Int(name string) int64 {
	n, _ := strconv.ParseInt(b.Text(name), 10, 64)
	return n
}

// Map returns a new map of the entries that are not null, or nil if there are none. A late value is a placeholder.
func (b *Block) Map(name string) map[string]string {
	texts := b.Texts(name)
	if len(texts) == 0 {
		return nil
	}
	entries := make(map[string]string, len(texts))
	for i, key := range b.fields[name].keys {
		entries[key] = texts[i]
	}
	return entries
}

// Derive sets the value that references to an attribute get.
func (b *Block) Derive(name string, value cty.Value) { b.derived[name] = value }

// DeriveText is Derive for a text, which it returns. An empty text stands for an earlier error, and fails the block.
func (b *Block) DeriveText(name, text string) string {
	if b.derived[name] = cty.StringVal(text); text == "" {
		b.derived[name], b.Failed = cty.DynamicVal, true
	}
	return text
}

// DeriveTexts is DeriveText for a list, of which it returns a copy.
func (b *Block) DeriveTexts(name string, texts []string) []string {
	if len(texts) == 0 {
		b.DeriveText(name, "")
		return nil
	}
	elements := make([]cty.Value, len(texts))
	for i, text := range texts {
		elements[i] = cty.StringVal(text)
	}
	b.derived[name] = cty.ListVal(elements)
	return slices.Clone(texts)
}
