package gce

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/googleapis/gax-go/v2"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = 8 * time.Second
)

// call names a request in errors.
type call struct{ method, target string }

// noRetry turns off the few retries of the compute client, so that there is one layer of them.
var noRetry = gax.WithRetry(nil)

// retry runs attempt until it succeeds, or its error is not worth more waiting.
func (p *Provider) retry(ctx context.Context, c call, attempt func() error) error {
	var (
		pause   backoff
		failing time.Time
	)
	for {
		err := attempt()
		if err == nil || has[*callError](err) { // a call inside the attempt has had its own retries
			return err
		}
		if ctx.Err() != nil {
			return &callError{c, context.Cause(ctx)}
		}
		if failing.IsZero() {
			failing = time.Now()
		}
		budget := p.budget(err)
		left := budget - time.Since(failing)
		if budget == 0 {
			return &callError{c, explain(err)}
		}
		if left <= 0 {
			return &callError{c, fmt.Errorf("still failing after %s: %w", budget.Round(time.Millisecond), explain(err))}
		}
		if stopped := pause.sleep(ctx, left); stopped != nil {
			return &callError{c, fmt.Errorf("%w while retrying: %s", stopped, plain(err).Error())}
		}
	}
}

// fetch is retry for a call that returns something.
func fetch[T any](ctx context.Context, p *Provider, c call, attempt func() (T, error)) (result T, err error) {
	err = p.retry(ctx, c, func() error {
		result, err = attempt()
		return err
	})
	return result, err
}

// budget says for how long an error is worth retrying.
func (p *Provider) budget(err error) time.Duration {
	changed := p.iamChanged.Load()
	settling := changed != nil && time.Since(*changed) < p.patience
	switch class := classify(err); {
	case class == transient, settling && (class == denied || class == unknownAccount):
		return p.patience
	case class == inUse, class == unknownAccount: // its user may be going; an earlier run may have just made the account
		return p.patience / 6
	case class == unreachable:
		return p.patience / 30
	}
	return 0
}

// noteIAMChange makes denials worth retrying for a while, since accounts and grants take time to spread.
func (p *Provider) noteIAMChange() { p.iamChanged.Store(new(time.Now())) }

// backoff is a pause that doubles.
type backoff struct{ last time.Duration }

func (b *backoff) sleep(ctx context.Context, atMost time.Duration) error {
	b.last = min(max(2*b.last, firstPause), longestPause)
	timer := time.NewTimer(min(b.last/2+rand.N(b.last/2), atMost)) //nolint:gosec // jitter needs no secrecy
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}

// merging runs a read and a write again while someone else's write comes between them.
func merging(ctx context.Context, readAndWrite func() error) error {
	const attempts = 10
	var pause backoff
	for attempt := 1; ; attempt++ {
		err := readAndWrite()
		if classify(err) != stale || attempt == attempts {
			return err
		}
		if err := pause.sleep(ctx, longestPause); err != nil {
			return err
		}
	}
}

// poll asks until the answer is yes, for as long as an operation may take.
func poll(ctx context.Context, what string, done func(context.Context) (bool, error)) error {
	const limit, slowest = 45 * time.Minute, 2 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	var pause backoff
	for {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		if err := pause.sleep(ctx, slowest); err != nil {
			return &callError{call{"waiting", what}, err}
		}
	}
}
