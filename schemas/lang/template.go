package lang

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/internal/funcs"
)

// Template is the text of an attribute, which HCL marks late or sensitive only as a whole. A caller that parses the
// text can render it again with other values, to find out which of its parts are.
type Template struct {
	// Symbols are the late attributes that the text waits for.
	Symbols []string

	module *Module
	name   string
	leaf   lateLeaf
}

// Template returns a valid, written attribute of type Any as a Template. It reports false if the value is not text.
// The Template is nil if the value refers to something that has an error.
func (b *Block) Template(name string) (t *Template, isText bool) {
	f := b.fields[name]
	if typ := f.value.Type(); typ != cty.String && typ != cty.DynamicPseudoType {
		return nil, false
	}
	t = &Template{module: b.Module, name: name, leaf: lateLeaf{f.expr, b.iteration, cty.String, nil, f.value}}
	if !f.value.IsKnown() {
		if f.expr.failed {
			return nil, true
		}
		t.Symbols = inputsOf(b.Module, t.leaf)
	}
	return t, true
}

// TreeTemplate is Template for a value of any shape. It is nil if the value has an error, or refers to one.
func (b *Block) TreeTemplate(name string) *Template {
	f := b.fields[name]
	if f.invalid || f.expr.failed && !f.value.IsWhollyKnown() {
		return nil
	}
	t := &Template{module: b.Module, name: name, leaf: lateLeaf{f.expr, b.iteration, Any, nil, f.value}}
	if !f.value.IsWhollyKnown() {
		t.Symbols = inputsOf(b.Module, t.leaf)
	}
	return t
}

// SampleValues returns a plausible value for each symbol. The variants 0 and 1 differ in every part that could.
func (t *Template) SampleValues(variant int) map[string]string {
	return t.module.language.sampleValues(t.Symbols, variant)
}

// Render returns the text for these values of the symbols. If fakeSecret is set, it replaces every sensitive text,
// and sensitive numbers and bools change too.
func (t *Template) Render(known map[string]string, fakeSecret string) (text string, sensitive bool, err error) {
	value, sensitive, err := t.evaluate(known, fakeSecret)
	if err != nil {
		return "", false, err
	}
	return value.AsString(), sensitive, nil
}

// RenderTree is Render for a TreeTemplate. It keeps nulls, and hides nothing.
func (t *Template) RenderTree(known map[string]string, fakeSecret string) (_ schemas.Value, sensitive bool, _ error) {
	value, sensitive, err := t.evaluate(known, fakeSecret)
	if err != nil {
		return nil, false, err
	}
	converter := treeConverter{nulls: KeepNulls}
	tree := converter.convert(value, nil)
	if converter.problem != nil {
		return nil, false, converter.problem
	}
	return tree, sensitive, nil
}

func (t *Template) evaluate(known map[string]string, fakeSecret string) (value cty.Value, sensitive bool, err error) {
	if value = t.leaf.base; !value.IsWhollyKnown() || fakeSecret != "" {
		c := t.module.base.withKnown(known)
		if fakeSecret != "" {
			c = c.withFakeSecrets(fakeSecret)
		}
		if value, err = c.leafValue(t.leaf); err != nil {
			return value, false, err
		}
	}
	sensitive = funcs.IsSensitive(value)
	if value, _ = value.UnmarkDeep(); !value.IsWhollyKnown() || value.IsNull() {
		return value, false, fmt.Errorf("%s has no value", t.name)
	}
	return value, sensitive, nil
}

// Postpone returns the placeholder of a part of the text, which compute gives once the symbols are known.
func (t *Template) Postpone(symbols []string, compute Compute) string {
	return addFormula(t.module, t.leaf.expr.Range(), symbols, compute)
}
