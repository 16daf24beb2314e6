// Package cluster holds the rules that make a plan safe for a Kubernetes cluster: for etcd and its backups, node pools,
// keys, and teardown. It adds them to the generic planner, and like that it does no I/O.
package cluster

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// The blocks that rules name.
const (
	ControlPlaneBlock = "control_plane"
	NetworkBlock      = "network"
)

// ControlPlaneMachine reports whether a resource, record or change with this address and block is a machine of the
// control plane.
func ControlPlaneMachine(address schemas.Address, block string) bool {
	return address.Type == kinds.InstanceKind.Type && block == ControlPlaneBlock
}

// EtcdDisk reports whether it is the disk of an etcd member.
func EtcdDisk(address schemas.Address, block string) bool {
	return address.Type == kinds.DiskKind.Type && block == ControlPlaneBlock
}

func isControlPlaneMachine(e *planner.Entry) bool { return ControlPlaneMachine(e.Address(), e.Block()) }

// Options say what sort of plan is wanted.
type Options struct {
	planner.Options
	// DeleteBackups lets the snapshots of etcd go, and with them the keys that they need.
	DeleteBackups bool
	// DeleteVolumes has the disks of persistent volumes go with the control plane.
	DeleteVolumes bool
	// LetGo is state's list of the objects that are no longer managed.
	LetGo []schemas.Record
	// BlankDisks says that etcd has never run, so its disks hold nothing.
	BlankDisks bool
}

// Planner is a planner.Planner with the cluster's rules.
type Planner struct {
	*planner.Planner
	rules *rules
}

// rules implements planner.Rules, for one plan.
type rules struct {
	Options
	// neededBy names, for a resource, an object that was let go and cannot run without it.
	neededBy map[schemas.Address]string
}

// New pairs the desired resources with state's records. An error about the spec is an hcl.Diagnostics.
func New(desired *schemas.Desired, records []schemas.Record, outputs schemas.Attrs, options Options) (*Planner, error) {
	var err error
	if desired, options.Replace, err = resolveReplace(*desired, options.Replace); err != nil {
		return nil, err
	}
	r := &rules{Options: options}
	generic, err := planner.New(planner.Input{
		Kinds: kinds.Lookup, Rules: r, Desired: forgetAddons(*desired, records), Records: records, Outputs: outputs,
	}, options.Options)
	return &Planner{generic, r}, err
}

// forgetAddons has a removed block for the control plane cover the addons too, since it cannot run without them.
func forgetAddons(desired schemas.Desired, records []schemas.Record) *schemas.Desired {
	if slices.Contains(desired.Forget, ControlPlaneBlock) {
		for _, record := range records {
			if strings.HasPrefix(record.Block, "addon.") && !slices.Contains(desired.Forget, record.Block) {
				desired.Forget = append(slices.Clip(desired.Forget), record.Block)
			}
		}
	}
	return &desired
}

// Retain implements planner.Rules.
func (r *rules) Retain(d *planner.Draft) {
	if !r.DeleteBackups {
		retainBackups(d)
	}
	keepReleases(d)
	r.trackLetGo(d)
	removeEtcdMembersFirst(d)
}

// Adjust implements planner.Rules.
func (r *rules) Adjust(d *planner.Draft, e *planner.Entry) {
	switch change := e.Change; {
	case isControlPlaneMachine(e) && e.Resource != nil:
		stopOneAtATime(change)
	case e.Kind == kinds.InstanceTemplateKind && e.Resource != nil:
		updateInPlace(d, e)
	case e.Kind == kinds.ManagedGroupKind && change.Action == schemas.Update &&
		change.Before.Int("size") > change.After.Int("size"):
		change.Reason = "" // a rollout that stopped leaves extra machines too
	case e.Kind == kinds.LeftoverKind && change.Action == schemas.Delete:
		change.Reason = e.Record.Attrs.Text("proof")
	case e.Retained && change.Action == schemas.NoOp:
		noteRetained(d.Result, change)
	}
	r.keepForLetGo(d.Result, e.Change)
}

// Guard implements planner.Rules.
func (r *rules) Guard(d *planner.Draft) {
	r.guardEtcd(d)
	if clusterStays(d) {
		guardWorkers(d)
		guardCalico(d)
		revokeLast(d.Result.Changes)
	}
	planHooks(d)
	countLossesOnce(d.Result.Changes)
	explainAddons(d.Result.Changes)
}

// clusterStays reports whether there is a control plane, and will be after this plan.
func clusterStays(d *planner.Draft) bool {
	return slices.ContainsFunc(d.Entries, func(e *planner.Entry) bool {
		return e.Kind == kinds.ControlPlaneKind && e.Record != nil && !e.IsRemoved()
	})
}

func noteKept(plan *planner.Plan, what string) { plan.Notes = append(plan.Notes, kept(what)) }

func kept(what string) planner.Note { return planner.Note{Topic: schemas.Kept, Text: "kept: " + what} }
