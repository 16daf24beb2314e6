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
	gce.GroupInstance
	group string
	// targetGroup is the group that it stays in, or that its successor goes to. classifyWorkers sets it.
	targetGroup string
	// problem is why it cannot run pods, or empty.
	problem string
	// heldSize is the pool's size as an unfinished rollout noted it on the Node, or 0.
	heldSize int
	// renewed says that an unfinished renewal made it.
	renewed bool
}

func (w worker) healthy() bool { return w.problem == "" }

// workers returns the groups' machines, without those that are being deleted or abandoned.
func (p *Provider) workers(ctx context.Context, groupIDs []string, nodes map[string]kubeNode) ([]worker, error) {
	groups, err := parallelMap(ctx, groupIDs, p.cloud.ManagedGroup)
	var workers []worker
	for i, group := range groups {
		for _, instance := range group.Instances {
			w := worker{GroupInstance: instance, group: groupIDs[i], problem: nodes[instance.Name].problem()}
			w.heldSize, _ = strconv.Atoi(nodes[instance.Name].Annotations[heldByUs]) // other text counts as 0
			w.renewed = nodes[instance.Name].Annotations[renewedByUs] != ""
			if !instance.Running {
				w.problem = "not running"
			}
			if instance.Action != "DELETING" && instance.Action != "ABANDONING" {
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

// glanceAtNodes returns nil if the API does not answer, which observeLost reports.
func (p *Provider) glanceAtNodes(ctx context.Context) (nodes map[string]kubeNode) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	if server, err := p.currentAPI(ctx); err == nil {
		nodes, _ = server.nodes(ctx)
	}
	return nodes
}

func (p *Provider) observePool(ctx context.Context, query schemas.Query, seen *schemas.Observation) error {
	pool, err := schemas.Decode[kinds.NodePool](seen.Attrs)
	if err != nil {
		return err
	}
	var nodes map[string]kubeNode
	if query.Pending != nil && !query.Leaving {
		nodes = p.glanceAtNodes(ctx) // for the marks of an unfinished run
	}
	workers, err := p.workers(ctx, pool.Groups, nodes)
	if err != nil {
		return err
	}
	old := slices.DeleteFunc(slices.Clone(workers), func(w worker) bool { return w.Template == pool.Template })
	if len(old) > 0 {
		seen.Topic = schemas.Outdated
		seen.Note = fmt.Sprintf("%d of %s, such as %s, run another template than the last that was rolled out",
			len(old), machineCount(len(workers)), old[0].Name)
	}
	var lost []string
	if !query.Leaving && len(workers) > 0 {
		lost = p.observeLost(ctx, idsOf(workers), seen)
	}
	budgets := p.exhaustedBudgets(ctx)
	seen.Work = func(attrs schemas.Attrs) []schemas.Risk {
		wanted, _ := schemas.Decode[kinds.NodePool](attrs) // the blueprint encoded them, so they decode
		workers, work := plannedInPlace(wanted, workers)
		g := newGoal(wanted, pool.Groups, workers, lost)
		for _, name := range wanted.Renew {
			if _, known := g.forced[name]; !known && !strings.Contains(name, "/") {
				work = append(work, schemas.Risk{Code: "rollout", Text: "has no machine " + name + " to replace"})
			}
		}
		state := g.classifyWorkers(workers)
		if old := state.old(); len(old) > 0 {
			text := fmt.Sprintf("will replace %s in pool %s, because of %s: a canary, then %d at a time",
				machineCount(len(old)), pool.Name, g.causes(old), g.batchSize())
			work = append(work, schemas.Risk{Code: "rollout", Text: text})
		}
		if n := len(state.surplus); n > 0 {
			text := fmt.Sprintf("will drain and delete %s in pool %s", machineCount(n), pool.Name)
			work = append(work, schemas.Risk{Code: "drain", Text: text})
		}
		for _, text := range budgets.blocking(state.leaving()) {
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
		case g.forced[w.Name]:
			cause = "--replace"
		case w.targetGroup != "" || !g.matches(w):
			cause = "a move between zones"
		}
		causes = append(causes, cause)
	}
	slices.Sort(causes)
	return strings.Join(slices.Compact(causes), " and ")
}
