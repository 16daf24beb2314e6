package planner_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

func pool(machineType string) []schemas.Resource {
	template := plantest.Resource("pool",
		kinds.InstanceTemplate{NamePrefix: "pool", Machine: kinds.Machine{MachineType: machineType}})
	return []schemas.Resource{
		template, plantest.Resource("pool", kinds.ManagedGroup{Name: "pool", Template: plantest.ID(template), Size: 2}),
	}
}

func TestANewTemplateIsMadeAndTakenUpBeforeTheOldOneGoes(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(pool("small")...)
	plan := w.Converge(pool("large")...)
	w.WantCalls("create gce_instance_template.pool", "update gce_instance_group_manager.pool",
		"delete gce_instance_template.pool")
	if reason := plan.Changes[0].Reason; reason != "machine_type cannot change in place" {
		t.Errorf("the reason is %q", reason)
	}
}

func TestAReplacedObjectThatCouldNotBeDeletedIsNotLost(t *testing.T) {
	for _, next := range []string{"large", "small", "huge"} {
		w := plantest.NewWorld(t)
		w.Converge(pool("small")...)
		w.Before = func(step schemas.Step) error {
			if step.Action == schemas.Delete {
				return errors.New("refused")
			}
			return nil
		}
		_, err := w.Run(w.Plan(pool("large")...), 1)
		plantest.WantError(t, err, "refused")
		w.Before = nil
		w.Converge(pool(next)...)
	}
}

func TestReplacingAnObjectReplacesWhatCannotExistWithoutIt(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC, plantest.Rule("a", "a", 1), plantest.Rule("gone", "gone", 1))
	plan := w.ConvergeWith(cluster.Options{Options: planner.Options{Replace: []string{"gce_network.main"}}},
		plantest.VPC,
		plantest.Rule("a", "a", 1))
	slices.Sort(w.Calls[:2])
	w.WantCalls("delete gce_firewall.a", "delete gce_firewall.gone", "delete gce_network.main",
		"create gce_network.main", "create gce_firewall.a")
	if change := plan.Changes[1]; change.Cause != planner.ByTriggers ||
		!strings.Contains(change.Reason, "gce_network.main") {
		t.Errorf("the rule is replaced for %q: %q", change.Cause, change.Reason)
	}
}

func TestAGroupTakesBackAMemberThatWasMadeAgain(t *testing.T) {
	w := plantest.NewWorld(t)
	member := plantest.Resource("m", kinds.Instance{Name: "m"})
	group := plantest.Resource("g", kinds.InstanceGroup{Name: "g", Instances: []string{plantest.ID(member)}})
	w.Converge(member, group)
	w.ConvergeWith(cluster.Options{Options: planner.Options{Replace: []string{"gce_instance.m"}}}, member, group)
	w.WantCalls("delete gce_instance.m", "create gce_instance.m", "update gce_instance_group.g")
}

func TestRenamingOrSwappingBlocksTouchesNoObject(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC, plantest.Rule("a", "x", 1), plantest.Rule("b", "y", 2))
	if plan := w.Converge(plantest.VPC, plantest.Rule("b", "x", 1), plantest.Rule("a", "y", 2)); plan.Empty() {
		t.Error("the moves are not in the plan")
	}
	w.WantCalls()
	w.Converge(plantest.VPC, plantest.Rule("a", "x", 1))
	w.WantCalls("delete gce_firewall.a")
	if w.Find("x") == (schemas.Object{}) {
		t.Error("the wrong rule was deleted")
	}
}

func TestAHandEditIsDriftAndIsUndone(t *testing.T) {
	w := plantest.NewWorld(t)
	spec := []schemas.Resource{plantest.VPC, plantest.Rule("a", "a", 1), plantest.Rule("b", "b", 1)}
	w.Converge(spec...)
	w.Edit("a", func(o *schemas.Observation) { o.Attrs["priority"] = schemas.Int(7) })
	delete(w.Objects, w.Find("b"))
	plan := w.Converge(spec...)
	if got := plantest.Actions(plan); len(plan.Drift) != 2 ||
		!slices.Equal(got, []string{"update gce_firewall.a", "create gce_firewall.b"}) {
		t.Errorf("drift %v, changes %v", plan.Drift, got)
	}
}

func TestAStrangersObjectIsNeitherAdoptedNorDeleted(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC, plantest.Rule("a", "a", 1))
	w.Edit("a", func(o *schemas.Observation) { o.Ours = false })
	_, err := w.TryPlan(cluster.Options{}, plantest.VPC, plantest.Rule("a", "a", 1))
	plantest.WantError(t, err, "gce_firewall.a", "did not make it")
	_, err = w.Run(w.Plan(plantest.VPC), 1)
	plantest.Must(t, err)
	w.WantCalls()
}

func TestWhatCannotBeReadIsNotTakenForDeleted(t *testing.T) {
	w := plantest.NewWorld(t)
	spec := []schemas.Resource{plantest.VPC, plantest.Rule("a", "a", 1), plantest.Rule("b", "b", 1)}
	w.Converge(spec...)
	w.Edit("b", func(o *schemas.Observation) { *o = schemas.Observation{Err: errors.New("403")} })
	for _, wanted := range [][]schemas.Resource{spec, spec[:2]} {
		_, err := w.TryPlan(cluster.Options{}, wanted...)
		plantest.WantError(t, err, "could not read gce_firewall.b: 403")
	}
	plan, err := w.TryPlan(cluster.Options{Options: planner.Options{Targets: []string{"block.a"}}}, plantest.VPC,
		plantest.Rule("a", "a", 2), spec[2])
	plantest.Must(t, err)
	if got := plantest.Actions(plan); !slices.Equal(got, []string{"update gce_firewall.a"}) {
		t.Errorf("the targeted plan is %v", got)
	}
}

func TestATargetedDestroyTakesItsUsersAlong(t *testing.T) {
	w := plantest.NewWorld(t)
	other := plantest.Resource("other", kinds.Network{Name: "other"})
	w.Converge(plantest.VPC, plantest.Rule("a", "a", 1), other)
	plan, err := w.TryPlan(cluster.Options{
		Options: planner.Options{Destroy: true, Targets: []string{"gce_network.main"}},
	})
	plantest.Must(t, err)
	_, err = w.Run(plan, 1)
	plantest.Must(t, err)
	w.WantCalls("delete gce_firewall.a", "delete gce_network.main")
	_, err = w.TryPlan(cluster.Options{Options: planner.Options{Targets: []string{"firewall.nope"}}}, other)
	plantest.WantError(t, err, "firewall.nope")
}

func TestAFixedAttributeIsRefused(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.Resource("main", kinds.ControlPlane{ServiceCIDR: "10.96.0.0/16"}))
	_, err := w.Run(w.Plan(plantest.Resource("main", kinds.ControlPlane{ServiceCIDR: "10.97.0.0/16"})), 1)
	plantest.WantError(t, err, "service_cidr cannot change")
	w.WantCalls()
}

func TestAnAutoscaledSizeIsLeftAloneWithinItsBounds(t *testing.T) {
	w := plantest.NewWorld(t)
	group := func(low int64) schemas.Resource {
		return plantest.Resource("g",
			kinds.ManagedGroup{Name: "g", Size: low, Autoscaled: true, MinSize: low, MaxSize: 10})
	}
	w.Converge(group(2))
	w.Edit("g", func(o *schemas.Observation) { o.Attrs["size"] = schemas.Int(7) })
	if plan := w.Plan(group(2)); !plan.Empty() || len(plan.Drift) > 0 {
		t.Errorf("changes %v, drift %v", plantest.Actions(plan), plan.Drift)
	}
	if size := w.Converge(group(8)).Changes[0].After["size"]; size != schemas.Int(8) {
		t.Errorf("raising the minimum gives the size %v", size)
	}
}

func TestObjectsInAClusterThatGoesAreForgotten(t *testing.T) {
	w := plantest.NewWorld(t)
	cluster := plantest.Resource("main", kinds.ControlPlane{})
	claim := plantest.Resource("claim",
		kinds.Object{Manifest: schemas.Map{"kind": schemas.String("PersistentVolumeClaim")}})
	claim.Within = cluster.Address
	w.Converge(cluster, claim)
	_, err := w.Run(w.Plan(), 1)
	plantest.Must(t, err)
	w.WantCalls("delete kubernetes_control_plane.main")
	if records := w.Store.Snapshot().Records; len(records) > 0 {
		t.Errorf("state still has %v", records)
	}
}

func TestAnUnknownValueHidesOnlyItself(t *testing.T) {
	w := plantest.NewWorld(t)
	address := plantest.Resource("a", kinds.Address{Name: "a"})
	machine := plantest.Resource("m", kinds.Instance{Name: "m", Machine: kinds.Machine{
		Metadata: map[string]string{
			"url":   "https://" + schemas.Ref{Address: address.Address, Attr: "address"}.Placeholder() + "/",
			"fixed": "yes",
		},
	}})
	planned := w.Converge(machine, address).Changes[1].After["metadata"].(schemas.Map)
	if planned["fixed"] != schemas.String("yes") ||
		!reflect.DeepEqual(planned["url"], schemas.Unknown{Known: []string{"https://", "/"}}) {
		t.Errorf("the plan has %v", planned)
	}
	if got := w.Objects[w.Find("m")].Attrs["metadata"].(schemas.Map)["url"]; got != schemas.String(
		"https://address1/") {
		t.Errorf("the machine got %v", got)
	}
}

func TestACycleIsPrinted(t *testing.T) {
	a, b := plantest.Rule("a", "a", 1), plantest.Rule("b", "b", 1)
	a.DependsOn, b.DependsOn = []schemas.Address{schemas.Group("block.b")}, []schemas.Address{a.Address}
	_, err := plantest.NewWorld(t).TryPlan(cluster.Options{}, plantest.VPC, a, b)
	plantest.WantError(t, err, "gce_firewall.a (block.a) -> gce_firewall.b (block.b) -> gce_firewall.a")
}

func TestLettingGoOfOneKeyKeepsAllOfItsObjects(t *testing.T) {
	w := plantest.NewWorld(t)
	var both []schemas.Resource
	for _, key := range []string{"a", "b"} {
		group := plantest.Resource("pool", kinds.ManagedGroup{Name: key})
		group.Address.Key, group.BlockKey = key+"/zone", key
		both = append(both, group)
	}
	w.Converge(both...)
	maker, err := cluster.New(&schemas.Desired{
		Project: "p", Guards: schemas.Guards{Forget: []string{`block.pool["a"]`}},
	}, w.Store.Snapshot().Records, nil, cluster.Options{})
	plantest.Must(t, err)
	plan, err := maker.Plan(nil)
	plantest.Must(t, err)
	want := []string{
		`forget gce_instance_group_manager.pool["a/zone"]`, `delete gce_instance_group_manager.pool["b/zone"]`,
	}
	if got := plantest.Actions(plan); !slices.Equal(got, want) {
		t.Errorf("the plan is %q", got)
	}
}

func TestATargetThatTakesAnAddressLosesNoRecord(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC, plantest.Rule("a", "x", 1))
	plan, err := w.TryPlan(cluster.Options{Options: planner.Options{Targets: []string{"block.a"}}}, plantest.VPC,
		plantest.Rule("a", "y", 1), plantest.Rule("b", "x", 1))
	plantest.Must(t, err)
	_, err = w.Run(plan, 1)
	plantest.Must(t, err)
	if records := w.Store.Snapshot().Records; len(records) != len(w.Objects) {
		t.Errorf("%d objects have the records %v", len(w.Objects), records)
	}
}

func TestReplacingAClaimLosesDataEvenWithoutARefresh(t *testing.T) {
	w := plantest.NewWorld(t)
	claim := func(class string) schemas.Resource {
		return plantest.Resource("c", kinds.Object{Manifest: schemas.Map{
			"apiVersion": schemas.String("v1"), "kind": schemas.String("PersistentVolumeClaim"),
			"metadata": schemas.Map{"name": schemas.String("c")},
			"spec":     schemas.Map{"storageClassName": schemas.String(class)},
		}})
	}
	w.Converge(claim("slow"))
	w.Edit("c", func(o *schemas.Observation) { o.Holds = "its data" })
	plan, err := w.TryPlan(cluster.Options{Options: planner.Options{NoRefresh: true}}, claim("fast"))
	plantest.Must(t, err)
	if change := plan.Changes[0]; change.Action != schemas.Replace || change.Loses != "its data" {
		t.Errorf("the plan would %s it, and lose %q", change.Action, change.Loses)
	}
}

func TestAnIgnoredKeyStaysBesideAnUnknownOne(t *testing.T) {
	w := plantest.NewWorld(t)
	machine := func(metadata map[string]string) schemas.Resource {
		r := plantest.Resource("m", kinds.Instance{Name: "m", Machine: kinds.Machine{Metadata: metadata}})
		r.Ignore = [][]string{{"metadata", "ssh-keys"}}
		return r
	}
	w.Converge(machine(map[string]string{"ssh-keys": "theirs"}))
	address := plantest.Resource("a", kinds.Address{Name: "a"})
	w.Converge(address,
		machine(map[string]string{"peer": schemas.Ref{Address: address.Address, Attr: "address"}.Placeholder()}))
	if got := w.Objects[w.Find("m")].Attrs["metadata"].(schemas.Map); got["ssh-keys"] != schemas.String("theirs") ||
		got["peer"] == nil {
		t.Errorf("the machine has %v", got)
	}
}

func TestAnIgnoredNameMayBeAStrangers(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC, plantest.Rule("a", "a", 1), plantest.Rule("b", "b", 1))
	w.Edit("b", func(o *schemas.Observation) { o.Ours = false })
	plantest.Must(t, w.Store.Write(nil, []schemas.RecordKey{{Address: plantest.Rule("b", "b", 1).Address}}))
	renamed := plantest.Rule("a", "b", 1)
	renamed.Ignore = [][]string{{"name"}}
	if plan := w.Plan(plantest.VPC, renamed); !plan.Empty() {
		t.Errorf("the plan is %q", plantest.Actions(plan))
	}
	delete(w.Objects, w.Find("a"))
	_, err := w.TryPlan(cluster.Options{}, plantest.VPC, renamed)
	plantest.WantError(t, err, "did not make it")
}

func TestAnImportNeverReplacesWhatABlockHas(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC, plantest.Rule("a", "a", 1))
	imported := plantest.Rule("a", "mistyped", 1)
	imported.Import = "mistyped"
	_, err := w.TryPlan(cluster.Options{}, plantest.VPC, imported)
	plantest.WantError(t, err, "already has projects/p/global/firewalls/a")
}

func TestOnlyTheDeletionOfASeededObjectIsDrift(t *testing.T) {
	w := plantest.NewWorld(t)
	seeded := plantest.Rule("a", "a", 1)
	seeded.Ignore, seeded.CreateOnly = [][]string{{"priority"}}, true
	w.Converge(plantest.VPC, seeded)
	w.Edit("a", func(o *schemas.Observation) { o.Attrs["priority"] = schemas.Int(7) })
	if drift := w.Plan(plantest.VPC, seeded).Drift; len(drift) != 0 {
		t.Errorf("an edit gives the drift %v", drift)
	}
	delete(w.Objects, w.Find("a"))
	if drift := w.Plan(plantest.VPC, seeded).Drift; len(drift) != 1 {
		t.Errorf("a deletion gives the drift %v", drift)
	}
}
