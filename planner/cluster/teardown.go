package cluster

import (
	"slices"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Leftovers are the Google objects that the cluster's own controllers made. They are deleted after the control-plane
// machines, whose controllers would make them again. Routes and disks are also deleted after the workers.
var (
	allLeftovers     = schemas.Group("leftovers")
	workersLeftovers = schemas.Group("leftovers/workers")
)

// DeletesControlPlane reports whether the plan ends the cluster, or finishes a plan that did. A cluster that loses only
// its machines, and keeps its network and etcd's data, can come back and will need its load balancers.
func (p *Planner) DeletesControlPlane() bool {
	var partGoes, networkGoes, dataStays bool
	for _, e := range p.Entries {
		leaving, core := e.IsRemoved() && !p.LeftToUser(e), e.Block() == ControlPlaneBlock
		switch {
		case isControlPlaneMachine(e) && !leaving:
			return false
		case leaving && (e.Kind == kinds.NetworkKind || e.Kind == kinds.SubnetworkKind):
			// If deleting the network failed before, an object that a controller made after that plan may be using it.
			networkGoes, partGoes = true, partGoes || e.Record.Pending != nil
		case e.Kind == kinds.BackupsKind, e.Kind == kinds.SecretKind, e.Kind.Provider == kinds.PKI:
			// These may outlive the cluster.
		case core && leaving:
			partGoes = true
		case core && e.Kind == kinds.DiskKind:
			dataStays = true
		}
	}
	return partGoes && (networkGoes || !dataStays)
}

// SetLeftovers sets the leftovers that the plan deletes, and forgets any others in state. Call it before Queries.
// New ones are recorded before any step runs: they are recognised by the cluster's machines, network and service
// account, which the steps delete.
func (p *Planner) SetLeftovers(leftovers []schemas.Record) {
	known := map[schemas.Address]*planner.Entry{}
	for _, e := range p.Entries {
		switch {
		case e.Kind == kinds.LeftoverKind:
			e.Forget, known[e.Address()] = true, e
		case len(leftovers) == 0, e.Resource != nil:
		case isControlPlaneMachine(e):
			e.Record.DependsOn = withGroup(e.Record.DependsOn, allLeftovers)
		case e.Kind == kinds.ManagedGroupKind:
			e.Record.DependsOn = withGroup(e.Record.DependsOn, workersLeftovers)
		}
	}
	for _, record := range leftovers {
		e := known[record.Address]
		switch {
		case e == nil:
			p.Entries = append(p.Entries,
				&planner.Entry{Kind: kinds.LeftoverKind, Record: &record, Selected: true, Found: true})
		case e.Record.Attrs.Text("uid") != record.Attrs.Text("uid"):
			e.Record, e.Forget, e.Selected, e.Found = &record, false, true, true
		default:
			e.Forget, e.Selected = false, true
		}
	}
}

func withGroup(needs []schemas.Address, group schemas.Address) []schemas.Address {
	if slices.Contains(needs, group) {
		return needs
	}
	return append(slices.Clip(needs), group)
}
