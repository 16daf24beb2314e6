package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/schemas"
)

// Review is all that a reader is shown of a plan. It holds no secret, and renders the same after being saved.
type Review struct {
	// Plan has no steps, and its changes have neither resources nor records.
	Plan    *planner.Plan
	Cluster string
	// Version is that of the Slipway that planned.
	Version string

	risks []checks.Risk
	// needs holds the blocks that each block depends on.
	needs map[string][]string
}

// NewReview masks a plan and assesses its risks.
func NewReview(plan *planner.Plan, cluster, version string) *Review {
	masked := &planner.Plan{Project: plan.Project, Destroy: plan.Destroy, Targeted: plan.Targeted, Notes: plan.Notes}
	for _, original := range plan.Changes {
		c := *original
		c.Before, c.After = maskAttrs(c.Before, c.After)
		c.Resource, c.Record = nil, nil
		masked.Changes = append(masked.Changes, &c)
	}
	for _, drift := range plan.Drift {
		drift.Recorded, drift.Live = maskAttrs(drift.Recorded, drift.Live)
		masked.Drift = append(masked.Drift, drift)
	}
	for _, output := range plan.Outputs {
		before, after := mask(output.Before, output.After)
		masked.Outputs = append(masked.Outputs, planner.OutputChange{Name: output.Name, Action: output.Action, Before: before, After: after})
	}
	slices.SortFunc(masked.Outputs, func(a, b planner.OutputChange) int { return cmp.Compare(a.Name, b.Name) })
	return &Review{masked, cluster, version, checks.Assess(masked), blockNeeds(plan.Changes)}
}

func blockNeeds(changes []*planner.Change) map[string][]string {
	place := func(c *planner.Change) schemas.Place {
		if c.Resource != nil {
			return c.Resource.Place
		} else if c.Record != nil {
			return c.Record.Place
		}
		return schemas.Place{}
	}
	blocksAt, wanted := sets[schemas.Address, string]{}, sets[string, schemas.Address]{}
	for _, c := range changes {
		for _, address := range append([]schemas.Address{c.Address, schemas.Group(c.Block)}, place(c).Groups...) {
			blocksAt.add(address, c.Block)
		}
		for _, address := range place(c).DependsOn {
			wanted.add(c.Block, address)
		}
	}
	needs := map[string][]string{}
	for block, addresses := range wanted {
		blocks := map[string]bool{}
		for address := range addresses {
			maps.Copy(blocks, blocksAt[address])
		}
		delete(blocks, block)
		needs[block] = slices.Sorted(maps.Keys(blocks))
	}
	return needs
}

type sets[K, V comparable] map[K]map[V]bool

func (s sets[K, V]) add(key K, value V) {
	if s[key] == nil {
		s[key] = map[V]bool{}
	}
	s[key][value] = true
}

// foldedRisk is a risk that stands for others like it.
type foldedRisk struct {
	checks.Risk
	more, blocks int
}

const (
	// blocksPerRisk is how many blocks get a line of their own for one code.
	blocksPerRisk = 5
	// listedLow is how many low risks are worth a line each.
	listedLow = 4
)

// foldRisks keeps one line for each code and block of the risks that only repeat a deletion or a replacement, which
// the plan lists anyway. Many low ones, as any new cluster has, become one sentence.
func foldRisks(risks []checks.Risk, full bool) (folded []foldedRisk, routine string) {
	if low := slices.IndexFunc(risks, func(r checks.Risk) bool { return r.Severity == checks.Low }); !full && low >= 0 && len(risks)-low > listedLow {
		risks, routine = risks[:low], tallyRisks(risks[low:])
	}
	lines, lastBlock := 0, ""
	for _, r := range risks {
		var last *foldedRisk
		if n := len(folded); n > 0 && !full && (r.Code == "delete" || r.Code == "replace") && folded[n-1].Code == r.Code && folded[n-1].Severity == r.Severity {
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
	return phrases(counts...) + " in " + where + "; --full lists them"
}

// others says what a folded risk stands for.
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
		p.prose(2, aboutIndent, shade.of(pad(string(r.Severity), len(checks.Medium))+pad(r.Code, width)),
			plain.of(r.Address.String()+": "+r.Text), faint.of(labelled("; ", r.others())))
	}
	if routine != "" {
		p.prose(2, aboutIndent, faint.of(pad(string(checks.Low), len(checks.Medium))+routine))
	}
}
