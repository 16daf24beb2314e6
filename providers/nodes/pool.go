package nodes

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// worker is a machine of a pool.
type worker struct {
	gce.Member
	// heir is the group of its successor, should it get one.
	group, heir string
	// problem is why it does not serve, or nothing.
	problem string
	// held is the size that an unfinished rollout means its pool to keep.
	held int
}

// workers returns the machines that the groups mean to keep.
func (p *Provider) workers(ctx context.Context, groupIDs []string, nodes map[string]node) ([]worker, error) {
	groups, err := each(ctx, groupIDs, p.cloud.GroupMembers)
	var workers []worker
	for i, group := range groups {
		for _, member := range group.Members {
			w := worker{Member: member, group: groupIDs[i], problem: nodes[member.Name].problem()}
			w.held, _ = strconv.Atoi(nodes[member.Name].Annotations[ourHold]) // anything else holds no size
			if !member.Running {
				w.problem = "not running"
			}
			if member.Action != "DELETING" && member.Action != "ABANDONING" {
				workers = append(workers, w)
			}
		}
	}
	return workers, err
}

func idsOf(workers []worker) []string {
	ids := make([]string, len(workers))
	for i, w := range workers {
		ids[i] = w.ID
	}
	return ids
}

func machineCount(n int) string {
	if n == 1 {
		return "1 machine"
	}
	return fmt.Sprintf("%d machines", n)
}

func (p *Provider) observePool(ctx context.Context, leaving bool, seen *schemas.Observation) error {
	pool, err := schemas.Decode[kinds.NodePool](seen.Attrs)
	if err != nil {
		return err
	}
	workers, err := p.workers(ctx, pool.Groups, nil)
	if err != nil {
		return err
	}
	if old := slices.DeleteFunc(slices.Clone(workers), func(w worker) bool { return w.Template == pool.Template }); len(old) > 0 {
		seen.Topic = schemas.Outdated
		seen.Note = fmt.Sprintf("%d of %s, such as %s, run another template than the last that was rolled out", len(old), machineCount(len(workers)), old[0].Name)
	}
	var lost []string
	if !leaving && len(workers) > 0 {
		lost = p.observeLost(ctx, idsOf(workers), seen)
	}
	budgets := p.spentBudgets(ctx)
	seen.Work = func(attrs schemas.Attrs) (work []schemas.Risk) {
		wanted, _ := schemas.Decode[kinds.NodePool](attrs) // they are the blueprint's own
		g := newGoal(wanted, pool.Groups, workers, lost)
		a := g.sortOut(workers)
		if replaced := a.replaced(); len(replaced) > 0 {
			work = append(work, schemas.Risk{Code: "rollout", Text: fmt.Sprintf("will replace %s in pool %s, because of %s: a canary, then %d at a time",
				machineCount(len(replaced)), pool.Name, g.causes(replaced), g.batch())})
		}
		if n := len(a.surplus); n > 0 {
			work = append(work, schemas.Risk{Code: "drain", Text: fmt.Sprintf("will drain and delete %s in pool %s", machineCount(n), pool.Name)})
		}
		for _, text := range budgets.blocking(a.leaving()) {
			work = append(work, schemas.Risk{Code: "budget-blocks", Text: text})
		}
		return work
	}
	return nil
}

// causes says why these workers are replaced.
func (g goal) causes(workers []worker) string {
	var causes []string
	for _, w := range workers {
		cause := "an unfinished rollout"
		switch {
		case w.Template != g.Template:
			cause = "the template's changes"
		case g.lost[w.Name]:
			cause = "a missing Node"
		case g.condemned[w.Name]:
			cause = "--replace"
		case w.heir != "" || !g.fits(w):
			cause = "a move between zones"
		}
		causes = append(causes, cause)
	}
	slices.Sort(causes)
	return strings.Join(slices.Compact(causes), " and ")
}
