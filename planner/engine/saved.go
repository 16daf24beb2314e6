package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/saved"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

// listedDifferences is how many differences a refusal prints.
const listedDifferences = 100

// Encode returns the plan as a saved plan.
func (p *Planned) Encode(ctx context.Context) ([]byte, error) {
	source, options := p.by.Spec, p.by.options
	file := saved.File{Review: p.Review, Header: saved.Header{
		ID: uuid.NewString(), Time: p.by.asOf, Targets: options.Targets, Replace: options.Replace,
		UpdateImages: options.UpdateImages, DeleteVolumes: options.DeleteVolumes, DeleteBackups: options.DeleteBackups,
		Ignored: source.Ignored, Late: saved.LateDigests(p.Plan),
		Variables: saved.KeepVariables(spec.GivenVariables(ctx, source), spec.Expose(ctx, source), p.Plan),
	}}
	return file.Encode()
}

// useSavedOptions takes a saved plan's options and variables, and refuses variables that contradict them.
func (r *applying) useSavedOptions(ctx context.Context) error {
	file := r.flags.Saved
	if file == nil {
		return nil
	}
	r.options, _ = file.Options(nil, false)
	r.Spec.Saved, r.Spec.Ignored, r.flags.AutoApprove = file.Values, slices.Concat(r.Spec.Ignored, file.Ignored), true
	return file.Variables.Check(spec.GivenVariables(ctx, r.Spec))
}

func (r *applying) checkSavedCluster() error {
	file, named := r.flags.Saved, r.spec.Cluster
	if file != nil && (named.Name != file.Cluster || named.Project != file.Plan.Project) {
		return fmt.Errorf("the saved plan is for cluster %q in project %q, but this spec is of %q in %q: "+
			"name its spec's folder with -C", file.Cluster, file.Plan.Project, named.Name, named.Project)
	}
	return nil
}

// replan plans again with the saved plan's options and time. It fails unless the new plan matches the saved one.
func (r *applying) replan(ctx context.Context, snapshot *state.Snapshot, conn *connection) (*planner.Plan, error) {
	file := r.flags.Saved
	begun, resuming := slices.Contains(snapshot.Plans.Begun, file.ID), snapshot.Plans.Open == file.ID
	var done bool
	if r.options, done = file.Options(snapshot.Records, begun); done {
		return &planner.Plan{Project: file.Plan.Project, Targeted: true}, nil
	}
	r.asOf = file.Time
	plan, err := r.plan(ctx, snapshot, conn)
	r.asOf = time.Time{} // certificates are issued as of now
	switch {
	case err != nil:
		return nil, err
	case begun && !resuming && !plan.Empty():
		return nil, refusal("this plan has been applied before, and things have changed since", saved.Pending(plan))
	}
	verdict := file.Check(plan, resuming)
	if verdict.Differences != nil {
		return nil, refusal("the spec, state or cloud has changed since the plan was saved", verdict.Differences)
	}
	for _, remark := range verdict.Sensitive {
		r.noticef("Writing the current sensitive values, which no plan holds, to %s",
			strings.ReplaceAll(remark.String(), "\n", " "))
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
