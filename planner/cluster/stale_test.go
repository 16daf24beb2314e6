package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

var owner = schemas.Owner{Cluster: "demo", UID: "1"}

func TestAMarkedObjectThatStateLacks(t *testing.T) {
	marked := func(name string, owner schemas.Owner) kinds.Marked {
		return kinds.Marked{
			Object: schemas.Object{Type: "gce_firewall", ID: "projects/p/global/firewalls/" + name}, Owner: owner,
		}
	}
	for name, c := range map[string]struct {
		marked          kinds.Marked
		complete, stale bool
		letGo           int
	}{
		"is recorded":                     {marked: marked("a", owner), complete: true},
		"is in the spec":                  {marked: marked("new", owner), stale: true},
		"is in neither":                   {marked: marked("x", owner), complete: true, stale: true},
		"was let go by an earlier format": {marked: marked("x", owner), letGo: 1},
		"is a namesake's": {
			marked: marked("x", schemas.Owner{Cluster: "demo", UID: "2"}), complete: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := plantest.NewWorld(t)
			network := plantest.In(cluster.NetworkBlock, plantest.VPC)
			w.Converge(network, plantest.Rule("a", "a", 1))
			maker, err := w.Planner(cluster.Options{}, network, plantest.Rule("a", "a", 1),
				plantest.Rule("new", "new", 1))
			plantest.Must(t, err)
			live := cluster.Live{Owner: owner, LetGoListed: c.complete}
			live.Marked = []kinds.Marked{marked("a", owner), c.marked}
			letGo, err := maker.CheckState(live)
			plantest.Want(t, errors.Is(err, cluster.ErrStale), c.stale)
			if plantest.Want(t, len(letGo), c.letGo); len(letGo) > 0 {
				plantest.Want(t, letGo[0].DependsOn, []schemas.Address{plantest.VPC.Address})
			}
		})
	}
}

func TestAKeyThatIsNewerThanState(t *testing.T) {
	const secretID = "projects/p/secrets/ca"
	version := func(n int) string { return fmt.Sprint(secretID, "/versions/", n) }
	for name, c := range map[string]struct {
		recorded, used, newest int
		stale, adopted         bool
	}{
		"there is none":          {recorded: 1, used: 1, newest: 1},
		"no machine uses it":     {recorded: 1, used: 1, newest: 2},
		"a machine uses it":      {recorded: 1, used: 2, newest: 2, stale: true},
		"an interrupted apply's": {newest: 1, adopted: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := plantest.NewWorld(t)
			secret := plantest.Resource("ca", kinds.Secret{Name: "ca"})
			key := plantest.Resource("ca", kinds.KeyPair{Stored: kinds.Stored{Secret: plantest.ID(secret)}})
			key.Holds = "the CA"
			machine := plantest.In(cluster.ControlPlaneBlock, plantest.Resource("m", kinds.Instance{Name: "m"}))
			w.Converge(secret, machine)
			if c.recorded > 0 {
				attrs := schemas.Encode(kinds.KeyPair{
					Stored: kinds.Stored{Secret: secretID, Version: version(c.recorded)},
				})
				plantest.Must(t,
					w.Store.Write([]schemas.Record{{Address: key.Address, ID: secretID, Attrs: attrs}}, nil))
			}
			w.Edit("m", func(o *schemas.Observation) {
				o.Attrs["metadata"] = schemas.Map{"kube-env": schemas.String(version(c.used))}
			})
			maker, err := w.Planner(cluster.Options{Options: planner.Options{NoRefresh: true}}, secret, key, machine)
			plantest.Must(t, err)
			plantest.Want(t, maker.KeySecrets(), []string{secretID})
			live := cluster.Live{Machines: w.Answer(maker.MachineQueries())}
			live.Newest = map[string]string{secretID: version(c.newest)}
			_, err = maker.CheckState(live)
			plantest.Want(t, errors.Is(err, cluster.ErrStale), c.stale)
			plan, err := maker.Plan(nil)
			plantest.Must(t, err)
			change := plantest.Change(t, plan, key)
			plantest.Want(t,
				change.Action == schemas.Create && change.After.Text("version") == version(c.newest), c.adopted)
		})
	}
}

func TestRecoveryFindsEachObjectThroughThoseThatReferToIt(t *testing.T) {
	w := plantest.NewWorld(t)
	template := plantest.Resource("w", kinds.InstanceTemplate{NamePrefix: "w"})
	spec := []schemas.Resource{
		plantest.VPC, plantest.Rule("a", "a", 1), template,
		plantest.Resource("w", kinds.ManagedGroup{Name: "w", Template: plantest.ID(template)}),
	}
	w.Converge(spec...)
	missing := plantest.Rule("b", "b", 1)
	recovery, err := cluster.NewRecovery(&schemas.Desired{
		Project: "p", Resources: append(spec, missing),
		Outputs: []schemas.Output{{Name: "uid", Value: schemas.Ref{Address: plantest.VPC.Address, Attr: "uid"}}},
	}, nil, nil)
	plantest.Must(t, err)
	for {
		queries, err := recovery.Queries()
		if plantest.Must(t, err); len(queries) == 0 {
			break
		}
		plantest.Must(t, recovery.Learn(w.Answer(queries)))
	}
	records, outputs, notFound, err := recovery.Result()
	plantest.Must(t, err)
	slices.SortFunc(records, func(a, b schemas.Record) int { return a.Address.Compare(b.Address) })
	plantest.Want(t, records, w.Store.Snapshot().Records)
	plantest.Want(t, notFound, []schemas.Address{missing.Address})
	plantest.Want(t, outputs["uid"], w.Objects[w.Find("vpc")].Attrs["uid"])
}
