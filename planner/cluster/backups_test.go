package cluster_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

func TestAKeyAndItsSecretAreOneLoss(t *testing.T) {
	w := plantest.NewWorld(t)
	secret := plantest.Resource("ca", kinds.Secret{Name: "ca"})
	key := plantest.Resource("ca", kinds.KeyPair{Stored: kinds.Stored{Secret: plantest.ID(secret)}})
	secret.Holds, key.Holds = "the CA", "the CA"
	w.Converge(secret, key)
	alone, err := w.TryPlan(cluster.Options{
		Options: planner.Options{Targets: []string{"gce_secret.ca"}, Replace: []string{"gce_secret.ca"}},
	}, secret, key)
	plantest.Must(t, err)
	for _, plan := range []*planner.Plan{w.Plan(), alone} {
		if losses := slices.DeleteFunc(plan.Changes,
			func(c *planner.Change) bool { return c.Loses == "" }); len(losses) != 1 {
			t.Errorf("%d changes lose the CA", len(losses))
		}
	}
}

func TestADestroyKeepsSnapshotsAndTheirKeys(t *testing.T) {
	w := plantest.NewWorld(t)
	needed, other := plantest.Resource("ca", kinds.Secret{Name: "ca"}), plantest.Resource("other",
		kinds.Secret{Name: "other"})
	backups := plantest.Resource("b", kinds.Backups{Bucket: "bucket", Prefix: "etcd"})
	w.Converge(needed, other, backups,
		plantest.Resource("ca", kinds.KeyPair{Stored: kinds.Stored{Secret: plantest.ID(needed)}}))
	w.Edit("etcd", func(o *schemas.Observation) {
		o.Holds, o.Needs = "the snapshots", []string{"projects/p/secrets/ca/versions/1"}
	})
	plan := w.Plan()
	plantest.Want(t, plantest.Actions(plan), []string{"delete gce_secret.other"})
	plantest.Want(t, len(plan.Notes), 2)

	plan, err := w.TryPlan(cluster.Options{DeleteBackups: true})
	plantest.Must(t, err)
	plantest.Want(t, plan.Count(schemas.Delete), 4)

	founding := plantest.Change(t, w.Plan(controlPlane, backups), controlPlane)
	plantest.Want(t, strings.HasPrefix(founding.Loses, "the snapshots"), true)
}
