// Package validate finds, without a cluster, what an API server would refuse in a manifest. It may miss a problem,
// but the server is certain to refuse each one that it finds.
package validate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-dev/slipway/schemas"
)

// Problem is one fault of a manifest. It quotes no sensitive value.
type Problem struct {
	Path, Text string
	// Unknown marks a field that the kind does not have. Fillable marks a missing one that a webhook could add.
	Unknown, Fillable bool
	// quotesNoValue says that the text is safe to show even if it is about a sensitive value.
	quotesNoValue bool
}

func (p Problem) String() string { return p.Path + ": " + p.Text }

func unknownField(path string) Problem {
	return Problem{Path: path, Text: "unknown field; check its spelling and its indentation", Unknown: true}
}

// longestQuote keeps a value that is too long from filling the screen.
const longestQuote = 100

func problemsOf(errs field.ErrorList) (problems []Problem) {
	for _, err := range errs {
		// This package's own rules pass OmitValueType when their message quotes no value.
		quotesNoValue := err.Type == field.ErrorTypeRequired ||
			err.Type == field.ErrorTypeForbidden || err.BadValue == field.OmitValueType{}
		_, isMap := err.BadValue.(map[string]any)
		if isMap || len(fmt.Sprint(err.BadValue)) > longestQuote {
			err.BadValue = field.OmitValueType{}
		}
		problems = append(problems, Problem{
			Path: cmp.Or(strings.TrimPrefix(err.Field, "<nil>"), "the object"), Text: err.ErrorBody(),
			Fillable: err.Type == field.ErrorTypeRequired, quotesNoValue: quotesNoValue,
		})
	}
	return problems
}

var flatten = strings.NewReplacer("[", ".", "]", "")

// hideSensitive drops the problems that an unknown value may have caused, and rewords those that could quote a
// sensitive value.
func hideSensitive(manifest schemas.Map, problems []Problem) []Problem {
	if len(problems) == 0 {
		return nil
	}
	hidden := schemas.Map{}
	walk("", manifest, func(path string, leaf schemas.Value) {
		if schemas.HasSecret(leaf) || schemas.HasUnknown(leaf) {
			hidden[path] = leaf
		}
	})
	var out []Problem
	paths := slices.Sorted(maps.Keys(hidden))
problems:
	for _, problem := range problems {
		at := flatten.Replace(strings.TrimPrefix(problem.Path, "the object")) + "."
		for _, path := range paths {
			above := at == "." || strings.HasPrefix(flatten.Replace(path)+".", at)
			if !above && !strings.HasPrefix(at, flatten.Replace(path)+".") || above && problem.Unknown {
				continue
			}
			if secret, ok := hidden[path].(schemas.Secret); !ok || secret.Redacted() {
				continue problems
			}
			if !above {
				problem.Path = path
			}
			if !above || !problem.quotesNoValue {
				problem.Text = "not valid (the cause is hidden, since it could show a sensitive value)"
			}
		}
		out = append(out, problem)
	}
	slices.SortFunc(out, func(a, b Problem) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(out)
}

func childPath(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

func walk(path string, value schemas.Value, visit func(path string, leaf schemas.Value)) {
	switch value := value.(type) {
	case schemas.Map:
		for name, child := range value {
			walk(childPath(path, name), child, visit)
		}
	case schemas.List:
		for i, child := range value {
			walk(fmt.Sprintf("%s[%d]", path, i), child, visit)
		}
	default:
		visit(path, value)
	}
}
