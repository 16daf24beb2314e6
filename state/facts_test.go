package state

import (
	"testing"
	"time"
)

func TestASnapshotSharesItsPastOnlyUntilARestorePartedThem(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	// The snapshot of 10 was restored at 21. Its undo, of 20, was restored at 31.
	facts := Facts{Rewound: []Span{{at(10), at(21)}, {at(20), at(31)}}}
	for taken, want := range map[int64]int64{5: 5, 10: 10, 20: 10, 30: 10, 40: 40} {
		if got := facts.SharedUntil(at(taken).Add(time.Millisecond)); !got.Equal(at(want)) {
			t.Errorf("the snapshot of %d shares its past until %d, want %d", taken, got.Unix(), want)
		}
	}
}
