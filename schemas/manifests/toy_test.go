package manifests

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// toy has a block with late attributes, and one that reads objects.
var toy = &lang.Language{
	Blocks: []*lang.Schema{
		{Name: "site", Single: true, Late: []string{"ip", "url", "pem"}},
		{Name: "objects", Single: true, Attributes: []lang.Attribute{
			{Name: "yaml", Type: lang.Any}, {Name: "object", Type: lang.Any}, {Name: "files", Type: lang.TextList},
			{Name: "url", Type: cty.String}, {Name: "sha256", Type: cty.String}, {Name: "namespace", Type: cty.String},
		}},
	},
	Sample: func(attr string, index, variant int) string {
		if attr == "pem" {
			return fmt.Sprintf("line\n%d\n", variant)
		}
		return fmt.Sprintf("1%d.0.0.%d", variant, index)
	},
}

// reading is a module of toy, with the objects that it gave.
type reading struct {
	*lang.Module
	t          *testing.T
	downloader Downloader
	objects    []Object
	elsewhere  []string
}

func (*reading) Prepare(n *lang.Node) *lang.Schema { return n.Schema }

func (*reading) Begin(*lang.Scope) {}

func (r *reading) Build(b *lang.Block) {
	var docs []Document
	switch {
	case b.Has("yaml"):
		docs = FromText(b, "yaml")
	case b.Has("object"):
		docs = FromObject(b, "object")
	case b.Has("files"):
		docs = FromFiles(b, "files")
	case b.Has("url"):
		docs = r.downloader.FromURL(r.t.Context(), b, b.Text("url"), b.Text("sha256"), "try again")
	}
	r.elsewhere = Objects(r.Module, b.Range, docs, b.Text("namespace"), func(o Object) {
		r.objects = append(r.objects, o)
	})
}

// read evaluates an objects block with these settings, beside some files.
func read(t *testing.T, settings string, beside files, downloader Downloader) *reading {
	t.Helper()
	content := files{"main.hcl": "site {}\nlocals { pw = sensitive(\"walnut\") }\nobjects {\n" + settings + "\n}"}
	maps.Copy(content, beside)
	r := &reading{t: t, downloader: downloader}
	r.Module, _ = lang.Open(write(t, content), toy, r)
	r.Evaluate(r.Node("objects"), hcl.Range{})
	r.Finish()
	return r
}

// mustRead is read for settings that have no errors.
func mustRead(t *testing.T, settings string, beside files) *reading {
	t.Helper()
	r := read(t, settings, beside, Downloader{})
	if len(r.List) > 0 {
		t.Fatal(printed(r.Diagnostics))
	}
	return r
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
