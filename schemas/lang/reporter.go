package lang

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

// Reporter gathers diagnostics. It drops repeats, which every key of a for_each and every call of a module
// would otherwise add.
type Reporter struct {
	Diagnostics
	seen map[reportKey]bool
}

type reportKey struct {
	at      hcl.Range
	summary string
}

// Report is a diagnostic that still needs its fix.
type Report struct{ diag *hcl.Diagnostic }

// Fix says what the user should do.
func (r Report) Fix(format string, args ...any) { r.diag.Detail = fmt.Sprintf(format, args...) }

// Errorf reports an error. The zero Range stands for no place.
func (r *Reporter) Errorf(at hcl.Range, format string, args ...any) Report {
	diag := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: fmt.Sprintf(format, args...)}
	if at.Filename != "" {
		diag.Subject = &at
	}
	if r.seen == nil {
		r.seen = map[reportKey]bool{}
	}
	key := reportKey{at, diag.Summary}
	if key.at.Filename = schemas.WithoutInstances(at.Filename); !r.seen[key] {
		r.seen[key] = true
		r.List = append(r.List, diag)
	}
	return Report{diag}
}

// Warnf reports a warning.
func (r *Reporter) Warnf(at hcl.Range, format string, args ...any) Report {
	warning := r.Errorf(at, format, args...)
	warning.diag.Severity = hcl.DiagWarning
	return warning
}

// Reject reports a problem as an error, if it is not nil, and returns whether it did.
func (r *Reporter) Reject(at hcl.Range, p *Problem) bool {
	if p != nil {
		r.Errorf(at, "%s", p.What).Fix("%s", p.Fix)
	}
	return p != nil
}

// fileOverLimit reports a file that is left unread because it exceeds a limit.
func (r *Reporter) fileOverLimit(file string, err *limits.Error) {
	at := hcl.Range{Filename: file, Start: hcl.Pos{Line: max(err.Line, 1), Column: 1}}
	r.Errorf(at, "%s", err.What).Fix("%s", err.Fix)
}

// adopt reports the HCL library's diagnostics with a fix. Their Detail joins the summary, since it gives the cause.
func (r *Reporter) adopt(diags hcl.Diagnostics, sensitive bool, fix string) {
	for _, diag := range diags {
		summary, hint := explain(diag, sensitive)
		r.Errorf(Subject(diag), "%s", summary).Fix("%s", cmp.Or(hint, fix))
	}
}

// explain rewords one of the HCL library's diagnostics as a single line, and splits off its spelling hint.
func explain(diag *hcl.Diagnostic, sensitive bool) (summary, hint string) {
	summary = strings.ToLower(diag.Summary[:1]) + diag.Summary[1:]
	if sensitive && !slices.Contains(summariesWithoutValues, diag.Summary) {
		return summary + " (the cause is hidden, since it could show a sensitive value)", ""
	}
	detail, guess, guessed := strings.Cut(schemas.WithoutInstances(diag.Detail), " Did you mean ")
	if guessed {
		hint = "did you mean " + guess
	}
	return summary + ": " + strings.TrimSuffix(strings.Join(strings.Fields(detail), " "), "."), hint
}

// summariesWithoutValues are those of the HCL library's diagnostics whose Detail never quotes a value.
var summariesWithoutValues = []string{
	"Unsupported attribute", "Invalid index", "Invalid operand", "Not enough function arguments",
	"Too many function arguments", "Invalid template interpolation value",
}

// describeMismatch words a failed conversion, with the path within the value.
func describeMismatch(err error) string {
	pathErr, ok := errors.AsType[cty.PathError](err)
	if !ok || len(pathErr.Path) == 0 {
		return err.Error()
	}
	var path strings.Builder
	for _, step := range pathErr.Path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			path.WriteString("." + step.Name)
		case cty.IndexStep:
			if step.Key.IsKnown() && step.Key.Type() == cty.String {
				fmt.Fprintf(&path, "[%q]", step.Key.AsString())
			} else if step.Key.IsKnown() && step.Key.Type() == cty.Number {
				fmt.Fprintf(&path, "[%s]", step.Key.AsBigFloat().Text('f', -1))
			}
		}
	}
	return fmt.Sprintf("at %s: %v", &path, err)
}

// Nearest returns the candidate that a word is probably a misspelling of, or "".
func Nearest(word string, candidates []string) string {
	best, limit := "", min(3, len(word)/3+1)+1
	for _, candidate := range candidates {
		if distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(candidate), nil); distance < limit {
			best, limit = candidate, distance
		}
	}
	return best
}

// Suggest returns a fix that offers the nearest candidate, or else lists them all.
func Suggest(word string, candidates []string) string {
	if guess := Nearest(word, candidates); guess != "" {
		return fmt.Sprintf("did you mean %q?", guess)
	}
	if len(candidates) == 0 {
		return "remove it"
	}
	return "use one of " + strings.Join(candidates, ", ")
}
