package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// A folder's history is a file for each snapshot: a line that describes it, and then the snapshot. The files are
// numbered in the order written, since serials start again if the snapshot is deleted.
const historyDir = "history"

func sequenceName(number int64) string { return fmt.Sprintf("%012d", number) }

func parseSequence(name string) (number int64, ok bool) {
	number, err := strconv.ParseInt(name, 10, 64)
	return number, err == nil && number > 0 && sequenceName(number) == name
}

// historyNumbers returns the newest first.
func (f Folder) historyNumbers() (numbers []int64, err error) {
	files, err := os.ReadDir(f.path(historyDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range slices.Backward(files) {
		if number, ok := parseSequence(file.Name()); ok {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func (f Folder) historyPath(number int64) string {
	return filepath.Join(f.path(historyDir), sequenceName(number))
}

func readVersion(path string) (head, snapshot []byte, err error) {
	data, _, err := readIfPresent(path)
	head, snapshot, _ = bytes.Cut(data, []byte("\n"))
	return head, snapshot, err
}

// History implements Backend. It leaves out a file that is damaged, so that the others can still be restored.
func (f Folder) History(context.Context) (history []Version, err error) {
	if err := f.checkNotMoved(); err != nil {
		return nil, err
	}
	numbers, err := f.historyNumbers()
	if err != nil {
		return nil, fmt.Errorf("cannot read the state's history: %w", err)
	}
	for _, number := range numbers {
		v := Version{name: f.historyPath(number)}
		head, _, err := readVersion(v.name)
		if err != nil {
			return nil, fmt.Errorf("cannot read the state's history: %w", err)
		}
		if json.Unmarshal(head, &v) == nil {
			history = append(history, v)
		}
	}
	return history, nil
}

func (Folder) readSnapshot(_ context.Context, v Version) ([]byte, error) {
	_, snapshot, err := readVersion(v.name)
	return snapshot, err
}

// addToHistory adds a snapshot to the history, unless it is the newest there already, and drops the oldest.
func (f Folder) addToHistory(snapshot []byte, serial int64, author holder) error {
	numbers, err := f.historyNumbers()
	if err != nil {
		return err
	}
	var last int64
	if len(numbers) > 0 {
		last = numbers[0]
		if _, newest, err := readVersion(f.historyPath(last)); err != nil || bytes.Equal(newest, snapshot) {
			return err
		}
	}
	head, err := json.Marshal(Version{
		Serial: serial, Time: time.Now().UTC(), Operation: author.Operation, Who: author.who(),
	})
	if err = errors.Join(err, makeDir(f.path(historyDir))); err != nil {
		return err
	}
	if err := replaceFile(f.historyPath(last+1), slices.Concat(head, []byte("\n"), snapshot)); err != nil {
		return err
	}
	for _, number := range numbers[min(len(numbers), keptVersions-1):] {
		if err := os.Remove(f.historyPath(number)); err != nil {
			return err
		}
	}
	return syncDir(f.path(historyDir))
}
