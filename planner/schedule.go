package planner

import (
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// A plan's steps fall in three bands, and an edge never leads from an earlier band to a later one:
//
//  1. early deletes, which make room for a replacement, users before what they use;
//  2. creates and updates, each after what it needs;
//  3. the other deletes, each once nothing uses its object any more.
//
// The bands are no barriers: a step waits only for its own edges. The replacement of a kind that has DryRun is in the
// second band as a whole.
type scheduler struct {
	steps []Step
	index map[node]int
	// wanted has the desired graph, and users the records that depend on each resource or group.
	wanted  graph
	changes map[schemas.Address]*Change
	users   map[schemas.Address][]*Change
	early   map[*Change]bool
	// controlPlane takes a member out of etcd before its machine goes.
	controlPlane *Change
	operated     operated
}

type node struct {
	role    role
	address schemas.Address
	change  *Change
	height  int
}

type role int

const (
	applied       role = iota // a resource or group is as the spec wants it
	deleted                   // a change's old object is gone
	releasedEarly             // the users of a resource or group that go early are gone
	released                  // nothing uses it any more
	emptied                   // the custom objects that a deletion would take with it are gone
	finalized                 // the custom objects of some height and above are gone
)

const visiting = -1

func schedule(plan *Plan) []Step {
	s := newSchedule(plan, operated{})
	if operated := s.findOperated(); operated.custom != nil {
		s = newSchedule(plan, operated)
	}
	return s.steps
}

func newSchedule(plan *Plan, operated operated) *scheduler {
	s := &scheduler{
		operated: operated,
		index:    map[node]int{}, wanted: graph{}, changes: map[schemas.Address]*Change{},
		users: map[schemas.Address][]*Change{}, early: map[*Change]bool{},
	}
	for _, change := range plan.Changes {
		if change.Resource != nil {
			s.changes[change.Address] = change
			s.wanted.add(change.Address, change.Resource.Place)
			if change.Kind == kinds.ControlPlaneKind {
				s.controlPlane = change
			}
			if change.Kind.DeleteLast {
				s.wanted[kindGroup(change.Kind)] = append(s.wanted[kindGroup(change.Kind)], change.Address)
			}
		}
		if change.Record != nil && change.Action != schemas.NoOp {
			for _, used := range change.Record.DependsOn {
				s.users[used] = append(s.users[used], change)
			}
		}
	}
	for _, change := range plan.Changes {
		if change.Action == schemas.Replace && !change.CreateFirst && !change.Rolled && !triesFirst(change) {
			s.markEarly(change)
		}
	}
	for _, change := range plan.Changes {
		if change.Resource != nil && change.Action != schemas.NoOp {
			s.step(node{role: applied, address: change.Address})
		}
		// What is outside a targeted plan may still use a replaced object. It stays retired until a whole plan.
		if deletes(change) && (!plan.Targeted || !change.CreateFirst) {
			s.step(node{role: deleted, change: change})
		}
	}
	return s
}

// triesFirst reports whether a change deletes its object only once the new one is known to be valid.
func triesFirst(change *Change) bool { return change.Action == schemas.Replace && change.Kind.DryRun }

func kindGroup(kind *schemas.Kind) schemas.Address { return schemas.Group("kind/" + kind.Type) }

func deletes(change *Change) bool {
	return change.Action == schemas.Delete || change.Action == schemas.Forget ||
		change.Action == schemas.Replace && !change.Kind.Versioned && !change.Rolled
}

// markEarly also takes along what is to be deleted anyway, if it cannot exist without the change's object.
func (s *scheduler) markEarly(change *Change) {
	if s.early[change] {
		return
	}
	s.early[change] = true
	for _, user := range s.users[recordedAddress(change)] {
		if user.Action != schemas.Delete {
			continue
		}
		if change.Action == schemas.Delete { // neither comes back, so the user has nothing to wait for
			s.markEarly(user)
		}
		for name, value := range user.Before {
			if user.Kind.Attribute(name).Replace && schemas.AnyLeaf(value, func(leaf schemas.Value) bool { return leaf == schemas.String(change.BeforeID) }) {
				s.markEarly(user)
			}
		}
	}
}

func recordedAddress(change *Change) schemas.Address {
	if change.Moved() {
		return change.MovedFrom
	}
	return change.Address
}

// step adds a node's step after those that it waits for, and returns its index.
func (s *scheduler) step(n node) int {
	if i, ok := s.index[n]; ok {
		return i
	}
	s.index[n] = visiting
	step, needs := s.describe(n)
	for _, need := range needs {
		// Records written by different applies can form a circle, which any order then breaks.
		if i := s.step(need); i != visiting {
			step.After = append(step.After, i)
		}
	}
	s.index[n] = len(s.steps)
	s.steps = append(s.steps, step)
	return s.index[n]
}

func (s *scheduler) prerequisites(address schemas.Address) (needs []node) {
	for _, needed := range s.wanted[address] {
		needs = append(needs, node{role: applied, address: needed})
	}
	return needs
}

func (s *scheduler) describe(n node) (step Step, needs []node) {
	step.Action = schemas.NoOp
	switch n.role {
	case applied:
		needs = s.prerequisites(n.address)
		if change := s.changes[n.address]; change != nil && change.Action != schemas.NoOp {
			step = Step{Change: change, Action: change.Action}
			if change.Action == schemas.Replace && !change.Rolled {
				step.Action = schemas.Create
			}
			if s.early[change] || triesFirst(change) {
				needs = append(needs, node{role: deleted, change: change})
			}
		}
	case deleted:
		step = Step{Change: n.change, Action: schemas.Delete}
		if n.change.Action == schemas.Forget {
			step.Action = schemas.Forget
		}
		if triesFirst(n.change) {
			return step, s.prerequisites(n.change.Address)
		}
		needs = s.operatorsWait(n.change)
		release := released
		if s.early[n.change] {
			release = releasedEarly
		} else if n.change.Kind.DeleteLast {
			needs = append(needs, node{role: applied, address: kindGroup(n.change.Kind)})
		} else if heir := n.change.Handover.heir; heir != nil {
			needs = append(needs, node{role: applied, address: heir.Address})
		} else if n.change.Handover.Drain {
			needs = append(needs, node{role: applied, address: kindGroup(kinds.NodePoolKind)})
		} else if n.change.isLeavingMember() && s.controlPlane != nil {
			needs = append(needs, node{role: applied, address: s.controlPlane.Address})
		} else if s.changes[n.change.Address] != nil {
			needs = append(needs, node{role: applied, address: n.change.Address})
		}
		for _, address := range append(groupsOf(n.change.Record.Place), recordedAddress(n.change)) {
			if len(s.users[address]) > 0 {
				needs = append(needs, node{role: release, address: address})
			}
		}
	case emptied:
		return Step{Change: n.change, Action: schemas.Empty}, s.beforeEmptying(n.change)
	case finalized:
		needs = s.operated.atOrAbove(n.height)
	case releasedEarly, released:
		for _, user := range s.users[n.address] {
			switch {
			case s.early[user], n.role == released && deletes(user) && !triesFirst(user):
				needs = append(needs, node{role: deleted, change: user})
			case n.role == released:
				needs = append(needs, node{role: applied, address: user.Address})
			}
		}
	}
	return step, needs
}
