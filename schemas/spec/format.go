package spec

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/slipway-dev/slipway/schemas/spec/internal/fold"
	"github.com/slipway-dev/slipway/schemas/spec/internal/limits"
	"github.com/slipway-dev/slipway/schemas/spec/internal/source"
)

// Format returns a file's text in the usual layout, or nil if it has that already or cannot be read. The result is
// UTF-8, and keeps the file's line endings. A relative path starts at dir, and messages name it as it is given.
func Format(dir, path string) ([]byte, Diagnostics) {
	r := reporter{seen: map[reported]bool{}} // with no excerpts, since the file may hold the values of variables
	data, err := source.ReadFile(source.Within(dir, path))
	var text string
	if err == nil {
		text, err = source.Text(data)
	}
	if err != nil {
		r.errorf(hcl.Range{}, "%s %v", path, err).fix("name files of HCL text, or their folder")
		return nil, r.Diagnostics
	}
	if err := new(limits.Syntax).Config(text); err != nil {
		r.errorf(hcl.Range{Filename: path, Start: hcl.Pos{Line: max(err.Line, 1), Column: 1}}, "%v", err).fix("%s", err.Fix)
		return nil, r.Diagnostics
	}
	if _, diags := fold.ParseConfig(text, path, hcl.InitialPos); diags.HasErrors() {
		r.errorf(subject(diags[0]), "%s", diags[0].Summary).fix("correct the syntax; `slipway validate` says more")
		return nil, r.Diagnostics
	}
	formatted := hclwrite.Format([]byte(text))
	switch {
	case string(formatted) == text:
		return nil, r.Diagnostics
	case bytes.Contains(bytes.ReplaceAll(data, []byte{0}, nil), []byte("\r\n")): // UTF-16 has a zero between the two
		formatted = bytes.ReplaceAll(formatted, []byte("\n"), []byte("\r\n"))
	}
	return formatted, r.Diagnostics
}
