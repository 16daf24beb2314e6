package apply

import (
	"context"
	"sync"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
)

// Observe puts a planner's queries to their providers, all at once.
func Observe(
	ctx context.Context, kinds schemas.Kinds, providers map[string]schemas.Provider, queries []schemas.Query,
) planner.Observed {
	byProvider := map[string][]schemas.Query{}
	for _, query := range queries {
		name := kinds(query.Type).Provider
		byProvider[name] = append(byProvider[name], query)
	}
	observed := make(planner.Observed, len(queries))
	var mu sync.Mutex
	var wg sync.WaitGroup
	for name, queries := range byProvider {
		wg.Go(func() {
			observations := providers[name].Observe(ctx, queries)
			mu.Lock()
			defer mu.Unlock()
			for i, query := range queries {
				observed[query.Object] = observations[i]
			}
		})
	}
	wg.Wait()
	return observed
}
