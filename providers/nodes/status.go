package nodes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// survey gathers a cluster's status.
type survey struct {
	*Provider
	kinds.ClusterStatus
	// nodes is nil if the API does not answer. A Node is taken out once its machine has a row.
	nodes map[string]kubeNode
	// unheard has the machines whose kubelets do not report.
	unheard map[string]bool
}

// Status reads the machines from Google and the rest from the API. It needs only the records, so it also works after a
// first apply that failed. With an error, it returns what it could read.
func (p *Provider) Status(
	ctx context.Context, cp kinds.ControlPlane, records []schemas.Record,
) (kinds.ClusterStatus, error) {
	s := &survey{Provider: p, unheard: map[string]bool{}}
	server, apiErr := api{}, errors.New("the control plane has not come up yet")
	if cp.Endpoint != "" || len(cp.Machines) > 0 {
		server, apiErr = p.connect(ctx, cp)
	}
	if apiErr == nil {
		asking, cancel := context.WithTimeout(ctx, observeTimeout)
		s.nodes, apiErr = server.nodes(asking)
		cancel()
	}
	ids, pools := slices.Clone(cp.Machines), map[string][]schemas.Record{}
	for _, record := range records {
		switch {
		case record.Address.Type == kinds.ManagedGroupKind.Type:
			pools[record.Block] = append(pools[record.Block], record)
		case record.Address.Type == kinds.InstanceKind.Type && record.Block == "control_plane":
			ids = append(ids, record.ID)
		}
	}
	err := s.controlPlane(ctx, server, slices.Compact(slices.Sorted(slices.Values(ids))))
	if apiErr != nil && err == nil && len(s.Problems) == 0 && len(s.Machines) > 0 {
		s.problem("the API does not answer here, though its machines are ready", apiErr.Error(),
			"slipway logs "+s.Machines[0].Name+" --unit kube-apiserver; if that is well, slipway status --internal, "+
				"from the cluster's network; or add your address to api_access, and run "+
				"slipway apply --target gce_firewall.cluster.api_access")
	}
	failures := []error{apiErr, err}
	for _, block := range slices.Sorted(maps.Keys(pools)) {
		failures = append(failures, s.pool(ctx, block, pools[block]))
	}
	for _, record := range records {
		if strings.HasPrefix(record.Block, "addon.") && apiErr == nil {
			failures = append(failures, s.addon(ctx, server, record))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) { // the Nodes that are left joined by hand
		s.add(name, "", "")
	}
	return s.ClusterStatus, errors.Join(failures...)
}

// bootCell is MachineStatus.Boot, which scripts split at the first space.
func (m machine) bootCell() string { return strings.Replace(m.bootStatus(), ": ", " ", 1) }

func (s *survey) add(name, block, boot string) {
	row := kinds.MachineStatus{Name: name, Block: block, Boot: boot, Node: "unknown"}
	if s.nodes != nil {
		row.Node, row.Version = cmp.Or(s.nodes[name].problem(), "Ready"), s.nodes[name].Status.NodeInfo.KubeletVersion
		ready := s.nodes[name].condition(corev1.NodeReady).Status
		s.unheard[name] = ready != corev1.ConditionTrue && ready != corev1.ConditionFalse
	}
	s.Machines = append(s.Machines, row)
	delete(s.nodes, name)
}

// readMachines returns the first error, and no machines only if Compute Engine itself does not answer.
func (s *survey) readMachines(ctx context.Context, ids []string) ([]machine, error) {
	var first atomic.Pointer[error]
	machines, err := parallelMap(ctx, ids, func(ctx context.Context, id string) (machine, error) {
		m, err := s.machine(ctx, id)
		if err == nil || !m.Running {
			return m, err
		}
		first.CompareAndSwap(nil, &err)
		m.report = node.Report{Stage: unread}
		return m, nil
	})
	if err != nil {
		return nil, err
	}
	return machines, ptr.Deref(first.Load(), nil)
}

func (s *survey) controlPlane(ctx context.Context, server api, ids []string) error {
	machines, err := s.readMachines(ctx, ids)
	s.Etcd = etcdStatus(machines)
	lead := 0
	for _, member := range s.Etcd {
		if member.Role == "voter" && member.Serving {
			lead++
		} else if member.Role == "voter" {
			lead--
		}
	}
	for _, m := range machines {
		s.judgeMember(ctx, server, m, lead > 0)
		s.add(m.name(), "control_plane", m.bootCell())
	}
	return err
}

// etcdStatus lists the members as the first that has a quorum knows them.
func etcdStatus(machines []machine) (rows []kinds.EtcdMember) {
	reports := func(m machine) bool { return m.stage() == node.Ready && !m.etcdIsDown() }
	serves := func(m machine) bool { return reports(m) && !m.silent() }
	first := slices.IndexFunc(machines, reports)
	if first < 0 {
		return nil
	}
	for _, member := range machines[first].report.Etcd {
		row := kinds.EtcdMember{Name: member.Name, Role: "voter"}
		if member.Learner {
			row.Role = "learner"
		}
		row.Serving = slices.ContainsFunc(machines, func(m machine) bool { return m.name() == row.Name && serves(m) })
		rows = append(rows, row)
	}
	return rows
}

// pool reads the reports only of machines whose Nodes are not Ready, since each costs two calls.
func (s *survey) pool(ctx context.Context, block string, groups []schemas.Record) error {
	var ids []string
	templates := map[string]string{}
	for _, group := range groups {
		ids, templates[group.ID] = append(ids, group.ID), group.Attrs.Text("template")
	}
	workers, err := s.workers(ctx, ids, s.nodes)
	if err != nil {
		return err
	}
	unwell := slices.DeleteFunc(slices.Clone(workers), func(w worker) bool { return w.healthy() || w.Err != nil })
	read, err := s.readMachines(ctx, idsOf(unwell))
	if len(read) < len(unwell) {
		return err
	}
	machines := map[string]machine{}
	for _, m := range read {
		machines[m.id] = m
	}
	for _, group := range groups {
		s.judgeSize(group, workers)
	}
	s.judgePool(ctx, block, workers, machines, templates)
	for _, w := range workers {
		switch {
		case w.Err != nil:
			s.add(w.Name, block, w.Err.Error())
		case w.healthy():
			s.add(w.Name, block, string(node.Ready))
		default:
			s.add(w.Name, block, machines[w.ID].bootCell())
		}
	}
	return err
}

// addon skips a record that is not a Deployment or a DaemonSet.
func (s *survey) addon(ctx context.Context, a api, record schemas.Record) error {
	id := kinds.IdentityOf(record.Attrs)
	if record.Address.Type != kinds.ObjectKind.Type || id.Kind != "Deployment" && id.Kind != "DaemonSet" {
		return nil
	}
	status := kinds.AddonStatus{Addon: strings.TrimPrefix(record.Block, "addon."), Workload: id.Key()}
	var selector *metav1.LabelSelector
	if id.Kind == "DaemonSet" {
		live, err := a.AppsV1().DaemonSets(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status.Ready, status.Wanted, selector = live.Status.NumberReady, live.Status.DesiredNumberScheduled,
			live.Spec.Selector
	} else {
		live, err := a.AppsV1().Deployments(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status.Ready, status.Wanted, selector = live.Status.ReadyReplicas, ptr.Deref(live.Spec.Replicas, 0),
			live.Spec.Selector
	}
	if s.Addons = append(s.Addons, status); status.Ready < status.Wanted {
		labels, _ := metav1.LabelSelectorAsSelector(selector) // the server has checked it
		s.judgeAddon(ctx, a, id.Namespace, status, labels.String())
	}
	return nil
}
