package spec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

func readMove(d *draft, in schemas.ModulePath, fromExpr, toExpr hcl.Expression) {
	from, fromOK := readTarget(d, in, fromExpr)
	to, toOK := readTarget(d, in, toExpr)
	fromSteps, _ := lang.Steps(fromExpr)
	toSteps, _ := lang.Steps(toExpr)
	_, taken := d.moves[to]
	switch {
	case !fromOK || !toOK:
	case from == to && slices.Contains(slices.Concat(fromSteps, toSteps), schemas.ModuleType) &&
		!slices.Equal(fromSteps, toSteps): // such a block has the same address in every module
	case from.Type != to.Type || from == to:
		d.Errorf(toExpr.Range(), "%s cannot be moved to %s", from, to).
			Fix("move it to another block of the type %s", from.Type)
	case taken || d.movedOn[from]:
		d.Errorf(toExpr.Range(), "another moved block also moves from %s or to %s", from, to).Fix("keep one of the two")
	case slices.Contains(d.formerly(from), to):
		d.Errorf(toExpr.Range(), "the moves to %s form a cycle", to).Fix("remove the older moved block")
	default:
		d.moves[to], d.movedOn[from], d.mustExist[to], d.spec.Moved = from, true, toExpr.Range(), true
	}
}

// formerly returns a target's earlier addresses, the latest first. A block may have moved, and so may its modules.
func (s statements) formerly(t Target) (earlier []Target) {
	const most = 1000 // a module that is moved into itself would have no end of them
	all := []Target{t}
	add := func(from Target) {
		if !slices.Contains(all, from) {
			all = append(all, from)
		}
	}
	for i := 0; i < min(len(all), most) && len(s.moves) > 0; i++ {
		to := all[i]
		if from, moved := s.movedFrom(to); moved {
			add(from)
		}
		for _, call := range to.Module.Calls() {
			module := Target{call.Type, call.Name, call.Key, call.Module}
			if from, moved := s.movedFrom(module); moved {
				add(Target{to.Type, to.Label, to.Key, from.instance() + to.Module[len(module.instance()):]})
			}
		}
	}
	return append(earlier, all[1:]...)
}

// movedFrom follows one move back. A move with no key on either side takes every key along.
func (s statements) movedFrom(to Target) (Target, bool) {
	if from, moved := s.moves[to]; moved {
		return from, true
	}
	whole, moved := s.moves[to.withKey("")]
	return whole.withKey(to.Key), moved && whole.Key == ""
}
