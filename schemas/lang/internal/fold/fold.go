// Package fold parses long heredocs and templates in linear time. The HCL parser joins their lines one at a time, which
// is quadratic.
//
// So each stretch of plain lines is replaced by an interpolation with as many bytes and lines, which keeps every
// position. After parsing, the text is put back.
package fold

import (
	"bytes"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

// ParseConfig gives the same result as hclsyntax.ParseConfig.
func ParseConfig(text, name string, start hcl.Pos) (*hcl.File, hcl.Diagnostics) {
	if !strings.Contains(text, "<<") {
		return hclsyntax.ParseConfig([]byte(text), name, start)
	}
	folded, stretches := fold(text, limits.TextLines(text, false), start.Byte)
	file, diags := hclsyntax.ParseConfig(folded, name, start)
	unfold(file.Body.(*hclsyntax.Body), stretches)
	return file, diags
}

// ParseTemplate gives the same result as hclsyntax.ParseTemplate.
func ParseTemplate(text, name string) (hclsyntax.Expression, hcl.Diagnostics) {
	folded, stretches := fold(text, limits.TextLines(text, true), 0)
	template, diags := hclsyntax.ParseTemplate(folded, name, hcl.InitialPos)
	unfold(template, stretches)
	return template, diags
}

// stretch is whole lines, with the least indentation of those that are not blank.
type stretch struct {
	text   string
	indent int
}

const opening, closing = "${0/*", "*/}\n"

// fold replaces the stretches, and returns them by the offset of the 0 in each replacement. lines holds the offsets of
// the lines that start as literal text, and offset is where the text starts in its file.
func fold(text string, lines []int, offset int) ([]byte, map[int]stretch) {
	folded, stretches := []byte(text), map[int]stretch{}
	var run []int // the starts of plain lines that follow each other
	end := 0
	finish := func() {
		// The first and the last line stay, since a ~ next to them would trim them.
		if len(run) < 4 {
			return
		}
		from, to := run[1], run[len(run)-1]
		s := stretch{text[from:to], to - from}
		for line := range strings.Lines(s.text) {
			if content := strings.TrimLeft(line, " \t"); content != "\n" {
				s.indent = min(s.indent, len(line)-len(content))
			}
		}
		breaks := strings.Repeat("\n", len(run)-3)
		if spare := len(s.text) - s.indent - len(opening+breaks+closing); spare >= 0 {
			copy(folded[from:], bytes.Repeat([]byte(" "), s.indent+len(opening)+spare))
			copy(folded[from+s.indent:], opening)
			copy(folded[to-len(breaks+closing):], breaks+closing)
			stretches[offset+from+s.indent+len("${")] = s
		}
	}
	for _, start := range lines {
		line, _, ended := strings.Cut(text[start:], "\n")
		if start != end {
			finish()
			run = nil
		}
		if ended && plain(line) {
			run, end = append(run, start), start+len(line)+1
		}
	}
	finish()
	return folded, stretches
}

// plain reports whether a line is only text, with an indentation that can be counted in bytes.
func plain(line string) bool {
	content := strings.TrimLeft(line, " \t")
	return (content == "" || ' ' < content[0] && content[0] <= '~') && !strings.Contains(line, "${") &&
		!strings.Contains(line, "%{") && !strings.Contains(line, "\r")
}

func unfold(tree hclsyntax.Node, stretches map[int]stretch) {
	if len(stretches) == 0 {
		return
	}
	_ = hclsyntax.VisitAll(tree, func(node hclsyntax.Node) hcl.Diagnostics { // it reports nothing
		template, ok := node.(*hclsyntax.TemplateExpr)
		if !ok {
			return nil
		}
		var before *hclsyntax.LiteralValueExpr
		for _, part := range template.Parts {
			literal, _ := part.(*hclsyntax.LiteralValueExpr)
			s, found := stretches[part.Range().Start.Byte]
			if found && literal != nil && before != nil && before.Val.Type() == cty.String {
				// What is left of the indentation shows how much of it <<- has taken.
				kept := strings.TrimRight(before.Val.AsString(), " ")
				taken := s.indent - (len(before.Val.AsString()) - len(kept))
				before.Val, literal.Val = cty.StringVal(kept), cty.StringVal(s.outdented(taken))
			}
			before = literal
		}
		return nil
	})
}

// outdented removes indentation, and the last newline, which still follows the interpolation.
func (s stretch) outdented(by int) string {
	var out strings.Builder
	for line := range strings.Lines(s.text) {
		if strings.TrimLeft(line, " \t") != "\n" {
			line = line[by:]
		}
		out.WriteString(line)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
