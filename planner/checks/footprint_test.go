package checks

import (
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestFootprint(t *testing.T) {
	const small, large = "machine_type: small, boot_disk_gb: 10", "machine_type: large, boot_disk_gb: 20, gpus: 1"
	capacity := kinds.Capacity{Offers: map[kinds.Offer]kinds.Offered{
		{Zone: zone, Name: "small"}: {Exists: true, CPUs: 2, MemoryMB: 100},
		{Zone: zone, Name: "large"}: {Exists: true, CPUs: 8, MemoryMB: 400},
	}}
	const scaled = "size: 2, autoscaled: true, min_size: 1, max_size: 5"
	rolled := pool{small, large, scaled, scaled, 1}.changes(t)
	shrunk := pool{large, small, "size: 2", "size: 2", 9}.changes(t)
	rolled[2].Risks, shrunk[2].Risks = []schemas.Risk{{Code: "rollout"}}, []schemas.Risk{{Code: "rollout"}}
	for name, test := range map[string]struct {
		changes []*planner.Change
		want    string // before, after, min, max, peak, and the unknown types
	}{
		"a rollout": {
			rolled, "&{{2 4 200 0 20} {2 16 800 2 40} {1 8 400 1 20} {5 40 2000 5 100} {3 18 900 2 50} []}",
		},
		"to a smaller type, with more surge than machines": {
			shrunk, "&{{2 16 800 2 40} {2 4 200 0 20} {2 4 200 0 20} {2 4 200 0 20} {4 20 1000 2 60} []}",
		},
		"an update in place": {pool{small, small + ", tags: [a]", scaled, scaled, 1}.changes(t), "<nil>"},
		"a disk goes, and a machine of an unknown type comes": {[]*planner.Change{
			changeOf(t, kinds.DiskKind, inZone+"size_gb: 7", ""),
			changeOf(t, kinds.InstanceKind, "", inZone+"machine_type: odd, local_ssds: 1"),
		}, "&{{0 0 0 0 7} {1 0 0 0 375} {1 0 0 0 375} {1 0 0 0 375} {1 0 0 0 375} [odd]}"},
	} {
		if got := fmt.Sprint(Footprint(planOf(test.changes...), capacity)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}
