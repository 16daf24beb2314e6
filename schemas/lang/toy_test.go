package lang_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// toy is a language with one block of each sort.
var toy = &lang.Language{
	Blocks: []*lang.Schema{
		{Name: "site", Single: true, Late: []string{"endpoint"}},
		{
			Name: "host", Labelled: true, ForEach: true, DependsOn: true, RawBlocks: []string{"note"},
			Derived: []string{"tag"}, NoWait: []string{"tag"}, Late: []string{"ip"}, Doc: "a machine",
			Attributes: []lang.Attribute{
				{Name: "name", Type: cty.String, Rule: noSpaces, Doc: "its name"},
				{Name: "size", Type: cty.Number, Default: cty.NumberIntVal(2)},
				{Name: "public", Type: cty.Bool},
				{Name: "tags", Type: lang.TextList, MaxElements: 2, Rule: noSpaces},
				{Name: "metadata", Type: lang.TextMap, Late: true, KeyRule: noSpaces},
				{Name: "extra", Type: lang.Any},
			},
			MayHoldSecret: []string{"extra"},
			Blocks: []*lang.Schema{
				{Name: "disk", Labelled: true, Attributes: []lang.Attribute{{Name: "size", Type: cty.Number}}},
				{Name: "boot", Single: true},
			},
		},
		{
			Name: "rule", Labelled: true, ForEach: true, DependsOn: true,
			Attributes: []lang.Attribute{
				{Name: "sources", Type: lang.TextList, Late: true, Rule: noSpaces},
				{Name: "priority", Type: cty.Number},
				{Name: "disabled", Type: cty.Bool},
			},
			Blocks: []*lang.Schema{{Name: "allow", Attributes: []lang.Attribute{
				{Name: "protocol", Type: cty.String, Required: true, Doc: "such as tcp"},
			}}},
		},
	},
	Statements: []string{"moved"},
	Sample: func(_ string, index, variant int) string {
		return fmt.Sprintf("1%d.0.0.%d", variant, index+100*variant)
	},
	Retired: func(_, setting string) *lang.Problem {
		if setting == "floppy" {
			return lang.Problemf("use disk", "floppy is gone")
		}
		return nil
	},
	QuotableRoots: []string{"var"},
	Fixes: lang.Fixes{
		SecondBlock: "keep one site", DependsOn: "list blocks", Null: "no nulls", Sensitive: "no secrets",
	},
}

func noSpaces(text string) (string, *lang.Problem) {
	if strings.Contains(text, " ") {
		return "", lang.Problemf("remove it", "%q has a space", text)
	}
	return strings.ToLower(text), nil
}

type toyBuilder struct{}

func (toyBuilder) Prepare(n *lang.Node) *lang.Schema { return n.Schema }

func (toyBuilder) Begin(*lang.Scope) {}

func (toyBuilder) Build(b *lang.Block) {
	if b.Schema.Name == "host" {
		name := b.Text("name")
		if !b.Has("name") {
			name = strings.TrimSuffix(b.Label+"-"+b.Key, "-")
		}
		b.DeriveText("tag", b.DeriveText("name", name))
	}
}

type files map[string]string

func write(t testing.TB, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// evaluate loads a folder, which may have errors. Each setInputs runs before anything is evaluated.
func evaluate(t testing.TB, content files, setInputs ...func(*lang.Inputs)) *lang.Module {
	t.Helper()
	m, ok := lang.Open(write(t, content), toy, toyBuilder{})
	if ok {
		m.Imply("site", "", nil)
		for _, set := range setInputs {
			set(m.Inputs)
		}
		m.ValidateVariables()
		m.EvaluateAll()
	}
	m.Finish()
	return m
}

// load evaluates one file, which must have no errors.
func load(t testing.TB, text string) *lang.Module {
	t.Helper()
	m := evaluate(t, files{"main.hcl": text})
	if len(m.List) > 0 {
		t.Fatal(printed(m.Diagnostics))
	}
	return m
}

// output prints the module's first output.
func output(m *lang.Module) string { return show(m.Formulas, m.Outputs[0].Value) }

func printed(diags lang.Diagnostics) string {
	var out strings.Builder
	diags.Write(&out, false)
	return out.String()
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// show prints a tree. A secret is secret(VALUE), and a placeholder is late(SYMBOLS).
func show(formulas schemas.Formulas, v schemas.Value) string {
	bare := strings.NewReplacer("\x00<", "", "\x00>", "").Replace
	return fmt.Sprint(schemas.MapLeaves(v, func(leaf schemas.Value) schemas.Value {
		if schemas.Is[schemas.Secret](leaf) {
			return schemas.String("secret(" + show(formulas, schemas.Reveal(leaf)) + ")")
		} else if text := schemas.Text(leaf); schemas.HasPlaceholder(text) {
			return schemas.String("late(" + bare(strings.Join(formulas[bare(text)].Inputs, " ")) + ")")
		}
		return leaf
	}))
}

// applied prints a tree as it is once the symbols have these values, or else the error.
func applied(formulas schemas.Formulas, v schemas.Value, known map[string]string) string {
	formulas = maps.Clone(formulas)
	for symbol, text := range known {
		formulas.Define(symbol, text)
	}
	resolved, err := schemas.Resolve(formulas.Link(v), nil)
	if err != nil {
		return err.Error()
	}
	return show(nil, resolved)
}
