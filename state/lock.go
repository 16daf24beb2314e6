package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/gofrs/flock"
)

// holder says who has a lock.
type holder struct {
	ID        string    `json:"id,omitempty"` // of a shared lock
	PID       int       `json:"pid"`
	User      string    `json:"user"`
	Host      string    `json:"host"`
	Operation string    `json:"operation"`
	Since     time.Time `json:"since"`
}

func thisProcess(operation string) holder {
	h := holder{PID: os.Getpid(), User: "unknown", Operation: operation, Since: time.Now().UTC()}
	h.Host, _ = os.Hostname() // it only helps a message
	if u, err := user.Current(); err == nil {
		h.User = u.Username
	}
	return h
}

func (h holder) who() string {
	if h.PID == 0 {
		return "unknown"
	}
	return h.User + "@" + h.Host
}

func (h holder) String() string {
	return fmt.Sprintf("process %d of %q, which has been running %q since %s", h.PID, h.who(), h.Operation,
		h.Since.Format(time.RFC3339))
}

// lock takes an operating-system lock, which ends with its process. The lock file is never removed, since two processes
// could then each lock a different file of that name. The holder is described in a second file, since Windows lets
// nobody read a locked one.
func (f Folder) lock(_ context.Context, operation string) (writer, error) {
	if err := makeDir(string(f)); err != nil {
		return nil, fmt.Errorf("cannot make the state's folder: %w", explainFull(err))
	}
	l := &lockedFolder{
		Folder: f, flock: flock.New(f.path(lockFile), flock.SetPermissions(fileMode)), holder: thisProcess(operation),
	}
	// Retry briefly: Holder takes the lock for an instant to test it, and a new holder needs a moment to describe
	// itself.
	for attempt := 1; ; attempt++ {
		locked, err := l.flock.TryLock()
		if err != nil {
			return nil, fmt.Errorf("cannot lock the state in %s: %w", f, explainFull(err))
		}
		if locked {
			break
		}
		if attempt == 10 {
			return nil, fmt.Errorf("the state in %s is locked by %s: try again when that has ended. "+
				"The lock ends with its process, which `kill -INT PID` stops cleanly", f, f.describeHolder())
		}
		time.Sleep(10 * time.Millisecond)
	}
	l.previous, _ = f.lastHolder()
	data, err := json.Marshal(l.holder)
	if err == nil {
		err = os.WriteFile(f.path(holderFile), data, fileMode)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot lock the state in %s: %w", f, explainFull(err)), l.unlock())
	}
	return l, nil
}

// lastHolder returns who has the lock, or died with it.
func (f Folder) lastHolder() (h holder, known bool) {
	if data, err := os.ReadFile(f.path(holderFile)); err != nil || json.Unmarshal(data, &h) != nil {
		return holder{Operation: "a run"}, false
	}
	return h, true
}

func (f Folder) describeHolder() string {
	if h, known := f.lastHolder(); known {
		return h.String()
	}
	return "another process"
}

// Holder implements Backend.
func (f Folder) Holder(context.Context) (string, error) {
	if _, present, err := readIfPresent(f.path(holderFile)); !present {
		return "", err
	}
	// Only the operating system knows whether that holder is alive.
	probe := flock.New(f.path(lockFile), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	switch {
	case errors.Is(err, os.ErrNotExist):
		return "", nil
	case free || err != nil:
		return "", errors.Join(err, probe.Unlock())
	}
	return f.describeHolder(), nil
}

func (l *lockedFolder) unlock() error {
	err := l.closeJournal()
	_ = os.Remove(l.path(holderFile)) // it means nothing without the lock
	return errors.Join(err, l.flock.Unlock())
}
