package state

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// prunableAge is how long until an entry is old enough to be pruned, by a clock that tells whole seconds.
const prunableAge = 2100 * time.Millisecond

// slow marks a test that waits for the server's clock. It runs in parallel, and not under -short.
func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for seconds to pass")
	}
	t.Parallel()
}

// holdUpload stops the next upload, before or after it takes effect, until release is called.
func holdUpload(t *testing.T, c *cloud.Cloud, after bool) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	fault := cloud.Fault{Method: http.MethodPost, Times: 1}
	fault.Before = func() {
		close(arrived)
		<-released
	}
	if after {
		fault.Before, fault.After = nil, fault.Before
	}
	c.Inject(t, fault)
	return arrived, func() { close(released) }
}

func inBackground(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func kinds(t *testing.T, s *Shared) string {
	t.Helper()
	l, err := s.list(t.Context())
	check(t, err)
	var all []string
	for _, e := range l.entries {
		all = append(all, string(e.Kind))
	}
	return strings.Join(all, " ")
}

func TestLeaseIsRenewedWhileItsHolderIdles(t *testing.T) {
	slow(t)
	s, _ := newShared(t)
	s.Lease = 2 * time.Second
	store := openIn(t, s, "apply")
	time.Sleep(s.Lease + 1200*time.Millisecond)
	_, err := s.Open(t.Context(), "destroy")
	wantError(t, err, "is locked by", "slipway force-unlock")
	put(t, store, "a")
	check(t, store.Close())
}

func TestWriteThatArrivesLateFailsEvenAfterPruning(t *testing.T) {
	for name, test := range map[string]struct {
		landed bool
		want   string
	}{"held on its way": {false, "acd"}, "held on its way back": {true, "abcd"}} {
		t.Run(name, func(t *testing.T) {
			slow(t)
			s, c := newShared(t)
			lost := make(chan error, 1)
			stale := openIn(t, &Shared{s.Bucket, s.Prefix, time.Second, func(err error) { lost <- err }}, "apply")
			stale.writer.(*lease).stopRenewing()
			put(t, stale, "a")
			reached, release := holdUpload(t, c, test.landed)
			written := inBackground(func() error { return stale.Write([]schemas.Record{rule("b")}, nil) })
			<-reached
			time.Sleep(prunableAge)
			same(t, holderOf(t, s), "")
			run(t, s, "c")
			time.Sleep(prunableAge)
			next := openIn(t, s, "next")
			put(t, next, "d")
			s.prune(t.Context())
			same(t, kinds(t, s), "lock snapshot snapshot lock changes")

			release()
			wantError(t, <-written, "lost its lock")
			wantError(t, <-lost, "lost its lock")
			wantError(t, stale.Close(), "lost its lock")
			check(t, next.Close())
			same(t, names(readFrom(t, s)), test.want)
			if got := history(t, s); !strings.HasSuffix(got, "apply (unfinished)") {
				t.Error(got)
			}
		})
	}
}

func TestLockThatArrivesLateAtAPrunedNumberIsNotHeld(t *testing.T) {
	slow(t)
	s, c := newShared(t)
	reached, release := holdUpload(t, c, false)
	opened := inBackground(func() error {
		_, err := s.Open(t.Context(), "late")
		return err
	})
	<-reached
	store := openIn(t, s, "apply")
	put(t, store, "a")
	time.Sleep(prunableAge)
	s.prune(t.Context())
	same(t, kinds(t, s), "changes")
	time.Sleep(time.Second)
	release()
	wantError(t, <-opened, `running "apply"`)
	same(t, kinds(t, s), "lock changes")
	put(t, store, "b")
	check(t, store.Close())
}

func TestForceUnlockNeedsTheRightIDAndFencesTheHolder(t *testing.T) {
	s, _ := newShared(t)
	store := openIn(t, s, "apply")
	put(t, store, "a")
	id := store.writer.(*lease).holder.ID
	_, err := s.ForceUnlock(t.Context(), "another")
	wantError(t, err, "nothing was unlocked", id)
	for _, wasLocked := range []bool{true, false} {
		ended, err := s.ForceUnlock(t.Context(), id)
		check(t, err)
		same(t, strings.Contains(ended, id), wasLocked)
	}
	wantError(t, store.Write([]schemas.Record{rule("b")}, nil), "lost its lock")
	run(t, s, "c")
	same(t, names(readFrom(t, s)), "ac")
}

func TestAnyFailedWriteLeavesTheStateUnlockedAndWhole(t *testing.T) {
	for upload, want := range []string{"", "", "a", "ab", "ab"} { // lock, a, b, snapshot, unlock
		s, c := newShared(t)
		c.Inject(t, cloud.Fault{Method: http.MethodPost, Skip: upload, Times: 1, Status: http.StatusForbidden})
		store, err := s.Open(t.Context(), "apply")
		if err == nil {
			err = errors.Join(store.Write([]schemas.Record{rule("a")}, nil),
				store.Write([]schemas.Record{rule("b")}, nil), store.Close())
		}
		same(t, err != nil, upload < 4)
		same(t, holderOf(t, s), "")
		same(t, names(openIn(t, s, "apply").Snapshot()), want)
	}
}

func TestLostRepliesAreNotTakenForRivals(t *testing.T) {
	s, c := newShared(t)
	for upload := range 5 {
		c.Inject(t, cloud.Fault{Method: http.MethodPost, Skip: upload, Times: 1, DropReply: true})
	}
	run(t, s, "a", "b")
	same(t, kinds(t, s), "lock changes changes snapshot unlock")
}

func TestRunThatIsAbortedStillUnlocks(t *testing.T) {
	s, _ := newShared(t)
	ctx, abort := context.WithCancel(t.Context())
	store, err := s.Open(ctx, "apply")
	check(t, err)
	put(t, store, "a")
	abort()
	check(t, store.Close())
	same(t, names(openIn(t, s, "apply").Snapshot()), "a")
}

func TestReaderStartsAgainIfAnEntryIsPrunedUnderIt(t *testing.T) {
	slow(t)
	s, c := newShared(t)
	store := openIn(t, s, "apply")
	put(t, store, "a")
	time.Sleep(prunableAge)
	c.Inject(t, cloud.Fault{Method: http.MethodGet, Path: "/log/", Times: 1, Before: func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	}})
	same(t, names(readFrom(t, s)), "a")
	same(t, kinds(t, s), "snapshot unlock")
}

func TestMigrationResumesAndNeverOverwrites(t *testing.T) {
	s, _ := newShared(t)
	migrate := func(from Folder) error {
		_, err := Migrate(t.Context(), from, s, func(*Snapshot) error { return nil })
		return err
	}
	from, other := Folder(t.TempDir()), Folder(t.TempDir())
	wantError(t, migrate(from), "no state with records")
	run(t, from, "a", "b")
	run(t, other, "c")
	want := readFrom(t, from)

	obstacle := from.path(movedFile + ".new")
	check(t, os.Mkdir(obstacle, dirMode))
	wantError(t, migrate(from), "could not be marked")
	check(t, os.Remove(obstacle))
	check(t, migrate(from))
	wantError(t, migrate(other), "already holds")
	same(t, readFrom(t, s), want)
	same(t, names(readFrom(t, other)), "c")
	same(t, holderOf(t, s), "")

	_, err := from.Open(t.Context(), "apply")
	wantError(t, err, "was moved to gs://team/p/demo")
	check(t, os.Remove(from.path(movedFile)))
	same(t, readFrom(t, from), want)
}

func TestALogOfFormat1OpensAndGoesOn(t *testing.T) {
	t.Parallel()
	s, _ := newShared(t)
	for i, kind := range []entryKind{snapshotEntry, unlockEntry} {
		metadata := map[string]string{headerKey: `{"format":1,"kind":"` + string(kind) + `","serial":1}`}
		_, err := s.Bucket.Put(t.Context(), s.logPrefix()+sequenceName(int64(i+1)), []byte(seedSnapshot), metadata, 0)
		check(t, err)
	}
	same(t, len(readFrom(t, s).Records), 1)
	run(t, s, "later")
	same(t, len(readFrom(t, s).Records), 2)
}
