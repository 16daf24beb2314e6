package nodes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// worker is a machine of a pool.
type worker struct {
	gce.Member
	group string
	// problem is why it does not serve, or nothing.
	problem string
}

// workers returns the machines that the groups mean to keep.
func (p *Provider) workers(ctx context.Context, groupIDs []string, nodes map[string]node) ([]worker, error) {
	groups, err := each(ctx, groupIDs, p.Cloud.GroupMembers)
	var workers []worker
	for i, group := range groups {
		for _, member := range group.Members {
			w := worker{member, groupIDs[i], nodes[member.Name].problem()}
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

// successor names the machine that takes a worker's place on a template. A surge can thus be told from the pool's
// size by the names alone, after a kill or a revert, and whatever an autoscaler has done.
func (w worker) successor(template string) string {
	digest := sha256.Sum256([]byte(w.Name + " " + template))
	return fmt.Sprintf("%s-%x", path.Base(w.group), digest[:4])
}

// agenda is what stands between a pool's machines and what is wanted of them.
type agenda struct {
	// current are as they should be.
	current []worker
	// surplus go and are not replaced. relieved go too, as their successors are among the current.
	surplus, relieved []worker
	// outdated still need a successor.
	outdated []worker
}

func sortOut(workers []worker, pool kinds.NodePool) (a agenda) {
	// What does not serve costs nothing to lose, so it comes first.
	workers = slices.Clone(workers)
	slices.SortStableFunc(workers, func(x, y worker) int { return cmp.Compare(y.problem, x.problem) })
	templates, names := map[string]bool{}, map[string]bool{}
	for _, w := range workers {
		templates[w.Template], names[w.Name] = true, true
	}
	// An abandoned rollout leaves successors whose machines still stand.
	abandoned := map[string]bool{}
	for _, w := range workers {
		for template := range templates {
			if template != pool.Template {
				abandoned[w.successor(template)] = true
			}
		}
	}
	var counted []worker
	size := map[string]int64{}
	for _, w := range workers {
		switch {
		case !slices.Contains(pool.Groups, w.group), abandoned[w.Name] && w.Template != pool.Template:
			a.surplus = append(a.surplus, w)
		case w.Template != pool.Template && names[w.successor(pool.Template)]:
			a.relieved = append(a.relieved, w)
		default:
			counted = append(counted, w)
			size[w.group]++
		}
	}
	for _, wantCurrent := range []bool{false, true} {
		for _, w := range counted {
			limit, limited := pool.Limits[zoneOf(w.group)]
			switch {
			case (w.Template == pool.Template) != wantCurrent:
			case limited && size[w.group] > limit:
				a.surplus = append(a.surplus, w)
				size[w.group]--
			case wantCurrent:
				a.current = append(a.current, w)
			default:
				a.outdated = append(a.outdated, w)
			}
		}
	}
	return a
}

func zoneOf(groupID string) string { return strings.Split(groupID, "/")[3] }

func (a agenda) leaving() []worker { return slices.Concat(a.surplus, a.relieved, a.outdated) }

func machineCount(n int) string {
	if n == 1 {
		return "1 machine"
	}
	return fmt.Sprintf("%d machines", n)
}

func (p *Provider) observePool(ctx context.Context, seen *schemas.Observation) error {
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
	budgets := p.spentBudgets(ctx)
	seen.Work = func(attrs schemas.Attrs) (work []schemas.Risk) {
		wanted, _ := schemas.Decode[kinds.NodePool](attrs) // they are the blueprint's own
		a := sortOut(workers, wanted)
		if n := len(a.outdated) + len(a.relieved); n > 0 {
			work = append(work, schemas.Risk{Code: "rollout", Text: fmt.Sprintf(
				"will replace %s in pool %s, because of the template's changes: a canary, then %d at a time",
				machineCount(n), pool.Name, wanted.MaxSurge+wanted.MaxUnavailable)})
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
