package spec

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// Format returns a file's text in the usual layout, or nil if it has that already or cannot be read. The result is
// UTF-8, and keeps the file's line endings. A relative path starts at dir, and messages name it as it is given.
func Format(dir, path string) ([]byte, Diagnostics) {
	data, err := source.ReadFile(source.Within(dir, path))
	var text string
	if err == nil {
		text, err = source.Text(data)
	}
	if err != nil {
		var r lang.Reporter
		r.Errorf(hcl.Range{}, "%s %v", path, err).Fix("name files of HCL text, or their folder")
		return nil, Diagnostics{Diagnostics: r.Diagnostics}
	}
	formatted, diags := lang.Format(path, text)
	switch {
	case formatted == text:
		return nil, Diagnostics{Diagnostics: diags}
	case bytes.Contains(bytes.ReplaceAll(data, []byte{0}, nil), []byte("\r\n")): // UTF-16 has a zero between the two
		formatted = strings.ReplaceAll(formatted, "\n", "\r\n")
	}
	return []byte(formatted), Diagnostics{}
}

// Rewrite replaces a file's text in one step, and keeps its mode and any link to it.
func Rewrite(path string, text []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, text, info.Mode().Perm())
}
