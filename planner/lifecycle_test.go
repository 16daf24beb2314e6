package planner_test

import (
	"cmp"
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

func TestProtectionBlocksEveryWayToDestroy(t *testing.T) {
	protected := func(name string) schemas.Resource {
		r := plantest.Rule("a", name, 1)
		r.Protected = true
		return r
	}
	for name, c := range map[string]struct {
		options cluster.Options
		spec    []schemas.Resource
	}{
		"the block is deleted": {spec: []schemas.Resource{plantest.VPC}},
		"a new name":           {spec: []schemas.Resource{plantest.VPC, protected("b")}},
		"--replace": {
			cluster.Options{Options: planner.Options{Replace: []string{"gce_firewall.a"}}},
			[]schemas.Resource{plantest.VPC, protected("a")},
		},
		"destroy":            {options: cluster.Options{Options: planner.Options{Destroy: true}}},
		"lifted in one step": {spec: []schemas.Resource{plantest.VPC, plantest.Rule("a", "b", 1)}},
	} {
		t.Run(name, func(t *testing.T) {
			w := plantest.NewWorld(t)
			w.Converge(plantest.VPC, protected("a"))
			plan, err := w.TryPlan(c.options, c.spec...)
			plantest.Must(t, err)
			plantest.WantError(t, plan.Refusal(), "gce_firewall.a", "prevent_destroy")
		})
	}
}

func TestProtectionCountsBeforeAnApplyRecordsIt(t *testing.T) {
	w := plantest.NewWorld(t)
	r := plantest.Rule("a", "a", 1)
	w.Converge(plantest.VPC, r)
	r.Protected = true
	plan, err := w.TryPlan(cluster.Options{Options: planner.Options{Destroy: true}}, plantest.VPC, r)
	plantest.Must(t, err)
	plantest.WantError(t, plan.Refusal(), "prevent_destroy")
	plantest.Want(t, plantest.Change(t, w.Converge(plantest.VPC, r), r).Notes, []string{"prevent_destroy is set"})
	r.Protected = false
	plantest.Want(t, plantest.Change(t, w.Converge(plantest.VPC, r), r).Notes, []string{"prevent_destroy is lifted"})
	w.Converge()
}

func TestImports(t *testing.T) {
	for id, refusal := range map[string]string{"a": "", "other": "make the two agree"} {
		w := plantest.NewWorld(t)
		w.Converge(plantest.VPC)
		r := plantest.Rule("a", "a", 1)
		r.Import = id
		_, err := w.TryPlan(cluster.Options{}, plantest.VPC, r)
		plantest.WantError(t, err, cmp.Or(refusal, "there is no projects/p/global/firewalls/a to import"))

		live := schemas.Encode(kinds.Firewall{Name: "a", Network: w.Find("vpc").ID, Priority: 1})
		w.Objects[schemas.Object{Type: r.Address.Type, ID: "projects/p/global/firewalls/a"}] =
			schemas.Observation{Exists: true, Attrs: live}
		plan, err := w.TryPlan(cluster.Options{}, plantest.VPC, r)
		if refusal != "" {
			plantest.WantError(t, err, refusal)
			continue
		}
		plantest.Must(t, err)
		if c := plantest.Change(t, plan, r); !c.Imported || c.Action != schemas.NoOp || plan.Empty() {
			t.Errorf("the import gives %+v", c)
		}
	}
}

func TestAGrownDiskKeepsItsSizeUntilTheSpecLowersIt(t *testing.T) {
	disk := func(size int64, growOnly ...string) schemas.Resource {
		r := plantest.Resource("d", kinds.Disk{Name: "d", SizeGB: size})
		r.RequestedSizes, r.GrowOnly = map[string]int64{"size_gb": size}, growOnly
		return r
	}
	w := plantest.NewWorld(t)
	w.Converge(disk(20))
	w.Edit("d", func(o *schemas.Observation) { o.Attrs["size_gb"] = schemas.Int(50) })
	for _, c := range []struct {
		disk   schemas.Resource
		action schemas.Action
		size   int64
	}{
		{disk(20), schemas.NoOp, 50}, {disk(30), schemas.NoOp, 50}, {disk(60), schemas.Update, 60},
		{disk(10), schemas.Replace, 10}, {disk(10, "size_gb"), schemas.NoOp, 50},
	} {
		if change := w.Plan(c.disk).Changes[0]; change.Action != c.action || change.After.Int("size_gb") != c.size {
			t.Errorf("asking for %v gives %s to %v", c.disk.RequestedSizes, change.Action, change.After)
		}
	}
}

func TestAMachineThatKeepsItsNameIsReplacedWhereverItMoves(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.Resource("old", kinds.Instance{Name: "m", Zone: "a"}))
	w.Converge(plantest.Resource("new", kinds.Instance{Name: "m", Zone: "b"}))
	w.WantCalls("delete gce_instance.new", "create gce_instance.new")
}

func TestAnObjectWithTwoIDsIsNotDeletedUnderTheOldOne(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.Object("example.com/v1", "Widget", "", "w"))
	seen := w.Objects[w.Find("w")]
	w.Objects[schemas.Object{Type: kinds.ObjectKind.Type, ID: "Widget.example.com/default/w"}] = seen
	plantest.Want(t, plantest.Actions(w.Plan(plantest.Object("example.com/v1", "Widget", "default", "w"))),
		[]string{"update kubernetes_object.w"})
}

func TestCustomObjectsAreDeletedBeforeTheirOperator(t *testing.T) {
	w := plantest.NewWorld(t)
	operator, database := plantest.Object("apps/v1", "Deployment", "ns", "operator"), plantest.Object("example.com/v1",
		"DB", "ns", "db")
	app := plantest.Object("apps/v1", "Deployment", "ns", "app")
	app.DependsOn = []schemas.Address{database.Address}
	w.Converge(operator, database, app)
	plan := w.Plan()
	plantest.Change(t, plan, operator).Cascade.Casualties = []schemas.Casualty{
		{ID: "DB.example.com/ns/x", Origin: schemas.Foreign},
	}
	plan.Schedule()
	_, err := w.Run(plan, 1)
	plantest.Must(t, err)
	at := func(call string) int { return slices.Index(w.Calls, call) }
	if at("delete kubernetes_object.app") > at("delete kubernetes_object.db") ||
		at("empty kubernetes_object.operator") < 0 ||
		at("delete kubernetes_object.operator") != 3 {
		t.Errorf("the order is %q", w.Calls)
	}
}

func TestOutputs(t *testing.T) {
	w := plantest.NewWorld(t)
	planned := func(outputs ...schemas.Output) (got []string) {
		w.Outputs = outputs
		for _, o := range w.Converge(plantest.VPC).Outputs {
			got = append(got, fmt.Sprint(o.Action, " ", o.Name))
		}
		return got
	}
	uid := schemas.Output{Name: "a", Value: schemas.Ref{Address: plantest.VPC.Address, Attr: "uid"}}
	plantest.Want(t, planned(uid), []string{"create a"})
	plantest.Want(t, w.Store.Snapshot().Outputs.Text("a"), "uid1")
	plantest.Want(t, planned(uid), []string{"no-op a"})
	plantest.Want(t, planned(schemas.Output{Name: "a", Value: schemas.NewSecret(uid.Value)}), []string{"update a"})
	plantest.Want(t, schemas.HasSecret(w.Store.Snapshot().Outputs), true)
	plantest.Want(t, planned(), []string{"delete a"})
}

func TestBadInput(t *testing.T) {
	template := plantest.Resource("t", kinds.InstanceTemplate{NamePrefix: "t"})
	for address, problem := range map[string]string{
		"nonsense": "neither an address", "a.b[": "not an address",
		"gce_firewall.nope": "has no resource", "gce_instance_template.t": "its content",
	} {
		_, err := plantest.NewWorld(t).
			TryPlan(cluster.Options{Options: planner.Options{Replace: []string{address}}}, template)
		plantest.WantError(t, err, problem)
	}
	w := plantest.NewWorld(t)
	_, err := w.TryPlan(cluster.Options{}, plantest.VPC, plantest.Rule("a", "same", 1), plantest.Rule("b", "same", 1))
	plantest.WantError(t, err, "declared by both block.a and block.b")
	plantest.Must(t, w.Store.Write([]schemas.Record{{Address: schemas.Address{Type: "gce_future", Name: "x"}}}, nil))
	_, err = w.TryPlan(cluster.Options{})
	plantest.WantError(t, err, "upgrade Slipway")
}

func TestATolerantPlanListsWhatItCannotRead(t *testing.T) {
	w := plantest.NewWorld(t)
	w.Converge(plantest.VPC)
	w.Edit("vpc", func(o *schemas.Observation) { *o = schemas.Observation{Err: errors.New("403")} })
	plan, err := w.TryPlan(cluster.Options{Options: planner.Options{Tolerant: true}}, plantest.VPC)
	plantest.Must(t, err)
	plantest.WantError(t, plan.Refusal(), "gce_network.main: could not read: 403")
}

func TestAnObjectInAParentThatIsBeingRepairedIsNotDeletedUnseen(t *testing.T) {
	w := plantest.NewWorld(t)
	claim := plantest.Object("v1", "PersistentVolumeClaim", "ns", "claim")
	parent := plantest.Resource("main", kinds.ControlPlane{Version: "1"})
	claim.Within = parent.Address
	w.Converge(parent, claim)
	w.Edit("claim", func(o *schemas.Observation) { *o = schemas.Observation{Err: errors.New("down")} })
	plantest.Want(t, plantest.Change(t, w.Plan(plantest.Resource("main", kinds.ControlPlane{Version: "2"})),
		claim).Action, schemas.NoOp)
	_, err := w.TryPlan(cluster.Options{}, parent)
	plantest.WantError(t, err, "could not read")
}
