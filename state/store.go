package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/slipway-dev/slipway/schemas"
)

var errClosed = errors.New("the state is closed")

// Store is a state that is open for writing. Its methods may be called concurrently. Reads return only what is durable,
// in the form that a later run would read, so secrets are redacted. A call that would change nothing writes nothing.
type Store struct {
	writing sync.Mutex // held around calls to the writer, and taken before mu
	writer  writer     // nil once closed
	folded  int64      // the serial of the last snapshot

	mu       sync.Mutex
	contents *contents // changed only under both locks
	waiting  *pendingWrites
	err      error // why nothing more can be written
}

// pendingWrites collects the entries that arrive during a write, so that the next write syncs them together.
type pendingWrites struct {
	entries []entry
	done    chan struct{}
	err     error
}

func newStore(w writer, c *contents) *Store {
	return &Store{writer: w, contents: c, folded: c.serial}
}

// Snapshot returns the state as it is now.
func (s *Store) Snapshot() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contents.snapshot()
}

// Torn reports whether an earlier run's journal ended in an incomplete line, which was dropped.
func (s *Store) Torn() bool { return s.contents.torn }

// Get returns one record.
func (s *Store) Get(key schemas.RecordKey) (schemas.Record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record, ok := s.contents.records[key]
	return cloneRecord(record), ok
}

// Claim records whose state this is. It refuses a state that still has another owner's records.
func (s *Store) Claim(owner schemas.Owner, project string) error {
	s.mu.Lock()
	held, records := s.contents.claim, 0
	for _, record := range s.contents.records {
		if !record.LetGo {
			records++
		}
	}
	s.mu.Unlock()
	wanted := claim{owner, project}
	if held != (claim{}) && held != wanted && records > 0 {
		return fmt.Errorf("the state belongs to cluster %q (%s) of project %q, "+
			"which still has objects: destroy it, or use another state",
			held.Owner.Cluster, held.Owner.UID, held.Project)
	}
	return s.commit(entry{Claim: &wanted})
}

// Write drops some records and then puts others, all or nothing, and returns when that is durable. After a write
// has failed, every later one fails.
func (s *Store) Write(put []schemas.Record, drop []schemas.RecordKey) error {
	return s.commit(entry{Put: put, Drop: drop})
}

// SetOutputs replaces the outputs, durably.
func (s *Store) SetOutputs(outputs schemas.Attrs) error {
	if outputs == nil {
		outputs = schemas.Attrs{} // null would read back as an entry that leaves them alone
	}
	return s.commit(entry{Outputs: &outputs})
}

func (s *Store) commit(given entry) error {
	// A round trip through JSON redacts the entry's secrets, and rejects an entry that no later run could read.
	var e entry
	given.LiteralTexts = literalTexts(given.Put, given.outputs())
	data, err := json.Marshal(given)
	if err == nil {
		err = jsonv2.Unmarshal(data, &e)
	}
	restoreSecrets(e.Put, e.outputs(), e.LiteralTexts)

	s.mu.Lock()
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("cannot write the state: %w", err)
	}
	if s.err != nil || !s.contents.changedBy(e) {
		defer s.mu.Unlock()
		return s.err
	}
	first := s.waiting == nil
	if first {
		s.waiting = &pendingWrites{done: make(chan struct{})}
	}
	g := s.waiting
	g.entries = append(g.entries, e)
	s.mu.Unlock()

	if first {
		g.err = s.flush(g)
		close(g.done)
	}
	<-g.done
	return g.err
}

func (s *Store) flush(g *pendingWrites) error {
	s.writing.Lock()
	defer s.writing.Unlock()

	s.mu.Lock()
	s.waiting = nil
	err := s.err
	s.mu.Unlock()
	if err != nil {
		return err
	}

	line, err := encodeBatch(batch{Format: format, Serial: s.contents.serial + 1, Entries: g.entries})
	if err == nil {
		err = s.writer.append(line, s.contents.serial+int64(len(g.entries)))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		// The journal may now end in an incomplete line, which is harmless only if nothing follows it.
		s.err = fmt.Errorf("cannot write the state: %w", explainFull(err))
		return s.err
	}
	for _, e := range g.entries {
		s.contents.apply(e)
	}
	return nil
}

// Close folds the journal into the snapshot and unlocks. If folding fails, the journal stays for the next run.
// A second call does nothing.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.writer == nil {
		return nil
	}
	s.mu.Lock()
	s.err = errClosed
	s.mu.Unlock()

	var err error
	if s.contents.serial != s.folded {
		err = fold(s.writer, s.contents, nil)
	}
	if errors.Is(err, context.Canceled) {
		err = nil // the run was aborted, and its journal has everything
	}
	if unlocking := s.writer.unlock(); !errors.Is(err, unlocking) { // both report a lock that was lost
		err = errors.Join(err, unlocking)
	}
	s.writer = nil
	return err
}

func fold(w writer, c *contents, author *holder) error {
	data, err := c.snapshot().Encode()
	if err == nil {
		err = w.fold(data, c.serial, author)
	}
	if err != nil {
		return fmt.Errorf("cannot fold the state's journal into its snapshot (nothing is lost, "+
			"and the next run tries again): %w", explainFull(err))
	}
	return nil
}
