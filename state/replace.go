package state

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Restore writes a snapshot from the history as a new serial, which it returns. It first calls approve, under the
// lock, with the state as it is (nil if that is damaged) and as it would be.
func Restore(ctx context.Context, b Backend, serial int64, approve func(now, then *Snapshot) error) (int64, error) {
	return overwrite(ctx, b, fmt.Sprint("state restore ", serial), approve, func() (*contents, int64, error) {
		return readFromHistory(ctx, b, serial)
	})
}

// Push is Restore for a snapshot that Encode wrote.
func Push(ctx context.Context, b Backend, data []byte, approve func(now, then *Snapshot) error) (int64, error) {
	pushed, err := decodeSnapshot(data)
	if err != nil {
		return 0, fmt.Errorf("it is not what `slipway state pull` writes: %w", err)
	}
	return overwrite(ctx, b, "state push", approve, func() (*contents, int64, error) {
		history, err := b.History(ctx)
		newest := pushed.serial
		for _, v := range history {
			newest = max(newest, v.Serial)
		}
		return pushed, newest, err
	})
}

// overwrite makes what read returns the current state, under a serial above the one that it returns too.
func overwrite(
	ctx context.Context, b Backend, operation string, approve func(now, then *Snapshot) error,
	read func() (*contents, int64, error),
) (_ int64, err error) {
	w, err := b.lock(ctx, operation)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, w.unlock()) }()
	// Folding may push the oldest snapshot out of the history, so the wanted one is read first.
	wanted, newest, err := read()
	if err != nil {
		return 0, err
	}
	var now *Snapshot
	if current, err := loadAndFold(w); err == nil {
		now = current.snapshot()
	} else if !isDamaged(err) {
		return 0, err
	}
	if err := approve(now, wanted.snapshot()); err != nil {
		return 0, err
	}
	wanted.plans.Open = ""
	if now != nil {
		// Going back must not let a saved plan run twice.
		wanted.serial, wanted.plans.Begun = now.Serial, now.Plans.Begun
	} else if wanted.serial, err = w.prepareRepair(); err != nil {
		return 0, err
	}
	wanted.serial = max(wanted.serial, newest) + 1
	return wanted.serial, replace(w, wanted)
}

// readFromHistory returns a snapshot from the history, and the highest serial there.
func readFromHistory(ctx context.Context, b Backend, serial int64) (c *contents, newest int64, err error) {
	history, err := b.History(ctx)
	if err != nil {
		return nil, 0, err
	}
	i := slices.IndexFunc(history, func(v Version) bool { return v.Serial == serial })
	if i < 0 {
		return nil, 0, fmt.Errorf(
			"the history in %s has no serial %d: `slipway state history` lists those that are kept", b, serial)
	}
	data, err := b.readSnapshot(ctx, history[i])
	if err == nil {
		c, err = decodeSnapshot(data)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("cannot use serial %d in %s: %w", serial, b, err)
	}
	for _, v := range history {
		newest = max(newest, v.Serial)
	}
	return c, newest, nil
}

func replace(w writer, c *contents) error {
	data, err := c.snapshot().Encode()
	if err == nil {
		err = w.fold(data, c.serial, nil)
	}
	if err != nil {
		return fmt.Errorf("cannot write the state: %w", explainFull(err))
	}
	return nil
}

// Migrate copies a local state that passes check to a shared place that has no records, and then marks the folder
// so that nothing uses it. If it is stopped halfway, it can be run again.
func Migrate(ctx context.Context, from Folder, to *Shared, check func(*Snapshot) error) (_ *Snapshot, err error) {
	const operation = "state migrate"
	// Read first, since Open would create a folder at a mistyped path.
	if found, err := from.Read(ctx); err != nil {
		return nil, err
	} else if len(found.Records) == 0 {
		return nil, fmt.Errorf("there is no state with records in %s: if it is elsewhere, name the folder with --from",
			from)
	}
	source, err := from.Open(ctx, operation)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	if err := check(source.Snapshot()); err != nil {
		return nil, err
	}
	target, err := to.lock(ctx, operation)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, target.unlock()) }()
	there, err := loadAndFold(target)
	if err != nil {
		return nil, err
	}

	moved := *source.contents
	if len(there.records) == 0 {
		moved.serial = max(moved.serial, there.serial+1)
		if err := replace(target, &moved); err != nil {
			return nil, err
		}
	} else if moved.serial = there.serial; !reflect.DeepEqual(moved.snapshot(), there.snapshot()) {
		return nil, fmt.Errorf(
			"%s already holds a state with records, so nothing was moved: use that one, or choose another prefix", to)
	}
	if err := from.markMoved(to.String()); err != nil {
		return nil, fmt.Errorf("the state is now in %s, but the copy in %s could not be marked as moved: %w",
			to, from, err)
	}
	return moved.snapshot(), nil
}
