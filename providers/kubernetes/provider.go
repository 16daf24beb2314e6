// Package kubernetes observes and changes Kubernetes objects. It writes by server-side apply, and compares locally,
// so that a plan needs only the right to read.
package kubernetes

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/schemas"
)

// ErrNoCluster is what Options.Connect returns while there is no cluster to connect to.
var ErrNoCluster = errors.New("the cluster does not exist yet")

// Options configure a Provider.
type Options struct {
	Owner      schemas.Owner
	Connect    func(ctx context.Context) (*rest.Config, error)
	ReadSecret func(ctx context.Context, version string) ([]byte, error)
}

// Provider implements schemas.Provider for kinds.Object.
type Provider struct{ options Options }

// New returns a Provider.
func New(options Options) *Provider { return &Provider{options: options} }

// Observe implements schemas.Provider.
func (p *Provider) Observe(_ context.Context, queries []schemas.Query) []schemas.Observation {
	out := make([]schemas.Observation, len(queries))
	for i := range out {
		out[i].Err = errors.ErrUnsupported
	}
	return out
}

// Apply implements schemas.Provider.
func (p *Provider) Apply(context.Context, schemas.Step) (schemas.Attrs, error) {
	return nil, errors.ErrUnsupported
}
