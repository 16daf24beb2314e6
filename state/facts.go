package state

import (
	"slices"
	"time"
)

// Facts are what state knows of the cluster as a whole. They are replaced, and never changed in place.
type Facts struct {
	// Complete says that state lists every object that has the cluster's mark, in Records or in LetGo. A state of
	// format 1 had no LetGo.
	Complete bool `json:"complete,omitempty"`
	// BlankDisks says that a first apply created etcd's disks, and that no run has yet seen etcd started on them.
	BlankDisks bool `json:"blank_disks,omitempty"`
	// Unfilled is the time during which the cluster was new and the spec was not yet applied to it. It is open until
	// then.
	Unfilled Span `json:"unfilled,omitzero"`
	// Undo names the etcd snapshots that restores took before they began. A restore never picks one of them by default.
	Undo []string `json:"undo,omitempty"`
	// Rewound has a span for each restore, from when its etcd snapshot was taken until the restore ran. The cluster's
	// changes in that span were discarded.
	Rewound []Span `json:"rewound,omitempty"`
	// Relabelled has the latest changes in place to the pools' Nodes, which a restore must make again.
	Relabelled []Relabelling `json:"relabelled,omitempty"`
	// Folder is a digest of the path that a shared state's spec was last applied from. It detects a renamed cluster.
	Folder string `json:"folder,omitempty"`
	// Readers says who could read the buckets, and all of the project's secrets, at the last apply.
	Readers map[string][]string `json:"readers,omitempty"`
	// Failures are the first few errors of the last apply, until one succeeds.
	Failures []string `json:"failures,omitempty"`
	// Version is that of the Slipway which last applied the whole spec.
	Version string `json:"version,omitempty"`
}

// Relabelling is a pool's change in place from one template to another, with the labels and taints of the first.
type Relabelling struct {
	Pool string `json:"pool"`
	From string `json:"from"`
	To   string `json:"to"`
	// Until is when its apply ended. It is zero while that runs, and after a kill.
	Until  time.Time         `json:"until,omitzero"`
	Labels map[string]string `json:"labels,omitempty"`
	Taints []string          `json:"taints,omitempty"`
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

// SharedUntil returns the last whole second up to which an etcd snapshot and the cluster have the same history. That is
// when the snapshot was taken, unless a restore has since rewound the cluster to an earlier time.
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
