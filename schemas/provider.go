package schemas

import "context"

// Provider observes and changes the objects of some kinds. Its methods may be called concurrently.
type Provider interface {
	// Observe answers each query, in order. It changes nothing.
	Observe(ctx context.Context, queries []Query) []Observation
	// Apply runs one step and returns the object's attributes, computed ones included; nil after a delete. It may
	// return them with an error, for an object that exists but is not ready. Running a step again is safe: a create
	// takes over an object that bears our mark, and a delete accepts that its object is gone.
	Apply(ctx context.Context, step Step) (Attrs, error)
}

// Owner is the mark on every object that Slipway creates.
type Owner struct {
	Cluster string `json:"cluster"`
	UID     string `json:"uid"`
}

// Object identifies a live object.
type Object struct{ Type, ID string }

// Query asks about one object.
type Query struct {
	Object
	// Attrs are the recorded attributes or, without a record, the wanted ones, which may hold an Unknown.
	Attrs    Attrs
	Recorded bool
	// Wanted is what the spec asks of the object, before anything is observed. It is nil for one that is to be deleted.
	Wanted Attrs
	// Pending is an unfinished step, whose operation may still run.
	Pending *Intent
	// Leaving says that the object may be deleted, so the answer should say what it Holds.
	Leaving bool
	// Predict asks for Predicted although the object is recorded.
	Predict bool
	// Recover says that state is lost, so the provider must search for what a record would have named.
	Recover bool
}

// Observation is what a provider saw. If Err is set, ignore the other fields: an object that could not be read
// must never be taken for deleted.
type Observation struct {
	Err error
	// Skipped says why this identity is, by design, not allowed to read the object. Ignore the other fields then too.
	Skipped string
	Exists  bool
	// Ours says that the object bears our mark, or is the very object that was recorded.
	Ours bool
	// Mark is the owner that the object names, if any.
	Mark Owner
	// Attrs are spelt as a Config would spell them, so that equal meaning compares equal. Local attributes may be
	// absent.
	Attrs Attrs
	// Predicted are the computed attributes that creating the object now would give, where that can be known.
	Predicted Attrs
	// Holds names data that deleting the object would lose.
	Holds string
	// Effects, if set, says what a step to the wanted attributes does beyond its diff. It is pure, like Work.
	Effects func(wanted Attrs) Effects `json:"-"`
	// Unready says why apply must wait for the object again, although it is as wanted.
	Unready string
	// Needs names the secret versions that are needed to read what it Holds.
	Needs []string
	// Note is something that the user should know, and that no step fixes. Topic classifies it for a drift report.
	Note  string
	Topic Topic
	// Work, if set, says what a step must do to machines to reach the wanted attributes, which are nil for a deletion.
	// It is pure. If there is any, the resource is updated although its attributes may be as wanted.
	Work func(wanted Attrs) []Risk `json:"-"`
	// ChangedBy names who last set each field that differs, by its dotted path, where the object records that.
	ChangedBy map[string]string
}

// Effects are what a diff would not tell a reviewer.
type Effects struct {
	// Deletes are the objects, each with data, that an update has a controller delete.
	Deletes []Attrs
	Note    string
}

// DryRunner is a Provider that can try a plan's steps out, for the kinds that have DryRun.
type DryRunner interface {
	// DryRun returns, for each step, the refusal that it is sure to meet, or nil. It changes nothing.
	DryRun(ctx context.Context, steps []Step) []error
}

// Topic is what a note is about.
type Topic string

// The topics.
const (
	Outdated Topic = "outdated"
	Expiring Topic = "expiring"
	Skipped  Topic = "skipped"
	// Unchecked is a part of an object that should have been compared, and could not be.
	Unchecked Topic = "unchecked"
	// Unhealthy is something that is as the spec says, and does not work. An apply would not mend it.
	Unhealthy Topic = "unhealthy"
	// Kept is something that a destroy leaves on purpose. Apply repeats such a note when it is done.
	Kept Topic = "kept"
)

// Step is one change to one object.
type Step struct {
	Address Address
	Action  Action
	ID      string
	// Before is nil for a create. After holds the computed attributes that the plan knew. For a delete it is nil,
	// unless the kind has DryRun and a new object is to follow.
	Before, After Attrs
	// Cascade is what the plan showed to go with the object.
	Cascade Cascade
	// RequestID is a UUID, in the journal already, for the step's first call.
	RequestID string
	// Restart has an update stop the machine first, so that a change never lies in wait for some later boot.
	Restart bool
	// Again says that an earlier apply began this step and did not see it succeed.
	Again bool
	// Run is the same pointer in every step of one plan.
	Run *Run
	Monitor
}

// Run is what all steps of one plan share. It does not change while they run.
type Run struct {
	// AllowDataLoss lets a control plane that has lost every etcd disk start again, empty.
	AllowDataLoss bool
	// DeleteBackups lets the deletion of a backup location delete its snapshots too.
	DeleteBackups bool
	// Restoring says that etcd's data is about to be replaced, so control-plane machines restart at once, and no
	// snapshot is taken first.
	Restoring bool
	// ControlPlane holds the IDs of the control-plane machines that the plan ends with, if the plan covers them all.
	ControlPlane []string
}

// Monitor lets a step report to the run that it is part of.
type Monitor interface {
	// Progress says what the step is doing now.
	Progress(text string)
	// Warn reports something that does not fail the step.
	Warn(text string)
	// Wait runs a wait that changes nothing. Meanwhile another step may take this one's slot, and an interrupt
	// cancels the context at once, whereas it lets calls outside Wait finish.
	Wait(ctx context.Context, wait func(context.Context) error) error
}

// Unwatched is the Monitor of a step that runs on its own.
type Unwatched struct{}

// Progress implements Monitor.
func (Unwatched) Progress(string) {}

// Warn implements Monitor.
func (Unwatched) Warn(string) {}

// Wait implements Monitor.
func (Unwatched) Wait(ctx context.Context, wait func(context.Context) error) error { return wait(ctx) }
