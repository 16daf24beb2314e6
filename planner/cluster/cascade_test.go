package cluster_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/test/plantest"
)

func TestWhatADeletionTakesWithIt(t *testing.T) {
	namespace, inside := plantest.Object("v1", "Namespace", "", "ns"), plantest.Object("v1", "ConfigMap",
		"ns", "inside")
	casualty := func(c schemas.Casualty) schemas.Cascade { return schemas.Cascade{Casualties: []schemas.Casualty{c}} }
	for name, c := range map[string]struct {
		stays          []schemas.Resource
		cascade        schemas.Cascade
		loses, blocked string
	}{
		"a controller's pod": {cascade: casualty(schemas.Casualty{ID: "Pod/ns/p", Origin: schemas.Derived})},
		"someone's object": {
			cascade: casualty(schemas.Casualty{ID: "Pod/ns/p", Origin: schemas.Foreign}), loses: "Pod/ns/p",
		},
		"data": {
			cascade: casualty(schemas.Casualty{ID: "PersistentVolumeClaim/ns/c", Origin: schemas.Derived, Data: true}),
			loses:   "PersistentVolumeClaim/ns/c",
		},
		"unread": {
			cascade: schemas.Cascade{Unread: "403"}, loses: "whatever goes with it, which could not be read (403)",
		},
		"let go": {
			cascade: casualty(schemas.Casualty{ID: "Pod/ns/p", Origin: schemas.Managed}), blocked: "let go earlier",
		},
		"still declared": {
			stays: []schemas.Resource{inside}, blocked: "ConfigMap/ns/inside (still declared in block.inside)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := plantest.NewWorld(t)
			w.Converge(append(c.stays, namespace)...)
			maker, err := w.Planner(cluster.Options{}, c.stays...)
			plantest.Must(t, err)
			plan, err := maker.Plan(w.Answer(maker.Queries()))
			plantest.Must(t, err)
			plantest.Want(t, len(cluster.Doomed(plan)), 1)
			maker.AddCascades(plan, []schemas.Cascade{c.cascade})
			change := plantest.Change(t, plan, namespace)
			plantest.Want(t, change.Loses, c.loses)
			if !strings.Contains(change.Blocked, c.blocked) || (c.blocked == "") != (change.Blocked == "") {
				t.Errorf("it is blocked for %q", change.Blocked)
			}
		})
	}
}
