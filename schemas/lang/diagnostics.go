package lang

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
)

// Diagnostics are a module's errors and warnings. The Summary of each says what is wrong, and its Detail the fix.
type Diagnostics struct {
	List hcl.Diagnostics

	texts         map[string]string // the files that excerpts come from; never a file of variable values
	calls         map[string]*Scope // by the name of each file of a module
	hidden        []hcl.Range       // sensitive values in those files
	secrets       []hcl.Range       // expressions that may spell out a Kubernetes Secret
	quotableRoots []string
}

// HasErrors reports whether there is more than warnings.
func (d Diagnostics) HasErrors() bool { return d.List.HasErrors() }

// Add appends diagnostics. One whose Subject lies in the module's files gets an excerpt.
func (d *Diagnostics) Add(more hcl.Diagnostics) { d.List = append(d.List, more...) }

// Sources yields the name and the text of each .hcl file that could be read.
func (m *Module) Sources() iter.Seq2[string, string] { return maps.All(m.texts) }

// Write prints each diagnostic in the order of the files, with its place, an excerpt and the fix.
func (d Diagnostics) Write(w io.Writer, color bool) {
	paint := func(code, text string) string {
		if !color {
			return text
		}
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	var out strings.Builder
	for i, diag := range sorted(d.List) {
		if i > 0 {
			out.WriteString("\n")
		}
		at := Subject(diag)
		if at.Filename != "" {
			out.WriteString(paint("1", printable(fmt.Sprintf("%s:%d:", Place(at), at.Start.Column))) + " ")
		}
		severity, code := "error:", "1;31"
		if diag.Severity == hcl.DiagWarning {
			severity, code = "warning:", "1;33"
		}
		fmt.Fprintf(&out, "%s %s\n", paint(code, severity), printable(d.censor(at, diag.Summary)))
		if before, marked, after, ok := d.excerpt(at); ok {
			fmt.Fprintf(&out, "%5d | %s%s%s\n", at.Start.Line, before, marked, after)
			carets := strings.Repeat("^", max(1, len([]rune(marked))))
			fmt.Fprintf(&out, "      | %s%s\n", strings.Repeat(" ", len([]rune(before))), paint(code, carets))
		}
		if scope := d.calls[at.Filename]; scope != nil {
			fmt.Fprintf(&out, "  %s %s\n", paint("1", "in:"), printable(scope.calledFrom()))
		}
		if diag.Detail != "" {
			fmt.Fprintf(&out, "  %s %s\n", paint("1", "fix:"), printable(d.censor(at, diag.Detail)))
		}
	}
	_, _ = io.WriteString(w, out.String()) // there is nowhere left to report this failure
}

// Subject returns where a diagnostic points, or the zero Range.
func Subject(diag *hcl.Diagnostic) hcl.Range {
	if diag.Subject == nil {
		return hcl.Range{}
	}
	return *diag.Subject
}

// Place returns FILE:LINE.
func Place(at hcl.Range) string { return schemas.Where(at) }

func sorted(list hcl.Diagnostics) hcl.Diagnostics {
	return slices.SortedStableFunc(slices.Values(list), func(a, b *hcl.Diagnostic) int {
		x, y := Subject(a), Subject(b)
		return cmp.Or(cmp.Compare(x.Filename, y.Filename), cmp.Compare(x.Start.Byte, y.Start.Byte))
	})
}

// excerpt returns the first line of a range, in three parts, unless a sensitive value is written on that line.
func (d Diagnostics) excerpt(at hcl.Range) (before, marked, after string, ok bool) {
	text, ok := d.texts[at.Filename]
	onLine := func(r hcl.Range) bool {
		return r.Filename == at.Filename && r.Start.Line <= at.Start.Line && at.Start.Line <= r.End.Line
	}
	sensitive := slices.ContainsFunc(d.hidden, onLine) || slices.ContainsFunc(d.secrets, onLine)
	if !ok || at.Start.Byte > len(text) || sensitive {
		return "", "", "", false
	}
	before = text[strings.LastIndexByte(text[:at.Start.Byte], '\n')+1 : at.Start.Byte]
	rest, _, _ := strings.Cut(text[at.Start.Byte:], "\n")
	width := min(max(at.End.Byte-at.Start.Byte, 0), len(rest))
	if runes := []rune(before); len(runes) > longestShown {
		before = "..." + string(runes[len(runes)-longestShown:])
	}
	return printable(before), printable(Shorten(rest[:width])), printable(Shorten(rest[width:])), true
}

var sourceWord = regexp.MustCompile(`[\pL\pN_-]{3,}`)

// censor hides the words that a message repeats from its subject, if the subject is part of a Kubernetes Secret.
// A value that lacks its quotes is read as a name, and errors quote names.
func (d Diagnostics) censor(at hcl.Range, message string) string {
	holdsSubject := func(r hcl.Range) bool {
		return r != at && r.Filename == at.Filename && r.ContainsOffset(at.Start.Byte)
	}
	if !slices.ContainsFunc(d.secrets, holdsSubject) {
		return message
	}
	marked := string(at.SliceBytes([]byte(d.texts[at.Filename])))
	if root, _, isReference := strings.Cut(marked, "."); isReference && slices.Contains(d.quotableRoots, root) {
		return message
	}
	words := sourceWord.FindAllString(marked, -1)
	return sourceWord.ReplaceAllStringFunc(message, func(word string) string {
		if slices.Contains(words, word) {
			return "(hidden)"
		}
		return word
	})
}

const longestShown = 100

// Shorten cuts a text that is too long to quote in a message.
func Shorten(text string) string {
	if runes := []rune(text); len(runes) > longestShown {
		return string(runes[:longestShown]) + "..."
	}
	return text
}

// printable escapes the characters that a terminal would act on.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\t':
			out.WriteString("  ")
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
