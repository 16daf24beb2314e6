package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/schemas"
)

const (
	// driftValueWidth is how many characters of a value are shown outside JSON.
	driftValueWidth = 200
	// maxAlikeFindings is how many findings may say the same before they share a line.
	maxAlikeFindings = 5
)

// DriftText prints a drift report for a person.
func DriftText(w io.Writer, r *drift.Report, style Style) error {
	p := &printer{Style: style}
	colors := map[drift.Severity]color{drift.Critical: alarm, drift.High: red, drift.Medium: yellow, drift.Info: faint}
	for _, row := range driftRows(r) {
		p.prose(0, 2, colors[row.Severity].of(fmt.Sprintf("%-8s  %-10s  ", row.Severity, row.Kind)),
			bold.of(row.subject))
		fields := row.lines
		if row.Detail != "" {
			p.prose(4, 6, plain.of(row.Detail))
			fields = fields[1:]
		}
		p.body(4, fields)
	}
	p.paragraph()
	p.prose(0, 2, bold.of(driftVerdict(r)))
	return p.flush(w)
}

// driftRow is a finding, or several that say the same.
type driftRow struct {
	drift.Finding
	subject string
	lines   []string
}

func driftRows(r *drift.Report) (rows []driftRow) {
	type likeness struct {
		kind   drift.Kind
		detail string
	}
	alike, shown := map[likeness]int{}, map[likeness]bool{}
	for _, f := range r.Findings {
		// One cause often gives many findings of these kinds. Findings of the other kinds are never folded.
		if len(f.Fields) == 0 && (f.Kind == drift.Unreadable || f.Kind == drift.Unapplied || f.Kind == drift.Skipped) {
			alike[likeness{f.Kind, f.Detail}]++
		}
	}
	for _, f := range r.Findings {
		row, like := driftRow{f, f.Name, driftLines(f)}, likeness{f.Kind, f.Detail}
		if address := driftAddress(f); strings.Contains(address, `"`+f.Name+`"`) || f.Name == "" {
			row.subject = address
		} else if address != "" {
			row.subject = address + " (" + f.Name + ")"
		}
		if n := alike[like]; n > maxAlikeFindings && len(f.Fields) == 0 {
			if shown[like] {
				continue
			}
			shown[like], row.subject = true, fmt.Sprintf("%s and %d more", row.subject, n-1)
		}
		rows = append(rows, row)
	}
	return rows
}

func driftAddress(f drift.Finding) string {
	if f.Address == (schemas.Address{}) {
		return ""
	}
	return f.Address.String()
}

// driftLines says what a finding is about: its detail, and then each field.
func driftLines(f drift.Finding) (lines []string) {
	if f.Detail != "" {
		lines = append(lines, f.Detail)
	}
	for _, field := range f.Fields {
		before, after := mask(field.Before, field.After)
		change := driftValue(before, after) + " -> " + driftValue(after, before)
		lines = append(lines, field.Path+": "+change+prefixed(", by ", field.Manager))
	}
	return lines
}

// driftValue shows a masked value. Of a document it shows only the lines that the other lacks.
func driftValue(v, other schemas.Value) string {
	if v == nil {
		return "(none)"
	}
	shown := inline(v)
	lines, isDocument := document(v)
	if others, ok := document(other); ok && isDocument {
		common := map[string]bool{}
		for _, line := range splitLines(others) {
			common[line] = true
		}
		own := slices.DeleteFunc(splitLines(lines), func(line string) bool { return common[line] })
		shown = "lines " + inline(schemas.String(strings.Join(own, "\n")))
	}
	if runes := []rune(shown); len(runes) > driftValueWidth {
		return string(runes[:driftValueWidth]) + "..."
	}
	return shown
}

// driftVerdict is one line that agrees with the exit code.
func driftVerdict(r *drift.Report) string {
	counts := map[drift.Kind]int{}
	for _, f := range r.Findings {
		counts[f.Kind]++
	}
	var parts []string
	for _, kind := range drift.Kinds {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	if r.Ignored > 0 {
		parts = append(parts, fmt.Sprintf("%d ignored", r.Ignored))
	}
	cluster := cmp.Or(prefixed("cluster ", r.Cluster), "the cluster")
	if r.Applying {
		return "An apply was at work on " + cluster + ": check again when it has ended."
	}
	verdict := [...]string{"No drift in ", "Could not check all of ", "Drift in "}[r.ExitCode()]
	return verdict + cluster + prefixed(": ", strings.Join(parts, ", ")) + "."
}
