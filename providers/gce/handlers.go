package gce

import (
	"context"

	"github.com/slipway-dev/slipway/schemas"
)

// handler is the lifecycle of one kind.
type handler interface {
	observe(ctx context.Context, v *view, q schemas.Query) (schemas.Observation, error)
	create(ctx context.Context, s *step) (schemas.Attrs, error)
	update(ctx context.Context, s *step) (schemas.Attrs, error)
	delete(ctx context.Context, s *step) error
}

// markLister is a handler whose objects belong in the Inventory. Service accounts do not, although they have a mark,
// since a list may show one long after its deletion.
type markLister interface {
	// listMarks returns the owners' marks by the objects' IDs. It may leave out those with another cluster's name.
	listMarks(ctx context.Context, p *Provider, project, region string) (map[string]schemas.Owner, error)
}

var newHandlers = map[string]func(*Provider) handler{}

// register is called by each kind's own file.
func register(kind *schemas.Kind, newHandler func(*Provider) handler) {
	newHandlers[kind.Type] = newHandler
}
