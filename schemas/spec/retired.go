package spec

import (
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/spec/internal/retired"
)

// retiredIn explains a setting or a flag that is gone, or returns nil.
func retiredIn(where, name string) *lang.Problem {
	if feature, ok := retired.Lookup(where, name); ok {
		return lang.Problemf(feature.Successor, "%s is gone: %s", name, feature.Why)
	}
	return nil
}
