package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/schemas"
)

var owner = schemas.Owner{Cluster: "demo", UID: "u1"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func rule(name string) schemas.Record {
	return schemas.Record{
		Address: schemas.Address{Type: "gce_firewall", Name: name}, ID: "id-" + name,
		Attrs: schemas.Attrs{"priority": schemas.Int(1<<53 + 1)},
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	store, err := Folder(dir).Open(t.Context(), "apply")
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func put(t *testing.T, store *Store, names ...string) {
	t.Helper()
	for _, name := range names {
		check(t, store.Write([]schemas.Record{rule(name)}, nil))
	}
}

func read(t *testing.T, dir string) *Snapshot {
	t.Helper()
	snapshot, err := Folder(dir).Read(t.Context())
	check(t, err)
	return snapshot
}

func names(snapshot *Snapshot) string {
	var all string
	for _, record := range snapshot.Records {
		all += record.Address.Name
	}
	return all
}

// files returns the contents of a folder, the lock and the history aside.
func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	all := map[string]string{}
	for _, entry := range entries {
		if entry.Name() != lockFile && !entry.IsDir() {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			check(t, err)
			all[entry.Name()] = string(data)
		}
	}
	return all
}

func TestMissingStateReadsAsEmptyAndIsNotMade(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none")
	if diff := cmp.Diff(&Snapshot{Format: format, Records: []schemas.Record{}}, read(t, dir)); diff != "" {
		t.Error(diff)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("reading made the folder")
	}
}

func TestRunThatChangesNothingWritesNothing(t *testing.T) {
	dir := t.TempDir()
	record := rule("a")
	record.Attrs["data"] = schemas.NewSecret(schemas.String("hunter2"))
	run := func() map[string]string {
		store := open(t, dir)
		check(t, store.Claim(owner, "p"))
		check(t, store.Write([]schemas.Record{record}, []schemas.RecordKey{rule("absent").Key()}))
		check(t, store.SetOutputs(schemas.Attrs{"password": schemas.NewSecret(schemas.String("hunter2"))}))
		if strings.Contains(fmt.Sprint(files(t, dir)), "hunter2") {
			t.Error("a secret was written")
		}
		check(t, store.Close())
		return files(t, dir)
	}
	if diff := cmp.Diff(run(), run()); diff != "" {
		t.Error(diff)
	}
}

func TestPreviousSnapshotIsKeptAndAllIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	var previous string
	for _, name := range []string{"a", "b"} {
		store := open(t, dir)
		previous = files(t, dir)[snapshotFile]
		put(t, store, name)
		check(t, store.Close())
	}
	if got := files(t, dir); got[backupFile] != previous || len(got) != 2 {
		t.Errorf("the folder holds %v", got)
	}
	if runtime.GOOS == "windows" {
		return
	}
	put(t, open(t, dir), "c")
	for _, name := range []string{
		"..", ".", snapshotFile, backupFile, journalFile, lockFile, holderFile, historyDir,
		historyDir + "/" + sequenceName(1),
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestClaimRefusesAnotherOwnersRecords(t *testing.T) {
	store := open(t, t.TempDir())
	check(t, store.Claim(owner, "p"))
	put(t, store, "a")
	other := schemas.Owner{Cluster: "other", UID: "u2"}
	wantError(t, store.Claim(other, "p"), `"demo"`)
	check(t, store.Write(nil, []schemas.RecordKey{rule("a").Key()}))
	check(t, store.Claim(other, "p"))
}

func TestRecordThatCouldNotBeReadBackIsRefused(t *testing.T) {
	dir := t.TempDir()
	wantError(t, open(t, dir).Write([]schemas.Record{rule("a"), {ID: "no address"}}, nil), "not an address")
	if got := names(read(t, dir)); got != "" {
		t.Errorf("recorded %q", got)
	}
}

// memory is a writer whose appends wait for their result.
type memory struct {
	writer
	results chan error
	journal []byte
}

func (m *memory) append(line []byte, _ int64) error {
	err := <-m.results
	if err == nil {
		m.journal = append(m.journal, line...)
	}
	return err
}

func TestConcurrentWritersShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &memory{results: make(chan error, 50)}
		store := newStore(backend, emptyContents())
		var writers sync.WaitGroup
		write := func(i int) {
			writers.Go(func() {
				record := rule(fmt.Sprint(i))
				err := store.Write([]schemas.Record{record}, nil)
				if _, ok := store.Get(record.Key()); err != nil || !ok {
					t.Errorf("write %d returned %v; recorded: %v", i, err, ok)
				}
			})
		}
		write(0)
		synctest.Wait()
		for i := 1; i < 50; i++ {
			write(i)
		}
		for waiting := 0; waiting < 49; runtime.Gosched() {
			store.mu.Lock()
			if store.waiting != nil {
				waiting = len(store.waiting.entries)
			}
			store.mu.Unlock()
		}
		if got := names(store.Snapshot()); got != "" {
			t.Errorf("%q is shown before it is durable", got)
		}
		close(backend.results)
		writers.Wait()
		replayed := emptyContents()
		check(t, replayed.replay(backend.journal))
		if syncs := strings.Count(string(backend.journal), "\n"); syncs != 2 || len(replayed.records) != 50 {
			t.Errorf("%d syncs wrote %d records", syncs, len(replayed.records))
		}
	})
}

func TestEveryWriteFailsAfterOneHas(t *testing.T) {
	backend := &memory{results: make(chan error, 2)}
	backend.results <- nil
	backend.results <- errors.New("no space left")
	close(backend.results)
	store := newStore(backend, emptyContents())
	put(t, store, "a")
	for _, name := range []string{"b", "c", "a"} {
		wantError(t, store.Write([]schemas.Record{rule(name)}, nil), "no space left")
	}
	if got := names(store.Snapshot()); got != "a" {
		t.Errorf("recorded %q", got)
	}
}
