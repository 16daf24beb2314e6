package limits

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// FuzzSyntax checks the scanner against the library: after any valid text, it must be back at the top, outside every
// string.
func FuzzSyntax(f *testing.F) {
	for _, seed := range []string{
		"a \"b\" {\n  c = [1, { d = (2) }] # [\n}\n", `a = "\"[${"${b}"}$${%%{ $ % \\"`, "/* { */ // (\na = b-c - 1e-3",
		"a = <<-EOT\n  [ \" \\\n  ${<<B\n(\nB\n}EOT\n  EOT x\n  EOT\n",
		`a = "%{~ if b ~}{%{ else }%{ for c in d }[%{ endfor }%{ endif }"`,
		"a = {\nfor k, v in b :\nk => v...\n}\n", `a = "$$${b}"`,
	} {
		f.Add(seed)
	}
	nested := func(depth int) string {
		return "\nlast = " + strings.Repeat("(", depth) + "1" + strings.Repeat(")", depth)
	}
	f.Fuzz(func(t *testing.T, text string) {
		refused := new(Syntax).Config(text) != nil
		if refused && len(text) <= maxDepth {
			t.Fatalf("%q is refused", text)
		}
		if refused || !utf8.ValidString(text) {
			return
		}
		file, diags := hclsyntax.ParseConfig([]byte(text+nested(1)), "", hcl.InitialPos)
		if diags.HasErrors() || file.Body.(*hclsyntax.Body).Attributes["last"] == nil {
			return
		}
		if new(Syntax).Config(text+nested(maxDepth)) != nil || new(Syntax).Config(text+nested(maxDepth+1)) == nil {
			t.Errorf("the scanner loses its place in %q", text)
		}
	})
}

func TestLongListsAndObjectsAreNotOneExpression(t *testing.T) {
	for _, text := range []string{
		"a = [" + strings.Repeat("b.c[0],", 5000) + "]", "a = {\n" + strings.Repeat("b : c.d\n", 5000) + "}",
		`a = "` + strings.Repeat("${b.c}", 5000) + `"`,
	} {
		if err := new(Syntax).Config(text); err != nil {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}
