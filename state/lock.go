package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// holder says who has a lock.
type holder struct {
	PID       int       `json:"pid"`
	Host      string    `json:"host"`
	Operation string    `json:"operation"`
	Since     time.Time `json:"since"`
}

func thisProcess(operation string) holder {
	host, _ := os.Hostname() // it only helps a message
	return holder{os.Getpid(), host, operation, time.Now().UTC()}
}

func (h holder) String() string {
	return fmt.Sprintf("process %d on %q, which has been running %q since %s", h.PID, h.Host, h.Operation, h.Since.Format(time.RFC3339))
}

// folderLock is held by the operating system, so it ends with its process. Its file is never removed, since two
// processes could then each lock a file of that name. The holder is in a second file, since Windows lets nobody
// read a locked one.
type folderLock struct {
	flock      *flock.Flock
	holderPath string
}

func lock(dir, operation string) (*folderLock, error) {
	l := &folderLock{flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(fileMode)), filepath.Join(dir, holderFile)}
	locked, err := l.flock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the state in %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("the state in %s is locked by %s: try again when that has ended", dir, l.holder())
	}
	data, err := json.Marshal(thisProcess(operation))
	if err == nil {
		err = os.WriteFile(l.holderPath, data, fileMode)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot lock the state in %s: %w", dir, err), l.release())
	}
	return l, nil
}

func (l *folderLock) holder() string {
	// One that has only just won the lock needs a moment to say who it is.
	for range 10 {
		var h holder
		if data, err := os.ReadFile(l.holderPath); err == nil && json.Unmarshal(data, &h) == nil {
			return h.String()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return "another process"
}

// Holder says who has locked the state in a folder, and is empty if nobody has. It writes nothing.
func Holder(dir string) (string, error) {
	data, present, err := readIfPresent(filepath.Join(dir, holderFile))
	if !present {
		return "", err
	}
	probe := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	if free, err := probe.TryRLock(); free || err != nil {
		return "", errors.Join(err, probe.Unlock())
	}
	var h holder
	if json.Unmarshal(data, &h) != nil {
		return "another process", nil
	}
	return h.String(), nil
}

func (l *folderLock) release() error {
	_ = os.Remove(l.holderPath) // it means nothing without the lock
	return l.flock.Unlock()
}
