package cluster_test

import (
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/plantest"
)

func TestAControlPlaneMachineRestartsForNewMetadataButNotForNewPeers(t *testing.T) {
	w := plantest.NewWorld(t)
	machine := func(image, kubeEnv string) []schemas.Resource {
		r := plantest.Resource("m", kinds.Instance{
			Name: "m", Machine: kinds.Machine{Image: image, Metadata: map[string]string{"kube-env": kubeEnv}},
		})
		r.Block = cluster.ControlPlaneBlock
		return []schemas.Resource{r, plantest.Resource("main", kinds.ControlPlane{Machines: []string{plantest.ID(r)}})}
	}
	w.Converge(machine("old", "A: '1'\nETCD_PEERS: 'a'\n")...)
	if change := w.Converge(machine("old", "A: '1'\nETCD_PEERS: 'a b c'\n")...).Changes[0]; change.Restarts ||
		change.OneAtATime {
		t.Error("it restarts for its peers")
	}
	if change := w.Converge(machine("old", "A: '2'\n")...).Changes[0]; !change.Restarts || !change.OneAtATime {
		t.Error("it does not restart")
	}
	w.WantCalls("update gce_instance.m", "update kubernetes_control_plane.main")
	w.Converge(machine("new", "A: '2'\n")...)
	w.WantCalls("replace gce_instance.m", "update kubernetes_control_plane.main")
}

// etcd returns a control plane with a machine on each type of disk.
func etcd(diskTypes ...string) (spec []schemas.Resource) {
	var machines []string
	for i, typ := range diskTypes {
		n := fmt.Sprint(i)
		disk := plantest.In(cluster.ControlPlaneBlock, plantest.Resource("d"+n, kinds.Disk{Name: "d" + n, Type: typ}))
		disk.Holds = "a copy"
		machine := plantest.In(cluster.ControlPlaneBlock,
			plantest.Resource("m"+n,
				kinds.Instance{Name: "m" + n, Disks: map[string]string{"etcd": plantest.ID(disk)}}))
		spec, machines = append(spec, disk, machine), append(machines, plantest.ID(machine))
	}
	return append(spec,
		plantest.In(cluster.ControlPlaneBlock, plantest.Resource("main", kinds.ControlPlane{Machines: machines})))
}

func TestReplacingEtcdsDisks(t *testing.T) {
	for name, c := range map[string]struct {
		types          []string
		blank, blocked bool
		loses          string
	}{
		"one of three": {types: []string{"new", "old", "old"}, loses: "a copy"},
		"two of three": {
			types: []string{"new", "new", "old"}, blocked: true,
			loses: "all of etcd's data, since 2 of its 3 disks are replaced at once",
		},
		"never used": {types: []string{"new", "new", "new"}, blank: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := plantest.NewWorld(t)
			w.Converge(etcd("old", "old", "old")...)
			spec := etcd(c.types...)
			plan, err := w.TryPlan(cluster.Options{BlankDisks: c.blank}, spec...)
			plantest.Must(t, err)
			plantest.Want(t, plantest.Change(t, plan, spec[0]).Loses, c.loses)
			plantest.Want(t, plan.Refusal() != nil, c.blocked)
			plantest.Want(t, plantest.Change(t, plan, spec[1]).OneAtATime, false) // it must be gone before its disk
			plantest.Want(t, providerOf(plan, schemas.Delete), kinds.Nodes)
			plantest.Want(t, cluster.ChangesAPIServer(plan), true)
			plantest.Want(t, len(cluster.Machines(plan)), 3)
		})
	}
}

func TestAMachineIsDeletedOnlyAfterItsMemberHasLeft(t *testing.T) {
	w := plantest.NewWorld(t)
	one, two := etcd("a"), etcd("a", "a")
	// The second machine has joined by itself, in an apply that never recorded it in the control plane.
	w.Converge(append(two[:4:4], one[2])...)
	plan := w.Converge(one...)
	plantest.Want(t, plantest.Change(t, plan, one[2]).Reason, "a member must leave etcd")
	w.WantCalls("update kubernetes_control_plane.main", "delete gce_instance.m1", "delete gce_disk.d1")
	plantest.Want(t, cluster.ChangesAPIServer(w.Plan(one...)), false)
}

func TestWhichPlansEndTheCluster(t *testing.T) {
	whole := append(etcd("a"), plantest.VPC)
	for name, c := range map[string]struct {
		options cluster.Options
		spec    []schemas.Resource
		ends    bool
	}{
		"no change":         {spec: whole},
		"destroy":           {options: cluster.Options{Options: planner.Options{Destroy: true}}, ends: true},
		"its block is gone": {spec: whole[3:], ends: true},
		"only its machine": {
			options: cluster.Options{Options: planner.Options{Destroy: true, Targets: []string{"gce_instance.m0"}}},
		},
	} {
		w := plantest.NewWorld(t)
		w.Converge(whole...)
		maker, err := w.Planner(c.options, c.spec...)
		plantest.Must(t, err)
		if maker.DeletesControlPlane() != c.ends {
			t.Errorf("%s: want %v", name, c.ends)
		}
	}
}
