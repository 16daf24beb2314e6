package nodes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func randomPool(dice *rand.Rand, least, most int64) kinds.NodePool {
	pool := kinds.NodePool{Template: fmt.Sprint("t", dice.IntN(2)), Size: least, Limits: map[string]int64{}}
	zones := [][]string{{"a"}, {"b"}, {"a", "b"}, {"b", "c"}, {"a", "b", "c"}}[dice.IntN(5)]
	for i, zone := range zones {
		pool.Groups = append(pool.Groups, "projects/p/zones/"+zone+"/instanceGroupManagers/w")
		pool.Limits[zone] = kinds.Share(most, i, len(zones))
	}
	return pool
}

// advance makes the next change of a rollout, to one machine, and reports whether there was any.
func advance(g goal, workers *[]worker, made *int) bool {
	add := func(group, name string) {
		*workers = append(*workers,
			worker{GroupInstance: gce.GroupInstance{Name: name, Template: g.Template}, group: group})
	}
	a := g.classifyWorkers(*workers)
	for group := range a.missing {
		*made++
		add(group, fmt.Sprint("w-", *made))
		return true
	}
	if going := slices.Concat(a.replaced, a.surplus); len(going) > 0 {
		*workers = slices.DeleteFunc(*workers, func(w worker) bool { return w.Name == going[0].Name })
		return true
	}
	if len(a.outdated) > 0 {
		add(a.outdated[0].targetGroup, a.outdated[0].successorName(g.Template))
	}
	return len(a.outdated) > 0
}

func TestAPoolKeepsItsSizeThroughMovesThatAreCutShort(t *testing.T) {
	seeds := uint64(3000)
	if testing.Short() {
		seeds = 300
	}
	for seed := range seeds {
		dice := rand.New(rand.NewPCG(seed, 0))
		size := dice.Int64N(7)
		least, most := size-dice.Int64N(size+1), size+dice.Int64N(3)
		var workers []worker
		var made int
		first := goal{NodePool: randomPool(dice, size, size)}
		for range size {
			advance(first, &workers, &made)
		}
		var g goal
		for _, steps := range []int{dice.IntN(8), dice.IntN(8), 100} {
			g = newGoal(randomPool(dice, least, most), nil, workers, nil)
			for ; steps > 0 && advance(g, &workers, &made); steps-- {
				if n := int64(len(workers)); n < size || n > size+1 {
					t.Fatalf("seed %d: a pool of %d has %d machines", seed, size, n)
				}
			}
		}
		if int64(len(workers)) != size || len(g.classifyWorkers(workers).current) != len(workers) {
			t.Fatalf("seed %d: a pool of %d ends with %+v", seed, size, workers)
		}
	}
}
