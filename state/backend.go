package state

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// keptVersions is how many snapshots a history holds.
const keptVersions = 20

// Backend is a place for a state: a Folder or a Shared.
type Backend interface {
	fmt.Stringer
	// Read returns the state, which is empty if there is none. It takes no lock and writes nothing.
	Read(ctx context.Context) (*Snapshot, error)
	// Open locks the state. Another run that finds it locked is shown the operation's name. Writes fail once the
	// context has ended.
	Open(ctx context.Context, operation string) (*Store, error)
	// Holder says who has the lock, and is empty if nobody has. It takes no lock and writes nothing.
	Holder(ctx context.Context) (string, error)
	// History lists the snapshots that are kept, newest first.
	History(ctx context.Context) ([]Version, error)
	// Neighbours returns the other states under the same root, for a state that is kept at ROOT/PROJECT/CLUSTER.
	Neighbours(ctx context.Context) []Backend

	lock(ctx context.Context, operation string) (writer, error)
	// readSnapshot returns the text of a snapshot in the history.
	readSnapshot(ctx context.Context, v Version) ([]byte, error)
}

// writer is a locked Backend. It gets one call at a time.
type writer interface {
	// load reads the state. If a run left a journal unfolded, unfinished is that run.
	load() (c *contents, unfinished *holder, err error)
	// prepareRepair prepares a damaged state to be replaced, and returns its last serial as far as that is known.
	prepareRepair() (serial int64, err error)
	// append adds a line to the journal, durably. serial is that of the line's last change.
	append(line []byte, serial int64) error
	// fold replaces the snapshot, durably, adds it to the history, and then discards the journal. A nil author is
	// the lock's holder.
	fold(snapshot []byte, serial int64, author *holder) error
	unlock() error
}

// Version is a snapshot in the history.
type Version struct {
	Serial    int64     `json:"serial"`
	Time      time.Time `json:"time"`
	Operation string    `json:"operation"`
	Who       string    `json:"who"`

	name       string // of its file or object
	generation int64
}

func openStore(ctx context.Context, b Backend, operation string) (*Store, error) {
	w, err := b.lock(ctx, operation)
	if err != nil {
		return nil, err
	}
	c, err := loadAndFold(w)
	if err != nil {
		return nil, errors.Join(err, w.unlock())
	}
	return newStore(w, c), nil
}

// loadAndFold loads a state, and folds any journal that an earlier run left. An old journal is never truncated or
// appended to, so it cannot change while a reader reads it.
func loadAndFold(w writer) (*contents, error) {
	c, unfinished, err := w.load()
	if err == nil && unfinished != nil {
		unfinished.Operation += " (unfinished)"
		err = fold(w, c, unfinished)
	}
	return c, err
}

// damagedError is the error for a state that cannot be read, and that a snapshot from the history may replace.
type damagedError struct{ error }

func (d damagedError) Unwrap() error { return d.error }

func isDamaged(err error) bool { return errors.As(err, new(damagedError)) }

func unusableError(place string, err error, otherFix string) error {
	if errors.As(err, new(newerFormatError)) {
		return fmt.Errorf("cannot use the state in %s: %w", place, err)
	}
	err = fmt.Errorf("the state in %s is damaged: %w. Nothing was changed: see `slipway state history` and "+
		"`slipway state restore`, or %s", place, err, otherFix)
	return damagedError{err}
}
