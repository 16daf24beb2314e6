package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/schemas"
)

const (
	// CommentSize is GitHub's limit on the characters of one comment.
	CommentSize = 65536
	// LeastSize is the smallest comment that can hold a plan's counts and say what is left out.
	LeastSize = 2000
	// footerSize is reserved for the sentences that say what is left out.
	footerSize = 600
)

// comment is Markdown with a size limit. It counts bytes, which is safe, since a character is at least one.
type comment struct {
	strings.Builder
	room    int
	leftOut []string
	full    bool
	folding folding
}

func (c *comment) add(text string) bool {
	if len(text) > c.room {
		return false
	}
	c.room -= len(text)
	c.WriteString(text)
	return true
}

// list adds a heading and as many items as fit in room, and says how many did not fit.
func (c *comment) list(heading string, items []string, room int) {
	if len(items) == 0 {
		return
	}
	text, listed := "### "+heading+"\n\n", 0
	for ; listed < len(items) && len(text)+len(items[listed]) < min(room, c.room); listed++ {
		text += items[listed]
	}
	c.room -= len(text) + 1
	c.WriteString(text)
	if rest := len(items) - listed; rest > 0 {
		fmt.Fprintf(&c.Builder, "- **%d more did not fit.**\n", rest)
		c.leftOut = append(c.leftOut, fmt.Sprintf("%d of the %s", rest, strings.ToLower(heading)))
	}
	c.WriteString("\n")
}

// Markdown renders the plan as one comment of at most maxSize characters. What matters most comes first and is left
// out last, and the comment says what was left out.
func (r *Review) Markdown(w io.Writer, maxSize int, full bool) error {
	if maxSize < LeastSize {
		return fmt.Errorf("a plan needs at least %d characters, not %d", LeastSize, maxSize)
	}
	c := &comment{room: maxSize - footerSize, full: full, folding: r.folding(full)}
	c.add("## Plan for " + asCode(r.Cluster+" ("+r.Plan.Project+")") + "\n\n")
	c.add("**" + totals(r.Plan) + "**" + prefixed(" ", strings.Join(sideEffects(r.Plan), " ")) + "\n\n")
	if r.Plan.Targeted {
		c.add(targetedWarning + "\n\n")
	}
	for _, sentence := range disruptions(r.risks) {
		c.add(asProse(strings.TrimSuffix(sentence, ".")) + "\n\n")
	}
	c.add(footprintMarkdown(r.Plan.Footprint))
	risks := riskItems(r.risks, full)
	roomForRisks := min(len(strings.Join(risks, "")), c.room/4)
	c.list("Destructive changes", destructiveItems(r.Plan.Changes), c.room-roomForRisks)
	c.list("Risks", risks, c.room)
	var notes []string
	for _, note := range r.Plan.Notes {
		notes = append(notes, "- "+noteItem(note)+"\n")
	}
	c.list("Notes", notes, c.room/8)
	blocks := mostUrgentFirst(byBlock(r.Plan.Changes))
	if diagram := r.diagram(blocks); diagram != "" && (len(diagram) > c.room/2 || !c.add(diagram)) {
		c.leftOut = append(c.leftOut, "the picture")
	}
	c.details(r.Plan, blocks)
	if c.folding.folds() {
		c.WriteString(asProse(foldedHint) + "\n\n")
	}
	if c.leftOut != nil {
		c.WriteString("**Left out to fit:** " + strings.Join(c.leftOut, "; ") +
			". `slipway show FILE` prints all of a saved plan.\n")
	}
	_, err := io.WriteString(w, c.String())
	return err
}

func noteItem(note planner.Note) string {
	if note.Address == (schemas.Address{}) {
		return "Note: " + asProse(note.Text)
	}
	return asCode(note.Address.String()) + ": " + asProse(note.Text)
}

// urgency ranks a change, from 0 for the one that a reviewer must see first. Ranks below notDestructive take something
// away.
func urgency(c *planner.Change) int {
	return slices.Index([]bool{
		c.Blocked != "", c.Loses != "", c.Action == schemas.Delete, c.Action == schemas.Replace,
		c.Action == schemas.Update, true,
	}, true)
}

const notDestructive = 4

func byUrgency(a, b *planner.Change) int { return urgency(a) - urgency(b) }

func mostUrgentFirst(blocks [][]*planner.Change) [][]*planner.Change {
	for _, changes := range blocks {
		slices.SortStableFunc(changes, byUrgency)
	}
	slices.SortStableFunc(blocks, func(a, b []*planner.Change) int { return byUrgency(a[0], b[0]) })
	return blocks
}

func destructiveItems(changes []*planner.Change) (items []string) {
	for _, c := range slices.SortedStableFunc(slices.Values(changes), byUrgency) {
		if urgency(c) >= notDestructive {
			break
		}
		items = append(items, "- **"+string(c.Action)+"** "+asCode(c.Address.String())+
			prefixed(", because ", asProse(c.Reason))+
			prefixed(". **Data loss:** ", asProse(c.Loses))+
			prefixed(". **Apply will refuse this:** ", asProse(c.Blocked))+"\n")
	}
	return items
}

func riskItems(risks []checks.Risk, full bool) (items []string) {
	folded, routine := foldRisks(slices.DeleteFunc(slices.Clone(risks), checks.Risk.Destructive), full)
	for _, r := range folded {
		severity := map[checks.Severity]string{checks.High: "**High**", checks.Medium: "Medium"}[r.Severity]
		items = append(items, fmt.Sprintf("- %s, %s: %s %s%s\n",
			cmp.Or(severity, "Low"), asProse(r.Code), asCode(r.Address.String()), asProse(r.Text),
			prefixed("; ", asProse(r.others()))))
	}
	if routine != "" {
		items = append(items, "- Low: "+asProse(routine)+"\n")
	}
	return items
}

// section is a collapsed part of the details. entry is one object in it, rendered whole and as its first line only.
type (
	section struct {
		summary string
		entries []entry
	}
	entry struct{ whole, short string }
)

func (c *comment) entryOf(render func(*printer)) entry {
	p := &printer{Style: Style{Verbose: c.full}, folding: c.folding, gutter: true}
	render(p)
	whole := p.out.String()
	return entry{whole, whole[:strings.IndexByte(whole, '\n')+1]}
}

func (c *comment) sections(plan *planner.Plan, blocks [][]*planner.Change) (all []section) {
	for _, changes := range blocks {
		f := section{summary: asHTMLCode(blockName(changes)) + prefixed(": ", tally(changes))}
		listed, created := c.folding.fold(changes)
		for _, change := range listed {
			f.entries = append(f.entries, c.entryOf(func(p *printer) { p.change(change, 0) }))
		}
		if created != "" {
			f.entries = append(f.entries, c.entryOf(func(p *printer) { p.resource(green.of("+"), created, 0, "") }))
		}
		all = append(all, f)
	}
	drifted, outputs := section{summary: "Changed outside Slipway"}, section{summary: "Outputs"}
	for _, drift := range plan.Drift {
		drifted.entries = append(drifted.entries, c.entryOf(func(p *printer) { p.drifted(drift) }))
	}
	for _, output := range plan.Outputs {
		if output.Action != schemas.NoOp {
			outputs.entries = append(outputs.entries, c.entryOf(func(p *printer) { p.output(output) }))
		}
	}
	return append(all, drifted, outputs)
}

// details shows as many entries whole as it can. If the first lines of all entries fit, it reserves room for them, so
// that one large entry cannot push out another.
func (c *comment) details(plan *planner.Plan, blocks [][]*planner.Change) {
	all, reserved := slices.DeleteFunc(c.sections(plan, blocks), func(f section) bool { return f.entries == nil }), 0
	for _, f := range all {
		reserved += len(foldedDiff(f.summary, ""))
		for _, e := range f.entries {
			reserved += len(e.short)
		}
	}
	if reserved > c.room {
		reserved = 0
	}
	var shortened, omitted int
	for _, f := range all {
		var diff strings.Builder
		frame, fence := len(foldedDiff(f.summary, "")), 0
		reserved = max(reserved-frame, 0)
		fits := func(text string) bool {
			longer := max(fence, 2*(len(fenceFor(text, 3))-3))
			if frame+longer+diff.Len()+len(text)+reserved > c.room {
				return false
			}
			fence = longer
			diff.WriteString(text)
			return true
		}
		for _, e := range f.entries {
			reserved = max(reserved-len(e.short), 0)
			if fits(e.whole) {
				continue
			} else if fits(e.short) {
				shortened++
			} else {
				omitted++
			}
		}
		if diff.Len() > 0 {
			c.add(foldedDiff(f.summary, diff.String()))
		}
	}
	if omitted > 0 {
		c.leftOut = append(c.leftOut, count(omitted, "change")+" from the details")
	}
	if shortened > 0 {
		c.leftOut = append(c.leftOut, "all but the first line of "+count(shortened, "change"))
	}
}

// tally counts a block's changes.
func tally(changes []*planner.Change) string {
	var parts []string
	actions := []schemas.Action{schemas.Delete, schemas.Replace, schemas.Update, schemas.Create, schemas.Forget}
	for _, action := range actions {
		if n := (&planner.Plan{Changes: changes}).Count(action); n > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", n, action))
		}
	}
	return joinPhrases(parts...)
}
