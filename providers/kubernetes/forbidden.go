package kubernetes

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-dev/slipway/schemas"
)

// forbiddenByDesign reports whether an error is a Forbidden for the read-only identity, which is expected.
func (p *Provider) forbiddenByDesign(err error) bool {
	return apierrors.IsForbidden(err) && p.options.Reader != nil && p.options.Reader()
}

// failedLookup returns the observation of an object that could not be read.
func (p *Provider) failedLookup(query schemas.Query, l lookup) schemas.Observation {
	switch {
	case p.forbiddenByDesign(l.err) && isSecret(l.object):
		return schemas.Observation{Skipped: "this identity may not read Secrets"}
	case p.forbiddenByDesign(l.err) && !query.Recorded:
		return schemas.Observation{Skipped: "this identity may not yet read " + typeOf(l.object) + " objects"}
	}
	return schemas.Observation{Err: l.err}
}
