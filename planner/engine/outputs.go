package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// Outputs returns the outputs of the last apply, or only the named ones. State has no sensitive value, so with reveal
// those are worked out again from the spec.
func (s *Session) Outputs(ctx context.Context, names []string, reveal bool) (schemas.Attrs, error) {
	snapshot, err := s.State(ctx)
	if err != nil {
		return nil, err
	}
	outputs := snapshot.Outputs
	if len(names) > 0 {
		outputs = schemas.Attrs{}
	}
	for _, name := range names {
		value, ok := snapshot.Outputs[name]
		if !ok {
			return nil, fmt.Errorf("state has no output %q, only %q: a new one appears with the next apply",
				name, slices.Sorted(maps.Keys(snapshot.Outputs)))
		}
		outputs[name] = value
	}
	if !reveal || !schemas.HasSecret(outputs) {
		return outputs, nil
	}
	desired, _, err := s.buildOffline(ctx)
	if err != nil {
		return nil, err
	}
	recorded := schemas.StateLookup(snapshot.Lookup())
	for _, output := range desired.Outputs {
		if schemas.HasSecret(outputs[output.Name]) {
			if outputs[output.Name], err = schemas.Resolve(output.Value, recorded); err != nil {
				return nil, err
			}
		}
	}
	return outputs, nil
}
