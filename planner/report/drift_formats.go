package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/schemas"
)

// DriftJSON writes every finding, with whole values.
func DriftJSON(w io.Writer, r *drift.Report) error {
	type field struct {
		Path    string        `json:"path"`
		Before  schemas.Value `json:"before"`
		After   schemas.Value `json:"after"`
		Manager string        `json:"manager,omitempty"`
	}
	type finding struct {
		Kind     drift.Kind     `json:"kind"`
		Address  string         `json:"address"`
		Name     string         `json:"name"`
		Severity drift.Severity `json:"severity"`
		Detail   string         `json:"detail"`
		Fields   []field        `json:"fields,omitempty"`
	}
	out := struct {
		FormatVersion string    `json:"format_version"`
		Cluster       string    `json:"cluster"`
		Project       string    `json:"project"`
		Time          string    `json:"time"`
		Applying      bool      `json:"apply_in_progress"`
		Ignored       int       `json:"ignored"`
		Findings      []finding `json:"findings"`
	}{"1.0", r.Cluster, r.Project, r.Time.UTC().Format(time.RFC3339), r.Applying, r.Ignored, []finding{}}
	for _, f := range r.Findings {
		one := finding{f.Kind, driftAddress(f), f.Name, f.Severity, strings.Join(driftLines(f), "; "), nil}
		for _, d := range f.Fields {
			before, after := mask(d.Before, d.After)
			after = schemas.MapLeaves(after, func(leaf schemas.Value) schemas.Value {
				if Masked(leaf) {
					return schemas.Secret{}
				}
				return leaf
			})
			one.Fields = append(one.Fields, field{d.Path, before, after, d.Manager})
		}
		out.Findings = append(out.Findings, one)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(out)
}

// driftDigest returns the rows as text of about budget bytes, the most severe first, and says how many it left out.
func driftDigest(r *drift.Report, budget int) string {
	const linesPerRow, lineWidth = 10, 600
	var out strings.Builder
	rows := driftRows(r)
	for i, row := range rows {
		text := fmt.Sprintf("%s %s: %s\n", row.Severity, row.Kind, oneLine(row.subject))
		for _, line := range row.lines[:min(len(row.lines), linesPerRow)] {
			text += fmt.Sprintf("    %.*s\n", lineWidth, oneLine(line))
		}
		if more := len(row.lines) - linesPerRow; more > 0 {
			text += "    and " + count(more, "more field") + "\n"
		}
		if i > 0 && out.Len()+len(text) > budget {
			fmt.Fprintf(&out, "and %d more, which `slipway drift` lists\n", len(rows)-i)
			break
		}
		out.WriteString(text)
	}
	return out.String()
}

// DriftMarkdown writes a report that fits an issue or a comment. All foreign text is in one code block. Each line of it
// starts with a severity or with four spaces, so no such text can close the block.
func DriftMarkdown(w io.Writer, r *drift.Report) error {
	_, err := io.WriteString(w, driftMarkdown(r, commentBudget))
	return err
}

const commentBudget = 60_000

func driftMarkdown(r *drift.Report, budget int) string {
	text := "### " + driftVerdict(r) + "\n"
	if len(r.Findings) > 0 {
		text += "\n```text\n" + driftDigest(r, budget) + "```\n"
	}
	return text
}

// DriftSlack returns the body for an incoming webhook. Nothing in it is markup, a mention or a link preview.
func DriftSlack(reports ...*drift.Report) ([]byte, error) {
	const messageBudget = 3500
	var text strings.Builder
	for _, r := range reports {
		if r.Dir != "" {
			text.WriteString(oneLine(r.Dir) + ": ")
		}
		text.WriteString(driftVerdict(r) + "\n" + driftDigest(r, messageBudget/len(reports)))
	}
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	return json.Marshal(struct {
		Text        string `json:"text"`
		Markup      bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: escape.Replace(text.String())})
}

// DriftPrometheus writes gauges in the text format. It always writes every series, so that alerts resolve.
func DriftPrometheus(w io.Writer, reports ...*drift.Report) error {
	var out strings.Builder
	gauge := func(name, help string, series func(r *drift.Report, add func(labels string, value int64))) {
		fmt.Fprintf(&out, "# HELP slipway_drift_%s %s\n# TYPE slipway_drift_%[1]s gauge\n", name, help)
		for _, r := range reports {
			// A spec allows no character in these names that would need escaping.
			cluster := fmt.Sprintf("cluster=%q,project=%q", r.Cluster, r.Project)
			if r.Dir != "" {
				cluster += `,dir="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(r.Dir) + `"`
			}
			series(r, func(labels string, value int64) {
				fmt.Fprintf(&out, "slipway_drift_%s{%s%s} %d\n", name, cluster, labels, value)
			})
		}
	}
	gauge("findings", "Findings of the last check.", func(r *drift.Report, add func(string, int64)) {
		counts := map[[2]string]int64{}
		for _, f := range r.Findings {
			counts[[2]string{string(f.Kind), string(f.Severity)}]++
		}
		for _, kind := range drift.Kinds {
			for _, severity := range drift.Severities {
				add(fmt.Sprintf(",kind=%q,severity=%q", kind, severity),
					counts[[2]string{string(kind), string(severity)}])
			}
		}
	})
	gauge("exit_code", "0 for no drift, 1 if something could not be checked, 2 for drift.",
		func(r *drift.Report, add func(string, int64)) { add("", int64(r.ExitCode())) })
	gauge("apply_in_progress", "1 if an apply kept the last check from comparing anything.",
		func(r *drift.Report, add func(string, int64)) { add("", map[bool]int64{true: 1}[r.Applying]) })
	gauge("last_run_timestamp_seconds", "When the last check began.",
		func(r *drift.Report, add func(string, int64)) { add("", r.Time.Unix()) })
	_, err := io.WriteString(w, out.String())
	return err
}
