package spec

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// Diagnostics are the errors and warnings of a spec. The Summary of each says what is wrong, and its Detail the fix.
type Diagnostics struct {
	// Read holds the paths of the files that Load read.
	Read []string
	List hcl.Diagnostics

	files  map[string]string // what excerpts come from; never a file of variable values
	hidden []hcl.Range       // sensitive values in those files
	// secrets are the expressions that may spell out a Kubernetes Secret.
	secrets []hcl.Range
}

// HasErrors reports whether there is more than warnings.
func (d Diagnostics) HasErrors() bool { return d.List.HasErrors() }

// Add appends diagnostics, whose Subject may be the Range of a Block.
func (d *Diagnostics) Add(more hcl.Diagnostics) { d.List = append(d.List, more...) }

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
		at := subject(diag)
		if at.Filename != "" {
			out.WriteString(paint("1", harmless(fmt.Sprintf("%s:%d:%d:", at.Filename, at.Start.Line, at.Start.Column))) + " ")
		}
		severity, code := "error:", "1;31"
		if diag.Severity == hcl.DiagWarning {
			severity, code = "warning:", "1;33"
		}
		fmt.Fprintf(&out, "%s %s\n", paint(code, severity), harmless(d.censor(at, diag.Summary)))
		if before, marked, after, ok := d.excerpt(at); ok {
			fmt.Fprintf(&out, "%5d | %s%s%s\n", at.Start.Line, before, marked, after)
			carets := strings.Repeat("^", max(1, len([]rune(marked))))
			fmt.Fprintf(&out, "      | %s%s\n", strings.Repeat(" ", len([]rune(before))), paint(code, carets))
		}
		if diag.Detail != "" {
			fmt.Fprintf(&out, "  %s %s\n", paint("1", "fix:"), harmless(d.censor(at, diag.Detail)))
		}
	}
	_, _ = io.WriteString(w, out.String()) // there is nowhere left to report this failure
}

func subject(diag *hcl.Diagnostic) hcl.Range {
	if diag.Subject == nil {
		return hcl.Range{}
	}
	return *diag.Subject
}

func sorted(list hcl.Diagnostics) hcl.Diagnostics {
	return slices.SortedStableFunc(slices.Values(list), func(a, b *hcl.Diagnostic) int {
		x, y := subject(a), subject(b)
		return cmp.Or(cmp.Compare(x.Filename, y.Filename), cmp.Compare(x.Start.Byte, y.Start.Byte))
	})
}

// excerpt returns the first line of a range, in three parts, unless a sensitive value is written on that line.
func (d Diagnostics) excerpt(at hcl.Range) (before, marked, after string, ok bool) {
	text, ok := d.files[at.Filename]
	onLine := func(r hcl.Range) bool {
		return r.Filename == at.Filename && r.Start.Line <= at.Start.Line && at.Start.Line <= r.End.Line
	}
	if !ok || at.Start.Byte > len(text) || slices.ContainsFunc(d.hidden, onLine) || slices.ContainsFunc(d.secrets, onLine) {
		return "", "", "", false
	}
	before = text[strings.LastIndexByte(text[:at.Start.Byte], '\n')+1 : at.Start.Byte]
	rest, _, _ := strings.Cut(text[at.Start.Byte:], "\n")
	width := min(max(at.End.Byte-at.Start.Byte, 0), len(rest))
	if runes := []rune(before); len(runes) > longestShown {
		before = "..." + string(runes[len(runes)-longestShown:])
	}
	return harmless(before), harmless(shorten(rest[:width])), harmless(shorten(rest[width:])), true
}

const longestShown = 100

func shorten(text string) string {
	if runes := []rune(text); len(runes) > longestShown {
		return string(runes[:longestShown]) + "..."
	}
	return text
}

// harmless spells out the characters that a terminal would act on.
func harmless(text string) string {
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

// reporter gathers diagnostics, and says once what every key of a for_each would repeat.
type reporter struct {
	Diagnostics
	seen map[reported]bool
}

type reported struct {
	at      hcl.Range
	summary string
}

// report is a diagnostic that waits for its fix.
type report struct{ diag *hcl.Diagnostic }

func (r report) fix(format string, args ...any) { r.diag.Detail = fmt.Sprintf(format, args...) }

func (r *reporter) errorf(at hcl.Range, format string, args ...any) report {
	diag := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: fmt.Sprintf(format, args...)}
	if at.Filename != "" {
		diag.Subject = &at
	}
	if key := (reported{at, diag.Summary}); !r.seen[key] {
		r.seen[key] = true
		r.List = append(r.List, diag)
	}
	return report{diag}
}

func (r *reporter) warnf(at hcl.Range, format string, args ...any) report {
	warning := r.errorf(at, format, args...)
	warning.diag.Severity = hcl.DiagWarning
	return warning
}

// adopt rewords the HCL library's diagnostics, whose Detail explains and seldom mends.
func (r *reporter) adopt(diags hcl.Diagnostics, sensitive bool, fix string) {
	for _, diag := range diags {
		summary, hint := explain(diag, sensitive)
		r.errorf(subject(diag), "%s", summary).fix("%s", cmp.Or(hint, fix))
	}
}

func explain(diag *hcl.Diagnostic, sensitive bool) (summary, hint string) {
	summary = strings.ToLower(diag.Summary[:1]) + diag.Summary[1:]
	if sensitive && !slices.Contains(quoteNoValue, diag.Summary) {
		return summary + " (the cause is hidden, since it could show a sensitive value)", ""
	}
	detail, guess, guessed := strings.Cut(diag.Detail, " Did you mean ")
	if guessed {
		hint = "did you mean " + guess
	}
	return summary + ": " + strings.TrimSuffix(strings.Join(strings.Fields(detail), " "), "."), hint
}

var quoteNoValue = []string{
	"Unsupported attribute", "Invalid index", "Invalid operand", "Not enough function arguments",
	"Too many function arguments", "Invalid template interpolation value",
}

// nearest returns the candidate that a word is probably a misspelling of, or "".
func nearest(word string, candidates []string) string {
	best, limit := "", min(3, len(word)/3+1)+1
	for _, candidate := range candidates {
		if distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(candidate), nil); distance < limit {
			best, limit = candidate, distance
		}
	}
	return best
}

// suggest offers the nearest candidate, or else lists them.
func suggest(word string, candidates []string) string {
	if guess := nearest(word, candidates); guess != "" {
		return fmt.Sprintf("did you mean %q?", guess)
	}
	if len(candidates) == 0 {
		return "remove it"
	}
	return "use one of " + strings.Join(candidates, ", ")
}

func place(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }
