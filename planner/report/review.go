package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/risk"
	"github.com/slipway-dev/slipway/schemas"
)

// Review is all that a reader is shown of a plan. It holds no secret, and renders the same after being saved.
type Review struct {
	// Plan has no steps, and its changes have neither resources nor records.
	Plan    *planner.Plan
	Cluster string
	// Version is that of the Slipway that planned.
	Version string

	risks []risk.Risk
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
	return &Review{masked, cluster, version, risk.Assess(masked), blockNeeds(plan.Changes)}
}

// Masked reports whether a value of a Review stands for a secret.
func Masked(v schemas.Value) bool { return isSecret(v) }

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
	risk.Risk
	more, blocks int
}

// blocksPerRisk is how many blocks get a line of their own for one code.
const blocksPerRisk = 5

// foldRisks keeps one risk for each code and block. The low ones of all addons count as one block, since every
// cluster has them.
func foldRisks(risks []risk.Risk) (folded []foldedRisk) {
	lines, lastBlock := 0, ""
	for _, r := range risks {
		var last *foldedRisk
		if n := len(folded); n > 0 && folded[n-1].Code == r.Code && folded[n-1].Severity == r.Severity {
			last = &folded[n-1]
		} else {
			lines = 0
		}
		switch {
		case last != nil && r.Block == lastBlock:
			last.more++
		case last != nil && (lines == blocksPerRisk || r.Severity == risk.Low && strings.HasPrefix(r.Block, "addon.")):
			last.more++
			last.blocks++
		default:
			folded, lines = append(folded, foldedRisk{r, 0, 1}), lines+1
		}
		lastBlock = r.Block
	}
	return folded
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

func (p *printer) risks(risks []risk.Risk) {
	if len(risks) == 0 {
		return
	}
	p.section("Risks:")
	folded, width := foldRisks(risks), 0
	if p.Verbose {
		folded = nil
		for _, r := range risks {
			folded = append(folded, foldedRisk{Risk: r})
		}
	}
	for _, r := range folded {
		width = max(width, len(r.Code))
	}
	pad := func(text string, width int) string { return text + strings.Repeat(" ", max(width-len(text), 0)+2) }
	for _, r := range folded {
		shade := map[risk.Severity]color{risk.High: alarm, risk.Medium: yellow, risk.Low: faint}[r.Severity]
		p.line(2, shade.of(pad(string(r.Severity), len(risk.Medium))+pad(r.Code, width)),
			plain.of(r.Address.String()+": "+r.Text), faint.of(labelled("; ", r.others())))
	}
}
