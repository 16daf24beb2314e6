package nodes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/googleapis/gax-go/v2"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-dev/slipway/schemas"
)

// parallelMap maps items, a few at a time. The first error cancels the other calls.
func parallelMap[In, Out any](
	ctx context.Context, items []In, do func(context.Context, In) (Out, error),
) ([]Out, error) {
	results := make([]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = do(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}

// parallelDo is parallelMap for calls that have no result.
func parallelDo[In any](ctx context.Context, items []In, do func(context.Context, In) error) error {
	_, err := parallelMap(ctx, items, func(ctx context.Context, item In) (struct{}, error) {
		return struct{}{}, do(ctx, item)
	})
	return err
}

// insist makes up to four attempts at a call that is safe to repeat, so that a dropped connection or a change of etcd's
// leader does not stop a rollout. NotFound is an answer, and a call that timed out has had its time.
func insist(ctx context.Context, call func() error) error {
	for pause := time.Second; ; pause *= 2 {
		err := call()
		final := err == nil || apierrors.IsNotFound(err) || errors.Is(err, context.DeadlineExceeded)
		if final || pause > 4*time.Second || gax.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// timeoutError is a poll that ran out of time, with what it last waited for.
type timeoutError struct {
	limit  time.Duration
	status string
}

func (e timeoutError) Error() string { return fmt.Sprintf("gave up after %s: %s", e.limit, e.status) }

func isTimeout(err error) bool { return errors.As(err, &timeoutError{}) }

// poll calls check until it returns an empty status or an error, and shows the status meanwhile. It slows down as time
// passes, to spare Google's quotas. Only the pauses run inside Monitor.Wait, so check may change things.
func poll(
	ctx context.Context, monitor schemas.Monitor, limit time.Duration, check func() (status string, err error),
) error {
	began, shown := time.Now(), ""
	for {
		status, err := check()
		if err != nil || status == "" {
			return err
		}
		if status != shown {
			monitor.Progress(status)
			shown = status
		}
		elapsed := time.Since(began)
		if elapsed > limit {
			return timeoutError{limit, status}
		}
		pause := min(200*time.Millisecond+elapsed/30, 5*time.Second)
		if err := monitor.Wait(ctx, func(ctx context.Context) error { return gax.Sleep(ctx, pause) }); err != nil {
			return err
		}
	}
}

// checkInterrupt fails if the run was interrupted, and otherwise lets other steps use this step's slot for a moment.
// A long step calls it before each further change.
func checkInterrupt(ctx context.Context, monitor schemas.Monitor) error {
	return monitor.Wait(ctx, context.Context.Err)
}
