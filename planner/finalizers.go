package planner

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// finalizers orders the deletion of custom objects before that of the built-in ones of their kind. A custom object's
// finalizer needs its operator, and nothing says which Deployment, role or Secret the operator is made of.
//
// A built-in object may itself have to go before a custom one, as an app does before its database. So each deletion
// has a height: the longest chain of custom deletions that waits for it. It waits only for the custom deletions of its
// own height and above, none of which waits for it.
type finalizers struct {
	heights map[*Change]int
	// custom holds the deletions of custom objects, by height.
	custom [][]node
}

func isCustom(kind *schemas.Kind, id string) bool { return kind.Custom != nil && kind.Custom(id) }

func deletesBuiltIn(change *Change) bool {
	return change.Action == schemas.Delete && change.Kind.Custom != nil && !change.Kind.Custom(change.BeforeID)
}

func deletesCustom(change *Change) bool {
	return change.Action == schemas.Delete && isCustom(change.Kind, change.BeforeID)
}

// needsEmptying reports whether a deletion takes along custom objects that have no step of their own.
func needsEmptying(change *Change) bool {
	return deletesBuiltIn(change) && slices.ContainsFunc(change.Cascade.Casualties, func(c schemas.Casualty) bool {
		return c.Origin != schemas.Managed && change.Kind.Custom(c.ID)
	})
}

// findFinalizers reads the heights off a schedule that was made without them.
func (s *scheduler) findFinalizers() finalizers {
	o, heights := finalizers{heights: map[*Change]int{}}, make([]int, len(s.steps))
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
		case step.Action == schemas.Delete && deletesBuiltIn(step.Change) && !s.early[step.Change]:
			o.heights[step.Change] = height
		}
		for _, before := range step.After {
			heights[before] = max(heights[before], height)
		}
	}
	return o
}

func (o finalizers) atOrAbove(height int) []node {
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
	if height, builtIn := s.finalizers.heights[change]; builtIn {
		needs = append(needs, node{role: finalized, height: height})
	}
	return needs
}

// beforeEmptying returns what an Empty step waits for: the deletion of our own custom objects, which may own the
// others, and the updates that move objects elsewhere.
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
