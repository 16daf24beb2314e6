package limits_test

import (
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

var counted = map[string]int{
	"a: 1\nb:\n- c: 1\n  d: [1, 2]\n- - x\n":            11,
	`{"a": [1, "x,y"], "b": {"c": "\", \""}}`:           7,
	"a: |\n  - {x: 1, y: 2}\n\n  - 'z\nb: >-\n  c: d\n": 3,
	"- a: |\n    x: y\n  b: 1\n":                        4,
	"a: one, two\n  'three [four\n  - five\nb: 1\n":     3,
	"a: 'it''s: [1, 2]' # c: [1, 2]\n":                  2,
	"--- \n- &x a: *x\n- !!seq [b: 1, c]\n":             7,
	"a: 1\u2028b: 2\rc: 3":                              4,
}

func TestValuesAreCountedAndTextIsNot(t *testing.T) {
	for text, want := range counted {
		var y limits.YAML
		if err := y.Count(text); err != nil || y.Values() != want {
			t.Errorf("%q has %d values, and not %d: %v", text, want, y.Values(), err)
		}
	}
}

// FuzzCount checks that the parser finds no more values than were counted.
func FuzzCount(f *testing.F) {
	for seed := range counted {
		f.Add(seed)
	}
	var values func(node *yaml.Node) int
	values = func(node *yaml.Node) (n int) {
		for i, child := range node.Content {
			if n += values(child); node.Kind == yaml.SequenceNode || node.Kind == yaml.MappingNode && i%2 == 0 {
				n++
			}
		}
		return n
	}
	f.Fuzz(func(t *testing.T, text string) {
		var y limits.YAML
		var root yaml.Node
		// The parser also takes UTF-16, which a spec's texts never are.
		if y.Count(text) == nil &&
			utf8.ValidString(text) && yaml.Unmarshal([]byte(text), &root) == nil && values(&root) > y.Values() {
			t.Errorf("%q has %d values, and %d were counted", text, values(&root), y.Values())
		}
	})
}
