package state

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// interrupted returns the snapshot of a run that recorded a, and the journal of one that went on to b, c and d.
func interrupted(t *testing.T) (snapshot, journal string) {
	t.Helper()
	dir := t.TempDir()
	store := open(t, dir)
	put(t, store, "a")
	check(t, store.Close())
	put(t, open(t, dir), "b", "c", "d")
	left := files(t, dir)
	return left[snapshotFile], left[journalFile]
}

func folder(t *testing.T, snapshot, journal string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, snapshotFile), []byte(snapshot), fileMode))
	check(t, os.WriteFile(filepath.Join(dir, journalFile), []byte(journal), fileMode))
	return dir
}

func TestJournalCutAnywhereKeepsItsWholeEntries(t *testing.T) {
	snapshot, journal := interrupted(t)
	for cut := range len(journal) {
		c, err := decodeSnapshot([]byte(snapshot))
		check(t, err)
		check(t, c.replay([]byte(journal[:cut])))
		if got, want := names(c.snapshot()), "abcd"[:1+strings.Count(journal[:cut+1], "\n")]; got != want {
			t.Fatalf("cut at %d: got %q, want %q", cut, got, want)
		}
	}
}

func TestRunGoesOnAfterATornEntry(t *testing.T) {
	snapshot, journal := interrupted(t)
	for _, torn := range []string{journal[:len(journal)-9], strings.Replace(journal, "id-d", "\x00\x00\x00\x00", 1)} {
		dir := folder(t, snapshot, torn)
		put(t, open(t, dir), "e")
		if got := names(read(t, dir)); got != "abce" {
			t.Errorf("recorded %q", got)
		}
	}
}

func TestJournalThatWasFoldedAlreadyIsHarmless(t *testing.T) {
	snapshot, journal := interrupted(t)
	dir := folder(t, snapshot, journal)
	check(t, open(t, dir).Close())
	want := files(t, dir)
	check(t, os.WriteFile(filepath.Join(dir, journalFile), []byte(journal), fileMode))
	if got := read(t, dir); names(got) != "abcd" || got.Serial != 4 {
		t.Errorf("read %v", got)
	}
	check(t, open(t, dir).Close())
	if diff := cmp.Diff(want, files(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestFailedFoldLosesNothingAndUnlocks(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	put(t, store, "a")
	obstacle := filepath.Join(dir, snapshotFile+".new")
	check(t, os.Mkdir(obstacle, dirMode))
	wantError(t, store.Close(), "nothing is lost")
	check(t, os.Remove(obstacle))
	if got := names(open(t, dir).Snapshot()); got != "a" {
		t.Errorf("recorded %q", got)
	}
}

func TestDamageIsAnErrorThatChangesNothing(t *testing.T) {
	snapshot, journal := interrupted(t)
	lines := strings.SplitAfter(journal, "\n")
	newer, err := encodeBatch(batch{Format: format + 1, Serial: 2})
	check(t, err)
	for name, test := range map[string]struct{ snapshot, journal, want string }{
		"middle entry": {snapshot, strings.Replace(journal, "id-c", "id-x", 1), "journal is damaged: line 2"},
		"lost newline": {
			snapshot, lines[0] + strings.TrimSpace(lines[1]) + "x" + lines[2], "journal is damaged: line 2",
		},
		"lost entry":         {snapshot, lines[0] + lines[2], "ends at change 2"},
		"newer journal":      {snapshot, string(newer), "upgrade Slipway"},
		"empty snapshot":     {"", "", "state.json is damaged"},
		"truncated snapshot": {snapshot[:len(snapshot)/2], journal, "state.json is damaged"},
		"trailing text":      {snapshot + "}", "", "state.json is damaged"},
		"other document":     {"{}", "", "no format number"},
		"no records":         {`{"format": 1}`, "", "no list of records"},
		"unknown field":      {strings.Replace(snapshot, `"attributes"`, `"attribute"`, 1), "", `"attribute"`},
		"twice": {
			`{"format":1,"records":[{"address":"a.b"},{"address":"a.b"}]}`, "", "a.b is recorded twice",
		},
		"newer snapshot": {`{"format": 3, "records": {}}`, "", "upgrade Slipway"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := folder(t, test.snapshot, test.journal)
			before := files(t, dir)
			_, err := Folder(dir).Read(t.Context())
			wantError(t, err, dir, test.want)
			for range 2 { // the first must not keep the lock
				_, err = Folder(dir).Open(t.Context(), "apply")
				wantError(t, err, dir, test.want)
			}
			if diff := cmp.Diff(before, files(t, dir)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestLockNamesItsHolderAndDiesWithIt(t *testing.T) {
	const variable = "SLIPWAY_TEST_HOLD_STATE"
	if dir := os.Getenv(variable); dir != "" {
		put(t, open(t, dir), "a")
		fmt.Println("locked")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	_, err := child.StdinPipe()
	check(t, err)
	stdout, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "locked\n" {
		t.Fatalf("the child said %q, %v", line, err)
	}

	host, _ := os.Hostname()
	_, err = Folder(dir).Open(t.Context(), "destroy")
	wantError(t, err, fmt.Sprint("process ", child.Process.Pid), host, `"apply" since 2`)

	check(t, child.Process.Kill())
	if child.Wait() == nil {
		t.Fatal("the child ended by itself")
	}
	if holder, err := Folder(dir).Holder(t.Context()); holder != "" || err != nil {
		t.Errorf("the holder is %q, %v", holder, err)
	}
	if got := names(open(t, dir).Snapshot()); got != "a" {
		t.Errorf("recorded %q", got)
	}
	if got := history(t, Folder(dir)); got != "1 apply (unfinished)" {
		t.Errorf("the history is %q", got)
	}
}
