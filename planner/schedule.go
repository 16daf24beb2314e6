package planner

import (
	"cmp"

	"github.com/slipway-dev/slipway/schemas"
)

// A plan's steps fall in three bands, and an edge never leads from an earlier band to a later one:
//
//  1. early deletes, which make room for a replacement, users before what they use;
//  2. creates and updates, each after what it needs;
//  3. the other deletes, each once nothing uses its object any more.
//
// A step waits only for its own edges, not for a whole band. The replacement of a kind that has DryRun is in the
// second band as a whole.
type scheduler struct {
	steps []Step
	index map[node]int
	// wanted has the desired graph, and users the records that depend on each resource or group.
	wanted     graph
	changes    map[schemas.Address]*Change
	users      map[schemas.Address][]*Change
	early      map[*Change]bool
	finalizers finalizers
}

// node is a point in the schedule that steps can wait for.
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

// Schedule works out the steps from the changes.
func (p *Plan) Schedule() {
	s := newSchedule(p, finalizers{})
	if finalizers := s.findFinalizers(); finalizers.custom != nil {
		s = newSchedule(p, finalizers)
	}
	p.Steps = s.steps
}

func newSchedule(plan *Plan, finalizers finalizers) *scheduler {
	s := &scheduler{
		finalizers: finalizers, index: map[node]int{}, wanted: graph{}, changes: map[schemas.Address]*Change{},
		users: map[schemas.Address][]*Change{}, early: map[*Change]bool{},
	}
	for _, change := range plan.Changes {
		if change.Resource != nil {
			s.changes[change.Address] = change
			s.wanted.add(change.Address, change.Resource.Place)
			if change.Kind.DeleteLast {
				s.wanted[KindGroup(change.Kind)] = append(s.wanted[KindGroup(change.Kind)], change.Address)
			}
		}
		if change.Record != nil && change.Action != schemas.NoOp {
			for _, used := range change.Record.DependsOn {
				s.users[used] = append(s.users[used], change)
			}
		}
	}
	for _, change := range plan.Changes {
		if change.Action == schemas.Replace && !change.CreateFirst && !change.OneAtATime && !triesFirst(change) {
			s.markEarly(change)
		}
	}
	for _, change := range plan.Changes {
		if change.Resource != nil && change.Action != schemas.NoOp {
			s.step(node{role: applied, address: change.Address})
		}
		// Resources outside a targeted plan may still use a replaced object, so only a whole plan deletes it.
		if change.Deletes() && (!plan.Targeted || !change.CreateFirst) {
			s.step(node{role: deleted, change: change})
		}
	}
	return s
}

// triesFirst reports whether a change deletes its object only once the new one is known to be valid.
func triesFirst(change *Change) bool { return change.Action == schemas.Replace && change.Kind.DryRun }

// KindGroup is the group of all wanted resources of a kind that has DeleteLast.
func KindGroup(kind *schemas.Kind) schemas.Address { return schemas.Group("kind/" + kind.Type) }

// markEarly moves a deletion to the first band, with the deletions of the objects that cannot exist without it.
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
			if user.Kind.Attribute(name).Replace && schemas.AnyLeaf(value, func(leaf schemas.Value) bool {
				return leaf == schemas.String(change.BeforeID)
			}) {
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
	if step.Change != nil {
		step.Provider = cmp.Or(step.Change.Providers[step.Action], step.Change.Kind.Provider)
	}
	for _, need := range needs {
		// Records written by different applies can form a cycle. Any order will do, so drop the edge that closes it.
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
			if change.Action == schemas.Replace && !change.OneAtATime {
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
			needs = append(needs, node{role: applied, address: KindGroup(n.change.Kind)})
		} else if n.change.DeleteAfter != nil {
			for _, address := range n.change.DeleteAfter {
				needs = append(needs, node{role: applied, address: address})
			}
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
		needs = s.finalizers.atOrAbove(n.height)
	case releasedEarly, released:
		for _, user := range s.users[n.address] {
			switch {
			case s.early[user], n.role == released && user.Deletes() && !triesFirst(user):
				needs = append(needs, node{role: deleted, change: user})
			case n.role == released:
				needs = append(needs, node{role: applied, address: user.Address})
			}
		}
	}
	return step, needs
}
