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

var newHandlers = map[string]func(*Provider) handler{}

// register is called by each kind's own file.
func register(kind *schemas.Kind, newHandler func(*Provider) handler) {
	newHandlers[kind.Type] = newHandler
}
