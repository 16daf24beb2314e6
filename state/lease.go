package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/schemas"
)

const (
	defaultLease     = time.Minute
	renewalsPerLease = 4
	// cleanupTimeout bounds unlocking and pruning, which continue after the run's context has ended.
	cleanupTimeout = 15 * time.Second
)

// lease is a locked Shared.
type lease struct {
	shared   *Shared
	ctx      context.Context
	holder   holder
	duration time.Duration
	opened   log // the log when the lock was taken

	stopRenewing context.CancelFunc
	renewer      sync.WaitGroup

	mu       sync.Mutex // held around each write
	number   int64      // of the last entry
	serial   int64
	sent     time.Time // when the last entry was sent
	renewing bool      // the last renewal failed, and may still have taken the next number
	failed   error     // why nothing more is written
	lost     bool
}

func (s *Shared) lock(ctx context.Context, operation string) (writer, error) {
	l := &lease{shared: s, ctx: ctx, holder: thisProcess(operation), duration: cmp.Or(s.Lease, defaultLease)}
	l.holder.ID = uuid.NewString()
	if err := l.acquire(); err != nil {
		if !l.sent.IsZero() {
			_ = l.abandon() // err says more, and the lease ends by itself
		}
		return nil, err
	}
	var renewing context.Context
	renewing, l.stopRenewing = context.WithCancel(ctx)
	l.renewer.Go(func() { l.keepAlive(renewing) })
	return l, nil
}

func (l *lease) acquire() error {
	for range maxAttempts {
		found, err := l.shared.list(l.ctx)
		if err != nil {
			return err
		}
		last := found.last()
		if last.Holder.ID == l.holder.ID {
			l.opened, l.number, l.serial = found, last.number, last.Serial
			return nil
		}
		if left := found.leaseLeft(); left > 0 {
			return fmt.Errorf("the state in %s is locked by %s: try again when that has ended. "+
				"If it has died, the lock ends by itself within %s, or at once with `slipway force-unlock %s`",
				l.shared, last.describeLock(), left.Truncate(time.Second)+time.Second, last.Holder.ID)
		}
		l.sent = time.Now()
		fence := last.Kind != unlockEntry
		h := header{Kind: lockEntry, Serial: last.Serial, Fence: fence, Holder: l.holder, Lease: l.duration}
		err = l.shared.create(l.ctx, last.number+1, h, nil)
		if err != nil && !errors.Is(err, schemas.ErrBlobChanged) {
			return fmt.Errorf("cannot lock the state in %s: %w", l.shared, err)
		}
	}
	return fmt.Errorf("cannot lock the state in %s, because others keep taking it first: try again", l.shared)
}

// age is the time since the last entry was sent. It checks the wall clock too, since the monotonic clock stops while a
// laptop sleeps.
func (l *lease) age() time.Duration { return max(time.Since(l.sent), time.Since(l.sent.Round(0))) }

func (l *lease) keepAlive(ctx context.Context) {
	interval := l.duration / renewalsPerLease
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		if l.failed == nil && l.age() > interval/2 {
			_ = l.renew(ctx) // it is tried again at the next tick, and before the next write
		}
		l.mu.Unlock()
	}
}

func (l *lease) renew(ctx context.Context) error {
	err := l.put(ctx, header{Kind: renewalEntry, Serial: l.serial}, nil)
	l.renewing = err != nil
	return err
}

// put creates the next entry. That fails if the lock was taken over, so checking the lease and writing are one atomic
// step.
func (l *lease) put(ctx context.Context, h header, data []byte) error {
	h.Holder, h.Lease = l.holder, l.duration
	sent := time.Now()
	err := l.shared.create(ctx, l.number+1, h, data)
	if errors.Is(err, schemas.ErrBlobChanged) {
		l.lost = true
		l.failed = fmt.Errorf("this run has lost its lock on the state in %s, because its lease ran out or "+
			"someone forced it: run it again to go on from what is recorded", l.shared)
		if l.shared.Lost != nil {
			l.shared.Lost(l.failed)
		}
		return l.failed
	}
	if err == nil {
		l.number, l.serial, l.sent = l.number+1, h.Serial, sent
	}
	return err
}

// write is put, except that after one error every later write fails, since the failed entry may still arrive.
func (l *lease) write(ctx context.Context, h header, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed == nil && l.renewing {
		l.failed = l.renew(ctx)
	}
	if l.failed == nil {
		l.failed = l.put(ctx, h, data)
	}
	// The caller changes the cloud next. If the reply was slow, the lease may have ended since, so confirm it first.
	if l.failed == nil && h.Kind == changesEntry && l.age() > l.duration/2 {
		l.failed = l.renew(ctx)
	}
	return l.failed
}

func (l *lease) load() (c *contents, unfinished *holder, err error) {
	if entries := l.opened.current(); len(entries) > 0 && entries[len(entries)-1].Kind == changesEntry {
		unfinished = &entries[len(entries)-1].Holder
	}
	c, err = l.shared.load(l.ctx, l.opened)
	return c, unfinished, err
}

func (l *lease) prepareRepair() (int64, error) { return l.opened.last().Serial, nil }

func (l *lease) append(line []byte, serial int64) error {
	return l.write(l.ctx, header{Kind: changesEntry, Serial: serial}, line)
}

func (l *lease) fold(snapshot []byte, serial int64, author *holder) error {
	return l.write(l.ctx, header{Kind: snapshotEntry, Serial: serial, Author: author}, snapshot)
}

func (l *lease) unlock() error {
	l.stopRenewing()
	l.renewer.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), cleanupTimeout)
	defer cancel()
	err := l.write(ctx, header{Kind: unlockEntry, Serial: l.serial}, nil)
	switch {
	case l.lost:
		return err
	case err != nil:
		return l.abandon()
	case l.ctx.Err() == nil:
		l.shared.prune(ctx)
	}
	return nil
}

// abandon unlocks after a write whose outcome is unknown. It leaves a fence, in case that write is still on its way.
func (l *lease) abandon() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), cleanupTimeout)
	defer cancel()
	if _, err := l.shared.ForceUnlock(ctx, l.holder.ID); err != nil && !errors.Is(err, errOtherLock) {
		return fmt.Errorf("cannot unlock the state in %s, so its lock ends by itself within %s: %w", l.shared,
			l.duration, err)
	}
	return nil
}
