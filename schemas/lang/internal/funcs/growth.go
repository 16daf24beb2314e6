package funcs

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

// sizeChecks refuse a call whose result would exceed a limit. They cover the functions whose result can be far larger
// than their arguments, since the meter sees a result only after it is made.
var sizeChecks = map[string]func(args []cty.Value) *limits.Error{
	"setproduct": func(args []cty.Value) *limits.Error {
		rows := 1.0
		for _, arg := range args {
			rows *= count(arg)
		}
		return limits.Value(rows*float64(1+len(args)), 0)
	},
	"concat": func(args []cty.Value) *limits.Error {
		var parts float64
		for _, arg := range args {
			parts += count(arg)
		}
		return limits.Value(parts, 0)
	},
	"join": func(args []cty.Value) *limits.Error {
		var bytes float64
		for _, list := range args[1:] {
			bytes += count(list)*size(args[0]) + size(list)
		}
		return limits.Value(0, bytes)
	},
	"indent": func(args []cty.Value) *limits.Error {
		return limits.Value(0, number(args[0])*float64(1+strings.Count(text(args[1]), "\n")))
	},
	"split": func(args []cty.Value) *limits.Error {
		return limits.Value(float64(strings.Count(text(args[1]), text(args[0]))), 0)
	},
	"replace": func(args []cty.Value) *limits.Error {
		all, old, replacement := text(args[0]), text(args[1]), text(args[2])
		pattern, ok := asPattern(old)
		if !ok {
			return limits.Value(0, float64(strings.Count(all, old))*size(args[2]))
		}
		// All the copies of one capture group together are no longer than the whole text.
		groups := float64(strings.Count(replacement, "$"))
		if limits.Value(0, size(args[0])*(size(args[2])+groups)) == nil {
			return nil
		}
		return limits.Value(0, matches(pattern, all)*size(args[2])+groups*size(args[0]))
	},
	"regexall": func(args []cty.Value) *limits.Error {
		return limits.Value(matches(text(args[0]), text(args[1]))*float64(1+strings.Count(text(args[0]), "(")), 0)
	},
	"format": func(args []cty.Value) *limits.Error { return limits.Value(0, formatted(args, 1)) },
	"formatlist": func(args []cty.Value) *limits.Error {
		rows := 1.0
		for _, arg := range args[1:] {
			rows = max(rows, count(arg))
		}
		return limits.Value(rows, formatted(args, rows))
	},
	"csvdecode": func(args []cty.Value) *limits.Error {
		return limits.Value(float64(strings.Count(text(args[0]), ",")+strings.Count(text(args[0]), "\n")), 0)
	},
	"jsondecode": func(args []cty.Value) *limits.Error { return limits.JSON(text(args[0])) },
	"yamldecode": func(args []cty.Value) *limits.Error {
		var size limits.YAML
		if err := size.Count(text(args[0])); err != nil {
			return err
		}
		return size.Document(text(args[0]))
	},
}

// addSizeChecks wraps the functions in their sizeChecks. It also speeds up those that convert their own arguments,
// which cty does in quadratic time.
func addSizeChecks(table map[string]function.Function, meter *limits.Meter) {
	for name, check := range sizeChecks {
		f := table[name]
		table[name] = wrap(f, func(args []cty.Value) (cty.Value, error) {
			if err := check(args); err != nil {
				meter.Stop(err)
				return cty.NilVal, err
			}
			return f.Call(args)
		})
	}
	list := cty.List(cty.DynamicPseudoType)
	for name, want := range map[string]cty.Type{
		"toset": list, "tolist": list, "setproduct": list, "tomap": cty.Map(cty.DynamicPseudoType),
	} {
		f := table[name]
		table[name] = wrap(f, func(args []cty.Value) (cty.Value, error) {
			collected := make([]cty.Value, len(args))
			for i, arg := range args {
				collected[i] = values.Collect(arg, want)
			}
			// cty would put each element's marks on the whole result, which would then wait for every late value.
			t := collected[0].Type()
			if (name == "tolist" && t.IsListType() || name == "tomap" && t.IsMapType()) && !IsSensitive(args[0]) {
				return collected[0], nil
			}
			return f.Call(collected)
		})
	}
}

// wrap returns a function with the parameters of f, which passes any arguments to call unchecked.
func wrap(f function.Function, call func([]cty.Value) (cty.Value, error)) function.Function {
	lenient := func(p function.Parameter) function.Parameter {
		open := anyParam(p.Name)
		open.Type = p.Type
		return open
	}
	spec := &function.Spec{
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args) },
	}
	for _, p := range f.Params() {
		spec.Params = append(spec.Params, lenient(p))
	}
	if p := f.VarParam(); p != nil {
		spec.VarParam = new(lenient(*p))
	}
	return function.New(spec)
}

// count, text, number and size return zero for a value that is unknown, null or of another type.
func count(v cty.Value) float64 {
	if v, _ = v.Unmark(); v.IsKnown() && !v.IsNull() && v.CanIterateElements() {
		return float64(v.LengthInt())
	}
	return 0
}

func text(v cty.Value) string {
	if v, _ = v.Unmark(); v.IsKnown() && !v.IsNull() && v.Type() == cty.String {
		return v.AsString()
	}
	return ""
}

func number(v cty.Value) (n float64) {
	if v, _ = v.Unmark(); v.IsKnown() && !v.IsNull() && v.Type() == cty.Number {
		n, _ = v.AsBigFloat().Float64()
	}
	return n
}

// size is the bytes of text in a value.
func size(v cty.Value) float64 {
	bytes := float64(len(text(v)))
	if v, _ = v.Unmark(); count(v) > 0 {
		for _, element := range v.Elements() {
			bytes += 1 + size(element)
		}
	}
	return bytes
}

// matches counts a pattern's matches without storing them.
func matches(pattern, in string) (n float64) {
	if compiled, err := regexp.Compile(pattern); err == nil {
		compiled.ReplaceAllStringFunc(in, func(string) string { n++; return "" })
	}
	return n
}

var verb = regexp.MustCompile(`%[-+# 0]*(\d*)\.?(\d*)(\[?)`)

// formatted returns an upper bound on the bytes that a format gives over some rows.
func formatted(args []cty.Value, rows float64) float64 {
	var all float64
	for _, arg := range args[1:] {
		all += max(size(arg), rows*float64(len(text(arg))))
	}
	bytes := rows*size(args[0]) + all
	for _, match := range verb.FindAllStringSubmatch(text(args[0]), -1) {
		width, _ := strconv.ParseFloat(match[1], 64) // 0 if it is left out
		precision, _ := strconv.ParseFloat(match[2], 64)
		if bytes += rows * (width + precision); match[3] != "" {
			bytes += all // an index may name any argument again
		}
	}
	return bytes
}
