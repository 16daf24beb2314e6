package nodes

import (
	"path"
	"testing"

	"github.com/slipway-dev/slipway/schemas/node"
)

func TestTheSerialConsoleStandsInForASilentAgent(t *testing.T) {
	for report, why := range map[string]string{"ready": "its agent does not answer", "": "its agent has not reported"} {
		run(t, why, func(c *cluster) {
			c.addControlPlane(1)
			id := c.recorded.Machines[0]
			c.instances[path.Base(id)].report = report
			text, instead, err := c.MachineLog(c.Context(), id, node.BootUnit, 10)
			wantErr(c, err, "")
			wantEqual(c, "the log", text+instead, "last words of cp-0\n"+why)
		})
	}
}
