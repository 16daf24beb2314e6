package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// admitLosses names what is newer than the snapshot and cannot be made again, and refuses to lose it unasked. An etcd
// that does not serve has nothing left to lose.
func (r *restoring) admitLosses(ctx context.Context) error {
	cp, err := r.wired.nodes.Current()
	if err != nil || r.taken.IsZero() {
		return nil
	}
	newer, err := r.wired.objects.MadeSince(ctx, r.store.Snapshot().Facts.SharedUntil(r.taken))
	if r.serving = err == nil || r.wired.nodes.Serving(ctx, cp); !r.serving {
		return nil
	}
	if err != nil && !r.allowDataLoss {
		return fmt.Errorf("nothing was changed, because etcd runs but what it would lose cannot be listed; --allow-data-loss goes ahead anyway: %w", err)
	}
	protected := map[string]bool{}
	for _, record := range r.store.Snapshot().Records {
		protected[record.ID] = record.Protected
	}
	for _, manifest := range r.spec.Manifests {
		for _, object := range manifest.Objects {
			if manifest.Lifecycle.PreventDestroy {
				protected[kinds.NewObject(object, nil).Identity().ID()] = true
			}
		}
	}
	var lines []string
	for _, id := range newer {
		if protected[id] {
			lines = append(lines, "  "+report.Clean(id)+", which has prevent_destroy\n")
		} else if slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume", "Namespace"}, kinds.ParseIdentity(id).Type()) {
			lines = append(lines, "  "+report.Clean(id)+"\n")
		}
	}
	if lines == nil {
		return nil
	}
	if _, err := fmt.Print("\nThese are newer than the snapshot, and would be lost:\n", strings.Join(lines, "")); err != nil || r.allowDataLoss {
		return err
	}
	return errors.New("nothing was changed, because those would be lost: choose a later snapshot or, if you mean it, add --allow-data-loss")
}

// secure takes the snapshot that undoes the restore. If the members are changed first it runs twice, since they may not
// serve afterwards. Only a cluster that serves has to give one.
func (r *restoring) secure(ctx context.Context) error {
	cp, err := r.wired.nodes.Current()
	if err != nil || r.taken.IsZero() {
		return nil
	}
	needed := r.serving
	r.serving = false
	taken, err := r.wired.nodes.Backup(ctx, &narrator{}, cp, r.place)
	switch {
	case err != nil && needed && !r.allowDataLoss:
		return fmt.Errorf("etcd is as it was, because no snapshot could be taken to go back to; --allow-data-loss goes ahead without one: %w", err)
	case err != nil && needed:
		say("Warning: there is no snapshot to go back to: %s", report.Clean(err.Error()))
	}
	if err != nil {
		return ctx.Err()
	}
	facts := r.store.Snapshot().Facts
	facts.Undo = append(slices.Clip(facts.Undo), taken.Name)
	_, err = fmt.Printf("\nTo go back to the cluster as it is now: slipway restore %s\n", report.Clean(taken.Name))
	return errors.Join(err, r.store.SetFacts(facts))
}

// revived returns records for the objects that Slipway has deleted since the snapshot, so that the next plan does so again.
func (r *restoring) revived(ctx context.Context) (records []schemas.Record, err error) {
	snapshot := r.stateWith()
	desired, err := r.desired(ctx, snapshot.Records)
	if err != nil {
		return nil, err
	}
	maker, err := rules.New(desired, snapshot.Records, nil, rules.Options{LetGo: snapshot.LetGo})
	if err != nil {
		return nil, r.explain(err)
	}
	testimony := rules.Live{Owner: r.wired.owner, Inventory: kinds.Inventory{Whole: true}}
	if testimony.Marked, err = r.wired.objects.Inventory(ctx); err != nil {
		return nil, err
	}
	for _, marked := range maker.Unrecorded(testimony) {
		switch {
		case maker.Declared(marked.Object) != nil, marked.Owner != r.wired.owner:
		case snapshot.Facts.Complete:
			records = append(records, blueprint.Unwanted(marked))
		default:
			say("Warning: %s is back, and stays: state does not say whether it was deleted or let go.", report.Clean(marked.ID))
		}
	}
	return described(ctx, r.wired, records), nil
}

// described gives the records of objects that are to go their live attributes, so that no plan takes those for edits.
func described(ctx context.Context, wired *wiring, records []schemas.Record) []schemas.Record {
	var queries []schemas.Query
	for _, record := range records {
		queries = append(queries, schemas.Query{Object: record.Object(), Attrs: record.Attrs, Recorded: true})
	}
	observed := apply.Observe(ctx, kinds.Lookup, wired.providers, queries)
	for i, query := range queries {
		if seen := observed[query.Object]; seen.Exists && seen.Ours {
			records[i].Attrs = kinds.Lookup(query.Type).Normalize(seen.Attrs)
		}
	}
	return records
}
