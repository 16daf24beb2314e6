package kubernetes

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-dev/slipway/schemas"
)

// barred reports whether an error is a refusal to an identity that is meant to see only part of the cluster.
func (p *Provider) barred(err error) bool {
	return apierrors.IsForbidden(err) && p.options.Reader != nil && p.options.Reader()
}

// unseen is the answer about an object that could not be looked for.
func (p *Provider) unseen(query schemas.Query, l lookup) schemas.Observation {
	switch {
	case p.barred(l.err) && isSecret(l.object):
		return schemas.Observation{Skipped: "this identity may not read Secrets"}
	case p.barred(l.err) && !query.Recorded:
		return schemas.Observation{Skipped: "this identity may not yet read " + typeOf(l.object) + " objects"}
	}
	return schemas.Observation{Err: l.err}
}
