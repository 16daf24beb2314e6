package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/google/uuid"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/planner/saved"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

// listedDifferences is how many differences a refusal prints.
const listedDifferences = 100

// now is the clock that objects are judged by. It stands still while a plan that is saved is made, or made again.
func (w *workspace) now() time.Time {
	if w.asOf.IsZero() {
		return time.Now()
	}
	return w.asOf
}

func (p *planning) save(ctx context.Context, path string, plan *planner.Plan, review *report.Review) error {
	variables := saved.KeepVariables(spec.GivenVariables(ctx, p.specOptions()), spec.Expose(ctx, p.specOptions()), plan)
	file := saved.File{Review: review, Header: saved.Header{
		ID: uuid.NewString(), Time: p.asOf, DeleteBackups: p.options.DeleteBackups, Variables: variables, Late: saved.LateDigests(plan),
		Targets: p.options.Targets, Replace: p.options.Replace, UpdateImages: p.options.UpdateImages,
		DeleteVolumes: p.options.DeleteVolumes, Ignored: p.ignored,
	}}
	data, err := file.Encode()
	if err == nil {
		err = maybe.WriteFile(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot save the plan to %s: %w", path, err)
	}
	say("Saved to %s: `slipway apply %[1]s` does this and nothing else.", report.Clean(path))
	return nil
}

// promise takes up a saved plan's options and variables, and refuses those that contradict them.
func (r *applying) promise(ctx context.Context, path string, flags *pflag.FlagSet) (err error) {
	if r.file, err = readPlan(path); err != nil {
		return err
	}
	same := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	options, _ := r.file.Options(nil, false)
	for _, flag := range []struct {
		name   string
		agrees bool
	}{
		{"delete-backups", r.options.DeleteBackups == options.DeleteBackups},
		{"destroy", r.options.Destroy == options.Destroy}, {"update-images", r.options.UpdateImages == options.UpdateImages},
		{"target", same(r.options.Targets, options.Targets)}, {"replace", same(r.options.Replace, options.Replace)},
		{"refresh", r.refresh}, {"delete-volumes", r.options.DeleteVolumes == options.DeleteVolumes},
	} {
		if flags.Changed(flag.name) && !flag.agrees {
			return fmt.Errorf("--%s contradicts the saved plan, which is applied as it is: leave the flag out, or plan again", flag.name)
		}
	}
	r.options, r.savedVars, r.approved = options, r.file.Values, true
	r.ignored = append(r.ignored, r.file.Ignored...)
	return r.file.Variables.Check(spec.GivenVariables(ctx, r.specOptions()))
}

func (r *applying) checkCluster() error {
	if cluster := r.spec.Cluster; r.file != nil && (cluster.Name != r.file.Cluster || cluster.Project != r.file.Plan.Project) {
		return fmt.Errorf("the saved plan is for cluster %q in project %q, but this spec is of %q in %q: name its spec's folder with -C",
			r.file.Cluster, r.file.Plan.Project, cluster.Name, cluster.Project)
	}
	return nil
}

// replan plans as the saved plan was planned, and returns the result only if it keeps that plan's promise.
func (r *applying) replan(ctx context.Context, snapshot *state.Snapshot, wired *wiring) (*planner.Plan, error) {
	begun, resuming := slices.Contains(snapshot.Plans.Begun, r.file.ID), snapshot.Plans.Open == r.file.ID
	var done bool
	if r.options, done = r.file.Options(snapshot.Records, begun); done {
		return &planner.Plan{Project: r.file.Plan.Project, Targeted: true}, nil
	}
	r.asOf = r.file.Time
	plan, err := r.plan(ctx, snapshot, wired)
	r.asOf = time.Time{} // certificates are issued as of now
	switch {
	case err != nil:
		return nil, err
	case begun && !resuming && !plan.Empty():
		return nil, refusal("this plan has been applied before, and things have changed since", saved.Pending(plan))
	}
	verdict := r.file.Check(plan, resuming)
	if verdict.Differences != nil {
		return nil, refusal("the spec, state or cloud has changed since the plan was saved", verdict.Differences)
	}
	for _, remark := range verdict.Sensitive {
		say("Writing the current sensitive values, which no plan holds, to %s", strings.ReplaceAll(report.Clean(remark.String()), "\n", " "))
	}
	return plan, nil
}

func refusal(why string, remarks []saved.Remark) error {
	lines := []string{"nothing was changed, because " + why + ": plan again, and have that reviewed"}
	for _, remark := range remarks[:min(len(remarks), listedDifferences)] {
		lines = append(lines, remark.String())
	}
	if rest := len(remarks) - listedDifferences; rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", rest))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// begin tells state which saved plan the coming changes belong to, if any. That ends whichever was open.
func (r *applying) begin(store *state.Store, plan *planner.Plan) error {
	if err := r.remember(store, plan); err != nil {
		return err
	}
	if r.file == nil || r.file.Plan.Empty() {
		return store.SetOpenPlan("")
	}
	return store.SetOpenPlan(r.file.ID)
}
