package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner/checks"
)

// foldedRisk is a risk whose line also counts others like it.
type foldedRisk struct {
	checks.Risk
	// more counts the other risks, and blocks the blocks that all of them are in.
	more, blocks int
}

const (
	// blocksPerRisk is how many blocks get a line of their own for one code.
	blocksPerRisk = 5
	// maxListedLowRisks is how many low risks get a line each.
	maxListedLowRisks = 4
)

// foldRisks shortens the list of risks. Deletions and replacements, which the plan lists anyway, get one line for each
// block. If there are many low risks, as in any new cluster, routine is one sentence that counts them.
func foldRisks(risks []checks.Risk, full bool) (folded []foldedRisk, routine string) {
	low := slices.IndexFunc(risks, func(r checks.Risk) bool { return r.Severity == checks.Low })
	if !full && low >= 0 && len(risks)-low > maxListedLowRisks {
		risks, routine = risks[:low], tallyRisks(risks[low:])
	}
	lines, lastBlock := 0, ""
	for _, r := range risks {
		var last *foldedRisk
		foldable := !full && (r.Code == "delete" || r.Code == "replace")
		if n := len(folded); n > 0 && foldable && folded[n-1].Code == r.Code && folded[n-1].Severity == r.Severity {
			last = &folded[n-1]
		} else {
			lines = 0
		}
		switch {
		case last != nil && r.Block == lastBlock:
			last.more++
		case last != nil && lines == blocksPerRisk:
			last.more++
			last.blocks++
		default:
			folded, lines = append(folded, foldedRisk{r, 0, 1}), lines+1
		}
		lastBlock = r.Block
	}
	return folded, routine
}

func tallyRisks(risks []checks.Risk) string {
	codes, blocks := map[string]int{}, map[string]bool{}
	for _, r := range risks {
		codes[r.Code]++
		blocks[r.Block] = true
	}
	var counts []string
	for _, code := range slices.Sorted(maps.Keys(codes)) {
		counts = append(counts, fmt.Sprint(codes[code], " ", code))
	}
	where := count(len(blocks), "block")
	if len(blocks) == 1 {
		where = risks[0].Block
	}
	return joinPhrases(counts...) + " in " + where + "; --full lists them"
}

// others says which other risks the line counts, or "".
func (r foldedRisk) others() string {
	switch {
	case r.more == 0:
		return ""
	case r.blocks > 1:
		return "and " + count(r.more, "other") + ", in " + count(r.blocks, "block")
	}
	return "and " + count(r.more, "other") + " in " + r.Block
}

func (p *printer) risks(risks []checks.Risk) {
	if len(risks) == 0 {
		return
	}
	p.section("Risks:")
	folded, routine := foldRisks(risks, p.Verbose)
	width := 0
	for _, r := range folded {
		width = max(width, len(r.Code))
	}
	pad := func(text string, width int) string { return text + strings.Repeat(" ", max(width-len(text), 0)+2) }
	for _, r := range folded {
		shade := map[checks.Severity]color{checks.High: alarm, checks.Medium: yellow, checks.Low: faint}[r.Severity]
		p.prose(2, summaryIndent, shade.of(pad(string(r.Severity), len(checks.Medium))+pad(r.Code, width)),
			plain.of(r.Address.String()+": "+r.Text), faint.of(prefixed("; ", r.others())))
	}
	if routine != "" {
		p.prose(2, summaryIndent, faint.of(pad(string(checks.Low), len(checks.Medium))+routine))
	}
}
