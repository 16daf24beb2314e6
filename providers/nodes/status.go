package nodes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Status reads the machines from Google and the rest from the API. With an error, it returns what it could read.
func (p *Provider) Status(ctx context.Context, cp kinds.ControlPlane, records []schemas.Record) (kinds.ClusterStatus, error) {
	server, apiErr := p.access.api(ctx, cp)
	var nodes map[string]node
	if apiErr == nil {
		nodes, apiErr = server.nodes(ctx)
	}
	var status kinds.ClusterStatus
	add := func(name, block, boot string) {
		row := kinds.MachineStatus{Name: name, Block: block, Boot: boot, Node: "unknown"}
		if apiErr == nil {
			row.Node, row.Version = cmp.Or(nodes[name].problem(), "Ready"), nodes[name].Status.NodeInfo.KubeletVersion
		}
		status.Machines = append(status.Machines, row)
		delete(nodes, name)
	}

	members, err := p.machines(ctx, cp.Members)
	failures := []error{apiErr, err}
	for _, m := range members {
		if err == nil {
			add(m.name(), "control_plane", m.boot())
		}
		if m.stage() == stageReady && status.Etcd == nil {
			for entry := range strings.FieldsSeq(m.Reports["etcd"]) {
				name, role, _ := strings.Cut(entry, "=")
				status.Etcd = append(status.Etcd, kinds.EtcdMember{Name: name, Role: role})
			}
		}
	}
	for _, record := range records {
		switch {
		case record.Address.Type == kinds.NodePoolKind.Type:
			failures = append(failures, p.poolStatus(ctx, record, nodes, add))
		case strings.HasPrefix(record.Block, "addon.") && apiErr == nil:
			addon, err := server.workload(ctx, record)
			if failures = append(failures, err); addon != nil {
				status.Addons = append(status.Addons, *addon)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		add(name, "", "")
	}
	return status, errors.Join(failures...)
}

// poolStatus asks only the machines whose Nodes are not Ready, since each answer costs Google's quota.
func (p *Provider) poolStatus(ctx context.Context, record schemas.Record, nodes map[string]node, add func(name, block, boot string)) error {
	pool, err := schemas.Decode[kinds.NodePool](record.Attrs)
	if err != nil {
		return err
	}
	members, err := p.workers(ctx, pool.Groups, nodes)
	for _, member := range members {
		boot := stageReady
		if member.Err != nil {
			boot = member.Err.Error()
		} else if member.problem != "" {
			m, err := p.cloud.Machine(ctx, member.ID)
			if err != nil {
				return err
			}
			boot = machine{member.ID, m}.boot()
		}
		add(member.Name, record.Block, boot)
	}
	return err
}

// workload returns nil for a record that is no Deployment or DaemonSet.
func (a api) workload(ctx context.Context, record schemas.Record) (*kinds.AddonStatus, error) {
	object, err := schemas.Decode[kinds.Object](record.Attrs)
	id := object.Identity()
	if record.Address.Type != kinds.ObjectKind.Type || id.Kind != "Deployment" && id.Kind != "DaemonSet" {
		return nil, err
	}
	status := &kinds.AddonStatus{Addon: strings.TrimPrefix(record.Block, "addon."), Workload: id.Key()}
	if id.Kind == "DaemonSet" {
		live, err := a.AppsV1().DaemonSets(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		status.Ready, status.Wanted = live.Status.NumberReady, live.Status.DesiredNumberScheduled
		return status, err
	}
	live, err := a.AppsV1().Deployments(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	status.Ready, status.Wanted = live.Status.ReadyReplicas, ptr.Deref(live.Spec.Replicas, 0)
	return status, err
}
