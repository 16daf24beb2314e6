package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
)

// maxDiagramBlocks is how many boxes stay legible at the width of a comment.
const maxDiagramBlocks = 12

// The text's colour is set too, so that a dark theme does not put white on these.
const diagramStyles = `  classDef goes fill:#ffebe9,stroke:#cf222e,color:#1f2328
  classDef changes fill:#fff8c5,stroke:#9a6700,color:#1f2328
  classDef comes fill:#dafbe1,stroke:#1a7f37,color:#1f2328
  classDef stays fill:#f6f8fa,stroke:#8c959f,color:#59636e
`

// diagram draws, in Mermaid, the blocks that change and, if there is room, those that they depend on. An arrow leads
// from a block to one that needs it.
func (r *Review) diagram(blocks [][]*planner.Change) string {
	if r.Plan.Empty() || len(blocks) == 0 {
		return ""
	}
	var out strings.Builder
	var drawn []string
	box := func(block, about, class string) {
		label := strings.TrimSuffix(mermaidText(clipped(block)), `"`) + prefixed("<br>", about) + `"`
		fmt.Fprintf(&out, "  b%d[%s]:::%s\n", len(drawn), label, class)
		drawn = append(drawn, block)
	}
	for _, changes := range blocks[:min(len(blocks), maxDiagramBlocks)] {
		box(blockName(changes), tally(changes), diagramClass(changes[0]))
	}
	if rest := len(blocks) - maxDiagramBlocks; rest > 0 {
		fmt.Fprintf(&out, "  rest[\"and %s\"]:::stays\n", count(rest, "other block"))
	}
	for _, block := range slices.Clone(drawn) {
		for _, needed := range r.needs[block] {
			if len(drawn) < maxDiagramBlocks && !slices.Contains(drawn, needed) {
				box(needed, "", "stays")
			}
		}
	}
	for to, block := range drawn {
		for from, needed := range drawn {
			implied := slices.ContainsFunc(drawn, func(via string) bool {
				return r.needsOneWay(block, via) && r.needsOneWay(via, needed)
			})
			if slices.Contains(r.needs[block], needed) && !implied {
				fmt.Fprintf(&out, "  b%d --> b%d\n", from, to)
			}
		}
	}
	return "```mermaid\nflowchart LR\n" + out.String() + diagramStyles + "```\n\n"
}

func (r *Review) needsOneWay(block, needed string) bool {
	return slices.Contains(r.needs[block], needed) && !slices.Contains(r.needs[needed], block)
}

func diagramClass(mostUrgent *planner.Change) string {
	switch {
	case urgency(mostUrgent) < notDestructive:
		return "goes"
	case mostUrgent.Action == schemas.Create:
		return "comes"
	}
	return "changes"
}
