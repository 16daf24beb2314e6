package checks

import (
	"slices"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// hookRisks judges each hook that a step runs as an object, against what that hook was at the last upgrade.
func hookRisks(c change) (risks []Risk) {
	var runs []string
	for _, hook := range kinds.HooksOf(c.Action, c.Before, c.After) {
		identity := kinds.Object{Manifest: hook}.Identity()
		object := &planner.Change{
			Address: c.Address, Block: c.Block, Kind: kinds.ObjectKind, Action: schemas.Create,
			After: schemas.Attrs{"manifest": hook},
		}
		earlier := slices.Concat(c.Before.Items("on_update"), c.Before.Items("on_create"))
		if i := slices.IndexFunc(earlier, func(old schemas.Map) bool {
			return kinds.Object{Manifest: old}.Identity() == identity
		}); i >= 0 {
			object.Action, object.Before = schemas.Update, schemas.Attrs{"manifest": earlier[i]}
		}
		for _, risk := range (change{Change: object}).risks() {
			risk.Text = "has the hook " + identity.Key() + ", which " + risk.Text
			risks = append(risks, risk)
		}
		if identity.Type() == kinds.JobType || identity.Type() == "Pod" {
			runs = append(runs, identity.Key())
		}
	}
	if len(runs) > 0 {
		risks = append(risks, Risk{"hook", Medium, c.Address, c.Block, "runs " + schemas.Some(runs)})
	}
	if c.Blocked != "" {
		risks = append(risks, Risk{"blocked", High, c.Address, c.Block, "will be refused: " + c.Blocked})
	}
	return risks
}
