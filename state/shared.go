package state

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/schemas"
)

// maxAttempts bounds how often a call starts again because another run wrote meanwhile.
const maxAttempts = 20

// Bucket is an object store whose reads and lists see every write that has returned.
type Bucket interface {
	fmt.Stringer
	// Put fails with schemas.ErrBlobChanged unless the object has that generation, where 0 means that there is none.
	// Repeating a Put that took effect succeeds.
	Put(
		ctx context.Context, name string, data []byte, metadata map[string]string, ifGeneration int64,
	) (schemas.Blob, error)
	// Get fails with schemas.ErrNoBlob if that generation is gone.
	Get(ctx context.Context, name string, generation int64) ([]byte, error)
	// List returns objects in the order of their names, and the time by the server's clock.
	List(ctx context.Context, prefix string) (blobs []schemas.Blob, now time.Time, err error)
	Delete(ctx context.Context, name string, generation int64) error
}

// Shared is a state in a bucket. Its lock is a lease, which is renewed for as long as its holder runs.
type Shared struct {
	Bucket Bucket
	Prefix string
	// Lease is how long the lock outlasts a holder that has died. Zero means a minute.
	Lease time.Duration
	// Lost, if set, is called when the holder finds that its lock was taken away.
	Lost func(error)
}

func (s *Shared) String() string { return s.Bucket.String() + "/" + s.Prefix }

// Read implements Backend.
func (s *Shared) Read(ctx context.Context) (*Snapshot, error) {
	var before log
	for attempt := 1; ; attempt++ {
		l, err := s.list(ctx)
		if err != nil {
			return nil, err
		}
		c, err := s.load(ctx, l)
		if err == nil {
			return c.snapshot(), nil
		}
		// An entry that is pruned during the read looks like damage. In that case the log has changed, so read again.
		unchanged := l.last().number == before.last().number && len(l.entries) == len(before.entries)
		if !isDamaged(err) || attempt == maxAttempts || unchanged {
			return nil, err
		}
		before = l
	}
}

// Open implements Backend.
func (s *Shared) Open(ctx context.Context, operation string) (*Store, error) {
	return openStore(ctx, s, operation)
}

// Neighbours implements Backend.
func (s *Shared) Neighbours(ctx context.Context) (others []Backend) {
	blobs, _, _ := s.Bucket.List(ctx, "") // this identity may be allowed only its own prefix
	seen := map[string]bool{s.Prefix: true}
	for _, blob := range blobs {
		if prefix, _, ok := strings.Cut(blob.Name, "/log/"); ok && strings.Count(prefix, "/") == 1 && !seen[prefix] {
			seen[prefix], others = true, append(others, &Shared{Bucket: s.Bucket, Prefix: prefix})
		}
	}
	return others
}

// Holder implements Backend. A lock whose lease has run out has no holder.
func (s *Shared) Holder(ctx context.Context) (string, error) {
	l, err := s.list(ctx)
	if err != nil || l.leaseLeft() <= 0 {
		return "", err
	}
	return l.last().describeLock(), nil
}

func (h header) describeLock() string { return fmt.Sprintf("%s (lock %s)", h.Holder, h.Holder.ID) }

// History implements Backend.
func (s *Shared) History(ctx context.Context) ([]Version, error) {
	l, err := s.list(ctx)
	return l.history(), err
}

func (s *Shared) readSnapshot(ctx context.Context, v Version) ([]byte, error) {
	return s.Bucket.Get(ctx, v.name, v.generation)
}

var errOtherLock = errors.New("nothing was unlocked")

// ForceUnlock ends the lock with that id, or any lock if the id is empty, so that its holder can write no more. It
// describes the holder, or returns "" if the state was not locked.
func (s *Shared) ForceUnlock(ctx context.Context, id string) (string, error) {
	ended := ""
	for range maxAttempts {
		l, err := s.list(ctx)
		if err != nil {
			return "", err
		}
		// List again after each fence, to check that it is the last entry and did not land on a pruned number.
		last := l.last()
		switch other := id != "" && id != last.Holder.ID; {
		case last.Kind == unlockEntry, other && ended != "":
			return ended, nil
		case other:
			return "", fmt.Errorf("%w, because the state in %s is locked by %s", errOtherLock, s, last.describeLock())
		}
		id, ended = last.Holder.ID, last.describeLock()
		fence := header{Kind: unlockEntry, Serial: last.Serial, Fence: true, Holder: thisProcess("force-unlock")}
		err = s.create(ctx, last.number+1, fence, nil)
		if err != nil && !errors.Is(err, schemas.ErrBlobChanged) {
			return "", err
		}
	}
	return "", fmt.Errorf("%s is alive, and keeps writing: stop that process", ended)
}
