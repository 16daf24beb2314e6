package fold_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/schemas/lang/internal/fold"
)

func TestTextsMeanWhatTheyMeanToTheLibrary(t *testing.T) {
	plain := []string{
		"    a: 1 # long enough", "      - $HOME is 100%", "   \tb: \"*/\"", "", "     ", "    e\u0301", "    $",
	}
	others := []string{
		" c", "  ${1}", "    ${~ 1 ~}", "    $${x}", "   \u00a0d", "  %{ if true ~}", "    %{~ endif }",
		"  ${<<F", "F", "}",
	}
	lines := rapid.SliceOfN(rapid.SampledFrom(append(others, slices.Repeat(plain, 5)...)), 0, 30)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(lines.Draw(t, "lines"), "\n") + "\n"
		compare := func(got, want hclsyntax.Expression) {
			a, _ := got.Value(nil)
			b, _ := want.Value(nil)
			if !a.RawEquals(b) || got.Range() != want.Range() {
				t.Fatalf("got %#v at %v, want %#v at %v", a, got.Range(), b, want.Range())
			}
		}
		if want, diags := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos); !diags.HasErrors() {
			got, _ := fold.ParseTemplate(text, "")
			compare(got, want)
		}
		for _, marker := range []string{"<<E", "<<-E"} {
			config := "a = " + marker + "\n" + text + "E\nb = 1\n"
			want, diags := hclsyntax.ParseConfig([]byte(config), "", hcl.InitialPos)
			got, gotDiags := fold.ParseConfig(config, "", hcl.InitialPos)
			if diags.HasErrors() != gotDiags.HasErrors() {
				t.Fatalf("got %v, want %v", gotDiags, diags)
			}
			for name, attribute := range want.Body.(*hclsyntax.Body).Attributes {
				if !diags.HasErrors() {
					compare(got.Body.(*hclsyntax.Body).Attributes[name].Expr, attribute.Expr)
				}
			}
		}
	})
}

func TestALongTextCostsNoMoreForEachLine(t *testing.T) {
	text := strings.Repeat("  - name: a line\n", 5000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, diags := fold.ParseConfig("a = <<-E\n"+text+"E\n", "", hcl.InitialPos)
	_, more := fold.ParseTemplate(text, "")
	runtime.ReadMemStats(&after)
	if times := int(after.TotalAlloc-before.TotalAlloc) / len(text); times > 100 || len(diags)+len(more) > 0 {
		t.Errorf("it took %d times its size: %v", times, append(diags, more...))
	}
}
