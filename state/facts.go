package state

import (
	"slices"
	"time"
)

// Facts are what state knows of the cluster as a whole. They are replaced, and never changed in place.
type Facts struct {
	// Complete says that state has each object that bears the cluster's mark, as a record or as one that was let go.
	// A state of format 1 kept no list of the latter.
	Complete bool `json:"complete,omitempty"`
	// BlankDisks says that etcd's disks were made for a first apply, and that no later run has found etcd started.
	BlankDisks bool `json:"blank_disks,omitempty"`
	// Unfilled is when the cluster was new, and the spec not yet applied to it. It has no end while that lasts.
	Unfilled Span `json:"unfilled,omitzero"`
	// Undo names the snapshots of etcd that restores took before they began. None of them is a restore's default.
	Undo []string `json:"undo,omitempty"`
	// Rewound has a span for each restore: from when its snapshot was taken until it ran.
	Rewound []Span `json:"rewound,omitempty"`
	// Folder is a digest of the path that a shared state's spec was last applied from, which tells a renamed cluster.
	Folder string `json:"folder,omitempty"`
	// Readers says who could read the buckets, and all of the project's secrets, at the last apply.
	Readers map[string][]string `json:"readers,omitempty"`
}

// Span is the time from one moment until just before another.
type Span struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until,omitzero"`
}

// Open reports whether the span has begun, and not ended.
func (s Span) Open() bool { return !s.From.IsZero() && s.Until.IsZero() }

// Has reports whether a moment is in the span.
func (s Span) Has(t time.Time) bool { return !t.Before(s.From) && (s.Open() || t.Before(s.Until)) }

// SharedUntil returns the last whole second up to which a snapshot of etcd has the same past as the cluster. That is
// when it was taken, unless a restore has set the two on different courses.
func (f Facts) SharedUntil(taken time.Time) time.Time {
	for _, restore := range slices.Backward(f.Rewound) {
		if restore.Has(taken) {
			taken = restore.From
		}
	}
	return taken.Truncate(time.Second)
}

// SetFacts replaces the facts, durably.
func (s *Store) SetFacts(facts Facts) error { return s.commit(entry{Facts: &facts}) }
