package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
)

// picturedBlocks is how many boxes stay legible at the width of a comment.
const picturedBlocks = 12

// The text's colour is set too, so that a dark theme does not put white on these.
const pictureStyles = `  classDef goes fill:#ffebe9,stroke:#cf222e,color:#1f2328
  classDef changes fill:#fff8c5,stroke:#9a6700,color:#1f2328
  classDef comes fill:#dafbe1,stroke:#1a7f37,color:#1f2328
  classDef stays fill:#f6f8fa,stroke:#8c959f,color:#59636e
`

// picture draws the blocks that change and, if there is room, those that they stand on. An arrow leads from a block
// to one that needs it.
func (r *Review) picture(blocks [][]*planner.Change) string {
	if r.Plan.Empty() || len(blocks) == 0 {
		return ""
	}
	var out strings.Builder
	var drawn []string
	box := func(block, about, class string) {
		label := strings.TrimSuffix(mermaidText(clipped(block)), `"`) + labelled("<br>", about) + `"`
		fmt.Fprintf(&out, "  b%d[%s]:::%s\n", len(drawn), label, class)
		drawn = append(drawn, block)
	}
	for _, changes := range blocks[:min(len(blocks), picturedBlocks)] {
		box(blockName(changes), tally(changes), pictureClass(changes[0]))
	}
	if rest := len(blocks) - picturedBlocks; rest > 0 {
		fmt.Fprintf(&out, "  rest[\"and %s\"]:::stays\n", count(rest, "other block"))
	}
	for _, block := range slices.Clone(drawn) {
		for _, needed := range r.needs[block] {
			if len(drawn) < picturedBlocks && !slices.Contains(drawn, needed) {
				box(needed, "", "stays")
			}
		}
	}
	for to, block := range drawn {
		for from, needed := range drawn {
			implied := slices.ContainsFunc(drawn, func(via string) bool { return r.needsOneWay(block, via) && r.needsOneWay(via, needed) })
			if slices.Contains(r.needs[block], needed) && !implied {
				fmt.Fprintf(&out, "  b%d --> b%d\n", from, to)
			}
		}
	}
	return "```mermaid\nflowchart LR\n" + out.String() + pictureStyles + "```\n\n"
}

func (r *Review) needsOneWay(block, needed string) bool {
	return slices.Contains(r.needs[block], needed) && !slices.Contains(r.needs[needed], block)
}

func pictureClass(gravest *planner.Change) string {
	switch {
	case gravity(gravest) < notDestructive:
		return "goes"
	case gravest.Action == schemas.Create:
		return "comes"
	}
	return "changes"
}
