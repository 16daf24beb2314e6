package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/schemas"
)

// footprintRows returns a heading and a row for each moment that differs. A column of zeros is left out.
func footprintRows(f *planner.Footprint) [][]string {
	rows := [][]string{{"Footprint"}, {"before"}, {"after"}, {"autoscaling"}, {"rollout's peak"}}
	for _, column := range []struct {
		name string
		of   func(planner.Size) float64
	}{
		{"machines", func(s planner.Size) float64 { return float64(s.Machines) }},
		{"vCPUs", func(s planner.Size) float64 { return float64(s.VCPUs) }},
		{"memory GB", func(s planner.Size) float64 { return math.Round(float64(s.MemoryMB)/102.4) / 10 }},
		{"GPUs", func(s planner.Size) float64 { return float64(s.GPUs) }},
		{"disk GB", func(s planner.Size) float64 { return float64(s.DiskGB) }},
	} {
		if column.of(f.Before)+column.of(f.Peak)+column.of(f.Max) == 0 {
			continue
		}
		cell := func(s planner.Size) string { return strconv.FormatFloat(column.of(s), 'f', -1, 64) }
		cells := []string{column.name, cell(f.Before), cell(f.After), cell(f.Min) + " to " + cell(f.Max), cell(f.Peak)}
		for i := range rows {
			rows[i] = append(rows[i], cells[i])
		}
	}
	if f.Peak == f.After {
		rows = rows[:4]
	}
	if f.Min == f.Max {
		rows = slices.Delete(rows, 3, 4)
	}
	return rows
}

func unknownTypes(f *planner.Footprint) string {
	return prefixed("Not counted, since they could not be read: the vCPUs and memory of ",
		strings.Join(f.Unknown, ", "))
}

func (p *printer) footprint(f *planner.Footprint) {
	if f == nil {
		return
	}
	var table strings.Builder
	_ = Table(&table, footprintRows(f)) // a Builder takes every write
	for line := range strings.Lines(table.String()) {
		p.line(0, plain.of(strings.TrimSuffix(line, "\n")))
	}
	if text := unknownTypes(f); text != "" {
		p.prose(0, 2, yellow.of(text))
	}
	p.paragraph()
}

func footprintMarkdown(f *planner.Footprint) (text string) {
	if f == nil {
		return ""
	}
	for i, row := range footprintRows(f) {
		if text += "| " + strings.Join(row, " | ") + " |\n"; i == 0 {
			text += "|---" + strings.Repeat("|--:", len(row)-1) + "|\n"
		}
	}
	return text + prefixed("\n", asProse(unknownTypes(f))) + strings.Repeat("\n", 1+min(len(f.Unknown), 1))
}

// disruptions returns a sentence for each way in which a plan disturbs what runs, with the blocks that it does so in.
func disruptions(risks []checks.Risk) (sentences []string) {
	for _, effect := range [][2]string{
		{"api-down", "the Kubernetes API is down"},
		{"eviction", "pods are evicted, whatever their budgets"},
		{"rollout", "workers are drained and replaced"},
		{"drain", "workers are drained and deleted"},
		{"budget-blocks", "a disruption budget blocks a drain"},
		{"nat-addresses", "the addresses that reach the internet change"},
	} {
		var blocks []string
		for _, r := range risks {
			if r.Code == effect[0] && !slices.Contains(blocks, r.Block) {
				blocks = append(blocks, r.Block)
			}
		}
		if blocks != nil {
			sentences = append(sentences, fmt.Sprintf("Disruption: %s (%s).", effect[1], schemas.Some(blocks)))
		}
	}
	return sentences
}
