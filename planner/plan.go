// Package planner turns what is desired, recorded and observed into an ordered Plan. It does no I/O, reads no clock
// and names no kind: what it knows of one is in schemas.Kind, and the rest comes from its Rules.
package planner

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// Plan is what an apply will do, and in which order.
type Plan struct {
	Project string
	Destroy bool
	// Targeted says that only part of the spec was looked at.
	Targeted bool
	// Continues says that apply goes on with another plan after this one, for the next phase of, say, a rotation.
	Continues bool
	// Changes has every resource, unchanged ones too, each after those that it depends on; then what goes.
	Changes []*Change
	// Drift is what changed outside Slipway since state was written.
	Drift   []Drift
	Outputs []OutputChange
	// Notes are things that the user should know, and that no step fixes.
	Notes []Note
	// Footprint is nil if the plan is targeted, or changes nothing that it counts.
	Footprint *Footprint
	// Problems are the errors that Options.Tolerant let pass. A plan that has any cannot be applied.
	Problems []Note
	// Refreshed and Dropped bring state up to what was observed, before the first step.
	Refreshed []schemas.Record
	Dropped   []schemas.RecordKey
	// Steps come after the steps that they wait for.
	Steps []Step
}

// Footprint is the size of what a spec runs.
type Footprint struct {
	Before Size `json:"before"`
	After  Size `json:"after"`
	// Min and Max are how far the autoscaler may go from After. Peak is the most during this plan's rollouts.
	Min  Size `json:"min"`
	Max  Size `json:"max"`
	Peak Size `json:"peak"`
	// Unknown lists the machine types that could not be read, whose vCPUs and memory are left out.
	Unknown []string `json:"unknown_machine_types,omitempty"`
}

// Size sums up machines and their disks.
type Size struct {
	Machines int64 `json:"machines"`
	VCPUs    int64 `json:"vcpus"`
	MemoryMB int64 `json:"memory_mb"`
	GPUs     int64 `json:"gpus"`
	DiskGB   int64 `json:"disk_gb"`
}

// Change is what happens to one resource.
type Change struct {
	Address schemas.Address
	Kind    *schemas.Kind
	Action  schemas.Action
	// Block is the user's block that it comes, or came, from.
	Block string
	// MovedFrom is the address that state knew the same object by, if that was another.
	MovedFrom schemas.Address
	// Imported says that an import block adopts the object.
	Imported bool
	// Reprotected says that prevent_destroy is set or lifted.
	Reprotected bool
	// Retired marks the deletion of an object that an earlier apply replaced.
	Retired bool
	// Unfinished says that an earlier apply began a step on the resource and did not see it succeed.
	Unfinished bool
	// BeforeID and Before are empty for a create, and AfterID and After for what goes. AfterID is also empty
	// while it is unknown.
	BeforeID, AfterID string
	Before, After     schemas.Attrs
	// ReplacePaths are the attributes that force a replacement; CreateFirst is its order.
	ReplacePaths [][]string
	CreateFirst  bool
	// Restarts says that an update stops the machine for a while.
	Restarts bool
	// OneAtATime says that the provider restarts or replaces the object in a single step, when it is safe to stop.
	OneAtATime bool
	Cause      Cause
	// Reason says why, where the attributes alone do not: always for a replacement. It completes "because ...".
	Reason string
	// Cascade is what goes with the old object.
	Cascade schemas.Cascade
	// Loses names data that is lost for good.
	Loses string
	// Blocked says why apply refuses the change.
	Blocked string
	Notes   []string
	Risks   []schemas.Risk

	// Resource is what the spec wants, and Record what state has once it is refreshed. Either may be nil.
	Resource *schemas.Resource
	Record   *schemas.Record

	// AlsoDeletes holds the other objects that an update makes a controller delete.
	AlsoDeletes []schemas.Attrs
	// Remade names the attributes that refer to an object which this plan creates anew.
	Remade []string

	// The rest is for Rules to set.

	// DeleteAfter holds the resources or groups that must be applied before the old object is deleted.
	DeleteAfter []schemas.Address
	// Providers names, by action, the provider that runs a step in the place of the kind's own.
	Providers map[schemas.Action]string
	// StepBefore and StepAfter override some attributes for the provider. State gets the planned ones.
	StepBefore, StepAfter schemas.Attrs
}

// Cause is why a resource changes, in the words of Terraform's action_reason. It is often empty.
type Cause string

// The causes.
const (
	CannotUpdate Cause = "replace_because_cannot_update"
	ByRequest    Cause = "replace_by_request"
	ByTriggers   Cause = "replace_by_triggers"
	NotInSpec    Cause = "delete_because_no_resource_config"
)

// Drift is one object that is not as recorded. Live is nil if it is gone.
type Drift struct {
	Address        schemas.Address
	Kind           *schemas.Kind
	Block, ID      string
	Recorded, Live schemas.Attrs
	ChangedBy      map[string]string
}

// OutputChange is what happens to an output. A sensitive one is a schemas.Secret.
type OutputChange struct {
	Name          string
	Action        schemas.Action // NoOp, Create, Update or Delete
	Before, After schemas.Value
	// Source is After with its expressions.
	Source schemas.Value
}

// Note is a remark about a resource.
type Note struct {
	Address schemas.Address
	Text    string
	Topic   schemas.Topic
}

// Step is one node of the graph that apply runs. A replacement is two of them.
type Step struct {
	// Change is nil for a step that only joins others.
	Change *Change
	Action schemas.Action // Replace only for a change that is OneAtATime; a deletion may have an Empty before it
	// Provider is the name of the provider that runs it.
	Provider string
	// After holds the indexes of the steps that must succeed first.
	After []int
}

// Empty reports whether applying the plan would change no object, address or output.
func (p *Plan) Empty() bool {
	return !slices.ContainsFunc(p.Changes, func(c *Change) bool {
		return c.Action != schemas.NoOp || c.Moved() || c.Imported || c.Reprotected
	}) &&
		!slices.ContainsFunc(p.Outputs, func(o OutputChange) bool { return o.Action != schemas.NoOp })
}

// Count returns how many resources have that action.
func (p *Plan) Count(action schemas.Action) (n int) {
	for _, change := range p.Changes {
		if change.Action == action {
			n++
		}
	}
	return n
}

// Moved reports whether the object changes its address.
func (c *Change) Moved() bool { return c.MovedFrom != schemas.Address{} }

// Deletes reports whether the change has a step of its own that takes its old object out of state.
func (c *Change) Deletes() bool {
	return c.Action == schemas.Delete || c.Action == schemas.Forget ||
		c.Action == schemas.Replace && !c.Kind.Versioned && !c.OneAtATime
}

// Cancel turns a deletion into no change, so the object and its record stay.
func (c *Change) Cancel() {
	c.Action, c.Cause, c.After, c.AfterID = schemas.NoOp, "", c.Before, c.BeforeID
}
