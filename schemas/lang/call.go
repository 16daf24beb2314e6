package lang

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
)

func callSchema() *Schema {
	return &Schema{
		Name: schemas.ModuleType, Labelled: true, ForEach: true, DependsOn: true,
		Doc: "the blocks of another folder. Each other attribute sets the variable of that name, " +
			"and `module.NAME.OUTPUT` is one of its outputs",
		Attributes: []Attribute{{
			Name: "source", Type: cty.String, Required: true,
			Doc: "the folder, starting with `./` or `../`. It is plain text, and inside the repository",
		}},
	}
}

// callSettings are the attributes of a module block that set no variable.
var callSettings = []string{"source", "for_each", "depends_on"}

// call is what a module block has besides its Node.
type call struct {
	dir string
	// declared is the only instance or, with for_each, the draft of them all.
	declared  *Scope
	instances map[string]*Scope // by key
	forEach   *expression
	// arguments are analysed on demand, so that two modules can feed each other.
	arguments map[string]*expression
	dependsOn *pathSet
}

// Keys returns the keys of a module block's instances, once it is evaluated.
func (n *Node) Keys() []string {
	if n.call == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(n.call.instances))
}

// declareCall declares a module's blocks before anything is evaluated, since some of them are Shared.
func declareCall(m *Module, n *Node) {
	if dir := readSource(m, n); dir != "" {
		n.call = &call{dir: dir, instances: map[string]*Scope{}, arguments: map[string]*expression{}}
		n.keyed = n.Syntax.Body.Attributes["for_each"] != nil
		if n.call.declared = declareInstance(m, n, nil); n.call.declared != nil {
			checkArguments(m, n)
			return
		}
	}
	m.Damage.Incomplete, m.Damage.UnreadFile = true, true
	n.Fail()
}

// readSource returns a call's folder, relative to the root folder. It returns "" after an error.
func readSource(m *Module, n *Node) string {
	const fix = `write source = "../modules/NAME", with no variable in it; copy a remote module into the repository`
	attr := n.Syntax.Body.Attributes["source"]
	if n.failed {
		return ""
	} else if attr == nil {
		m.Errorf(n.Header, "module needs source").Fix(fix)
		return ""
	}
	value, diags := m.base.meter.Evaluate(m.base.meter.Watch(attr.Expr), nil)
	if diags.HasErrors() || !isPlainText(value) ||
		!slices.Contains([]string{".", ".."}, strings.Split(value.AsString(), "/")[0]) {
		m.Errorf(attr.Expr.Range(), "source is not a path that starts with ./ or ../").Fix(fix)
		return ""
	}
	dir := path.Join(n.Scope.dir, value.AsString())
	for caller := n; caller != nil; caller = caller.Scope.call {
		if m.Files.Same(dir, caller.Scope.dir) {
			m.Errorf(attr.Expr.Range(), "%s calls the folder %s, which is calling it", n.Path, dir).
				Fix("move what the two share into a third module")
			return ""
		}
	}
	return dir
}

func checkArguments(m *Module, n *Node) {
	body, inside := n.Syntax.Body, n.call.declared
	variables := inside.labels("var")
	for _, block := range body.Blocks {
		m.Errorf(block.TypeRange, "a module block holds no blocks").
			Fix("write %s = ... for a variable, or move the block into the module", block.Type)
	}
	for name, attr := range body.Attributes {
		variable := inside.nodes["var."+name]
		switch {
		case slices.Contains(callSettings, name) && variable != nil:
			m.Errorf(variable.Header, "a module's variable cannot be named %s", name).Fix("rename it")
		case variable != nil && variable.Syntax.Body.Attributes["sensitive"] != nil:
			m.hidden = append(m.hidden, attr.SrcRange)
		case variable != nil || slices.Contains(callSettings, name):
		case name == "count":
			m.Errorf(attr.NameRange, "module has no attribute %q", name).Fix("use for_each")
		case name == "version" || name == "providers":
			m.Errorf(attr.NameRange, "module has no attribute %q", name).Fix("remove it: a module is a plain folder")
		default:
			m.hidden = append(m.hidden, attr.SrcRange) // it may be meant for a sensitive one
			if !m.Damage.Incomplete {
				m.Errorf(attr.NameRange, "%s has no variable %q", n.call.dir, name).Fix("%s", Suggest(name, variables))
			}
		}
	}
}

// evaluateCall finds a call's instances and what they wait for. It evaluates nothing inside them.
func evaluateCall(m *Module, n *Node) {
	c, attrs := n.call, n.Syntax.Body.Attributes
	if outer := n.Scope.call; outer != nil && m.Evaluate(outer, n.Header) {
		c.dependsOn = outer.call.dependsOn
	}
	if attr := attrs["depends_on"]; attr != nil {
		c.dependsOn = union(c.dependsOn, readDependsOn(m, attr))
	}
	if !n.keyed {
		c.instances[""] = c.declared
	} else {
		each := expand(m, attrs["for_each"])
		c.forEach, c.dependsOn, n.failed = each.forEach, union(c.dependsOn, each.forEach.dependsOn), !each.ok
		m.Damage.Unexpanded = m.Damage.Unexpanded || !each.ok
		m.AddResources(n.Header, -len(each.iterations)) // the blocks inside count instead
		for _, iteration := range each.iterations {
			if instance := declareInstance(m, n, iteration); instance != nil {
				c.instances[iteration.key.AsString()] = instance
			}
		}
	}
	n.state = visited // the builder may evaluate what is inside
	for _, key := range n.Keys() {
		leave := m.Enter(c.instances[key])
		m.builder.Begin(c.instances[key])
		leave()
	}
}

// ExpandCalls evaluates every module block, so that Nodes has all that is in them.
func (m *Module) ExpandCalls() {
	for i := 0; i < len(m.order); i++ {
		if n := m.order[i]; n.Type == schemas.ModuleType {
			m.Evaluate(n, hcl.Range{})
		}
	}
	slices.SortFunc(m.order, byPath)
}

// outputsUsed are the outputs that one expression takes from one call, by the instance's key and by name.
type outputsUsed map[string]map[string]*Node

// useOutputs evaluates the outputs that a reference to a call needs, and no others. It returns a node that stands for
// the call within this expression.
func useOutputs(m *Module, e *expression, n *Node, rest hcl.Traversal, picks []hcl.Traversal, at hcl.Range) *Node {
	if e.calls == nil {
		e.calls = map[*Node]*Node{}
	}
	if e.calls[n] == nil {
		e.calls[n] = &Node{Path: n.Path, Type: n.Type, Label: n.Label, keyed: n.keyed, outputs: outputsUsed{}}
	}
	view, keys, uses := e.calls[n], n.Keys(), []hcl.Traversal{rest}
	switch {
	case n.keyed && len(rest) > 0:
		key := stepName(rest[0])
		if n.call.instances[key] == nil {
			if n.call.declared.nodes["output."+key] != nil {
				m.Errorf(rest[0].SourceRange(), "%s has for_each, so it needs a key", n.Path).
					Fix(`write module.%s["KEY"].%s`, n.Label, key)
				e.broken = true
			}
			return view // evaluation reports a missing key, unless try catches it
		}
		keys, uses[0] = []string{key}, rest[1:]
	case n.keyed && len(picks) > 0:
		uses = picks
	}
	declared, names := n.call.declared.labels("output"), []string{}
	for _, use := range uses {
		switch {
		case len(use) == 0 || stepName(use[0]) == "":
			names = append(names, declared...)
		case slices.Contains(declared, stepName(use[0])):
			names = append(names, stepName(use[0]))
		case m.Damage.Incomplete:
			e.broken = true
		default:
			m.Errorf(use[0].SourceRange(), "%s has no output %q", n.Path, stepName(use[0])).
				Fix("%s", Suggest(stepName(use[0]), declared))
			e.broken = true
		}
	}
	for _, key := range keys {
		if view.outputs[key] == nil {
			view.outputs[key] = map[string]*Node{}
		}
		for _, name := range names {
			output := n.call.instances[key].nodes["output."+name]
			if output == nil || !m.Evaluate(output, at) {
				e.broken = true
				continue
			}
			view.outputs[key][name] = output
			view.inherit(output.traits)
			e.follow(output)
		}
	}
	return view
}

// callValue is what a reference to a call gives: its outputs or, with for_each, those of each key.
func (c *evalContext) callValue(view *Node) cty.Value {
	if !view.keyed {
		return c.outputsValue(view.outputs[""])
	}
	byKey := make(map[string]cty.Value, len(view.outputs))
	for key, outputs := range view.outputs {
		byKey[key] = c.outputsValue(outputs)
	}
	return cty.ObjectVal(byKey)
}

func (c *evalContext) outputsValue(outputs map[string]*Node) cty.Value {
	values := make(map[string]cty.Value, len(outputs))
	for name, output := range outputs {
		values[name] = c.valueOf(output)
	}
	return cty.ObjectVal(values)
}
