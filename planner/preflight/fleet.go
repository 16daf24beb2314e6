package preflight

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// machine is the attributes of an instance or a template, some of which may be unknown.
type machine schemas.Attrs

func (m machine) text(name string) string { return schemas.Attrs(m).Text(name) }

func number(attrs map[string]schemas.Value, name string) int64 {
	n, _ := attrs[name].(int64)
	return n
}

func (m machine) offers(zone string) (offers []kinds.Offer) {
	if name := m.text("machine_type"); name != "" {
		offers = append(offers, kinds.Offer{Zone: zone, Name: name})
	}
	if name := m.text("gpu_type"); name != "" {
		offers = append(offers, kinds.Offer{Zone: zone, Name: name, GPU: true})
	}
	return offers
}

// fleet is an instance or a managed group that the plan gives new machines, or lets have more.
type fleet struct {
	block, zone   string
	before, after machine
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
	wanted, live, surges := map[schemas.Address]machine{}, map[string]machine{}, map[schemas.Address]int64{}
	for _, c := range plan.Changes {
		if c.Kind == kinds.InstanceTemplateKind {
			if live[c.BeforeID] = machine(c.Before); c.Resource != nil {
				wanted[c.Address] = machine(c.After)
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
			spares[templateOf(c)] = number(c.After, "max_surge")
			if c.Action == schemas.Update {
				surges[templateOf(c)] = number(c.After, "max_surge")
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
			f.after, f.wants, f.most = machine(c.After), 1, 1
			if c.Before != nil && regionOf(c.Before.Text("zone")) == f.region() {
				f.before, f.has = machine(c.Before), 1
			}
			if c.Action == schemas.Update && !f.reshaped() {
				continue
			}
		case kinds.ManagedGroupKind:
			f.after, f.wants = wanted[templateOf(c)], number(c.After, "size")
			if f.most = max(f.wants, number(c.After, "max_size")); stays && !c.CreateFirst {
				f.before, f.has = live[c.Before.Text("template")], number(c.Before, "size")
			}
			if f.has > 0 && !schemas.Equal(c.Before["template"], c.After["template"]) {
				f.surge, surges[templateOf(c)] = surges[templateOf(c)], 0 // it is the whole pool's
			} else if f.wants <= f.has && f.most <= max(f.has, number(c.Before, "max_size")) && !f.reshaped() {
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
		for _, offer := range f.after.offers(f.zone) {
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
