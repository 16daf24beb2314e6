package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas"
)

// A shared state is one log of numbered objects. To lock, renew, change, fold or unlock, a run creates the object with
// the next number, on condition that it does not exist. So no name is written twice in a second, which Cloud Storage
// limits. And a run that takes over a lock uses the number that the old holder would write next, so that write fails.
// Such an entry is called a fence.
//
// Pruning frees numbers, and two rules keep that safe. A fence is never pruned, so a holder that lost the lock always
// finds its next number taken. The last entry is never pruned, so a run that creates its lock at a freed number sees a
// later entry, and knows that it does not hold the lock.

type entryKind string

const (
	lockEntry     entryKind = "lock"
	renewalEntry  entryKind = "renewal"
	changesEntry  entryKind = "changes"  // its data is a line of the journal
	snapshotEntry entryKind = "snapshot" // its data is a snapshot
	unlockEntry   entryKind = "unlock"
)

const (
	headerKey     = "slipway"
	parallelCalls = 32
)

// header is in an object's metadata, so that one list tells who has the lock and what there is to read.
type header struct {
	Format int       `json:"format"`
	Kind   entryKind `json:"kind"`
	// Serial is the state's, once this entry is applied.
	Serial int64 `json:"serial"`
	// Fence marks an entry that took the lock from another holder.
	Fence  bool          `json:"fence,omitempty"`
	Holder holder        `json:"holder"`
	Lease  time.Duration `json:"lease,omitempty"`
	// Author is the run whose changes a snapshot holds, if that is not the holder.
	Author *holder `json:"author,omitempty"`
}

type logEntry struct {
	header
	schemas.Blob
	number int64
}

// log is a listing. Its entries are in order, with gaps where some were pruned.
type log struct {
	entries []logEntry
	now     time.Time // by the server's clock
}

func (s *Shared) logPrefix() string { return s.Prefix + "/log/" }

func (s *Shared) list(ctx context.Context) (log, error) {
	blobs, now, err := s.Bucket.List(ctx, s.logPrefix())
	if err != nil {
		return log{}, fmt.Errorf("cannot read the state: %w", err)
	}
	l := log{now: now}
	for _, blob := range blobs {
		number, ok := parseSequence(strings.TrimPrefix(blob.Name, s.logPrefix()))
		if !ok {
			continue
		}
		e := logEntry{Blob: blob, number: number}
		err := json.Unmarshal([]byte(blob.Metadata[headerKey]), &e.header)
		if e.Format > format {
			return log{}, fmt.Errorf("cannot use the state in %s: %w", s, newerFormatError(e.Format))
		}
		if err != nil || e.Format < 1 {
			return log{}, fmt.Errorf("%s/%s lacks the metadata that Slipway gives it: copy a state with its metadata, "+
				"and keep other objects out of its folder", s.Bucket, blob.Name)
		}
		l.entries = append(l.entries, e)
	}
	return l, nil
}

// create fails with schemas.ErrBlobChanged if the number is taken.
func (s *Shared) create(ctx context.Context, number int64, h header, data []byte) error {
	h.Format = format
	text, err := json.Marshal(h)
	if err == nil {
		metadata := map[string]string{headerKey: string(text)}
		_, err = s.Bucket.Put(ctx, s.logPrefix()+sequenceName(number), data, metadata, 0)
	}
	return err
}

// last returns the last entry. An empty log counts as unlocked at number 0.
func (l log) last() logEntry {
	if len(l.entries) == 0 {
		return logEntry{header: header{Kind: unlockEntry}}
	}
	return l.entries[len(l.entries)-1]
}

// leaseLeft returns how long the lock is still held, or at most zero if it is free. It uses only the server's clock.
func (l log) leaseLeft() time.Duration {
	last := l.last()
	if last.Kind == unlockEntry {
		return 0
	}
	return last.Created.Add(last.Lease).Sub(l.now)
}

// current returns the entries that make up the state: the newest snapshot, and the changes since.
func (l log) current() (entries []logEntry) {
	for _, e := range l.entries {
		switch e.Kind {
		case snapshotEntry:
			entries = []logEntry{e}
		case changesEntry:
			entries = append(entries, e)
		}
	}
	return entries
}

func (l log) history() (history []Version) {
	for _, e := range slices.Backward(l.entries) {
		if e.Kind == snapshotEntry && len(history) < keptVersions {
			author := e.Holder
			if e.Author != nil {
				author = *e.Author
			}
			history = append(history,
				Version{e.Serial, e.Created, author.Operation, author.who(), e.Name, e.Generation})
		}
	}
	return history
}

func (s *Shared) load(ctx context.Context, l log) (*contents, error) {
	const fix = "put the object back from a copy"
	entries := l.current()
	data := make([][]byte, len(entries))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelCalls)
	for i, e := range entries {
		reads.Go(func() (err error) {
			data[i], err = s.Bucket.Get(ctx, e.Name, e.Generation)
			return err
		})
	}
	if err := reads.Wait(); errors.Is(err, schemas.ErrNoBlob) {
		return nil, unusableError(s.String(), err, fix)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the state: %w", err)
	}
	c := emptyContents()
	for i, e := range entries {
		var err error
		if e.Kind == snapshotEntry {
			c, err = decodeSnapshot(data[i])
		} else {
			err = c.replay(data[i])
		}
		if err != nil {
			return nil, unusableError(s.Bucket.String()+"/"+e.Name, err, fix)
		}
	}
	if serial := l.last().Serial; c.serial != serial {
		return nil, unusableError(s.String(),
			fmt.Errorf("it had reached serial %d, but what can be read ends at %d", serial, c.serial), fix)
	}
	return c, nil
}

// prune deletes the entries that are no longer needed. It is safe without the lock. What it fails to delete is left for
// the next run.
func (s *Shared) prune(ctx context.Context) {
	l, err := s.list(ctx)
	if err != nil {
		return
	}
	needed := map[string]bool{l.last().Name: true}
	for _, e := range l.current() {
		needed[e.Name] = true
	}
	for _, v := range l.history() {
		needed[v.name] = true
	}
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(parallelCalls)
	for _, e := range l.entries {
		// Cloud Storage allows one write a second to a name, and a delete counts as a write.
		if !needed[e.Name] && !e.Fence && l.now.Sub(e.Created) > time.Second {
			deletes.Go(func() error { return s.Bucket.Delete(ctx, e.Name, e.Generation) })
		}
	}
	_ = deletes.Wait()
}
