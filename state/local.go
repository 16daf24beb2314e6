package state

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// The files of a local state.
const (
	snapshotFile = "state.json"
	backupFile   = "state.json.backup"
	journalFile  = "journal"
	lockFile     = "lock"
	holderFile   = "lock.json"
	movedFile    = "moved"
)

// ErrMoved is in the error for a folder whose state was migrated.
var ErrMoved = errors.New("was moved")

// Folder is a state in a folder on this machine.
type Folder string

func (f Folder) String() string { return string(f) }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// Read implements Backend.
func (f Folder) Read(context.Context) (*Snapshot, error) {
	c, _, err := f.contents()
	if err != nil {
		return nil, err
	}
	return c.snapshot(), nil
}

// Open implements Backend. It makes the folder if need be.
func (f Folder) Open(ctx context.Context, operation string) (*Store, error) {
	return openStore(ctx, f, operation)
}

// Files returns the paths that the state uses, or may come to use. The last is the folder of its history.
func (f Folder) Files() (paths []string) {
	for _, name := range []string{snapshotFile, backupFile, journalFile, lockFile, holderFile, movedFile, historyDir} {
		paths = append(paths, f.path(name))
	}
	return paths
}

// Neighbours implements Backend.
func (f Folder) Neighbours(context.Context) (others []Backend) {
	root := filepath.Dir(filepath.Dir(string(f)))
	names, _ := fs.Glob(os.DirFS(root), "*/*") // the pattern is sound
	for _, name := range names {
		if other := Folder(filepath.Join(root, name)); other != f {
			others = append(others, other)
		}
	}
	return others
}

// contents reads the state. It reads the journal before the snapshot: a writer deletes a journal only after the
// snapshot includes it, so this order misses no change.
func (f Folder) contents() (c *contents, journalled bool, err error) {
	if err := f.checkNotMoved(); err != nil {
		return nil, false, err
	}
	journal, journalled, err := readIfPresent(f.path(journalFile))
	if err != nil {
		return nil, false, fmt.Errorf("cannot read the state: %w", err)
	}
	snapshot, present, err := readIfPresent(f.path(snapshotFile))
	if err != nil {
		return nil, false, fmt.Errorf("cannot read the state: %w", err)
	}
	c = emptyContents()
	if present {
		if c, err = decodeSnapshot(snapshot); err != nil {
			fix := "put the file back from a copy"
			if _, err := os.Stat(f.path(backupFile)); err == nil {
				fix += "; " + backupFile + " beside it is the state before the last run that changed it"
			}
			return nil, false, unusableError(f.path(snapshotFile), err, fix)
		}
	}
	if err := c.replay(journal); err != nil {
		return nil, false, unusableError(f.path(journalFile), err,
			"move the journal away to give up what the last run recorded")
	}
	return c, journalled, nil
}

func (f Folder) markMoved(to string) error {
	if err := replaceFile(f.path(movedFile), []byte(to+"\n")); err != nil {
		return err
	}
	return syncDir(string(f))
}

func (f Folder) checkNotMoved() error {
	to, moved, err := readIfPresent(f.path(movedFile))
	if err != nil {
		return fmt.Errorf("cannot read the state: %w", err)
	}
	if moved {
		return fmt.Errorf(
			`the state in %s %w to %s: name that place in a state "gcs" block. To go back to the old copy, `+
				"which knows nothing of what was applied since, delete %s", f, ErrMoved, bytes.TrimSpace(to),
			f.path(movedFile))
	}
	return nil
}

// lockedFolder is a locked Folder.
type lockedFolder struct {
	Folder
	flock            *flock.Flock
	holder, previous holder
	journal          *os.File // nil until the first append
}

func (l *lockedFolder) load() (c *contents, unfinished *holder, err error) {
	c, journalled, err := l.contents()
	if journalled {
		unfinished = &l.previous
	}
	return c, unfinished, err
}

// prepareRepair moves the journal aside, so that it is neither lost nor replayed. The snapshot becomes the backup.
func (l *lockedFolder) prepareRepair() (int64, error) {
	if err := os.Rename(l.path(journalFile), l.path(journalFile+".damaged")); !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	return 0, nil
}

func (l *lockedFolder) append(line []byte, _ int64) error {
	if l.journal == nil {
		file, err := os.OpenFile(l.path(journalFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, fileMode)
		if err != nil {
			return err
		}
		l.journal = file
		if err := syncDir(l.String()); err != nil {
			return err
		}
	}
	if _, err := l.journal.Write(line); err != nil {
		return err
	}
	return l.journal.Sync()
}

func (l *lockedFolder) fold(snapshot []byte, serial int64, author *holder) error {
	path := l.path(snapshotFile)
	previous, present, err := readIfPresent(path)
	if err != nil {
		return err
	}
	// After a crash between writing the snapshot and deleting the journal, the two are equal. Keep the older backup
	// then.
	if present && string(previous) != string(snapshot) {
		if err := replaceFile(l.path(backupFile), previous); err != nil {
			return err
		}
	}
	if err := replaceFile(path, snapshot); err != nil {
		return err
	}
	if err := syncDir(l.String()); err != nil {
		return err
	}
	if err := l.addToHistory(snapshot, serial, *cmp.Or(author, &l.holder)); err != nil {
		return err
	}
	if err := l.closeJournal(); err != nil {
		return err
	}
	if err := os.Remove(l.path(journalFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (l *lockedFolder) closeJournal() error {
	file := l.journal
	if file == nil {
		return nil
	}
	l.journal = nil
	return file.Close()
}
