package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

// interruptibly fails only if it is interrupted. An expression or a template cannot be stopped half way, and changes
// nothing, so it is then left running in the background.
func interruptibly[T any](
	ctx context.Context, load func() (T, spec.Diagnostics),
) (none T, _ spec.Diagnostics, _ error) {
	var loaded T
	var diags spec.Diagnostics
	done := make(chan struct{})
	go func() {
		defer close(done)
		loaded, diags = load()
	}()
	select {
	case <-done:
		return loaded, diags, nil
	case <-ctx.Done():
		return none, spec.Diagnostics{}, ctx.Err()
	}
}

func loadSpec(ctx context.Context, options spec.Options) (*spec.Spec, spec.Diagnostics, error) {
	return interruptibly(ctx, func() (*spec.Spec, spec.Diagnostics) { return spec.Load(ctx, options) })
}

// load reads the whole spec.
func (s *Session) load(ctx context.Context) error {
	if err := s.Spec.Ignored.Validate(); err != nil {
		return err
	}
	loaded, diags, err := loadSpec(ctx, s.Spec)
	if err != nil {
		return err
	}
	if s.spec, s.diagnostics = loaded, diags; s.namesKnown && loaded != nil {
		s.diagnostics.List = nil // the first load has shown its warnings
	}
	return s.showDiagnostics()
}

// loadOffline leaves out the manifests that would have to be downloaded.
func (s *Session) loadOffline(ctx context.Context) error {
	s.Spec.HTTP = nil
	return s.load(ctx)
}

// loadStateSettings reads only the parts of the spec that are needed to find state.
func (s *Session) loadStateSettings(ctx context.Context) error {
	s.spec = &spec.Spec{}
	s.spec.Cluster, s.spec.State, s.diagnostics = spec.LoadState(ctx, s.Spec)
	return s.showDiagnostics()
}

// showDiagnostics shows the pending diagnostics, and fails if one is an error.
func (s *Session) showDiagnostics() error {
	s.UI.Diagnose(s.diagnostics)
	failed := s.diagnostics.HasErrors()
	if s.diagnostics.List = nil; failed {
		return ErrInvalidSpec
	}
	return nil
}

// showSpecError shows an error with excerpts of the spec, if it is about the spec.
func (s *Session) showSpecError(err error) error {
	diags, ok := errors.AsType[hcl.Diagnostics](err)
	if !ok {
		return err
	}
	s.diagnostics.Add(diags)
	return s.showDiagnostics()
}

// desired turns the spec into resources. Offline, conn is nil.
func (s *Session) desired(ctx context.Context, snapshot *state.Snapshot, conn *connection) (*schemas.Desired, error) {
	if err := s.keepNames(ctx, snapshot.Records); err != nil {
		return nil, err
	}
	rendered, err := s.renderCharts(ctx, snapshot.Records, conn)
	if err != nil {
		return nil, err
	}
	desired, diags := blueprint.Build(rendered, snapshot.Records, snapshot.LetGo...)
	return desired, s.showSpecError(diags)
}

// keepNames loads the spec a second time if state keeps a name or a zone that the spec alone would not choose. The
// first load comes before state is read, so that errors in the spec need no credentials and take no lock. It happens
// at most once, before the first plan, so all that a run does follows from the same files.
func (s *Session) keepNames(ctx context.Context, records []schemas.Record) error {
	if s.namesKnown {
		return nil
	}
	names, zones := map[string]schemas.Naming{}, blueprint.InstanceZones(records)
	s.Spec.Existing, s.Spec.Zones, s.namesKnown = names, zones, true
	differs := s.spec.Moved || slices.ContainsFunc(s.spec.Instances, func(i spec.Instance) bool {
		return i.DefaultZone && zones[i.Name] != "" && zones[i.Name] != i.Zone
	})
	for _, record := range records {
		if naming := record.Naming; naming.Instance != "" && !record.Retired {
			names[naming.Instance] = naming
			differs = differs || naming.Kept || s.spec.Cluster.NamedFromElsewhere(naming)
		}
	}
	if !differs {
		return nil
	}
	return s.load(ctx)
}

// newPlanner pairs the resources with a state. It shows an error about the spec.
func (s *Session) newPlanner(
	desired *schemas.Desired, snapshot *state.Snapshot, options cluster.Options,
) (*cluster.Planner, error) {
	options.LetGo = snapshot.LetGo
	pl, err := cluster.New(desired, snapshot.Records, snapshot.Outputs, options)
	return pl, s.showSpecError(err)
}

// plannerFor is newPlanner for the whole spec, with no options.
func (s *Session) plannerFor(ctx context.Context, snapshot *state.Snapshot) (*cluster.Planner, error) {
	desired, err := s.desired(ctx, snapshot, nil)
	if err != nil {
		return nil, err
	}
	return s.newPlanner(desired, snapshot, cluster.Options{})
}
