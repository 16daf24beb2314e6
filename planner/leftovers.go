package planner

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// ControlPlaneBlock is the block whose machines run the cluster's controllers.
const ControlPlaneBlock = "control_plane"

// Leftovers holds all that the cluster's controllers made, and goes after the machines that could make it again.
// WorkersLeftovers is the part of it that waits for the workers too.
var (
	Leftovers        = schemas.Group("leftovers")
	WorkersLeftovers = schemas.Group("leftovers/workers")
)

func (e *entry) block() string {
	if e.resource != nil {
		return e.resource.Block
	}
	return e.record.Block
}

func (e *entry) member() bool { return e.kind == kinds.InstanceKind && e.block() == ControlPlaneBlock }

// Dismantles reports whether the plan ends the cluster, or goes on from such a plan. A cluster that loses only its
// machines, and keeps its network and etcd's data, can come back and will want its balancers.
func (p *Planner) Dismantles() bool {
	var partGoes, groundGoes, dataStays bool
	for _, e := range p.entries {
		leaving, core := e.selected && e.resource == nil && !p.released(e), e.block() == ControlPlaneBlock
		switch {
		case e.member() && !leaving:
			return false
		case leaving && (e.kind == kinds.NetworkKind || e.kind == kinds.SubnetworkKind):
			// A controller's last object may have come too late for the first plan, and so have held the network.
			groundGoes, partGoes = true, partGoes || e.record.Pending != nil
		case e.kind == kinds.BackupsKind, e.kind == kinds.SecretKind, e.kind.Provider == kinds.PKI: // which may outlive the cluster
		case core && leaving:
			partGoes = true
		case core && e.kind == kinds.DiskKind:
			dataStays = true
		}
	}
	return partGoes && (groundGoes || !dataStays)
}

// Sweep sets the leftovers that the plan deletes. Call it before Queries. The new ones reach state before any step
// runs, since the steps delete what proves them ours. Recorded ones that are not given are forgotten.
func (p *Planner) Sweep(leftovers []schemas.Record) {
	known := map[schemas.Address]*entry{}
	for _, e := range p.entries {
		switch {
		case e.kind == kinds.LeftoverKind:
			e.spared, known[e.address()] = true, e
		case len(leftovers) == 0, e.resource != nil:
		case e.member():
			e.record.DependsOn = withGroup(e.record.DependsOn, Leftovers)
		case e.kind == kinds.ManagedGroupKind:
			e.record.DependsOn = withGroup(e.record.DependsOn, WorkersLeftovers)
		}
	}
	for _, record := range leftovers {
		e := known[record.Address]
		switch {
		case e == nil:
			p.entries = append(p.entries, &entry{kind: kinds.LeftoverKind, record: &record, selected: true, found: true})
		case e.record.Attrs.Text("uid") != record.Attrs.Text("uid"):
			e.record, e.spared, e.selected, e.found = &record, false, true, true
		default:
			e.spared, e.selected = false, true
		}
	}
}

func withGroup(needs []schemas.Address, group schemas.Address) []schemas.Address {
	if slices.Contains(needs, group) {
		return needs
	}
	return append(slices.Clip(needs), group)
}
