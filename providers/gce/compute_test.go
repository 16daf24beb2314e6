package gce_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func TestAnIngressRuleWithNoSourceIsNeverSent(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	r := w.create(firewall)
	w.sandbox.Cloud.ResetRequests()
	open := with(firewall, func(f *kinds.Firewall) { f.SourceRanges = nil })
	_, err := w.tryCreate(open)
	w.fails(err, "no source")
	_, err = w.tryUpdate(r, open)
	w.fails(err, "no source")
	w.equal("requests", []string(nil), w.requests(""))
}

func TestARuleIsReadInOneSpelling(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	rule := with(firewall, func(f *kinds.Firewall) {
		f.SourceRanges = []string{"10.0.0.0/8", "198.51.100.1", "198.51.100.2/32"}
		f.Allow = []kinds.Traffic{{Protocol: "tcp", Ports: []string{"22"}}}
	})
	r := w.create(rule)
	w.byHand("PATCH", r.id, `{"sourceRanges":["10.1.2.3/8","198.51.100.1/32","198.51.100.2"],
		"allowed":[{"IPProtocol":"6","ports":["22-22"]}]}`)
	w.equal("the rule", r.attrs, w.refresh(r).attrs)
}

func TestASensitiveValueIsNeverSent(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	r := wanted(instance)
	r.attrs["metadata"] = schemas.Map{"password": schemas.NewSecret(schemas.String("hunter2"))}
	_, err := w.Apply(t.Context(), r.step(schemas.Create, nil, r.attrs))
	w.fails(err, "sensitive")
	w.equal("requests", []string(nil), w.requests("/compute/"))
}

func TestARecordedObjectIsOursWithoutItsMarkAndAnUpdateMarksItAgain(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	r := w.create(firewall)
	w.byHand("PATCH", r.id, `{"description":"edited","sourceRanges":["0.0.0.0/0"]}`)
	w.equal("ours without a record", false, w.ask(r.query(false)).Ours)
	r = w.refresh(r)
	w.equal("the sources", schemas.List{schemas.String("0.0.0.0/0")}, r.attrs["source_ranges"])
	w.holds(w.update(r, firewall), firewall)
	w.equal("ours without a record", true, w.ask(r.query(false)).Ours)
}

func TestACreateBringsOurOwnObjectToWhatIsWanted(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	w.create(firewall)
	changed := with(firewall, func(f *kinds.Firewall) { f.Priority = 5 })
	w.holds(w.create(changed), changed)
	_, err := w.tryCreate(with(firewall, func(f *kinds.Firewall) { f.Direction = "EGRESS" }))
	w.fails(err, "direction", "cannot change in place")
}

func TestAnImageStaysPinnedWhenItsFamilyMovesOn(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	pin := wanted(kinds.Image{Source: family})
	w.equal("unrecorded", schemas.Observation{Predicted: schemas.Attrs{"image": schemas.String(image)}},
		w.ask(pin.query(false)))
	w.sandbox.Cloud.PublishImage("debian-cloud", "debian-12", "debian-12-newer")
	w.sandbox.Cloud.ResetRequests()
	pin = w.create(kinds.Image{Source: family, Image: image})
	w.equal("the pin", image, w.refresh(pin).attrs.Text("image"))
	w.equal("requests", []string(nil), w.requests(""))

	q := pin.query(true)
	q.Predict = true
	w.equal("the newest", "projects/debian-cloud/global/images/debian-12-newer", w.ask(q).Predicted.Text("image"))
	w.equal("a named image", image, w.create(kinds.Image{Source: image}).attrs.Text("image"))
	w.fails(w.Observe(t.Context(), []schemas.Query{wanted(kinds.Image{Source: family + "x"}).query(false)})[0].Err,
		`no image family "debian-12x"`)
}

func TestAnInstanceNeverBootsADiskThatHasItsName(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	disk := w.create(kinds.Disk{Name: instance.Name, Zone: zone, Type: "pd-ssd", SizeGB: 20})
	_, err := w.tryCreate(instance)
	w.fails(err, disk.id, "delete that disk")
}

func TestAnAttachedDiskOutlivesItsInstanceThoughSomeoneSetAutoDelete(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	disk := w.create(kinds.Disk{Name: "etcd", Zone: zone, Type: "pd-ssd", SizeGB: 20})
	vm := w.create(with(instance, func(i *kinds.Instance) { i.Disks = map[string]string{"etcd": disk.id} }))
	w.byHand("POST", vm.id+"/setDiskAutoDelete?deviceName=etcd&autoDelete=true", "")
	w.must(w.tryDelete(vm))
	w.refresh(disk)
}

func TestARefusedRestartLeavesTheMachineRunning(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	vm := w.create(instance)
	w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/setMachineType$", Status: 400, Reason: "invalid"})
	_, err := w.tryUpdate(vm, with(instance, func(i *kinds.Instance) { i.MachineType = "e2-small" }))
	w.fails(err, "compute.instances.setMachineType")
	w.holds(vm, instance)
}

func TestMetadataOfOthersIsKeptThroughAConflictAndIsNoDifference(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	vm := w.create(instance)
	w.byHand("POST", vm.id+"/setMetadata",
		fmt.Sprintf(`{"fingerprint":%q,"items":[{"key":"ssh-keys","value":"ann"}]}`,
			w.live(vm.id).Metadata.Fingerprint))
	var raced error
	w.sandbox.Cloud.Inject(t, cloud.Fault{
		Path: "/setMetadata$", Times: 1,
		Before: func() { raced = w.SetRequest(t.Context(), vm.id, node.RequestKey, "snapshot") },
	})
	want := with(instance, func(i *kinds.Instance) { i.Metadata = map[string]string{"a": "b"} })
	w.holds(w.update(vm, want), want)
	w.must(raced)
	w.equal("metadata", "[{a b} {slipway-request snapshot} {ssh-keys ann}]", fmt.Sprint(w.live(vm.id).Metadata.Items))
	w.must(w.SetRequest(t.Context(), vm.id, node.RequestKey, ""))
	w.equal("metadata", "[{a b} {ssh-keys ann}]", fmt.Sprint(w.live(vm.id).Metadata.Items))
	w.equal("stops", 0, len(w.requests("/stop")))
}

func TestAMachineShowsItsReportsAndItsConsole(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	look := func() gce.Machine {
		m, err := w.Machine(t.Context(), id(instance))
		w.must(err)
		return m
	}
	w.equal("before it is made", gce.Machine{}, look())
	want := gce.Machine{
		Exists: true, Running: true, UID: w.create(instance).attrs.Text("uid"), Metadata: instance.Metadata,
	}
	if want.Started = look().Started; time.Since(want.Started).Abs() > time.Minute {
		t.Errorf("it started at %s", want.Started)
	}
	for limit, count := range map[time.Duration]int{-time.Hour: 0, time.Hour: 1} {
		old, err := w.StartedBefore(t.Context(), []string{id(instance), id(instance) + "-gone"}, time.Now().Add(limit))
		w.must(err)
		w.equal("started before", count, len(old))
	}
	w.equal("once it runs", want, look())
	attributes := func() map[string]string {
		found, err := w.GuestAttributes(t.Context(), id(instance), "slipway")
		w.must(err)
		return found
	}
	w.equal("before it reports", map[string]string{}, attributes())

	guest := w.sandbox.Cloud.Instances()[0]
	w.must(w.sandbox.Cloud.SetGuestAttribute(guest, "slipway", "boot", "done"))
	w.must(w.sandbox.Cloud.SetGuestAttribute(guest, "other", "key", "value"))
	w.equal("after it reports", map[string]string{"boot": "done"}, attributes())

	w.sandbox.Cloud.AppendSerial(guest, "one\r\ntwo\x1b\r\nthree\r\n")
	tail, err := w.SerialTail(t.Context(), id(instance), 2)
	w.must(err)
	w.equal("the console", "two\nthree", tail)
}

func TestANewTemplateKeepsTheAutoscalersSizeAndTheOldMachines(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	w.create(template)
	newer := w.create(with(template, func(t *kinds.InstanceTemplate) { t.MachineType = "e2-small" }))
	r := w.create(pool)
	w.byHand("POST", r.id+"/resize?size=3", "")
	w.waitForGroup(r.id, settled)
	w.update(r, with(pool, func(g *kinds.ManagedGroup) { g.Template = newer.id }))

	group := w.waitForGroup(r.id, settled)
	w.equal("size and instances", []int{3, 3}, []int{group.TargetSize, len(group.Instances)})
	for _, m := range group.Instances {
		name := "pool-" + strings.TrimPrefix(m.Name, "pool-")
		w.equal("an instance", gce.GroupInstance{
			ID: id(kinds.Instance{Name: name, Zone: zone}), Name: name, Template: id(template), Running: true,
			Action: "NONE",
		}, m)
	}
}

func TestAGroupInstanceThatCannotBeMadeSaysWhy(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	// The secondary range has room for one of them.
	greedy := w.create(with(template, func(t *kinds.InstanceTemplate) {
		t.AliasRange, t.AliasRangeName = "/16", "pods"
	}))
	r := w.create(with(pool, func(g *kinds.ManagedGroup) { g.Template = greedy.id }))
	failing := func(m gce.GroupInstance) bool { return m.Err != nil }
	instances := w.waitForGroup(r.id, func(instances []gce.GroupInstance) bool {
		return slices.ContainsFunc(instances, failing)
	}).Instances
	w.fails(instances[slices.IndexFunc(instances, failing)].Err, "IP_SPACE_EXHAUSTED")
}

func settled(instances []gce.GroupInstance) bool {
	return !slices.ContainsFunc(instances, func(m gce.GroupInstance) bool { return m.Action != "NONE" })
}

func (w *world) waitForGroup(id string, ready func([]gce.GroupInstance) bool) gce.Group {
	w.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		group, err := w.ManagedGroup(w.Context(), id)
		w.must(err)
		if ready(group.Instances) {
			return group
		}
		if time.Now().After(deadline) {
			w.Fatalf("the group stays at %+v", group)
		}
	}
}

func TestAnSSHKeyOnANodeIsADifferenceThatAnUpdateRemoves(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).withNetwork()
	node := with(instance, func(i *kinds.Instance) { i.Metadata = map[string]string{"kube-env": "A"} })
	vm := w.create(node)
	w.byHand("POST", vm.id+"/setMetadata", fmt.Sprintf(
		`{"fingerprint":%q,"items":[{"key":"kube-env","value":"A"},{"key":"ssh-keys","value":"ann"}]}`,
		w.live(vm.id).Metadata.Fingerprint))
	seen := w.ask(vm.query(true)).Attrs
	w.equal("what is seen", "map[kube-env:A ssh-keys:ann]", fmt.Sprint(seen["metadata"]))
	w.equal("it reboots", false, kinds.Reboots(seen, vm.attrs))
	vm.attrs = seen
	w.update(vm, node)
	w.equal("metadata", "[{kube-env A}]", fmt.Sprint(w.live(vm.id).Metadata.Items))
}
