package gce

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/googleapis/gax-go/v2"
)

// call names a request in errors.
type call struct{ method, target string }

// noRetry turns off the few retries of the compute client, so that there is one layer of them.
var noRetry = gax.WithRetry(nil)

// retry runs attempt until it succeeds, or its error is not worth more waiting.
func (p *Provider) retry(ctx context.Context, c call, attempt func() error) error {
	backoff := newBackoff()
	var failing time.Time
	for {
		err := attempt()
		if err == nil || !IsTransient(err) {
			p.outages.Delete(c.method)
		}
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
		// Calls of one method share the budget, or a thousand steps would each wait out the same outage in turn.
		if IsTransient(err) {
			began, _ := p.outages.LoadOrStore(c.method, failing)
			left = min(left, max(budget-time.Since(began.(time.Time)), budget/30-time.Since(failing)))
		}
		if budget == 0 {
			return &callError{c, c.explain(err)}
		}
		if left <= 0 {
			err = fmt.Errorf("still failing after %s: %w", budget.Round(time.Millisecond), c.explain(err))
			return &callError{c, err}
		}
		if stopped := sleep(ctx, min(backoff.Pause(), left)); stopped != nil {
			return &callError{c, fmt.Errorf("%w while retrying: %s", stopped, toRefusal(err).Error())}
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

// eachPage calls read with the token of each page of a list. Google may send empty pages, so read says how many items
// it got, and a list that has only empty pages for too long fails.
func (p *Provider) eachPage(
	ctx context.Context, c call, read func(token string) (items int, next string, err error),
) error {
	const emptyPagesBeforePause = 20
	backoff := newBackoff()
	for token, empty, lastItem := "", 0, time.Now(); ; {
		var items int
		next, err := fetch(ctx, p, c, func() (next string, err error) {
			items, next, err = read(token)
			return next, err
		})
		if err != nil || next == "" {
			return err
		}
		if token, empty = next, empty+1; items > 0 {
			empty, lastItem, backoff = 0, time.Now(), newBackoff()
		}
		if empty < emptyPagesBeforePause {
			continue
		}
		if time.Since(lastItem) > p.patience {
			endless := retryable{errors.New("the list has only empty pages, and no end")}
			return &callError{c, fmt.Errorf("still failing after %s: %w", p.patience, explain(endless))}
		}
		if err := sleep(ctx, min(backoff.Pause(), time.Second)); err != nil {
			return &callError{c, err}
		}
	}
}

// budget says for how long an error is worth retrying.
func (p *Provider) budget(err error) time.Duration {
	changed := p.iamChanged.Load()
	settling := changed != nil && time.Since(*changed) < p.patience
	switch class := classify(err); {
	case class == transient, class == throttled, settling && (class == denied || class == unknownAccount):
		return p.patience
	case class == inUse, class == unknownAccount:
		// What uses the object may be about to go, or an earlier run may have just made the account.
		return p.patience / 6
	case class == unreachable, class == incomplete:
		return p.patience / 30
	}
	return 0
}

// noteIAMChange makes denials worth retrying for a while, since accounts and grants take time to spread.
func (p *Provider) noteIAMChange() { p.iamChanged.Store(new(time.Now())) }

// newBackoff returns random pauses under a limit that doubles each time.
func newBackoff() gax.Backoff {
	return gax.Backoff{Initial: 20 * time.Millisecond, Max: 8 * time.Second}
}

// sleep is gax.Sleep, but fails with the context's cause.
func sleep(ctx context.Context, pause time.Duration) error {
	if gax.Sleep(ctx, pause) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// retryOnConflict repeats a read and a write while someone else's write comes between them. It gives up only after
// both some attempts and some time, because a write that waits for a new account loses many attempts to other writers.
func (p *Provider) retryOnConflict(ctx context.Context, readAndWrite func() error) error {
	const attempts = 10
	backoff := newBackoff()
	for attempt, began := 1, time.Now(); ; attempt++ {
		err := readAndWrite()
		if classify(err) != stale || attempt >= attempts && time.Since(began) > p.patience/3 {
			return err
		}
		if err := sleep(ctx, backoff.Pause()); err != nil {
			return err
		}
	}
}

// poll calls done until it returns true, for as long as an operation may take.
func poll(ctx context.Context, what string, done func(context.Context) (bool, error)) error {
	const limit, slowest = 45 * time.Minute, 2 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	backoff := newBackoff()
	for {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		if err := sleep(ctx, min(backoff.Pause(), slowest)); err != nil {
			return &callError{call{"waiting", what}, err}
		}
	}
}
