package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The files of a local state.
const (
	snapshotFile = "state.json"
	backupFile   = "state.json.backup"
	journalFile  = "journal"
	lockFile     = "lock"
	holderFile   = "lock.json"
)

// Read returns the state in a folder, which is empty if there is none. It takes no lock and writes nothing.
func Read(dir string) (*Snapshot, error) {
	c, _, err := load(dir)
	if err != nil {
		return nil, err
	}
	return c.snapshot(), nil
}

// Open locks the state in a folder, which it makes if need be. Whoever finds it locked is told the operation.
func Open(dir, operation string) (*Store, error) {
	if err := makeDir(dir); err != nil {
		return nil, fmt.Errorf("cannot make the state's folder: %w", err)
	}
	held, err := lock(dir, operation)
	if err != nil {
		return nil, err
	}
	b := &local{dir: dir, lock: held}
	c, interrupted, err := load(dir)
	if err == nil && interrupted {
		// A journal is never cut or continued, so a reader cannot see one change under it.
		err = fold(b, c)
	}
	if err != nil {
		return nil, errors.Join(err, b.unlock())
	}
	return newStore(b, c), nil
}

// load reads the journal before the snapshot. A writer discards a journal only after the snapshot holds it, so in
// this order nothing can fall between the two.
func load(dir string) (c *contents, journalled bool, err error) {
	journalPath, snapshotPath := filepath.Join(dir, journalFile), filepath.Join(dir, snapshotFile)
	journal, journalled, err := readIfPresent(journalPath)
	if err != nil {
		return nil, false, fmt.Errorf("cannot read the state: %w", err)
	}
	snapshot, present, err := readIfPresent(snapshotPath)
	if err != nil {
		return nil, false, fmt.Errorf("cannot read the state: %w", err)
	}
	c = emptyContents()
	if present {
		if c, err = decodeSnapshot(snapshot); err != nil {
			fix := "restore it from a copy"
			if _, err := os.Stat(filepath.Join(dir, backupFile)); err == nil {
				fix += "; " + backupFile + " beside it is the state before the last run that changed it"
			}
			return nil, false, unusable(snapshotPath, err, fix)
		}
	}
	if err := c.replay(journal); err != nil {
		return nil, false, unusable(journalPath, err,
			"restore the folder from a copy, or move the journal away to give up what the last run recorded")
	}
	return c, journalled, nil
}

func unusable(path string, err error, fix string) error {
	if errors.As(err, new(newerFormat)) {
		return fmt.Errorf("cannot use the state file %s: %w", path, err)
	}
	return fmt.Errorf("the state file %s is damaged: %w. Nothing was changed: %s", path, err, fix)
}

// local keeps a state in a folder.
type local struct {
	dir     string
	lock    *folderLock
	journal *os.File // nil until the first append
}

func (l *local) append(line []byte) error {
	if l.journal == nil {
		file, err := os.OpenFile(filepath.Join(l.dir, journalFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, fileMode)
		if err != nil {
			return err
		}
		l.journal = file
		if err := syncDir(l.dir); err != nil {
			return err
		}
	}
	if _, err := l.journal.Write(line); err != nil {
		return err
	}
	return l.journal.Sync()
}

func (l *local) fold(snapshot []byte) error {
	path := filepath.Join(l.dir, snapshotFile)
	previous, present, err := readIfPresent(path)
	if err != nil {
		return err
	}
	// They are the same after a crash between the rename and the journal's removal, and the backup must stay.
	if present && string(previous) != string(snapshot) {
		if err := replaceFile(filepath.Join(l.dir, backupFile), previous); err != nil {
			return err
		}
	}
	if err := replaceFile(path, snapshot); err != nil {
		return err
	}
	if err := syncDir(l.dir); err != nil {
		return err
	}
	if err := l.closeJournal(); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(l.dir, journalFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (l *local) closeJournal() error {
	file := l.journal
	if file == nil {
		return nil
	}
	l.journal = nil
	return file.Close()
}

func (l *local) unlock() error { return errors.Join(l.closeJournal(), l.lock.release()) }
