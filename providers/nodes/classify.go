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

// stamp ends the name of the machine that takes a worker's place on a template. A surge can thus be told from the
// pool's size by the names alone, after a kill or a revert, and whatever an autoscaler has done.
func (w worker) stamp(template string) string {
	digest := sha256.Sum256([]byte(w.Name + " " + template))
	return fmt.Sprintf("%x", digest[:4])
}

func (w worker) ending() string { return w.Name[strings.LastIndex(w.Name, "-")+1:] }

func (w worker) successor(template string) string { return path.Base(w.heir) + "-" + w.stamp(template) }

// goal is what is wanted of a pool's machines.
type goal struct {
	// NodePool has no groups when the pool is being deleted.
	kinds.NodePool
	// condemned are the machines that go although nothing about the pool has changed, by name.
	condemned map[string]bool
	// lost are those of them that have no Node.
	lost map[string]bool
	// spread says that the pool's zones change, so a group below its least size takes machines from the others.
	spread bool
}

func newGoal(pool kinds.NodePool, formerGroups []string, workers []worker, lost []string) goal {
	g := goal{NodePool: pool, condemned: map[string]bool{}, lost: map[string]bool{}}
	g.spread = !slices.Equal(slices.Sorted(slices.Values(formerGroups)), slices.Sorted(slices.Values(pool.Groups)))
	// A successor whose machine still stands is as new as --replace could ask.
	fresh := map[string]bool{}
	for _, w := range workers {
		fresh[w.stamp(pool.Template)] = true
	}
	for _, w := range workers {
		g.lost[w.Name] = slices.Contains(lost, w.ID)
		g.condemned[w.Name] = g.lost[w.Name] || slices.Contains(pool.Renew, w.group) && !fresh[w.ending()]
	}
	return g
}

// fits reports whether a worker is of the wanted template, in a wanted group.
func (g goal) fits(w worker) bool {
	return w.Template == g.Template && slices.Contains(g.Groups, w.group)
}

// bounds returns the fewest and the most machines of a group.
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

// batch is how many machines may be on their way in or out at once.
func (g goal) batch() int { return max(1, int(g.MaxSurge+g.MaxUnavailable)) }

// agenda is what stands between a pool's machines and what is wanted of them.
type agenda struct {
	// current are as they should be.
	current []worker
	// surplus go and are not replaced. relieved go too, as their successors are among the current.
	surplus, relieved []worker
	// outdated still need a successor.
	outdated []worker
	// missing is how many machines each group lacks, beyond the successors.
	missing map[string]int
}

func (g goal) sortOut(workers []worker) (a agenda) {
	// What must go anyway comes first, and then what does not serve, which costs nothing to lose.
	workers = slices.Clone(workers)
	stays := func(w worker) bool { return g.fits(w) && !g.condemned[w.Name] }
	rank := func(w worker) int {
		if stays(w) {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(workers, func(x, y worker) int { return cmp.Or(rank(x)-rank(y), cmp.Compare(y.problem, x.problem)) })

	relieved, abandoned := g.pair(workers)
	var counted []worker
	size, held := map[string]int{}, 0
	for _, w := range workers {
		switch held = max(held, w.held); {
		case abandoned[w.Name]:
			a.surplus = append(a.surplus, w)
		case relieved[w.Name]:
			a.relieved = append(a.relieved, w)
		default:
			w.heir = w.group
			counted = append(counted, w)
			size[w.group]++
		}
	}
	g.place(counted, size)
	for _, w := range counted {
		switch {
		case w.heir == "":
			a.surplus = append(a.surplus, w)
		case w.heir == w.group && stays(w):
			a.current = append(a.current, w)
		default:
			a.outdated = append(a.outdated, w)
		}
	}
	slices.SortStableFunc(a.outdated, func(x, y worker) int { return cmp.Compare(y.problem, x.problem) })
	a.missing = map[string]int{}
	for total := len(a.current) + len(a.outdated); ; total++ {
		group, short := g.neediest(size)
		if group == "" || !short && total >= held {
			return a
		}
		size[group]++
		a.missing[group]++
	}
}

// pair finds the machines that have a successor, and the successors that are of no use to the machines that still stand.
func (g goal) pair(workers []worker) (relieved, abandoned map[string]bool) {
	templates, byStamp := map[string]bool{}, map[string]worker{}
	for _, w := range workers {
		templates[w.Template], byStamp[w.ending()] = true, w
	}
	relieved, abandoned = map[string]bool{}, map[string]bool{}
	for _, w := range workers {
		for template := range templates {
			if next, made := byStamp[w.stamp(template)]; made && g.fits(next) && !g.lost[next.Name] {
				relieved[w.Name] = true
			} else if made {
				abandoned[next.Name] = true
			}
		}
	}
	return relieved, abandoned
}

// place gives another heir, or none, to the workers that their groups cannot keep, and brings the sizes up to date.
func (g goal) place(workers []worker, size map[string]int) {
	var homeless []*worker
	for i, w := range workers {
		if _, most := g.bounds(w.group); size[w.group] > most {
			homeless = append(homeless, &workers[i])
			size[w.group]--
		}
	}
	for _, w := range slices.Backward(homeless) {
		w.heir, _ = g.neediest(size)
		size[w.heir]++
	}
	for i, w := range workers {
		least, _ := g.bounds(w.group)
		if group, short := g.neediest(size); g.spread && short && w.heir == w.group && size[w.group] > least {
			workers[i].heir = group
			size[w.group]--
			size[group]++
		}
	}
}

// neediest returns a group that is short of its least size, or else the smallest that has room, or else nothing.
func (g goal) neediest(size map[string]int) (best string, short bool) {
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

func zoneOf(groupID string) string { return strings.Split(groupID, "/")[3] }

func (a agenda) leaving() []worker { return slices.Concat(a.surplus, a.relieved, a.outdated) }

func (a agenda) replaced() []worker { return slices.Concat(a.relieved, a.outdated) }

// size is how many machines the pool ends with.
func (a agenda) size() int {
	n := len(a.current) + len(a.outdated)
	for _, more := range a.missing {
		n += more
	}
	return n
}
