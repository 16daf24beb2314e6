package funcs

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/hcl/v2"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/slipway-dev/slipway/schemas/lang/internal/fold"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// fileMap applies f to a file's bytes, as they are stored.
func fileMap(tree *source.Tree, f func(string) string) function.Function {
	return textFunc(func(name string) (string, error) {
		data, err := tree.Bytes(name)
		return f(string(data)), err
	})
}

func fileExists(tree *source.Tree) function.Function {
	return define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		exists, err := tree.Exists(args[0].AsString())
		return cty.BoolVal(exists), err
	}, param("path", cty.String))
}

func fileSet(tree *source.Tree) function.Function {
	return define(cty.Set(cty.String), func(args []cty.Value) (cty.Value, error) {
		names, err := tree.Glob(args[0].AsString(), args[1].AsString())
		if len(names) == 0 {
			return cty.SetValEmpty(cty.String), err
		}
		values := make([]cty.Value, len(names))
		for i, name := range names {
			values[i] = cty.StringVal(name)
		}
		return cty.SetVal(values), nil
	}, param("path", cty.String), param("pattern", cty.String))
}

func templateFile(tree *source.Tree, meter *limits.Meter, functions map[string]function.Function) function.Function {
	return define(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
		if t := args[1].Type(); !t.IsObjectType() && !t.IsMapType() {
			return cty.NilVal, errors.New("the template's variables must be a map")
		}
		name := args[0].AsString()
		text, err := tree.Text(name)
		if err != nil {
			return cty.NilVal, err
		}
		var syntax limits.Syntax
		if err := syntax.Template(text); err != nil {
			err.What = fmt.Sprintf("%s:%d: %s", name, err.Line, err.What)
			meter.Stop(err)
			return cty.NilVal, err
		}
		meter.Parsed(syntax)
		template, diags := fold.ParseTemplate(text, name)
		if diags.HasErrors() {
			return cty.NilVal, hideQuotations(text, diags)
		}
		template = meter.Watch(template)
		variables := args[1].AsValueMap()
		if variables == nil {
			variables = map[string]cty.Value{}
		}
		value, diags := template.Value(&hcl.EvalContext{Variables: variables, Functions: functions})
		if diags.HasErrors() {
			return cty.NilVal, hideQuotations(text, diags)
		}
		return value, nil
	}, param("path", cty.String), param("variables", cty.DynamicPseudoType))
}

var quotation = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// hideQuotations removes the quoted parts of an error, if the text that it is about may hold a Kubernetes Secret.
func hideQuotations(text string, err error) error {
	if err == nil || !source.MentionsSecret(text) {
		return err
	}
	return errors.New(quotation.ReplaceAllString(err.Error(), "(hidden)"))
}

var yamlDecode = wrap(yaml.YAMLDecodeFunc, func(args []cty.Value) (cty.Value, error) {
	if twice := source.FindRepeatedKey(text(args[0])); twice != nil {
		return cty.NilVal, function.NewArgErrorf(0,
			"line %d has a key that its map has already: remove one, or add the missing ---", twice.Line)
	}
	value, err := yaml.YAMLDecodeFunc.Call(args)
	return value, hideQuotations(text(args[0]), err)
})
