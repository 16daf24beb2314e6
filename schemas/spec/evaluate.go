package spec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/slipway-dev/slipway/schemas/spec/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/spec/internal/limits"
	"github.com/slipway-dev/slipway/schemas/spec/internal/source"
)

// evaluator gives expressions their values in one world. In the first world, late attributes are unknown and
// sensitive values are real. Other worlds derive from it, and change nothing that they share with it.
type evaluator struct {
	tree      *source.Tree
	meter     *limits.Meter
	functions map[string]function.Function

	known      map[string]string // late attributes, by symbol
	disguise   string            // if set, what stands in for sensitive text
	values     map[*node]cty.Value
	entries    map[entryKey]cty.Value
	derivation *limits.Derivation
	trials     map[string]*evaluator // worlds that loading has tried, by their symbols
}

func newEvaluator(tree *source.Tree) *evaluator {
	keep := func(v cty.Value) cty.Value { return v }
	meter := &limits.Meter{}
	return &evaluator{tree: tree, meter: meter, functions: funcs.Table(tree, meter, keep), trials: map[string]*evaluator{}}
}

// knowing returns the world in which some late attributes have values.
func (w *evaluator) knowing(known map[string]string) *evaluator {
	return &evaluator{
		tree: w.tree, meter: w.meter, functions: w.functions, known: known, values: map[*node]cty.Value{}, entries: map[entryKey]cty.Value{},
		derivation: w.meter.Derivation(known, &hcl.EvalContext{Functions: w.functions}),
	}
}

// disguised returns the world in which every sensitive value is another.
func (w *evaluator) disguised(disguise string) *evaluator {
	other := w.knowing(w.known)
	other.disguise = disguise
	other.functions = funcs.Table(w.tree, w.meter, other.swap)
	return other
}

func (w *evaluator) swap(v cty.Value) cty.Value {
	out, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		leaf, marks := part.Unmark()
		switch {
		case !leaf.IsKnown() || leaf.IsNull():
		case leaf.Type() == cty.String:
			leaf = cty.StringVal(w.disguise)
		case leaf.Type() == cty.Number:
			leaf = leaf.Add(cty.NumberIntVal(int64(len(w.disguise))))
		case leaf.Type() == cty.Bool:
			leaf = leaf.Not()
		}
		return leaf.WithMarks(marks), nil
	})
	return out
}

// scope is one turn of a for_each, within those around it.
type scope struct {
	outer      *scope
	name       string
	over       *expression
	key, value cty.Value
}

var (
	pathValue = cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal("."), "root": cty.StringVal(".")})
	pathOnly  = map[string]cty.Value{"path": pathValue}
)

// evaluate shows an expression only what it names, so its cost does not grow with the spec.
func (w *evaluator) evaluate(e *expression, in *scope) (cty.Value, hcl.Diagnostics) {
	return w.evaluateAt(e, in, cty.DynamicVal)
}

// evaluateAt may leave out the entries of a collection that have another key than this, if it is known.
func (w *evaluator) evaluateAt(e *expression, in *scope, key cty.Value) (cty.Value, hcl.Diagnostics) {
	if e.broken {
		return cty.DynamicVal, nil
	}
	if len(e.refs)+len(e.iterators) == 0 {
		return w.meter.Evaluate(e.Expression, &hcl.EvalContext{Variables: pathOnly, Functions: w.functions})
	}
	variables := map[string]cty.Value{"path": pathValue, worldVariable: cty.CapsuleVal(worldType, w)}
	groups := map[string]map[string]cty.Value{}
	for n, r := range e.reaches {
		var value cty.Value
		if n == e.source && isPlainText(key) {
			value = w.entriesOf(n, []string{key.AsString()}, r.deep)
		} else {
			value = w.reached(n, r)
		}
		switch {
		case n.path == n.root:
			variables[n.root] = value
		case groups[n.root] == nil:
			groups[n.root] = map[string]cty.Value{n.label: value}
		default:
			groups[n.root][n.label] = value
		}
	}
	for root, members := range groups {
		variables[root] = cty.ObjectVal(members)
	}
	for _, over := range e.iterators {
		turn := in
		for turn.over != over {
			turn = turn.outer
		}
		variables[turn.name] = cty.ObjectVal(map[string]cty.Value{"key": turn.key, "value": w.element(turn)})
	}
	return w.meter.Evaluate(e.Expression, &hcl.EvalContext{Variables: variables, Functions: w.functions})
}

// differs reports whether a value with these traits may be another here than in the first world.
func (w *evaluator) differs(t traits) bool {
	return t.late && len(w.known) > 0 || t.sensitive && w.disguise != ""
}

func (w *evaluator) element(turn *scope) cty.Value {
	if !w.differs(turn.over.traits) || turn.value.IsWhollyKnown() && !funcs.IsSensitive(turn.value) {
		return turn.value
	}
	collection, _ := w.evaluateAt(turn.over, turn.outer, turn.key)
	element, _ := hcl.Index(collection, turn.key, nil) // unknown on failure, which the caller reports
	return element
}

func (w *evaluator) valueOf(n *node) cty.Value {
	if !w.differs(n.traits) {
		return n.value
	}
	value, ok := w.values[n]
	switch {
	case ok:
	case n.root == "var":
		value = w.swap(n.value)
	case n.local != nil:
		var diags hcl.Diagnostics
		if value, diags = w.evaluate(n.local, nil); diags.HasErrors() {
			value = cty.DynamicVal
		}
	default:
		value = w.blockValue(n)
	}
	w.values[n] = value
	return value
}

// value evaluates an expression in the first world, and reports its errors.
func (l *loader) value(e *expression, in *scope) (cty.Value, bool) {
	value, diags := l.evaluate(e, in)
	if !diags.HasErrors() {
		e.sensitive = e.sensitive || funcs.IsSensitive(value) // a template may call sensitive too
		return value, !e.broken
	}
	if l.refused() {
		return cty.DynamicVal, false
	}
	for _, diag := range diags {
		fix := "correct the expression"
		switch {
		case strings.Contains(diag.Detail, source.ErrOutside.Error()):
			fix = "move the file into the repository, or pass its content as a variable"
		case diag.Summary == "Invalid index" || diag.Summary == "Unsupported attribute":
			fix = "name an element that exists, or give a fallback with try()"
		case strings.Contains(diag.Summary, "function"):
			fix = "correct the call's arguments"
		}
		l.adopt(hcl.Diagnostics{diag}, e.sensitive, fix)
	}
	return cty.DynamicVal, false
}

// recompute evaluates an expression once loading is over.
func (w *evaluator) recompute(e *expression, in *scope) (cty.Value, error) {
	value, diags := w.evaluate(e, in)
	if diags.HasErrors() {
		summary, _ := explain(diags[0], e.sensitive)
		return cty.NilVal, errors.New(summary)
	}
	return value, nil
}

// turns returns a scope for each element of a for_each. That of a block, unlike a dynamic one, must give names.
func (l *loader) turns(over *expression, name string, in *scope, named bool) (turns []*scope, ok bool) {
	marked, ok := l.value(over, in)
	value, marks := marked.Unmark()
	t, at := value.Type(), over.Range()
	keyed := t.IsMapType() || t.IsObjectType()
	switch {
	case !ok:
		return nil, false
	case marked.HasMark(funcs.Sensitive):
		l.errorf(at, "for_each is sensitive, and its keys would be shown").fix("loop over nonsensitive(keys(...)), and look each value up")
		return nil, false
	case !value.IsKnown() || t.IsSetType() && !value.IsWhollyKnown():
		if !over.failed {
			l.errorf(at, "the keys of for_each are not known until apply").fix("use a map with fixed keys, and put the late values in its values")
		}
		return nil, false
	case value.IsNull() || !value.CanIterateElements():
		l.errorf(at, "for_each is not a collection").fix("give it a map or a set of strings; {} makes no block")
		return nil, false
	case named && !keyed && !t.IsSetType():
		l.errorf(at, "for_each is a list, which has no stable keys").fix("wrap it in toset(), or make it a map")
		return nil, false
	}
	// This comes first, since the turns take memory, and a set takes long to put in order.
	if named && !l.addResources(at, value.LengthInt()) {
		return nil, false
	}
	for key, element := range value.Elements() {
		if named && (key.IsNull() || key.Type() != cty.String || key.AsString() == "") {
			l.errorf(at, "a key of for_each is empty or is not text").fix("use only strings that are not empty")
			return nil, false
		}
		turns = append(turns, &scope{outer: in, name: name, over: over, key: key, value: element.WithMarks(marks)})
	}
	return turns, true
}

// describePath spells a path within a value, for a message.
func describePath(path cty.Path) string {
	var out strings.Builder
	for _, step := range path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			out.WriteString("." + step.Name)
		case cty.IndexStep:
			if step.Key.IsKnown() && step.Key.Type() == cty.String {
				fmt.Fprintf(&out, "[%q]", step.Key.AsString())
			} else if step.Key.IsKnown() && step.Key.Type() == cty.Number {
				fmt.Fprintf(&out, "[%s]", step.Key.AsBigFloat().Text('f', -1))
			}
		}
	}
	return out.String()
}

// mismatch words a failed conversion.
func mismatch(err error) string {
	if pathErr, ok := errors.AsType[cty.PathError](err); ok && len(pathErr.Path) > 0 {
		return fmt.Sprintf("at %s: %v", describePath(pathErr.Path), err)
	}
	return err.Error()
}
