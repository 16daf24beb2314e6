// Package gce observes and changes Google Cloud objects: Compute Engine, service accounts, grants, secrets and buckets.
//
// Each kind registers its handler in its own file. For Compute Engine that is a computeKind, which gives the mapping to
// and from the API and the calls that change an object in place. Listing, ownership, the inventory, operations and
// retries are shared.
package gce

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	defaultPatience = 3 * time.Minute // rate limits refill each minute, and a grant takes about two to work
	requestTimeout  = time.Minute
	readsPerList    = 16 // queries of one list that are answered at a time
)

// Options configure a Provider.
type Options struct {
	// Project is used only by NewBucket, in the advice for a missing bucket. A Provider finds the project in each ID.
	Project string
	Owner   schemas.Owner
	// Endpoint is the base URL of every API. Empty means Google's own.
	Endpoint string
	// Patience is the longest that one call is retried. Zero means a default that outlasts a minute's rate limit.
	Patience time.Duration
	// Wrap, if set, sees each request before it gets its credentials.
	Wrap func(http.RoundTripper) http.RoundTripper
	// Agent is asked only when the agent is about to be uploaded.
	Agent AgentSource
}

// Provider implements schemas.Provider for the kinds of kinds.GCE.
type Provider struct {
	owner    owner
	patience time.Duration
	http     *http.Client
	agent    AgentSource
	*clients
	handlers map[string]handler

	policyLocks sync.Map                  // a mutex per resource, held while its policy is read and written back
	outages     sync.Map                  // by method, the time since which its calls have had only transient errors
	iamChanged  atomic.Pointer[time.Time] // when an account or a grant was last made
}

// New returns a Provider. It does no I/O: credentials are found on first use.
func New(o Options) (*Provider, error) {
	p := &Provider{owner: owner(o.Owner), patience: cmp.Or(o.Patience, defaultPatience), handlers: map[string]handler{}}
	p.agent = o.Agent
	transport, err := newTransport(o.Endpoint)
	if err != nil {
		return nil, err
	}
	if o.Wrap != nil {
		transport = o.Wrap(transport)
	}
	// Compute's list calls drop their context, so only the client's own timeout ends a stalled page.
	p.http = &http.Client{Transport: transport, Timeout: min(requestTimeout, p.patience)}
	p.clients = newClients(p.http, strings.TrimRight(o.Endpoint, "/"))
	for typ, newHandler := range newHandlers {
		p.handlers[typ] = newHandler(p)
	}
	if p.openErr != nil {
		return nil, fmt.Errorf("setting up Google's clients: %w", p.openErr)
	}
	return p, nil
}

func (p *Provider) handler(typ string) (handler, error) {
	if h, ok := p.handlers[typ]; ok {
		return h, nil
	}
	return nil, fmt.Errorf("%s is not a kind of Google Cloud object", typ)
}

// Observe implements schemas.Provider.
func (p *Provider) Observe(ctx context.Context, queries []schemas.Query) []schemas.Observation {
	seen := make([]schemas.Observation, len(queries))

	// Wait for unfinished operations before reading any list, since one list answers many queries.
	var pending errgroup.Group
	pending.SetLimit(readsPerList)
	byList := map[schemas.Object][]int{}
	for i, q := range queries {
		list := schemas.Object{Type: q.Type, ID: path.Dir(q.ID)}
		byList[list] = append(byList[list], i)
		if q.Pending != nil && q.Type != kinds.ImageKind.Type {
			pending.Go(func() error {
				seen[i].Err = p.awaitRequest(ctx, q.ID, q.Pending.RequestID)
				return nil
			})
		}
	}
	_ = pending.Wait() // each error is in its observation

	v := &view{Provider: p, lists: new(sync.Map), filters: listFilters(queries)}
	var lists sync.WaitGroup
	for _, indexes := range byList {
		lists.Go(func() {
			var reads errgroup.Group
			reads.SetLimit(readsPerList)
			for _, i := range indexes {
				if seen[i].Err == nil {
					reads.Go(func() error {
						seen[i] = v.observe(ctx, queries[i])
						return nil
					})
				}
			}
			_ = reads.Wait()
		})
	}
	lists.Wait()
	return seen
}

// view reads objects. With lists, it reads each list once and answers from that; without, it gets each object.
type view struct {
	*Provider
	lists   *sync.Map
	filters map[string][]string // by list, the only names to read it for
}

func (v *view) observe(ctx context.Context, q schemas.Query) schemas.Observation {
	h, err := v.handler(q.Type)
	if err != nil {
		return schemas.Observation{Err: err}
	}
	seen, err := h.observe(ctx, v, q)
	if err != nil {
		return schemas.Observation{Err: err}
	}
	return seen
}

// readOnce shares one read among all the queries that need it.
func readOnce[T any](v *view, key string, read func() (T, error)) (T, error) {
	shared, _ := v.lists.LoadOrStore(key, sync.OnceValues(read))
	return shared.(func() (T, error))()
}

// step is a schemas.Step under way.
type step struct {
	schemas.Step
	*Provider
	ids requestIDs
}

// Apply implements schemas.Provider.
func (p *Provider) Apply(ctx context.Context, change schemas.Step) (schemas.Attrs, error) {
	h, err := p.handler(change.Address.Type)
	if err != nil {
		return nil, err
	}
	s := p.begin(change)
	if s.Action != schemas.Delete &&
		(schemas.HasSecret(s.After) || schemas.HasUnknown(kinds.Lookup(s.Address.Type).Config(s.After))) {
		return nil, fmt.Errorf("%s would hold a sensitive or unknown value, which is never sent to Google Cloud", s.ID)
	}
	switch s.Action {
	case schemas.Create:
		return h.create(ctx, s)
	case schemas.Update:
		return h.update(ctx, s)
	case schemas.Delete:
		return nil, h.delete(ctx, s)
	case schemas.Replace:
		if err := h.delete(ctx, s); err != nil {
			return nil, err
		}
		s.Action, s.Before = schemas.Create, nil
		return h.create(ctx, s)
	default:
		return nil, fmt.Errorf("cannot %s %s: a step creates, updates, replaces or deletes", s.Action, s.ID)
	}
}

func (p *Provider) begin(change schemas.Step) *step {
	if change.Monitor == nil {
		change.Monitor = schemas.Unwatched{}
	}
	return &step{Step: change, Provider: p, ids: newRequestIDs(change.RequestID)}
}

// attrsOf encodes a configuration in the normal form that a plan compares.
func attrsOf(config schemas.Config) schemas.Attrs {
	return kinds.Of(config).Normalize(schemas.Encode(config))
}
