package nodes

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// successorSuffix ends the name of the machine that replaces this worker with one of the given template. Names alone
// thus tell a surge from the pool's real size: after a kill or a revert, and whatever an autoscaler has done.
func (w worker) successorSuffix(template string) string {
	digest := sha256.Sum256([]byte(w.Name + " " + template))
	return fmt.Sprintf("%x", digest[:4])
}

func (w worker) successorName(template string) string {
	return path.Base(w.targetGroup) + "-" + w.successorSuffix(template)
}

func (w worker) suffix() string { return w.Name[strings.LastIndex(w.Name, "-")+1:] }

// goal is what is wanted of a pool's machines.
type goal struct {
	// NodePool has no groups when the pool is being deleted.
	kinds.NodePool
	// forced names the machines that are replaced even if they match the pool: by --replace, or because they are lost.
	forced map[string]bool
	// lost names the machines that have no Node.
	lost map[string]bool
	// zonesChange lets a group that is below its minimum take machines from the other groups.
	zonesChange bool
}

func newGoal(pool kinds.NodePool, formerGroups []string, workers []worker, lostIDs []string) goal {
	g := goal{NodePool: pool, forced: map[string]bool{}, lost: map[string]bool{}}
	g.zonesChange = !slices.Equal(slices.Sorted(slices.Values(formerGroups)), slices.Sorted(slices.Values(pool.Groups)))
	// --replace skips what an unfinished run has made: a marked machine, or a successor whose predecessor still exists.
	isSuccessor := map[string]bool{}
	for _, w := range workers {
		isSuccessor[w.successorSuffix(pool.Template)] = true
	}
	for _, w := range workers {
		g.lost[w.Name] = slices.Contains(lostIDs, w.ID)
		g.forced[w.Name] = g.lost[w.Name] || slices.Contains(pool.Renew, w.Name) ||
			slices.Contains(pool.Renew, w.group) && !w.renewed && !isSuccessor[w.suffix()]
	}
	return g
}

// matches reports whether a worker has the wanted template and is in a wanted group.
func (g goal) matches(w worker) bool {
	return w.Template == g.Template && slices.Contains(g.Groups, w.group)
}

// bounds returns the minimum and maximum size of a group.
func (g goal) bounds(group string) (least, most int) {
	i := slices.Index(g.Groups, group)
	limit, limited := g.Limits[zoneOf(group)]
	switch {
	case i < 0:
		return 0, 0
	case !limited:
		return 0, 1 << 30
	}
	return int(min(kinds.Share(g.Size, i, len(g.Groups)), limit)), int(limit)
}

func zoneOf(groupID string) string { return strings.Split(groupID, "/")[3] }

// batchSize is how many machines may be replaced or removed at once.
func (g goal) batchSize() int { return max(1, int(g.MaxSurge+g.MaxUnavailable)) }

// rolloutState sorts a pool's machines by what a rollout still has to do with them.
type rolloutState struct {
	// current are as they should be.
	current []worker
	// outdated still need a successor.
	outdated []worker
	// replaced have a successor among the current, and only need to be removed.
	replaced []worker
	// surplus are removed, and get no successor.
	surplus []worker
	// missing is how many machines each group lacks, not counting successors.
	missing map[string]int
}

// leaving returns every machine that will be removed.
func (s rolloutState) leaving() []worker { return slices.Concat(s.surplus, s.replaced, s.outdated) }

// old returns the machines that have a successor or will get one.
func (s rolloutState) old() []worker { return slices.Concat(s.replaced, s.outdated) }

// finalSize is how many machines the pool ends with.
func (s rolloutState) finalSize() int {
	n := len(s.current) + len(s.outdated)
	for _, more := range s.missing {
		n += more
	}
	return n
}

func (g goal) classifyWorkers(workers []worker) (s rolloutState) {
	stays := func(w worker) bool { return g.matches(w) && !g.forced[w.Name] }
	rank := func(w worker) int {
		if stays(w) {
			return 1
		}
		return 0
	}
	unhealthyFirst := func(x, y worker) int { return cmp.Compare(y.problem, x.problem) }
	// A group that is too large gives up its first machines: those that must go anyway, then the unhealthy ones.
	workers = slices.Clone(workers)
	slices.SortStableFunc(workers, func(x, y worker) int { return cmp.Or(rank(x)-rank(y), unhealthyFirst(x, y)) })

	replaced, abandoned := g.matchSuccessors(workers)
	var counted []worker
	size, heldSize := map[string]int{}, 0
	for _, w := range workers {
		switch heldSize = max(heldSize, w.heldSize); {
		case abandoned[w.Name]:
			s.surplus = append(s.surplus, w)
		case replaced[w.Name]:
			s.replaced = append(s.replaced, w)
		default:
			w.targetGroup = w.group
			counted = append(counted, w)
			size[w.group]++
		}
	}
	g.assignGroups(counted, size)
	for _, w := range counted {
		switch {
		case w.targetGroup == "":
			s.surplus = append(s.surplus, w)
		case w.targetGroup == w.group && stays(w):
			s.current = append(s.current, w)
		default:
			s.outdated = append(s.outdated, w)
		}
	}
	slices.SortStableFunc(s.outdated, unhealthyFirst)
	s.missing = map[string]int{}
	for total := len(s.current) + len(s.outdated); ; total++ {
		group, belowMinimum := g.groupToGrow(size)
		if group == "" || !belowMinimum && total >= heldSize {
			return s
		}
		size[group]++
		s.missing[group]++
	}
}

// matchSuccessors names the machines that have a usable successor. It also names the abandoned successors: those whose
// predecessor still exists, and that are to be replaced themselves or no longer match the pool, as after a revert.
func (g goal) matchSuccessors(workers []worker) (replaced, abandoned map[string]bool) {
	templates, bySuffix := map[string]bool{}, map[string]worker{}
	for _, w := range workers {
		templates[w.Template], bySuffix[w.suffix()] = true, w
	}
	for _, former := range g.InPlace { // a successor keeps its name through an update in place
		templates[former.ID] = true
	}
	replaced, abandoned = map[string]bool{}, map[string]bool{}
	for _, w := range workers {
		for template := range templates {
			successor, exists := bySuffix[w.successorSuffix(template)]
			if exists && g.matches(successor) && !g.forced[successor.Name] {
				replaced[w.Name] = true
			} else if exists {
				abandoned[successor.Name] = true
			}
		}
	}
	return replaced, abandoned
}

// assignGroups changes the targetGroup of the workers that their groups cannot keep, to "" if no group has room. It
// updates size to match.
func (g goal) assignGroups(workers []worker, size map[string]int) {
	var excess []*worker
	for i, w := range workers {
		if _, most := g.bounds(w.group); size[w.group] > most {
			excess = append(excess, &workers[i])
			size[w.group]--
		}
	}
	for _, w := range slices.Backward(excess) {
		w.targetGroup, _ = g.groupToGrow(size)
		size[w.targetGroup]++
	}
	if !g.zonesChange {
		return
	}
	for i, w := range workers {
		least, _ := g.bounds(w.group)
		group, belowMinimum := g.groupToGrow(size)
		if belowMinimum && w.targetGroup == w.group && size[w.group] > least {
			workers[i].targetGroup = group
			size[w.group]--
			size[group]++
		}
	}
}

// groupToGrow returns a group that is below its minimum, or else the smallest that has room, or else "".
func (g goal) groupToGrow(size map[string]int) (best string, belowMinimum bool) {
	for _, group := range g.Groups {
		least, most := g.bounds(group)
		if size[group] < least {
			return group, true
		}
		if size[group] < most && (best == "" || size[group] < size[best]) {
			best = group
		}
	}
	return best, false
}
