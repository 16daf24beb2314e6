package spec

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/slipway-dev/slipway/schemas/spec/internal/fold"
	"github.com/slipway-dev/slipway/schemas/spec/internal/limits"
	"github.com/slipway-dev/slipway/schemas/spec/internal/source"
)

const mainVarFile = "terraform.tfvars"

// isVariableFile reports whether a file of this name is read unasked, when it lies beside a spec.
func isVariableFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == mainVarFile || strings.HasSuffix(name, ".auto.tfvars")
}

// readFilesBeside reads the files that Terraform would, in its order. The folder's entries are sorted by name.
func (l *loader) readFilesBeside(folder []os.DirEntry) {
	var main, auto []string
	for _, entry := range folder {
		if name := entry.Name(); strings.TrimSuffix(name, ".json") == mainVarFile {
			main = append(main, name)
		} else if isVariableFile(name) {
			auto = append(auto, name)
		}
	}
	for _, name := range append(main, auto...) {
		// A pull request can add such a file, so it has the bounds of the spec's own.
		text, err := l.tree.Text(name)
		if err != nil {
			l.errorf(hcl.Range{}, "the variable file %v", err).
				fix("save it as UTF-8 text inside the repository, or move it away and name it with --var-file")
			l.inputsLost = true
			continue
		}
		for key, expr := range l.parseVarFile(name, text) {
			if _, saved := l.options.Saved[key]; !saved { // a saved value won over this file when the plan was made
				l.inputs[key] = input{origin: name, expr: expr, beside: true}
			}
		}
	}
}

func (l *loader) readVarFile(name string) {
	var data []byte
	var text string
	path, err := l.absolute(name)
	if err == nil {
		data, err = source.ReadFile(path)
	}
	if err == nil {
		text, err = source.Text(data)
	}
	if err != nil {
		l.errorf(hcl.Range{}, "the variable file %s %v", name, err).fix("give --var-file a text file, relative to the spec's folder")
		l.inputsLost = true
		return
	}
	name = strings.TrimPrefix(name, l.tree.Dir+"/")
	for key, expr := range l.parseVarFile(name, text) {
		l.inputs[key] = input{origin: name, expr: expr}
	}
}

// parseVarFile returns nil after an error.
func (l *loader) parseVarFile(name, text string) map[string]hcl.Expression {
	measure, parse := limits.JSON, func(text, name string, _ hcl.Pos) (*hcl.File, hcl.Diagnostics) {
		return hcljson.Parse([]byte(text), name)
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		measure, parse = l.syntax.Config, fold.ParseConfig
	}
	if err := measure(text); err != nil {
		l.tooMuch(name, err)
		l.inputsLost = true
		return nil
	}
	// A heredoc that closes on the last line needs that line ended.
	file, diags := parse(strings.TrimSuffix(text, "\n")+"\n", name, hcl.InitialPos)
	var attrs hcl.Attributes
	if !diags.HasErrors() {
		attrs, diags = file.Body.JustAttributes()
	}
	if diags.HasErrors() {
		l.adopt(diags[:1], true, `write one NAME = "value" on each line, or one JSON object`)
		l.inputsLost = true
		return nil
	}
	values := make(map[string]hcl.Expression, len(attrs))
	for _, key := range slices.Sorted(maps.Keys(attrs)) {
		if l.nodes["var."+key] == nil && !l.incomplete {
			l.warnf(attrs[key].NameRange, "the spec does not declare the variable %q", key).fix("%s", l.suggestNode("var", "var."+key))
		}
		values[key] = attrs[key].Expr
	}
	return values
}
