package lang

import (
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/slipway-dev/slipway/schemas/lang/internal/fold"
)

func TestAFileReadInPiecesIsTheSameFile(t *testing.T) {
	blocks := strings.Repeat("# é\nfirewall \"a\" {\n  ports = [\"${x}é\", 1]\n  allow {\n  }\n}\n", 100)
	for name, c := range map[string]struct {
		text     string
		inPieces bool
	}{
		"blocks":             {blocks, true},
		"no final newline":   {strings.TrimSpace(blocks), true},
		"in a heredoc":       {"locals {\n  a = <<END\n" + blocks + "END\n}\n" + blocks, false},
		"in a comment":       {blocks + "/*\n" + blocks + "*/\n", false},
		"in a block":         {"outer {\n" + blocks + "}\n", false},
		"a syntax error":     {blocks + "a {\n b = \n}\n" + blocks, false},
		"an attribute twice": {"a = 1\n" + blocks + "a = 2\n", false},
		"byte order marks":   {strings.ReplaceAll(blocks, "# é", "\ufeff# é"), false},
	} {
		whole, wantDiags := fold.ParseConfig(c.text, "f.hcl", hcl.InitialPos)
		got, diags := parseFile("f.hcl", c.text)
		if !reflect.DeepEqual(got.Blocks, whole.Body.(*hclsyntax.Body).Blocks) || !reflect.DeepEqual(diags, wantDiags) {
			t.Errorf("%s: the blocks or the diagnostics differ: %v, want %v", name, diags, wantDiags)
		}
		if inPieces := parsePieces("f.hcl", c.text) != nil; inPieces != c.inPieces {
			t.Errorf("%s: read in pieces: %t", name, inPieces)
		}
	}
}
