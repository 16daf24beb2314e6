package cluster_test

import (
	"errors"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

func TestAnAddonKeepsItsOldGrantUntilItsPodsHaveRolled(t *testing.T) {
	grant := func(block, role string) schemas.Resource {
		return plantest.In(block, plantest.Resource(role, kinds.Grant{Role: role, Principal: "user:a"}))
	}
	pods := func(version int64) schemas.Resource {
		return plantest.In("addon.b", plantest.Rule("pods", "pods", version))
	}
	w := plantest.NewWorld(t)
	w.Converge(controlPlane, plantest.VPC, grant("addon.a", "old"), pods(1))
	next := []schemas.Resource{controlPlane, plantest.VPC, grant("addon.b", "new"), pods(2)}

	w.Before = func(step schemas.Step) error {
		switch step.Action {
		case schemas.Delete:
			t.Error("the grant goes although the pods have not rolled")
		case schemas.Update:
			return errors.New("not ready")
		}
		return nil
	}
	_, err := w.Run(w.Plan(next...), 1)
	plantest.WantError(t, err, "not ready")
	w.Before = nil
	w.Converge(next...)
}
