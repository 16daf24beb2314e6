package cluster_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

const (
	global  = "projects/p/global/"
	region  = "projects/p/regions/r/"
	zone    = "projects/p/zones/r-a/"
	network = global + "networks/vpc"
	worker  = zone + "instances/worker"
	foreign = zone + "instances/foreign"
	service = `{"kubernetes.io/service-name": "shop/web"}`
)

func sweep() *cluster.Sweep {
	record := func(name, id string, config schemas.Config) schemas.Record {
		return schemas.Record{
			Address: schemas.Address{Type: kinds.Of(config).Type, Name: name}, ID: id, Attrs: schemas.Encode(config),
			Place: schemas.Place{Block: cluster.ControlPlaneBlock},
		}
	}
	return cluster.NewSweep("demo", "demo--worker", []schemas.Record{
		record("main", network, kinds.Network{}),
		record("main", region+"subnetworks/s", kinds.Subnetwork{Region: "r"}),
		record("control_plane", "account", kinds.ServiceAccount{UID: "42"}),
		record("cluster.to_workers", global+"firewalls/w", kinds.Firewall{SourceRanges: []string{"10.0.0.0/14"}}),
	})
}

func TestWhatTheControllersMade(t *testing.T) {
	type seen = kinds.SeenObject
	ids := func(ids ...string) []string { return ids }
	firewall := func(name, tag string) []kinds.Firewall {
		return []kinds.Firewall{{Name: name, Network: network, Description: service, TargetTags: []string{tag}}}
	}
	route := func(name, destination, hop string) []kinds.SeenRoute {
		return []kinds.SeenRoute{{Name: name, Description: "k8s-node-route", Destination: destination, NextHop: hop}}
	}
	volume := func(owner string, users ...string) []seen {
		labels := map[string]string{kinds.VolumeClusterLabel: "demo", kinds.VolumeOwnerLabel: owner}
		return []seen{{ID: zone + "disks/pvc", Labels: labels, Users: users}}
	}
	routeName := "demo-" + strings.Repeat("0", 36)
	for name, c := range map[string]struct {
		remains     kinds.Remains
		keepVolumes bool
		deleted     []string
		kept        int
	}{
		"an external balancer": {remains: kinds.Remains{Objects: []seen{
			{
				ID: region + "targetPools/a1", Description: service, Behind: ids(worker),
				Checks: ids(global + "httpHealthChecks/k8s-1"),
			},
			{ID: region + "forwardingRules/a1", Description: service, Behind: ids(region + "targetPools/a1")},
			{ID: region + "addresses/a1", Description: service, Users: ids(region + "forwardingRules/a1")},
			{ID: region + "addresses/reserved", Users: ids(region + "forwardingRules/a1")},
			{ID: global + "httpHealthChecks/k8s-1"},
		}}, deleted: ids("http_health_check", "address", "forwarding_rule", "target_pool")},
		"an internal balancer": {remains: kinds.Remains{Objects: []seen{
			{ID: zone + "instanceGroups/k8s-ig--1", Behind: ids(worker)},
			{ID: region + "backendServices/a1", Description: service, Behind: ids(zone + "instanceGroups/k8s-ig--1")},
		}}, deleted: ids("backend_service", "instance_group")},
		"a balancer that also serves others": {remains: kinds.Remains{Objects: []seen{
			{ID: region + "targetPools/a1", Description: service, Behind: ids(worker, foreign)},
		}}, kept: 1},
		"an empty pool that our rule names": {remains: kinds.Remains{
			Rules:   firewall("k8s-fw-a1", "demo--worker"),
			Objects: []seen{{ID: region + "targetPools/a1", Description: service}},
		}, deleted: ids("firewall", "target_pool")},
		"another cluster's rule and pool": {remains: kinds.Remains{
			Rules:   firewall("k8s-fw-a1", "other--worker"),
			Objects: []seen{{ID: region + "targetPools/a1", Description: service}},
		}},
		"a route to a node": {
			remains: kinds.Remains{Routes: route("r", "10.0.1.0/24", worker)}, deleted: ids("route"),
		},
		"a route to a deleted node": {
			remains: kinds.Remains{Routes: route(routeName, "10.0.1.0/24", zone+"instances/gone")},
			deleted: ids("route"),
		},
		"a route of other pods": {
			remains: kinds.Remains{Routes: route(routeName, "10.8.1.0/24", zone+"instances/gone")},
		},
		"a route to another machine": {remains: kinds.Remains{Routes: route(routeName, "10.0.1.0/24", foreign)}},
		"a volume":                   {remains: kinds.Remains{Objects: volume("42")}, deleted: ids("volume")},
		"a volume without the flag":  {remains: kinds.Remains{Objects: volume("42")}, keepVolumes: true, kept: 1},
		"a volume that others use":   {remains: kinds.Remains{Objects: volume("42", foreign)}, kept: 1},
		"a namesake's volume":        {remains: kinds.Remains{Objects: volume("41")}, kept: 1},
	} {
		t.Run(name, func(t *testing.T) {
			c.remains.Machines = map[string]string{worker: network, foreign: network}
			c.remains.Workers = map[string]bool{worker: true}
			leftovers, notes := sweep().Find(c.remains, !c.keepVolumes)
			var deleted []string
			for _, record := range leftovers {
				deleted = append(deleted, record.Address.Name)
			}
			plantest.Want(t, deleted, c.deleted)
			plantest.Want(t, len(notes), c.kept)
		})
	}
}

func TestLeftoversAreRecordedAndThenDeletedAfterTheMachines(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(etcd("a")...)
	leftovers, _ := sweep().Find(kinds.Remains{
		Workers: map[string]bool{worker: true},
		Objects: []kinds.SeenObject{{ID: region + "targetPools/a1", Description: service, Behind: []string{worker}}},
	}, false)
	maker, err := w.Planner(cluster.Options{Options: planner.Options{Destroy: true}})
	plantest.Must(t, err)
	maker.SetLeftovers(leftovers)
	plan, err := maker.Plan(w.Answer(maker.Queries()))
	plantest.Must(t, err)
	w.Before = func(step schemas.Step) error {
		if _, recorded := w.Store.Get(leftovers[0].Key()); !recorded && step.Address.Type == kinds.InstanceKind.Type {
			return errors.New("the leftover is not in state")
		}
		return nil
	}
	_, err = w.Run(plan, 1)
	plantest.Must(t, err)
	if slices.Index(w.Calls, `delete gce_leftover.target_pool["r/a1"]`) < slices.Index(w.Calls,
		"delete gce_instance.m0") {
		t.Errorf("the order is %q", w.Calls)
	}
}
