// Package report renders plans, records, graphs and the progress of an apply. It shows no secret, and it
// escapes text from a spec or from the cloud, so that such text cannot act as markup or control a terminal.
package report

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// Style says how text is rendered.
type Style struct {
	Color bool
	// Verbose shows every attribute and folds nothing.
	Verbose bool
	// Width is where sentences are wrapped. Zero does not wrap, which suits a pipe.
	Width int
}

// Clean escapes whatever could control a terminal or hide text from a reader: control characters, escape sequences,
// bidirectional overrides and bytes that are not UTF-8. Newlines and tabs stay.
func Clean(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if isInvisible(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func isInvisible(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\n' && r != '\t' && unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

func oneLine(text string) string { return strings.ReplaceAll(Clean(text), "\n", `\n`) }

// color is the parameter of a terminal's SGR sequence.
type color string

const (
	plain  color = ""
	bold   color = "1"
	faint  color = "2"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
	alarm  color = "1;31"
)

// span is part of a line.
type span struct {
	color color
	text  string
}

func (c color) of(text string) span { return span{c, text} }

// printer collects lines. All text passes through its line method, which escapes line breaks and control characters.
type printer struct {
	Style
	folding
	// gutter puts each line's mark in the first column, where a Markdown diff block looks for it.
	gutter bool
	out    strings.Builder
}

func (p *printer) line(indent int, spans ...span) {
	if p.gutter {
		indent, spans = inGutter(indent, spans)
	}
	p.out.WriteString(strings.Repeat(" ", indent))
	for _, s := range spans {
		text := oneLine(s.text)
		if p.Color && s.color != plain && text != "" {
			text = "\x1b[" + string(s.color) + "m" + text + "\x1b[0m"
		}
		p.out.WriteString(text)
	}
	p.out.WriteByte('\n')
}

// terminal measures text in columns. The library's default depends on the locale, and output must not.
var terminal = &runewidth.Condition{StrictEmojiNeutral: true}

var wordOrSpaces = regexp.MustCompile(` +|[^ ]+`)

// prose prints a sentence, and wraps it to the column hang if it is too wide. Do not use it for a value, whose spaces
// matter.
func (p *printer) prose(indent, hang int, spans ...span) {
	if p.Width == 0 {
		p.line(indent, spans...)
		return
	}
	var line []span
	used, spaces := indent, ""
	for _, s := range spans {
		line = append(line, s.color.of(""))
		for _, part := range wordOrSpaces.FindAllString(oneLine(s.text), -1) {
			if part[0] == ' ' {
				spaces += part
				continue
			}
			width := terminal.StringWidth(part)
			if spaces != "" && used > hang && used+len(spaces)+width > p.Width {
				p.line(indent, line...)
				line, indent, used, spaces = []span{s.color.of("")}, hang, hang, ""
			}
			line[len(line)-1].text += spaces + part
			used, spaces = used+len(spaces)+width, ""
		}
	}
	p.line(indent, line...)
}

// paragraph adds a blank line, unless nothing has been printed yet.
func (p *printer) paragraph() {
	if p.out.Len() > 0 {
		p.line(0)
	}
}

func (p *printer) flush(w io.Writer) error {
	_, err := io.WriteString(w, p.out.String())
	p.out.Reset()
	return err
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
