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
	// Open locks the state. Whoever finds it locked is told the operation. Writes fail once the context has ended.
	Open(ctx context.Context, operation string) (*Store, error)
	// Holder says who has the lock, and is empty if nobody has. It takes no lock and writes nothing.
	Holder(ctx context.Context) (string, error)
	// History lists the snapshots that are kept, newest first.
	History(ctx context.Context) ([]Version, error)
	// Neighbours returns the other states that can be found at PROJECT/CLUSTER, for one that lies at such a place.
	Neighbours(ctx context.Context) []Backend

	lock(ctx context.Context, operation string) (writer, error)
	// past returns the text of a snapshot in the history.
	past(ctx context.Context, v Version) ([]byte, error)
}

// writer is a locked Backend. It gets one call at a time.
type writer interface {
	// load also returns the run that left a journal behind, if one did.
	load() (c *contents, unfinished *holder, err error)
	// salvage gets a damaged state ready to be replaced, and returns the last serial that can still be told.
	salvage() (serial int64, err error)
	// append adds a line to the journal, durably. The line's last change has that serial.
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
	c, err := settle(w)
	if err != nil {
		return nil, errors.Join(err, w.unlock())
	}
	return newStore(w, c), nil
}

// settle loads a state and folds what an earlier run left. A journal is never cut or continued, so a reader cannot
// see one change under it.
func settle(w writer) (*contents, error) {
	c, unfinished, err := w.load()
	if err == nil && unfinished != nil {
		unfinished.Operation += " (unfinished)"
		err = fold(w, c, unfinished)
	}
	return c, err
}

// damage is the error for a state that cannot be read, and that a snapshot from the history may replace.
type damage struct{ error }

func (d damage) Unwrap() error { return d.error }

func isDamage(err error) bool { return errors.As(err, new(damage)) }

func unusable(place string, err error, otherFix string) error {
	if errors.As(err, new(newerFormat)) {
		return fmt.Errorf("cannot use the state in %s: %w", place, err)
	}
	return damage{fmt.Errorf("the state in %s is damaged: %w. Nothing was changed: see `slipway state history` and "+
		"`slipway state restore`, or %s", place, err, otherFix)}
}
