package spec

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas/spec/internal/retired"
)

// retiredIn explains a setting or a flag that is gone, or returns nil.
func retiredIn(where, name string) *problem {
	if feature, ok := retired.Lookup(where, name); ok {
		return problemf(feature.Successor, "%s is gone: %s", name, feature.Why)
	}
	return nil
}

// retired reports an unknown name if it is one that is gone.
func (l *loader) retired(block, name string, at hcl.Range) bool {
	p := retiredIn(block, name)
	if p != nil {
		l.errorf(at, "%s", p.what).fix("%s", p.fix)
	}
	return p != nil
}
