package report

import (
	"bytes"
	"io"
	"strings"

	"github.com/slipway-dev/slipway/planner/drift"
)

// Drifts are the reports of several clusters. Each has its Dir.
type Drifts []*drift.Report

// Text writes the reports that have findings, and then the summary.
func (all Drifts) Text(w io.Writer, style Style) error {
	var text bytes.Buffer
	var dirs, verdicts []string
	for _, r := range all {
		if dirs, verdicts = append(dirs, r.Dir), append(verdicts, driftVerdict(r)); len(r.Findings) > 0 {
			text.WriteString(Heading(r.Dir))
			_ = DriftText(&text, r, style) // a buffer takes everything
			text.WriteString("\n")
		}
	}
	if _, err := text.WriteTo(w); err != nil {
		return err
	}
	return Summary(w, dirs, verdicts)
}

// JSON writes each report as DriftJSON does.
func (all Drifts) JSON(w io.Writer) error {
	var clusters []One
	for _, r := range all {
		var one bytes.Buffer
		if err := DriftJSON(&one, r); err != nil {
			return err
		}
		clusters = append(clusters, One{Dir: r.Dir, Drift: one.Bytes()})
	}
	return ManyJSON(w, clusters)
}

// Markdown writes one report that fits an issue or a comment.
func (all Drifts) Markdown(w io.Writer) error {
	var text strings.Builder
	for _, r := range all {
		text.WriteString(asCode(r.Dir) + "\n" + driftMarkdown(r, commentBudget/len(all)) + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
