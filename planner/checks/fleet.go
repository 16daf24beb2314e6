package checks

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func offersOf(m schemas.Attrs, zone string) (offers []kinds.Offer) {
	if name := m.Text("machine_type"); name != "" {
		offers = append(offers, kinds.Offer{Zone: zone, Name: name})
	}
	if name := m.Text("gpu_type"); name != "" {
		offers = append(offers, kinds.Offer{Zone: zone, Name: name, GPU: true})
	}
	return offers
}

// fleet is an instance or a managed group that the plan gives new machines, or lets have more.
type fleet struct {
	block, zone   string
	before, after schemas.Attrs
	// has machines run now, wants run after the plan, and most may ever run.
	has, wants, most int64
	// surge is the machines that a rollout adds for a while.
	surge int64
	// spare is the surge of any rollout, in this plan or a later one. One fleet of a pool has it all.
	spare int64
}

func regionOf(zone string) string { return zone[:max(strings.LastIndex(zone, "-"), 0)] }

func (f fleet) region() string { return regionOf(f.zone) }

func fleetsOf(plan *planner.Plan) (fleets []fleet) {
	wanted, live, surges := map[schemas.Address]schemas.Attrs{}, map[string]schemas.Attrs{}, map[schemas.Address]int64{}
	for _, c := range plan.Changes {
		if c.Kind == kinds.InstanceTemplateKind {
			if live[c.BeforeID] = c.Before; c.Resource != nil {
				wanted[c.Address] = c.After
			}
		}
	}
	templateOf := func(c *planner.Change) schemas.Address {
		i := slices.IndexFunc(c.Resource.DependsOn, func(a schemas.Address) bool { return wanted[a] != nil })
		if i < 0 {
			return schemas.Address{}
		}
		return c.Resource.DependsOn[i]
	}
	spares := map[schemas.Address]int64{}
	for _, c := range plan.Changes {
		if c.Kind == kinds.NodePoolKind && makes(c) {
			spares[templateOf(c)] = c.After.Int("max_surge")
			if c.Action == schemas.Update {
				surges[templateOf(c)] = c.After.Int("max_surge")
			}
		}
	}
	for _, c := range plan.Changes {
		if !makes(c) {
			continue
		}
		f := fleet{block: c.Block, zone: c.After.Text("zone")}
		// A machine that moves to another zone is a new one there.
		stays := c.Before.Text("zone") == f.zone
		switch c.Kind {
		case kinds.InstanceKind:
			f.after, f.wants, f.most = c.After, 1, 1
			if c.Before != nil && regionOf(c.Before.Text("zone")) == f.region() {
				f.before, f.has = c.Before, 1
			}
			if c.Action == schemas.Update && !f.reshaped() {
				continue
			}
		case kinds.ManagedGroupKind:
			f.after, f.wants = wanted[templateOf(c)], c.After.Int("size")
			if f.most = max(f.wants, c.After.Int("max_size")); stays && !c.CreateFirst {
				f.before, f.has = live[c.Before.Text("template")], c.Before.Int("size")
			}
			if f.has > 0 && !schemas.Equal(c.Before["template"], c.After["template"]) {
				f.surge, surges[templateOf(c)] = surges[templateOf(c)], 0 // it is the whole pool's
			} else if f.wants <= f.has && f.most <= max(f.has, c.Before.Int("max_size")) && !f.reshaped() {
				continue
			}
			if f.most > 0 {
				f.spare, spares[templateOf(c)] = spares[templateOf(c)], 0
			}
		default:
			continue
		}
		if f.most > 0 {
			fleets = append(fleets, f)
		}
	}
	return fleets
}

func (f fleet) reshaped() bool {
	return slices.ContainsFunc([]string{"machine_type", "gpu_type", "gpus", "boot_disk_gb", "public_ip", "stopped"}, func(name string) bool {
		return !schemas.Equal(f.before[name], f.after[name])
	})
}

func offered(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
	for _, f := range fleetsOf(plan) {
		for _, offer := range offersOf(f.after, f.zone) {
			if answer, read := capacity.Offers[offer]; !read || answer.Exists {
				continue
			}
			check, collection := schemas.MachineType, "machine-types"
			if offer.GPU {
				check, collection = schemas.GPUType, "accelerator-types"
			}
			findings = append(findings, failure(check,
				"%s wants %s, which %s does not offer: choose another type, or a zone from `gcloud compute %s list --filter name=%[2]s`",
				f.block, offer.Name, offer.Zone, collection))
		}
	}
	return findings
}
