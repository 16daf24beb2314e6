package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	detailIndent = 6
	// summaryIndent is where a wrapped summary continues. It is past a diff's marks, so that no word passes for one.
	summaryIndent = 12
	// addressColumn is the longest address that the summaries of its block are aligned after.
	addressColumn = 52
	// maxListedForgotten is how many forgotten objects of a block get a line each.
	maxListedForgotten = 3
)

// Text renders the plan for people.
func (r *Review) Text(w io.Writer, style Style) error {
	p, plan := &printer{Style: style, folding: r.folding(style.Verbose)}, r.Plan
	p.risks(r.risks)
	p.drift(plan.Drift)
	for _, changes := range byBlock(plan.Changes) {
		p.changes(changes)
	}
	p.outputs(plan.Outputs)
	p.notes(plan.Notes)
	p.conclusion(plan, r.risks)
	return p.flush(w)
}

func (p *printer) section(heading string) {
	p.paragraph()
	p.prose(0, 2, bold.of(heading))
}

// resource prints the line that names an object.
func (p *printer) resource(mark span, address string, column int, about string) {
	gap := strings.Repeat(" ", max(column-len(address), 0)+2)
	p.prose(3-len(mark.text), summaryIndent, mark, plain.of(" "+address), faint.of(prefixed(gap, about)))
}

func (p *printer) drift(drifts []planner.Drift) {
	if len(drifts) > 0 {
		p.section("These objects changed outside Slipway:")
	}
	for _, drift := range drifts {
		p.drifted(drift)
	}
}

func (p *printer) drifted(drift planner.Drift) {
	recorded, live := p.abridged(drift.Recorded, drift.Live)
	name := title(drift.Kind, drift.ID, recorded)
	if drift.Live == nil {
		p.resource(red.of("-"), drift.Address.String(), 0, joinPhrases(name, "deleted"))
		return
	}
	p.resource(yellow.of("~"), drift.Address.String(), 0, name)
	differ{printer: p, indent: detailIndent}.attributes(drift.Kind, recorded, live)
}

func (p *printer) abridged(before, after schemas.Attrs) (_, _ schemas.Attrs) {
	if p.Verbose {
		return before, after
	}
	return abridgeSchemas(before, after)
}

// removes reports whether a change deletes or forgets its object.
func removes(c *planner.Change) bool { return c.Action == schemas.Delete || c.Action == schemas.Forget }

// byBlock groups the changes that do something by their block. The resources of blocks interleave, so a block is
// ordered by its last resource. Otherwise a key, which depends on nothing, would put the control plane before its
// network.
func byBlock(changes []*planner.Change) [][]*planner.Change {
	groups, position, stays := map[string][]*planner.Change{}, map[string]int{}, map[string]bool{}
	for i, c := range changes {
		if !removes(c) || !stays[c.Block] {
			position[c.Block], stays[c.Block] = i, !removes(c)
		}
		if c.Action != schemas.NoOp || c.Moved() || c.Imported || c.Reprotected || len(c.Notes) > 0 {
			groups[c.Block] = append(groups[c.Block], c)
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b []*planner.Change) int {
		return cmp.Compare(position[a[0].Block], position[b[0].Block])
	})
}

func blockName(changes []*planner.Change) string { return cmp.Or(changes[0].Block, "other objects") }

// changes prints one block.
func (p *printer) changes(changes []*planner.Change) {
	p.section(blockName(changes))
	changes, created := p.fold(changes)
	foldable := func(c *planner.Change) bool {
		return c.Action == schemas.Forget && c.Loses == "" && c.Blocked == "" && len(c.Notes) == 0
	}
	var folded int
	var reasons []string
	for _, c := range changes {
		if foldable(c) {
			folded++
			reasons = append(reasons, c.Reason)
		}
	}
	if folded > maxListedForgotten && !p.Verbose {
		changes = slices.DeleteFunc(slices.Clone(changes), foldable)
	} else {
		folded = 0
	}
	column := 0
	for _, c := range changes {
		if width := len(c.Address.String()); width <= addressColumn && (p.Width == 0 || width <= p.Width/2) {
			column = max(column, width)
		}
	}
	for _, c := range changes {
		p.change(c, column)
	}
	if created != "" {
		p.resource(green.of("+"), created, 0, "")
	}
	if folded > 0 {
		text := count(folded, "object") + " will be forgotten, not deleted"
		if reasons = slices.Compact(reasons); len(reasons) == 1 {
			text += prefixed(", because ", reasons[0])
		}
		p.resource(faint.of("."), text, 0, "")
	}
}

func markOf(c *planner.Change) span {
	switch c.Action {
	case schemas.Create:
		return green.of("+")
	case schemas.Update:
		return yellow.of("~")
	case schemas.Replace:
		if c.CreateFirst {
			return red.of("+/-")
		}
		return red.of("-/+")
	case schemas.Delete:
		return red.of("-")
	case schemas.Forget:
		return faint.of(".")
	default:
		return plain.of(" ")
	}
}

func (p *printer) change(c *planner.Change, column int) {
	before, after := c.Before, c.After
	about := title(c.Kind, c.BeforeID, before)
	switch {
	case c.Action == schemas.Create:
		about = summary(c.Kind, c.AfterID, after)
	case c.Action == schemas.Forget:
		about = joinPhrases(about, "will be forgotten, not deleted")
	case c.Action == schemas.Delete, c.Kind == kinds.CertificateKind:
		about = summary(c.Kind, c.BeforeID, before)
	case c.Action == schemas.Replace:
		if name := title(c.Kind, c.AfterID, after); name != about {
			about += prefixed(" -> ", name)
		}
	}
	p.resource(markOf(c), c.Address.String(), column, about)
	p.remarks(c)
	p.casualties(c.Cascade.Casualties)

	switch {
	case c.Action == schemas.Update, c.Action == schemas.Replace:
		before, after = p.abridged(withoutRuns(c.Kind, before), withoutRuns(c.Kind, after))
		differ{p, detailIndent, c.ReplacePaths}.attributes(c.Kind, before, after)
	case c.Action == schemas.Create && (p.Verbose || writtenByUser(c) && !p.brief):
		_, after = p.abridged(nil, after)
		p.attributes(detailIndent, c.Kind, p.worthShowing(c.Kind, after))
	case c.Action == schemas.Create && !p.bulky && !writtenByUser(c):
		if env := after.At("metadata", "kube-env"); env != nil {
			p.body(detailIndent, nested("kube-env:", env))
		}
	case c.Action == schemas.Delete && p.Verbose:
		p.attributes(detailIndent, c.Kind, before)
	}
}

func (p *printer) remarks(c *planner.Change) {
	remark := func(shade color, text string) {
		if text != "" {
			p.prose(detailIndent, detailIndent+2, shade.of(text))
		}
	}
	remark(alarm, prefixed("REFUSED: ", c.Blocked))
	if c.Imported {
		remark(plain, "imported from "+c.BeforeID)
	}
	if c.Moved() {
		remark(plain, "moved from "+c.MovedFrom.String())
	}
	if c.Retired && c.Reason == "" {
		remark(plain, "left over from an earlier replacement")
	}
	if c.Action == schemas.Replace {
		remark(red, "replaced"+prefixed(" because ", c.Reason))
	} else {
		remark(plain, prefixed("because ", c.Reason))
	}
	if c.Restarts {
		remark(yellow, "restarts the machine")
	}
	remark(alarm, prefixed("DATA LOSS: ", c.Loses))
	for _, note := range c.Notes {
		remark(yellow, "note: "+note)
	}
}

// withoutRuns leaves out the attributes by which a chart's hooks take their turns.
func withoutRuns(kind *schemas.Kind, attrs schemas.Attrs) schemas.Attrs {
	if kind == kinds.HooksKind {
		attrs = kind.Config(attrs)
		delete(attrs, "follows")
	}
	return attrs
}

// worthShowing returns the attributes of a new object without those that only Slipway cares about.
func (p *printer) worthShowing(kind *schemas.Kind, attrs schemas.Attrs) schemas.Attrs {
	switch {
	case p.Verbose:
		return attrs
	case kind == kinds.ObjectKind:
		if manifest := attrs.Map(manifestAttr); manifest != nil {
			return schemas.Attrs{manifestAttr: manifest}
		}
	}
	return kind.Config(attrs)
}

func (p *printer) attributes(indent int, kind *schemas.Kind, attrs schemas.Attrs) {
	for _, name := range attributeNames(kind, nil, attrs) {
		switch value := attrs[name]; {
		case name == manifestAttr && len(attrs) == 1:
			lines := block(value)
			if rest := len(lines) - maxObjectLines; rest > 1 && !p.Verbose {
				lines = append(lines[:maxObjectLines], "... "+count(rest, "more line")+", which --full prints")
			}
			p.body(indent, lines)
		case name == manifestAttr || needsLines(value):
			p.body(indent, nested(quoteIfNeeded(name)+":", value))
		default:
			p.line(indent, plain.of(quoteIfNeeded(name)+": "+inline(value)))
		}
	}
}

func (p *printer) outputs(outputs []planner.OutputChange) {
	unchanged := func(o planner.OutputChange) bool { return o.Action == schemas.NoOp }
	outputs = slices.DeleteFunc(slices.Clone(outputs), unchanged)
	if len(outputs) > 0 {
		p.section("Outputs:")
	}
	for _, output := range outputs {
		p.output(output)
	}
}

func (p *printer) output(output planner.OutputChange) {
	d, path := differ{printer: p, indent: 2}, []string{output.Name}
	if schemas.Equal(output.Before, output.After) {
		d.head(markOf(&planner.Change{Action: output.Action}).then(" "), path, inline(output.After))
	} else {
		d.value(path, output.Before, output.After)
	}
}

func (s span) then(text string) span { return s.color.of(s.text + text) }

func (p *printer) notes(notes []planner.Note) {
	if len(notes) > 0 {
		p.section("Notes:")
	}
	for _, note := range notes {
		var subject string
		if note.Address != (schemas.Address{}) {
			subject = note.Address.String() + ": "
		}
		p.prose(2, 4, plain.of(subject), yellow.of(note.Text))
	}
}

const targetedWarning = "This plan is targeted: the rest of the spec was not looked at."

// conclusion repeats what must not be missed, since the end of a long plan is what stays on the screen.
func (p *printer) conclusion(plan *planner.Plan, risks []checks.Risk) {
	p.paragraph()
	p.footprint(plan.Footprint)
	if p.folds() {
		p.prose(0, 2, faint.of(foldedHint))
	}
	for _, c := range plan.Changes {
		if c.Loses != "" {
			p.prose(0, 2, alarm.of("DATA LOSS: "+c.Loses+" ("+c.Address.String()+")"))
		}
	}
	for _, sentence := range append(disruptions(risks), sideEffects(plan)...) {
		p.prose(0, 2, yellow.of(sentence))
	}
	if plan.Targeted {
		p.prose(0, 2, yellow.of(targetedWarning))
	}
	p.prose(0, 2, bold.of(totals(plan)))
}

// sideEffects returns a sentence for each effect that the totals do not count.
func sideEffects(plan *planner.Plan) (sentences []string) {
	for _, effect := range []struct {
		noun, verb string
		holds      func(*planner.Change) bool
	}{
		{"machine", "will restart", func(c *planner.Change) bool { return c.Restarts }},
		{"object", "will be imported", func(c *planner.Change) bool { return c.Imported }},
		{"object", "will move to another address", (*planner.Change).Moved},
		{"object", "will be forgotten", func(c *planner.Change) bool { return c.Action == schemas.Forget }},
		{"object", "will gain or lose prevent_destroy", func(c *planner.Change) bool { return c.Reprotected }},
		{"change", "will make apply refuse this plan", func(c *planner.Change) bool { return c.Blocked != "" }},
	} {
		if n := len(plan.Changes) - len(slices.DeleteFunc(slices.Clone(plan.Changes), effect.holds)); n > 0 {
			sentences = append(sentences, count(n, effect.noun)+" "+effect.verb+".")
		}
	}
	return sentences
}

func totals(plan *planner.Plan) string {
	if plan.Empty() {
		return "No changes."
	}
	return fmt.Sprintf("Plan: %d to create, %d to update, %d to replace, %d to delete.",
		plan.Count(schemas.Create), plan.Count(schemas.Update), plan.Count(schemas.Replace), plan.Count(schemas.Delete))
}
