package planner

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// operated puts the deletion of custom objects before that of built-in ones. A custom object's finalizer needs its
// operator, and nothing says which Deployment, role or Secret that is made of.
//
// A built-in object may itself have to go before a custom one, as an app does before its database. So each deletion
// has a height: the most custom deletions that wait for it in one chain. It waits only for those of its own height
// and above, none of which waits for it.
type operated struct {
	heights map[*Change]int
	// custom holds the deletions of custom objects, by height.
	custom [][]node
}

func deletesObject(change *Change) bool {
	return change != nil && change.Kind == kinds.ObjectKind && change.Action == schemas.Delete
}

func deletesCustom(change *Change) bool {
	return deletesObject(change) && kinds.IdentityOf(change.Before).Custom()
}

// needsEmptying reports whether a deletion takes along custom objects that have no step of their own.
func needsEmptying(change *Change) bool {
	return deletesObject(change) && !deletesCustom(change) && slices.ContainsFunc(change.Cascade.Casualties, func(c schemas.Casualty) bool {
		return c.Origin != schemas.Managed && kinds.ParseIdentity(c.ID).Custom()
	})
}

// findOperated reads the heights off a schedule that was made without them.
func (s *scheduler) findOperated() operated {
	o, heights := operated{heights: map[*Change]int{}}, make([]int, len(s.steps))
	for i, step := range slices.Backward(s.steps) {
		height := heights[i]
		switch {
		case step.Action == schemas.Empty, step.Action == schemas.Delete && deletesCustom(step.Change):
			for len(o.custom) <= height {
				o.custom = append(o.custom, nil)
			}
			role := map[schemas.Action]role{schemas.Empty: emptied, schemas.Delete: deleted}[step.Action]
			o.custom[height] = append(o.custom[height], node{role: role, change: step.Change})
			height++
		case step.Action == schemas.Delete && deletesObject(step.Change) && !s.early[step.Change]:
			o.heights[step.Change] = height
		}
		for _, before := range step.After {
			heights[before] = max(heights[before], height)
		}
	}
	return o
}

func (o operated) atOrAbove(height int) []node {
	if height >= len(o.custom) {
		return nil
	}
	return append(slices.Clip(o.custom[height]), node{role: finalized, height: height + 1})
}

// operatorsWait returns the custom objects that must be gone before a change deletes its object.
func (s *scheduler) operatorsWait(change *Change) (needs []node) {
	if needsEmptying(change) {
		needs = append(needs, node{role: emptied, change: change})
	}
	if height, builtIn := s.operated.heights[change]; builtIn {
		needs = append(needs, node{role: finalized, height: height})
	}
	return needs
}

// beforeEmptying lets our own custom objects go first, since others may stem from them, and what stays move out.
func (s *scheduler) beforeEmptying(change *Change) (needs []node) {
	for _, address := range append(groupsOf(change.Record.Place), change.Address) {
		for _, user := range s.users[address] {
			if deletesCustom(user) {
				needs = append(needs, node{role: deleted, change: user})
			} else if user.Resource != nil {
				needs = append(needs, node{role: applied, address: user.Address})
			}
		}
	}
	return needs
}
