package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Outcome is what became of one of several clusters.
type Outcome struct {
	// Dir is its folder, relative to where the command ran.
	Dir string
	// Review is nil if the plan failed, and Error then says why.
	Review *Review
	Error  string
}

func (o Outcome) verdict() string {
	if o.Review == nil {
		return "Failed."
	}
	return totals(o.Review.Plan)
}

// Heading returns the line that starts a cluster's part of the text.
func Heading(dir string) string { return "=== " + oneLine(Clean(dir)) + " ===\n" }

// Summary writes a line for each folder, with its verdict.
func Summary(w io.Writer, dirs, verdicts []string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "=== %s ===\n", count(len(dirs), "cluster")) // Flush has the error
	for i, dir := range dirs {
		_, _ = fmt.Fprintf(table, "%s\t%s\n", oneLine(Clean(dir)), oneLine(Clean(verdicts[i])))
	}
	return table.Flush()
}

// ManyText writes the plans that have something to show, and then the summary.
func ManyText(w io.Writer, outcomes []Outcome, style Style) error {
	var text bytes.Buffer
	var dirs, verdicts []string
	for _, o := range outcomes {
		dirs, verdicts = append(dirs, o.Dir), append(verdicts, o.verdict())
		if r := o.Review; r != nil && (!r.Plan.Empty() || len(r.Plan.Notes)+len(r.Plan.Drift) > 0) {
			text.WriteString(Heading(o.Dir))
			_ = r.Text(&text, style) // a buffer takes everything
			text.WriteString("\n")
		}
	}
	if _, err := text.WriteTo(w); err != nil {
		return err
	}
	return Summary(w, dirs, verdicts)
}

// ManyMarkdown writes one comment of at most maxSize characters. The failures come first, and the plans share the rest.
func ManyMarkdown(w io.Writer, outcomes []Outcome, maxSize int, full bool) error {
	c := &comment{room: maxSize - footerSize}
	c.add("## Plans for " + count(len(outcomes), "cluster") + "\n\n")
	var failed, changed, quiet []string
	var parts []Outcome
	for _, o := range outcomes {
		item := "- " + asCode(o.Dir) + ": "
		switch {
		case o.Review == nil:
			failed, parts = append(failed, item+"**Failed.**\n"), append([]Outcome{o}, parts...)
		case o.Review.Plan.Empty():
			quiet = append(quiet, item+o.verdict()+"\n")
		default:
			changed, parts = append(changed, item+"**"+o.verdict()+"**\n"), append(parts, o)
		}
	}
	c.list("Clusters", append(append(failed, changed...), quiet...), c.room/2)
	var omitted int
	for i, o := range parts {
		if share := max(c.room/(len(parts)-i), LeastSize); !c.add(o.markdown(share, full)) {
			omitted++
		}
	}
	if omitted > 0 {
		c.WriteString("**Left out to fit:** " + count(omitted, "cluster") + ". `slipway show FILE` prints them all.\n")
	}
	_, err := io.WriteString(w, c.String())
	return err
}

func (o Outcome) markdown(size int, full bool) string {
	if o.Review == nil {
		const longest = 1500
		cause := strings.ToValidUTF8(fmt.Sprintf("%.*s", longest, Clean(strings.TrimSpace(o.Error))), "")
		fence := fenceFor(cause, 3)
		return "## " + asCode(o.Dir) + " failed\n\n" + fence + "text\n" + cause + "\n" + fence + "\n\n"
	}
	var text strings.Builder
	titled := *o.Review
	titled.Cluster = o.Dir + ": " + titled.Cluster
	_ = titled.Markdown(&text, size, full) // the size is large enough
	return text.String()
}

// Many is the JSON of several clusters.
type Many struct {
	FormatVersion string `json:"format_version"`
	Clusters      []One  `json:"clusters"`
}

// One is a cluster's part of Many. It has what the command gives for that cluster alone, or else the error.
type One struct {
	Dir   string          `json:"dir"`
	Plan  json.RawMessage `json:"plan,omitempty"`
	Drift json.RawMessage `json:"drift,omitempty"`
	Error string          `json:"error,omitempty"`
}

// ManyVersion is the version of that format.
const ManyVersion = "1.0"

// ManyJSON writes the clusters.
func ManyJSON(w io.Writer, clusters []One) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(Many{ManyVersion, clusters})
}

// PlansJSON writes each cluster's plan as JSON does.
func PlansJSON(w io.Writer, outcomes []Outcome) error {
	var clusters []One
	for _, o := range outcomes {
		var plan bytes.Buffer
		if o.Review != nil {
			if err := o.Review.JSON(&plan); err != nil {
				return err
			}
		}
		clusters = append(clusters, One{Dir: o.Dir, Plan: plan.Bytes(), Error: o.Error})
	}
	return ManyJSON(w, clusters)
}
