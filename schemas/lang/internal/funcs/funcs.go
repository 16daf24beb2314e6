// Package funcs holds the functions of the spec language. They mean what they mean in Terraform, and all are pure.
package funcs

import (
	"crypto/md5"  //nolint:gosec // a function of the language, not a safeguard
	"crypto/sha1" //nolint:gosec // the same
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"maps"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

type mark string

// Sensitive is the cty mark of a value that must not be shown or stored.
const Sensitive = mark("sensitive")

// Table returns every function. The function sensitive passes its argument through onSensitive before marking it.
func Table(tree *source.Tree, meter *limits.Meter, onSensitive func(cty.Value) cty.Value) map[string]function.Function {
	table := map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
		"signum": stdlib.SignumFunc, "sum": sum,

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
		"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc,
		"regexall": stdlib.RegexAllFunc, "replace": replace, "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc,
		"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"upper": stdlib.UpperFunc, "startswith": textTest(strings.HasPrefix), "endswith": textTest(strings.HasSuffix),
		"strcontains": textTest(strings.Contains), "basename": textMap(path.Base), "dirname": textMap(path.Dir),

		"alltrue": quantifier(false), "anytrue": quantifier(true), "chunklist": stdlib.ChunklistFunc,
		"coalesce": coalesce, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": distinct,
		"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "index": index, "keys": stdlib.KeysFunc,
		"length": length, "lookup": lookup, "merge": stdlib.MergeFunc, "one": one, "range": stdlib.RangeFunc,
		"reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
		"setproduct": stdlib.SetProductFunc, "setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
		"slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "transpose": transpose, "values": stdlib.ValuesFunc,
		"zipmap": stdlib.ZipmapFunc,

		"base64decode": textFunc(base64Decode), "base64encode": textMap(base64Encode),
		"csvdecode":  stdlib.CSVDecodeFunc,
		"jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc, "urlencode": textMap(url.QueryEscape),
		"yamldecode": yamlDecode, "yamlencode": yaml.YAMLEncodeFunc,

		"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc, "timecmp": timeCompare,

		"cidrhost": cidrHost, "cidrnetmask": textFunc(cidrNetmask), "cidrsubnet": cidrSubnet,
		"cidrsubnets": cidrSubnets,

		"can": tryfunc.CanFunc, "try": try, "tobool": stdlib.MakeToFunc(cty.Bool),
		"tolist":   stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tomap":    stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"tonumber": stdlib.MakeToFunc(cty.Number), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tostring": stdlib.MakeToFunc(cty.String),

		"sensitive":    markFunc(func(v cty.Value) cty.Value { return onSensitive(v).Mark(Sensitive) }),
		"nonsensitive": markFunc(nonsensitive),
		"issensitive":  markFunc(func(v cty.Value) cty.Value { return cty.BoolVal(v.HasMark(Sensitive)) }),
	}
	hashes := map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}
	for name, newHash := range hashes {
		encodings := map[string]func([]byte) string{name: hex.EncodeToString}
		if name == "sha256" || name == "sha512" {
			encodings["base64"+name] = base64.StdEncoding.EncodeToString
		}
		for name, encode := range encodings {
			digest := func(text string) string {
				h := newHash()
				h.Write([]byte(text))
				return encode(h.Sum(nil))
			}
			table[name], table["file"+name] = textMap(digest), fileMap(tree, digest)
		}
	}
	table["file"], table["filebase64"] = textFunc(tree.Text), fileMap(tree, base64Encode)
	table["fileexists"], table["fileset"] = fileExists(tree), fileSet(tree)
	addSizeChecks(table, meter)
	table["templatefile"] = templateFile(tree, meter, maps.Clone(table))
	return table
}

// IsSensitive reports whether any part of a value is sensitive.
func IsSensitive(v cty.Value) bool { return v.HasMarkDeep(Sensitive) }

func nonsensitive(v cty.Value) cty.Value {
	v, marks := v.Unmark()
	marks = maps.Clone(marks)
	delete(marks, Sensitive)
	return v.WithMarks(marks)
}

// try keeps the marks of an unknown result, which say what it waits for. HCL's own try drops them.
var try = function.New(&function.Spec{
	VarParam: tryfunc.TryFunc.VarParam(),
	Type:     function.StaticReturnType(cty.DynamicPseudoType),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		var waits []cty.ValueMarks
		for _, arg := range args {
			value, diags := customdecode.ExpressionClosureFromVal(arg).Value()
			if diags.HasErrors() {
				continue
			}
			if waits == nil && value.IsWhollyKnown() {
				return value, nil
			}
			_, marks := value.UnmarkDeep()
			waits = append(waits, marks)
		}
		if waits == nil {
			return tryfunc.TryFunc.Call(args) // for its error
		}
		return nonsensitive(cty.DynamicVal.WithMarks(waits...)), nil
	},
})

func markFunc(change func(cty.Value) cty.Value) function.Function {
	impl := func(args []cty.Value) (cty.Value, error) { return change(args[0]), nil }
	return define(cty.DynamicPseudoType, impl, anyParam("value"))
}

func define(
	result cty.Type, impl func([]cty.Value) (cty.Value, error), params ...function.Parameter,
) function.Function {
	return function.New(&function.Spec{
		Params: params,
		Type:   function.StaticReturnType(result),
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	})
}

func param(name string, t cty.Type) function.Parameter {
	return function.Parameter{Name: name, Type: t}
}

func anyParam(name string) function.Parameter {
	return function.Parameter{
		Name: name, Type: cty.DynamicPseudoType, AllowUnknown: true, AllowNull: true, AllowMarked: true,
		AllowDynamicType: true,
	}
}

func textFunc(f func(string) (string, error)) function.Function {
	return define(cty.String, func(args []cty.Value) (cty.Value, error) {
		text, err := f(args[0].AsString())
		return cty.StringVal(text), err
	}, param("text", cty.String))
}

func textMap(f func(string) string) function.Function {
	return textFunc(func(text string) (string, error) { return f(text), nil })
}

func textTest(test func(text, part string) bool) function.Function {
	return define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, param("text", cty.String), param("part", cty.String))
}

func base64Encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func base64Decode(text string) (string, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err == nil && !utf8.Valid(data) {
		err = errors.New("the decoded bytes are not UTF-8 text")
	}
	return string(data), err
}

// asPattern returns the regular expression in /PATTERN/, and reports whether the text has that form.
func asPattern(old string) (string, bool) {
	rest, opens := strings.CutPrefix(old, "/")
	pattern, closes := strings.CutSuffix(rest, "/")
	return pattern, opens && closes
}

var replace = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	if pattern, ok := asPattern(args[1].AsString()); ok {
		return stdlib.RegexReplace(args[0], cty.StringVal(pattern), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}, param("text", cty.String), param("old", cty.String), param("new", cty.String))

var timeCompare = define(cty.Number, func(args []cty.Value) (cty.Value, error) {
	a, errA := time.Parse(time.RFC3339, args[0].AsString())
	b, errB := time.Parse(time.RFC3339, args[1].AsString())
	return cty.NumberIntVal(int64(a.Compare(b))), errors.Join(errA, errB)
}, param("a", cty.String), param("b", cty.String))
