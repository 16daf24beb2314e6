package lang

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/slipway-dev/slipway/schemas/lang/internal/fold"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// Inputs are the values given for a module's variables. A later value replaces an earlier one.
type Inputs struct {
	module *Module
	folder []string // the names in the module's folder, sorted
	values map[string]input
	saved  map[string]json.RawMessage
	// unreadFile says that a file of values has an error, so a variable without a value is not reported.
	unreadFile bool
}

// input is the value given for one variable: a text, or an expression from a file.
type input struct {
	origin, text string
	expr         hcl.Expression
	automatic    bool // it comes from ReadAutomaticFiles
}

const environPrefix = "SLIPWAY_VAR_"

// ReadSaved takes values that Given returned. Call it first, so that an input which contradicts them wins, and the
// difference shows. Automatic files do not replace them, since the saved values won over those when they were given.
func (in *Inputs) ReadSaved(saved map[string]json.RawMessage) {
	in.saved = saved
	for name, value := range saved {
		if expr, diags := hcljson.ParseExpression(value, "the saved plan"); !diags.HasErrors() {
			in.values[name] = input{origin: "the saved plan", expr: expr}
		}
	}
}

// ReadEnviron takes the entries of the form SLIPWAY_VAR_name=value.
func (in *Inputs) ReadEnviron(environ []string) {
	for _, entry := range environ {
		key, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, environPrefix); ok {
			in.values[name] = input{origin: key, text: text}
		}
	}
}

// Assign takes the NAME=VALUE of a --var flag.
func (in *Inputs) Assign(assignment string) {
	m := in.module
	switch name, text, assigned := strings.Cut(assignment, "="); {
	case !assigned:
		m.Errorf(hcl.Range{}, "a --var has no equals sign").Fix("write --var NAME=VALUE")
	case in.undeclared(name):
		m.Errorf(hcl.Range{}, "--var sets %q, which the spec does not declare", name).
			Fix("%s", suggestNode(m, "var", "var."+name))
	default:
		in.values[name] = input{origin: "--var", text: text}
	}
}

func (in *Inputs) undeclared(name string) bool {
	return in.module.nodes["var."+name] == nil && !in.module.Damage.Incomplete
}

// ReadAutomaticFiles reads the files of values that Terraform would find in the module's folder, in its order.
func (in *Inputs) ReadAutomaticFiles() {
	var main, auto []string
	for _, name := range in.folder {
		if stem := strings.TrimSuffix(name, ".json"); stem == "terraform.tfvars" {
			main = append(main, name)
		} else if strings.HasSuffix(stem, ".auto.tfvars") {
			auto = append(auto, name)
		}
	}
	for _, name := range append(main, auto...) {
		// A pull request can add such a file, so it must lie inside the repository, like the module's own.
		text, err := in.module.Files.Text(name)
		if err != nil {
			in.module.Errorf(hcl.Range{}, "the variable file %v", err).
				Fix("save it as UTF-8 text inside the repository, or move it away and name it with --var-file")
			in.unreadFile = true
			continue
		}
		for key, expr := range in.parseFile(name, text) {
			if _, saved := in.saved[key]; !saved {
				in.values[key] = input{origin: name, expr: expr, automatic: true}
			}
		}
	}
}

// ReadFile reads the file of a --var-file flag, which may lie anywhere. The environment gives HOME, for a ~.
func (in *Inputs) ReadFile(name string, environ []string) {
	var data []byte
	var text string
	path, err := in.module.Files.Abs(name, environ)
	if err == nil {
		data, err = source.ReadFile(path)
	}
	if err == nil {
		text, err = source.Text(data)
	}
	if err != nil {
		in.module.Errorf(hcl.Range{}, "the variable file %s %v", name, err).
			Fix("give --var-file a text file, relative to the spec's folder")
		in.unreadFile = true
		return
	}
	name = strings.TrimPrefix(name, in.module.Files.Dir+"/")
	for key, expr := range in.parseFile(name, text) {
		in.values[key] = input{origin: name, expr: expr}
	}
}

// parseFile reads HCL attributes or one JSON object. It returns nil after an error.
func (in *Inputs) parseFile(name, text string) map[string]hcl.Expression {
	m := in.module
	measure, parse := m.used.syntax.Config, fold.ParseConfig
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		measure = limits.JSON
		parse = func(text, name string, _ hcl.Pos) (*hcl.File, hcl.Diagnostics) {
			return hcljson.Parse([]byte(text), name)
		}
	}
	if err := measure(text); err != nil {
		m.fileOverLimit(name, err)
		in.unreadFile = true
		return nil
	}
	// A heredoc that closes on the last line needs a newline after it.
	file, diags := parse(strings.TrimSuffix(text, "\n")+"\n", name, hcl.InitialPos)
	var attrs hcl.Attributes
	if !diags.HasErrors() {
		attrs, diags = file.Body.JustAttributes()
	}
	if diags.HasErrors() {
		m.adopt(diags[:1], true, `write one NAME = "value" on each line, or one JSON object`)
		in.unreadFile = true
		return nil
	}
	exprs := make(map[string]hcl.Expression, len(attrs))
	for _, key := range slices.Sorted(maps.Keys(attrs)) {
		if in.undeclared(key) {
			m.Warnf(attrs[key].NameRange, "the spec does not declare the variable %q", key).
				Fix("%s", suggestNode(m, "var", "var."+key))
		}
		exprs[key] = attrs[key].Expr
	}
	return exprs
}

// Given returns, as JSON, the variables that have an input. The value is nil for one that is sensitive. It is also
// nil for one from an automatic file, which may hold secrets and is read again anyway.
func (in *Inputs) Given() map[string]json.RawMessage {
	given := map[string]json.RawMessage{}
	for name, value := range in.values {
		n := in.module.nodes["var."+name]
		if n == nil {
			continue
		}
		if in.module.Evaluate(n, hcl.Range{}); n.sensitive || value.automatic {
			given[name] = nil
		} else if !n.failed {
			// JSON cannot hold infinity. The nil that results makes the user give the value again.
			given[name], _ = ctyjson.SimpleJSONValue{Value: n.value}.MarshalJSON()
		}
	}
	return given
}
