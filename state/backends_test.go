package state

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/test/discovery"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// newShared returns a state in a sandbox's bucket. The test fails if anything is answered with 429.
func newShared(t *testing.T) (*Shared, *cloud.Cloud) {
	t.Helper()
	c := cloud.New(cloud.Options{OnExchange: discovery.Checker(t)})
	check(t, c.CreateBucket("p", "team"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.ServeHTTP(rateLimitCheck{w, t}, r)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(c.Close)
	bucket, err := gce.NewBucket("team", "", gce.Options{Endpoint: server.URL})
	check(t, err)
	return &Shared{Bucket: bucket, Prefix: "p/demo"}, c
}

type rateLimitCheck struct {
	http.ResponseWriter
	t *testing.T
}

func (w rateLimitCheck) WriteHeader(status int) {
	if status == http.StatusTooManyRequests {
		w.t.Error("an object was written twice in a second")
	}
	w.ResponseWriter.WriteHeader(status)
}

func onBoth(t *testing.T, test func(t *testing.T, b Backend)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, Folder(t.TempDir())) })
	t.Run("gcs", func(t *testing.T) {
		shared, _ := newShared(t)
		test(t, shared)
	})
}

// slowOnBoth is onBoth for a test that is slow on a bucket. Under -short it runs only on a folder.
func slowOnBoth(t *testing.T, test func(t *testing.T, b Backend)) {
	if testing.Short() {
		test(t, Folder(t.TempDir()))
		return
	}
	onBoth(t, test)
}

func openIn(t *testing.T, b Backend, operation string) *Store {
	t.Helper()
	store, err := b.Open(t.Context(), operation)
	check(t, err)
	t.Cleanup(func() { _ = store.Close() }) // the tests that care close it themselves
	return store
}

func run(t *testing.T, b Backend, names ...string) {
	t.Helper()
	store := openIn(t, b, "apply")
	put(t, store, names...)
	check(t, store.Close())
}

func readFrom(t *testing.T, b Backend) *Snapshot {
	t.Helper()
	snapshot, err := b.Read(t.Context())
	check(t, err)
	return snapshot
}

func holderOf(t *testing.T, b Backend) string {
	t.Helper()
	holder, err := b.Holder(t.Context())
	check(t, err)
	return holder
}

func history(t *testing.T, b Backend) string {
	t.Helper()
	versions, err := b.History(t.Context())
	check(t, err)
	var lines []string
	for _, v := range versions {
		lines = append(lines, fmt.Sprint(v.Serial, " ", v.Operation))
		if v.Who != thisProcess("").who() || time.Since(v.Time).Abs() > time.Minute {
			t.Errorf("serial %d is by %q at %v", v.Serial, v.Who, v.Time)
		}
	}
	return strings.Join(lines, ", ")
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func approve(_, _ *Snapshot) error { return nil }

func TestWritesAreReadBackBeforeAndAfterClose(t *testing.T) {
	onBoth(t, func(t *testing.T, b Backend) {
		same(t, readFrom(t, b), &Snapshot{Format: format, Records: []schemas.Record{}})
		store := openIn(t, b, "apply")
		retired, current := rule("a"), rule("a")
		retired.Retired, current.ID = true, "new"
		current.Pending = &schemas.Intent{Action: schemas.Create, RequestID: "r"}
		check(t, store.Claim(owner, "p"))
		put(t, store, "c", "b", "a")
		check(t, store.Write([]schemas.Record{retired, current}, []schemas.RecordKey{current.Key(), rule("b").Key()}))
		check(t, store.SetOutputs(schemas.Attrs{"endpoint": schemas.String("e")}))
		want := &Snapshot{
			Format: format, Serial: 6, Owner: owner, Project: "p",
			Records: []schemas.Record{current, retired, rule("c")},
			Outputs: schemas.Attrs{"endpoint": schemas.String("e")},
		}
		same(t, store.Snapshot(), want)
		same(t, readFrom(t, b), want)
		check(t, store.Close())
		same(t, readFrom(t, b), want)
		wantError(t, store.SetOutputs(nil), "closed")

		store = openIn(t, b, "apply")
		if record, ok := store.Get(retired.Key()); !ok || record.ID != "id-a" {
			t.Errorf("the retired record is %v, %v", record, ok)
		}
		check(t, store.SetOutputs(nil))
		same(t, len(readFrom(t, b).Outputs), 0)
	})
}

func TestOneOfManyGetsTheLockAndTheOthersAreToldWho(t *testing.T) {
	onBoth(t, func(t *testing.T, b Backend) {
		same(t, holderOf(t, b), "")
		won := make(chan *Store, 8)
		var rivals sync.WaitGroup
		for range cap(won) {
			rivals.Go(func() {
				if store, err := b.Open(t.Context(), "destroy"); err == nil {
					won <- store
				} else if !strings.Contains(err.Error(), `running "destroy"`) {
					t.Error(err)
				}
			})
		}
		rivals.Wait()
		if len(won) != 1 {
			t.Fatalf("%d got the lock", len(won))
		}
		if holder := holderOf(t, b); !strings.Contains(holder, fmt.Sprint("process ", os.Getpid())) {
			t.Errorf("the holder is %q", holder)
		}
		check(t, (<-won).Close())
		same(t, holderOf(t, b), "")
		run(t, b, "a")
	})
}

func TestReaderNeverGoesBackBesideAWriter(t *testing.T) {
	slowOnBoth(t, func(t *testing.T, b Backend) {
		var stop atomic.Bool
		var reader sync.WaitGroup
		defer reader.Wait()
		defer stop.Store(true)
		reader.Go(func() {
			for serial := int64(0); !stop.Load(); time.Sleep(time.Millisecond) {
				snapshot, err := b.Read(t.Context())
				if err != nil || snapshot.Serial < serial || len(snapshot.Records) != int(snapshot.Serial) {
					t.Errorf("after serial %d, read %v, %v", serial, snapshot, err)
					return
				}
				serial = snapshot.Serial
			}
		})
		for i := range 20 {
			run(t, b, fmt.Sprint("a", i), fmt.Sprint("b", i))
		}
	})
}

func TestHistoryKeepsTheNewestRunsThatChangedSomething(t *testing.T) {
	slowOnBoth(t, func(t *testing.T, b Backend) {
		for i := range keptVersions + 2 {
			run(t, b, fmt.Sprint("a", i))
		}
		run(t, b, "a0")
		got := history(t, b)
		if !strings.HasPrefix(got, "22 apply, 21 apply") || !strings.HasSuffix(got, "4 apply, 3 apply") {
			t.Error(got)
		}
		_, err := Restore(t.Context(), b, 2, approve)
		wantError(t, err, "no serial 2")
		same(t, holderOf(t, b), "")
	})
}

func TestRestoreWritesANewSerialOnceApproved(t *testing.T) {
	onBoth(t, func(t *testing.T, b Backend) {
		run(t, b, "a")
		run(t, b, "b", "c")
		_, err := Restore(t.Context(), b, 1, func(now, then *Snapshot) error {
			return errors.New(names(now) + " to " + names(then))
		})
		wantError(t, err, "abc to a")
		same(t, names(readFrom(t, b)), "abc")

		serial, err := Restore(t.Context(), b, 1, approve)
		check(t, err)
		same(t, serial, 4)
		run(t, b, "d")
		same(t, names(readFrom(t, b)), "ad")
		same(t, history(t, b), "5 apply, 4 state restore 1, 3 apply, 1 apply")
	})
}

func TestRestoreDoesNotLetASavedPlanRunTwice(t *testing.T) {
	onBoth(t, func(t *testing.T, b Backend) {
		run(t, b, "a")
		store := openIn(t, b, "apply")
		check(t, errors.Join(store.SetOpenPlan("reviewed"), store.Close()))
		_, err := Restore(t.Context(), b, 1, approve)
		check(t, err)
		same(t, readFrom(t, b).Plans, Plans{Begun: []string{"reviewed"}})
	})
}

func TestDamagedStateIsRefusedUnlockedAndRestored(t *testing.T) {
	slowOnBoth(t, func(t *testing.T, b Backend) {
		run(t, b, "a")
		run(t, b, "b")
		switch b := b.(type) {
		case Folder:
			check(t, os.WriteFile(b.path(snapshotFile), []byte("{"), fileMode))
		case *Shared:
			versions, err := b.History(t.Context())
			check(t, err)
			time.Sleep(prunableAge)
			b.prune(t.Context())
			check(t, b.Bucket.Delete(t.Context(), versions[0].name, versions[0].generation))
		}
		_, err := b.Read(t.Context())
		wantError(t, err, "is damaged", "slipway state restore")
		_, err = b.Open(t.Context(), "apply")
		wantError(t, err, "is damaged")
		same(t, holderOf(t, b), "")

		serial, err := Restore(t.Context(), b, 1, approve)
		check(t, err)
		same(t, serial, 3)
		same(t, names(readFrom(t, b)), "a")
	})
}
