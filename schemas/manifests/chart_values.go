package manifests

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/schemas"
)

// valueTexts returns values_files and then values, each as YAML or JSON.
func (r *renderings) valueTexts(known map[string]string, fakeSecret string) (texts []string, sensitive bool, _ error) {
	if r.values == nil {
		return r.files, false, nil
	}
	value, sensitive, err := r.values.RenderTree(known, fakeSecret)
	if err != nil {
		return nil, false, err
	}
	layers := layersOf(value)
	if fakeSecret != "" {
		actual, _, err := r.values.RenderTree(known, "")
		if err != nil {
			return nil, false, err
		}
		layers = r.disguiseLayers(layersOf(actual), layers, fakeSecret)
	}
	texts = slices.Clone(r.files)
	for _, layer := range layers {
		switch layer := layer.(type) {
		case schemas.String:
			texts = append(texts, string(layer))
		case schemas.Map:
			data, _ := json.Marshal(layer) // every Value can be encoded
			texts = append(texts, string(data))
		default:
			return nil, false, errors.New("values is not an object, YAML text, or a list of those")
		}
	}
	return texts, sensitive, nil
}

func layersOf(values schemas.Value) schemas.List {
	if layers, isList := values.(schemas.List); isList {
		return layers
	}
	return schemas.List{values}
}

// disguiseLayers makes stand-ins that a chart can use. YAML text that is sensitive gives its keys with other values.
func (r *renderings) disguiseLayers(actual, fake schemas.List, fakeSecret string) schemas.List {
	for i := range min(len(actual), len(fake)) {
		if text, ok := actual[i].(schemas.String); ok && fake[i] == schemas.String(fakeSecret) {
			actual[i] = schemas.Map{}
			if docs := newParser().parse(string(text)).values(); len(docs) > 0 {
				actual[i] = docs[0]
			}
			fake[i] = schemas.MapLeaves(actual[i], func(leaf schemas.Value) schemas.Value {
				if leaf == nil || schemas.Is[schemas.Bool](leaf) {
					return leaf
				} else if number, ok := leaf.(schemas.Int); ok {
					return number + schemas.Int(len(fakeSecret))
				}
				return schemas.String(fakeSecret)
			})
		}
		if r.lookalikes {
			fake[i] = withLengthsOf(actual[i], fake[i], fakeSecret)
		}
	}
	return fake
}

// withLengthsOf makes each stand-in as long as the real text, since a chart may ask for a length, or for none.
func withLengthsOf(actual, fake schemas.Value, fakeSecret string) schemas.Value {
	if sameShape(actual, fake) {
		return mapChildren(fake, func(at step, child schemas.Value) schemas.Value {
			return withLengthsOf(at.of(actual), child, fakeSecret)
		})
	}
	if text, ok := actual.(schemas.String); ok && fake == schemas.String(fakeSecret) {
		return schemas.String(strings.Repeat(fakeSecret, len(text)/len(fakeSecret)+1)[:len(text)])
	}
	return fake
}

// violation returns what the chart's schema refuses. A sample is not held to it, but the late value itself is.
func (r *renderings) violation(of *rendered, known map[string]string) error {
	var texts []string
	for _, v := range of.Violations {
		sampled := false
		for symbol, text := range known {
			isSample := text == r.samples[0][symbol] || text == r.samples[1][symbol]
			sampled = sampled || isSample && strings.Contains(v.Cause, strings.SplitN(text, "\n", 2)[0])
		}
		if of.sensitive && !quotesNoValue().MatchString(v.Cause) {
			v.Cause = "the cause is hidden, since it could show a sensitive value"
		}
		if !sampled {
			texts = append(texts, cmp.Or(v.Path, "the top level")+": "+v.Cause)
		}
	}
	if len(texts) == 0 {
		return nil
	}
	slices.Sort(texts)
	return schemaError(strings.Join(texts[:min(len(texts), 5)], "; "))
}

type schemaError string

func (e schemaError) Error() string { return "its values.schema.json refuses " + string(e) }

// quotesNoValue matches the causes that hold only names and types, and what the schema says.
var quotesNoValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(additional properties|missing propert|value must be|got \w+, want )`)
})
