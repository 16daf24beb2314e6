// Package manual renders the descriptions of the blocks and commands, for `slipway schema` and the reference pages.
package manual

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/slipway-dev/slipway/schemas/lang"
)

// Wrap breaks a text's lines to a width, and indents each line.
func Wrap(text string, indent, width int) string {
	margin := strings.Repeat(" ", indent)
	return margin + strings.ReplaceAll(wordwrap.WrapString(text, uint(max(width-indent, 20))), "\n", "\n"+margin) + "\n"
}

// sentence capitalises a description. One that starts with a backtick is unchanged.
func sentence(doc string) string { return strings.ToUpper(doc[:1]) + doc[1:] }

func code(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

func about(d lang.Description) string {
	text := sentence(d.Doc) + "."
	if d.Repeats && strings.Contains(d.Path, ".") {
		text += " There may be several."
	}
	if d.Meta != nil {
		text += " It also takes " + code(d.Meta) + "."
	}
	if d.Gives != nil {
		text += " A reference also gives " + code(d.Gives) + "."
	}
	if d.GivesLate != nil {
		text += " After apply it gives " + code(d.GivesLate) + "."
	}
	return text
}

// index lists blocks for a terminal, a line or so for each.
func index(blocks []lang.Description, width int) string {
	var out strings.Builder
	column := 0
	for _, d := range blocks {
		column = max(column, len(d.Path)+4)
	}
	for _, d := range blocks {
		summary, _, _ := strings.Cut(d.Doc, ". ")
		if width-column < 30 {
			out.WriteString("  " + d.Path + "\n" + Wrap(sentence(summary), 6, width))
		} else {
			fmt.Fprintf(&out, "  %-*s%s", column-2, d.Path, Wrap(sentence(summary), column, width)[column:])
		}
	}
	return out.String()
}

// blockText describes a block for a terminal. It only names the blocks inside it.
func blockText(d lang.Description, width int) string {
	var out strings.Builder
	out.WriteString(d.Header + " { ... }\n\n" + Wrap(about(d), 0, width))
	if len(d.Settings) > 0 {
		out.WriteString("\nAttributes:\n")
	}
	for _, s := range d.Settings {
		traits := s.Type
		if s.Required {
			traits += ", required"
		}
		if s.Default != "" {
			traits += ", by default " + s.Default
		}
		if s.Late {
			traits += ", may be known only at apply"
		}
		out.WriteString(Wrap(s.Name+" ("+traits+")", 2, width) + Wrap(sentence(s.Doc), 6, width))
	}
	if d.Blocks != nil {
		out.WriteString("\nBlocks:\n" + index(d.Blocks, width))
	}
	return out.String()
}

// markdown describes blocks, and those inside them.
func markdown(blocks []lang.Description) string {
	var out strings.Builder
	for _, d := range blocks {
		level := "##"
		if !strings.HasPrefix(d.Header, "addon ") && strings.Contains(d.Path, ".") {
			level = "###"
		}
		fmt.Fprintf(&out, "\n%s %s\n\n`%s { ... }`: %s\n", level, d.Path, d.Header, about(d))
		if len(d.Settings) > 0 {
			out.WriteString("\n| Attribute | Type | Default | |\n|---|---|---|---|\n")
		}
		for _, s := range d.Settings {
			byDefault, doc := "", sentence(s.Doc)
			if s.Default != "" {
				byDefault = "`" + s.Default + "`"
			}
			if s.Required {
				byDefault = "Required"
			}
			if s.Late {
				doc += ". *Late*"
			}
			out.WriteString(row("`"+s.Name+"`", s.Type, cmp.Or(byDefault, " "), doc))
		}
		out.WriteString(markdown(d.Blocks))
	}
	return out.String()
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return strings.ReplaceAll("| "+strings.Join(cells, " | ")+" |\n", "|   |", "| |")
}
