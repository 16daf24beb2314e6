package cluster

import (
	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// revokeLast has an addon keep its old grants until the new ones exist and its pods have been rolled. Addons may share
// an account, so it waits for each one that gets a grant.
func revokeLast(changes []*planner.Change) {
	var revoked []*planner.Change
	var first []schemas.Address
	for _, c := range changes {
		isAddon := schemas.BlockType(c.Block) == "addon"
		if c.Kind != kinds.GrantKind || !isAddon && c.Block != ControlPlaneBlock || c.Action == schemas.NoOp {
			continue
		}
		if c.Resource != nil && isAddon {
			first = append(first, schemas.Group(c.Block))
		} else if c.Resource != nil {
			first = append(first, c.Address)
		}
		if c.Deletes() {
			revoked = append(revoked, c)
		}
	}
	for _, c := range revoked {
		c.DeleteAfter = first
	}
}
