package checks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// offersOf returns the machine type and the GPU type that an instance or a template needs in a zone.
func offersOf(machine schemas.Attrs, zone string) (offers []kinds.Offer) {
	if name := machine.Text("machine_type"); name != "" {
		offers = append(offers, kinds.Offer{Zone: zone, Name: name})
	}
	if name := machine.Text("gpu_type"); name != "" {
		offers = append(offers, kinds.Offer{Zone: zone, Name: name, GPU: true})
	}
	return offers
}

// fleet is an instance, or a managed group, for which a plan needs new machines or allows more.
type fleet struct {
	block, zone   string
	grouped       bool // it is a managed group
	before, after schemas.Attrs
	// These count the machines: now, after the plan, and at the autoscaler's limit.
	current, planned, maxSize int64
	// surge counts the extra machines of this plan's rollout. A pool's surge is counted in one of its fleets only.
	surge int64
	// futureSurge is the same for any rollout, in this plan or a later one.
	futureSurge int64
	// startsRollout says that the surge is certain to be asked for, and renewed that nothing but a renewal changes it.
	startsRollout, renewed bool
}

func regionOf(zone string) string { return zone[:max(strings.LastIndex(zone, "-"), 0)] }

func (f fleet) region() string { return regionOf(f.zone) }

// templates holds those that the spec wants by address, and those that exist by ID.
type templates struct {
	wanted map[schemas.Address]schemas.Attrs
	live   map[string]schemas.Attrs
}

func templatesOf(plan *planner.Plan) templates {
	t := templates{map[schemas.Address]schemas.Attrs{}, map[string]schemas.Attrs{}}
	for _, c := range plan.Changes {
		if c.Kind == kinds.InstanceTemplateKind {
			if t.live[c.BeforeID] = c.Before; c.Resource != nil {
				t.wanted[c.Address] = c.After
			}
		}
	}
	return t
}

// of returns the template that the spec gives a pool or a group.
func (t templates) of(c *planner.Change) schemas.Address {
	if c.Resource != nil {
		for _, address := range c.Resource.DependsOn {
			if t.wanted[address] != nil {
				return address
			}
		}
	}
	return schemas.Address{}
}

// rolls reports whether a pool's change replaces machines.
func rolls(c *planner.Change) bool {
	return slices.ContainsFunc(c.Risks, func(risk schemas.Risk) bool { return risk.Code == "rollout" })
}

// fleetsOf leaves out the groups that are only renewed, since they end as they are.
func fleetsOf(plan *planner.Plan) []fleet {
	return slices.DeleteFunc(fleetsAndRenewals(plan), func(f fleet) bool { return f.renewed })
}

func fleetsAndRenewals(plan *planner.Plan) (fleets []fleet) {
	t := templatesOf(plan)
	// A pool and its groups share a template, so that is the key.
	surges, futureSurges := map[schemas.Address]int64{}, map[schemas.Address]int64{}
	rolling := map[schemas.Address]*planner.Change{}
	for _, c := range plan.Changes {
		if c.Kind == kinds.NodePoolKind && writes(c) {
			if futureSurges[t.of(c)] = c.After.Int("max_surge"); rolls(c) {
				rolling[t.of(c)] = c
			}
			if c.Action == schemas.Update && (c.StepAfter == nil || rolls(c)) {
				surges[t.of(c)] = c.After.Int("max_surge")
			}
		}
	}
	for _, c := range plan.Changes {
		rolled := c.Kind == kinds.ManagedGroupKind && c.Resource != nil && rolling[t.of(c)] != nil
		if !writes(c) && !rolled { // a renewal edits no group
			continue
		}
		f := fleet{block: c.Block, zone: c.After.Text("zone")}
		// A machine that moves to another zone is a new one there.
		stays := c.Before.Text("zone") == f.zone
		switch c.Kind {
		case kinds.InstanceKind:
			f.after, f.planned, f.maxSize = c.After, 1, 1
			if c.Before != nil && regionOf(c.Before.Text("zone")) == f.region() {
				f.before, f.current = c.Before, 1
			}
			if c.Action == schemas.Update && !f.usageChanges() {
				continue
			}
		case kinds.ManagedGroupKind:
			f.grouped, f.after, f.planned = true, t.wanted[t.of(c)], c.After.Int("size")
			if f.maxSize = max(f.planned, c.After.Int("max_size")); stays && !c.CreateFirst {
				f.before, f.current = t.live[c.Before.Text("template")], c.Before.Int("size")
			}
			grows := f.planned > f.current || f.maxSize > max(f.current, c.Before.Int("max_size"))
			retemplated := f.current > 0 && !schemas.Equal(c.Before["template"], c.After["template"])
			if f.renewed = !retemplated && !grows && !f.usageChanges(); retemplated || rolled && f.current > 0 {
				f.surge, surges[t.of(c)] = surges[t.of(c)], 0
				// An unfinished rollout may hold its surge already, and a pool that shrinks makes room first.
				f.startsRollout = rolled && f.surge > 0 && !rolling[t.of(c)].Unfinished && f.planned >= f.current
			} else if f.renewed {
				continue
			}
			if f.maxSize > 0 {
				f.futureSurge, futureSurges[t.of(c)] = futureSurges[t.of(c)], 0
			}
		default:
			continue
		}
		if f.maxSize > 0 {
			fleets = append(fleets, f)
		}
	}
	return fleets
}

// usageChanges reports whether each machine will count differently against quota.
func (f fleet) usageChanges() bool {
	names := []string{"machine_type", "gpu_type", "gpus", "boot_disk_gb", "public_ip", "stopped"}
	return slices.ContainsFunc(names, func(name string) bool { return !schemas.Equal(f.before[name], f.after[name]) })
}

// checkOffers finds the machine types and GPU types that a zone does not have.
func checkOffers(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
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
				"%s wants %s, which %s does not offer: "+
					"choose another type, or a zone from `gcloud compute %s list --filter name=%[2]s`",
				f.block, offer.Name, offer.Zone, collection))
		}
	}
	return findings
}

// checkArchitectures finds the images that a machine type cannot boot, where the names alone did not show that.
func checkArchitectures(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
	for _, f := range fleetsOf(plan) {
		machineType, image := f.after.Text("machine_type"), f.after.Text("image")
		needed := cmp.Or(capacity.Offers[kinds.Offer{Zone: f.zone, Name: machineType}].Architecture,
			kinds.SeriesOf(machineType).Architecture)
		given := cmp.Or(kinds.ImageArchitecture(image), capacity.Architectures[image])
		if needed != "" && given != "" && needed != given {
			findings = append(findings, failure(schemas.MachineType,
				"%s wants %s, whose architecture is %s, and %s has %s: set image to one for %[3]s",
				f.block, machineType, needed, image, given))
		}
	}
	return findings
}
