package apply_test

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
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func pool(machineType string) []schemas.Resource {
	template := resource("pool",
		kinds.InstanceTemplate{NamePrefix: "pool", Machine: kinds.Machine{MachineType: machineType}})
	return []schemas.Resource{
		template, resource("pool", kinds.ManagedGroup{Name: "pool", Template: id(template), Size: 2}),
	}
}

func TestANewTemplateIsMadeAndTakenUpBeforeTheOldOneGoes(t *testing.T) {
	w := newWorld(t)
	w.apply(pool("small")...)
	plan := w.apply(pool("large")...)
	w.wantCalls("create gce_instance_template.pool", "update gce_instance_group_manager.pool",
		"delete gce_instance_template.pool")
	if reason := plan.Changes[0].Reason; reason != "machine_type cannot change in place" {
		t.Errorf("the reason is %q", reason)
	}
}

func TestAReplacedObjectThatCouldNotBeDeletedIsNotLost(t *testing.T) {
	for _, next := range []string{"large", "small", "huge"} {
		w := newWorld(t)
		w.apply(pool("small")...)
		w.before = func(step schemas.Step) error {
			if step.Action == schemas.Delete {
				return errors.New("refused")
			}
			return nil
		}
		_, err := w.run(w.plan(pool("large")...), 1)
		wantError(t, err, "refused")
		w.before = nil
		w.apply(pool(next)...)
	}
}

func TestReplacingAnObjectReplacesWhatCannotExistWithoutIt(t *testing.T) {
	w := newWorld(t)
	w.apply(vpc, rule("a", "a", 1), rule("gone", "gone", 1))
	plan := w.converge(cluster.Options{Options: planner.Options{Replace: []string{"gce_network.main"}}}, vpc,
		rule("a", "a", 1))
	slices.Sort(w.calls[:2])
	w.wantCalls("delete gce_firewall.a", "delete gce_firewall.gone", "delete gce_network.main",
		"create gce_network.main", "create gce_firewall.a")
	if change := plan.Changes[1]; change.Cause != planner.ByTriggers ||
		!strings.Contains(change.Reason, "gce_network.main") {
		t.Errorf("the rule is replaced for %q: %q", change.Cause, change.Reason)
	}
}

func TestAGroupTakesBackAMemberThatWasMadeAgain(t *testing.T) {
	w := newWorld(t)
	member := resource("m", kinds.Instance{Name: "m"})
	group := resource("g", kinds.InstanceGroup{Name: "g", Instances: []string{id(member)}})
	w.apply(member, group)
	w.converge(cluster.Options{Options: planner.Options{Replace: []string{"gce_instance.m"}}}, member, group)
	w.wantCalls("delete gce_instance.m", "create gce_instance.m", "update gce_instance_group.g")
}

func TestRenamingOrSwappingBlocksTouchesNoObject(t *testing.T) {
	w := newWorld(t)
	w.apply(vpc, rule("a", "x", 1), rule("b", "y", 2))
	if plan := w.apply(vpc, rule("b", "x", 1), rule("a", "y", 2)); plan.Empty() {
		t.Error("the moves are not in the plan")
	}
	w.wantCalls()
	w.apply(vpc, rule("a", "x", 1))
	w.wantCalls("delete gce_firewall.a")
	if w.find("x") == (schemas.Object{}) {
		t.Error("the wrong rule was deleted")
	}
}

func TestAHandEditIsDriftAndIsUndone(t *testing.T) {
	w := newWorld(t)
	spec := []schemas.Resource{vpc, rule("a", "a", 1), rule("b", "b", 1)}
	w.apply(spec...)
	w.edit("a", func(o *schemas.Observation) { o.Attrs["priority"] = schemas.Int(7) })
	delete(w.objects, w.find("b"))
	plan := w.apply(spec...)
	if got := actions(plan); len(plan.Drift) != 2 ||
		!slices.Equal(got, []string{"update gce_firewall.a", "create gce_firewall.b"}) {
		t.Errorf("drift %v, changes %v", plan.Drift, got)
	}
}

func TestAStrangersObjectIsNeitherAdoptedNorDeleted(t *testing.T) {
	w := newWorld(t)
	w.apply(vpc, rule("a", "a", 1))
	w.edit("a", func(o *schemas.Observation) { o.Ours = false })
	_, err := w.tryPlan(cluster.Options{}, vpc, rule("a", "a", 1))
	wantError(t, err, "gce_firewall.a", "did not make it")
	_, err = w.run(w.plan(vpc), 1)
	must(t, err)
	w.wantCalls()
}

func TestWhatCannotBeReadIsNotTakenForDeleted(t *testing.T) {
	w := newWorld(t)
	spec := []schemas.Resource{vpc, rule("a", "a", 1), rule("b", "b", 1)}
	w.apply(spec...)
	w.edit("b", func(o *schemas.Observation) { *o = schemas.Observation{Err: errors.New("403")} })
	for _, wanted := range [][]schemas.Resource{spec, spec[:2]} {
		_, err := w.tryPlan(cluster.Options{}, wanted...)
		wantError(t, err, "could not read gce_firewall.b: 403")
	}
	plan, err := w.tryPlan(cluster.Options{Options: planner.Options{Targets: []string{"block.a"}}}, vpc,
		rule("a", "a", 2), spec[2])
	must(t, err)
	if got := actions(plan); !slices.Equal(got, []string{"update gce_firewall.a"}) {
		t.Errorf("the targeted plan is %v", got)
	}
}

func TestATargetedDestroyTakesItsUsersAlong(t *testing.T) {
	w := newWorld(t)
	other := resource("other", kinds.Network{Name: "other"})
	w.apply(vpc, rule("a", "a", 1), other)
	plan, err := w.tryPlan(cluster.Options{
		Options: planner.Options{Destroy: true, Targets: []string{"gce_network.main"}},
	})
	must(t, err)
	_, err = w.run(plan, 1)
	must(t, err)
	w.wantCalls("delete gce_firewall.a", "delete gce_network.main")
	_, err = w.tryPlan(cluster.Options{Options: planner.Options{Targets: []string{"firewall.nope"}}}, other)
	wantError(t, err, "firewall.nope")
}

func TestAMemberRestartsForNewMetadataButNotForNewPeers(t *testing.T) {
	w := newWorld(t)
	member := func(image, kubeEnv string) []schemas.Resource {
		r := resource("m", kinds.Instance{
			Name: "m", Machine: kinds.Machine{Image: image, Metadata: map[string]string{"kube-env": kubeEnv}},
		})
		r.Block = cluster.ControlPlaneBlock
		return []schemas.Resource{r, resource("main", kinds.ControlPlane{Machines: []string{id(r)}})}
	}
	w.apply(member("old", "A: '1'\nETCD_PEERS: 'a'\n")...)
	if change := w.apply(member("old", "A: '1'\nETCD_PEERS: 'a b c'\n")...).Changes[0]; change.Restarts ||
		change.OneAtATime {
		t.Error("it restarts for its peers")
	}
	if change := w.apply(member("old", "A: '2'\n")...).Changes[0]; !change.Restarts || !change.OneAtATime {
		t.Error("it does not restart")
	}
	w.wantCalls("update gce_instance.m", "update kubernetes_control_plane.main")
	w.apply(member("new", "A: '2'\n")...)
	w.wantCalls("replace gce_instance.m", "update kubernetes_control_plane.main")
}

func TestAFixedAttributeIsRefused(t *testing.T) {
	w := newWorld(t)
	w.apply(resource("main", kinds.ControlPlane{ServiceCIDR: "10.96.0.0/16"}))
	_, err := w.run(w.plan(resource("main", kinds.ControlPlane{ServiceCIDR: "10.97.0.0/16"})), 1)
	wantError(t, err, "service_cidr cannot change")
	w.wantCalls()
}

func TestAnAutoscaledSizeIsLeftAloneWithinItsBounds(t *testing.T) {
	w := newWorld(t)
	group := func(low int64) schemas.Resource {
		return resource("g", kinds.ManagedGroup{Name: "g", Size: low, Autoscaled: true, MinSize: low, MaxSize: 10})
	}
	w.apply(group(2))
	w.edit("g", func(o *schemas.Observation) { o.Attrs["size"] = schemas.Int(7) })
	if plan := w.plan(group(2)); !plan.Empty() || len(plan.Drift) > 0 {
		t.Errorf("changes %v, drift %v", actions(plan), plan.Drift)
	}
	if size := w.apply(group(8)).Changes[0].After["size"]; size != schemas.Int(8) {
		t.Errorf("raising the minimum gives the size %v", size)
	}
}

func TestObjectsInAClusterThatGoesAreForgotten(t *testing.T) {
	w := newWorld(t)
	cluster := resource("main", kinds.ControlPlane{})
	claim := resource("claim", kinds.Object{Manifest: schemas.Map{"kind": schemas.String("PersistentVolumeClaim")}})
	claim.Within = cluster.Address
	w.apply(cluster, claim)
	_, err := w.run(w.plan(), 1)
	must(t, err)
	w.wantCalls("delete kubernetes_control_plane.main")
	if records := w.store.Snapshot().Records; len(records) > 0 {
		t.Errorf("state still has %v", records)
	}
}

func TestAnUnknownValueHidesOnlyItself(t *testing.T) {
	w := newWorld(t)
	address := resource("a", kinds.Address{Name: "a"})
	machine := resource("m", kinds.Instance{Name: "m", Machine: kinds.Machine{
		Metadata: map[string]string{
			"url":   "https://" + schemas.Ref{Address: address.Address, Attr: "address"}.Placeholder() + "/",
			"fixed": "yes",
		},
	}})
	planned := w.apply(machine, address).Changes[1].After["metadata"].(schemas.Map)
	if planned["fixed"] != schemas.String("yes") ||
		!reflect.DeepEqual(planned["url"], schemas.Unknown{Known: []string{"https://", "/"}}) {
		t.Errorf("the plan has %v", planned)
	}
	if got := w.objects[w.find("m")].Attrs["metadata"].(schemas.Map)["url"]; got != schemas.String(
		"https://address1/") {
		t.Errorf("the machine got %v", got)
	}
}

func TestACycleIsPrinted(t *testing.T) {
	a, b := rule("a", "a", 1), rule("b", "b", 1)
	a.DependsOn, b.DependsOn = []schemas.Address{schemas.Group("block.b")}, []schemas.Address{a.Address}
	_, err := newWorld(t).tryPlan(cluster.Options{}, vpc, a, b)
	wantError(t, err, "gce_firewall.a (block.a) -> gce_firewall.b (block.b) -> gce_firewall.a")
}

func TestLettingGoOfOneKeyKeepsAllOfItsObjects(t *testing.T) {
	w := newWorld(t)
	var both []schemas.Resource
	for _, key := range []string{"a", "b"} {
		group := resource("pool", kinds.ManagedGroup{Name: key})
		group.Address.Key, group.BlockKey = key+"/zone", key
		both = append(both, group)
	}
	w.apply(both...)
	maker, err := cluster.New(&schemas.Desired{
		Project: "p", Guards: schemas.Guards{Forget: []string{`block.pool["a"]`}},
	}, w.store.Snapshot().Records, nil, cluster.Options{})
	must(t, err)
	plan, err := maker.Plan(nil)
	must(t, err)
	want := []string{
		`forget gce_instance_group_manager.pool["a/zone"]`, `delete gce_instance_group_manager.pool["b/zone"]`,
	}
	if got := actions(plan); !slices.Equal(got, want) {
		t.Errorf("the plan is %q", got)
	}
}

func TestATargetThatTakesAnAddressLosesNoRecord(t *testing.T) {
	w := newWorld(t)
	w.apply(vpc, rule("a", "x", 1))
	plan, err := w.tryPlan(cluster.Options{Options: planner.Options{Targets: []string{"block.a"}}}, vpc,
		rule("a", "y", 1), rule("b", "x", 1))
	must(t, err)
	_, err = w.run(plan, 1)
	must(t, err)
	if records := w.store.Snapshot().Records; len(records) != len(w.objects) {
		t.Errorf("%d objects have the records %v", len(w.objects), records)
	}
}

func TestReplacingAClaimLosesDataEvenWithoutARefresh(t *testing.T) {
	w := newWorld(t)
	claim := func(class string) schemas.Resource {
		return resource("c", kinds.Object{Manifest: schemas.Map{
			"apiVersion": schemas.String("v1"), "kind": schemas.String("PersistentVolumeClaim"),
			"metadata": schemas.Map{"name": schemas.String("c")},
			"spec":     schemas.Map{"storageClassName": schemas.String(class)},
		}})
	}
	w.apply(claim("slow"))
	w.edit("c", func(o *schemas.Observation) { o.Holds = "its data" })
	plan, err := w.tryPlan(cluster.Options{Options: planner.Options{NoRefresh: true}}, claim("fast"))
	must(t, err)
	if change := plan.Changes[0]; change.Action != schemas.Replace || change.Loses != "its data" {
		t.Errorf("the plan would %s it, and lose %q", change.Action, change.Loses)
	}
}

func TestAnIgnoredKeyStaysBesideAnUnknownOne(t *testing.T) {
	w := newWorld(t)
	machine := func(metadata map[string]string) schemas.Resource {
		r := resource("m", kinds.Instance{Name: "m", Machine: kinds.Machine{Metadata: metadata}})
		r.Ignore = [][]string{{"metadata", "ssh-keys"}}
		return r
	}
	w.apply(machine(map[string]string{"ssh-keys": "theirs"}))
	address := resource("a", kinds.Address{Name: "a"})
	w.apply(address,
		machine(map[string]string{"peer": schemas.Ref{Address: address.Address, Attr: "address"}.Placeholder()}))
	if got := w.objects[w.find("m")].Attrs["metadata"].(schemas.Map); got["ssh-keys"] != schemas.String("theirs") ||
		got["peer"] == nil {
		t.Errorf("the machine has %v", got)
	}
}

func TestAnIgnoredNameMayBeAStrangers(t *testing.T) {
	w := newWorld(t)
	w.apply(vpc, rule("a", "a", 1), rule("b", "b", 1))
	w.edit("b", func(o *schemas.Observation) { o.Ours = false })
	must(t, w.store.Write(nil, []schemas.RecordKey{{Address: rule("b", "b", 1).Address}}))
	renamed := rule("a", "b", 1)
	renamed.Ignore = [][]string{{"name"}}
	if plan := w.plan(vpc, renamed); !plan.Empty() {
		t.Errorf("the plan is %q", actions(plan))
	}
	delete(w.objects, w.find("a"))
	_, err := w.tryPlan(cluster.Options{}, vpc, renamed)
	wantError(t, err, "did not make it")
}

func TestAnImportNeverReplacesWhatABlockHas(t *testing.T) {
	w := newWorld(t)
	w.apply(vpc, rule("a", "a", 1))
	imported := rule("a", "mistyped", 1)
	imported.Import = "mistyped"
	_, err := w.tryPlan(cluster.Options{}, vpc, imported)
	wantError(t, err, "already has projects/p/global/firewalls/a")
}

func TestAKeyAndItsSecretAreOneLoss(t *testing.T) {
	w := newWorld(t)
	secret := resource("ca", kinds.Secret{Name: "ca"})
	key := resource("ca", kinds.KeyPair{Stored: kinds.Stored{Secret: id(secret)}})
	secret.Holds, key.Holds = "the CA", "the CA"
	w.apply(secret, key)
	alone, err := w.tryPlan(cluster.Options{
		Options: planner.Options{Targets: []string{"gce_secret.ca"}, Replace: []string{"gce_secret.ca"}},
	}, secret, key)
	must(t, err)
	for _, plan := range []*planner.Plan{w.plan(), alone} {
		if losses := slices.DeleteFunc(plan.Changes,
			func(c *planner.Change) bool { return c.Loses == "" }); len(losses) != 1 {
			t.Errorf("%d changes lose the CA", len(losses))
		}
	}
}

func TestOnlyTheDeletionOfASeededObjectIsDrift(t *testing.T) {
	w := newWorld(t)
	seeded := rule("a", "a", 1)
	seeded.Ignore, seeded.Seeded = [][]string{{"priority"}}, true
	w.apply(vpc, seeded)
	w.edit("a", func(o *schemas.Observation) { o.Attrs["priority"] = schemas.Int(7) })
	if drift := w.plan(vpc, seeded).Drift; len(drift) != 0 {
		t.Errorf("an edit gives the drift %v", drift)
	}
	delete(w.objects, w.find("a"))
	if drift := w.plan(vpc, seeded).Drift; len(drift) != 1 {
		t.Errorf("a deletion gives the drift %v", drift)
	}
}
