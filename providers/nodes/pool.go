package nodes

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// watched is how many of a pool's waiting machines have their reports read. They all boot alike.
const watched = 3

// members returns the machines that a pool's groups mean to keep, and how many there should be.
func (p *Provider) members(ctx context.Context, pool kinds.NodePool) (members []gce.Member, target int, err error) {
	groups, err := each(ctx, pool.Groups, p.Cloud.GroupMembers)
	for _, group := range groups {
		members, target = append(members, group.Members...), target+group.TargetSize
	}
	return slices.DeleteFunc(members, func(m gce.Member) bool { return m.Action == "DELETING" || m.Action == "ABANDONING" }), target, err
}

// outdated says how many machines run an old template. A group that cannot be read is reported by its own resource.
func (p *Provider) outdated(ctx context.Context, attrs schemas.Attrs) string {
	pool, _ := schemas.Decode[kinds.NodePool](attrs)
	members, _, _ := p.members(ctx, pool)
	total := len(members)
	members = slices.DeleteFunc(members, func(m gce.Member) bool { return m.Template == pool.Template })
	if len(members) == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d machines, such as %s, run an old template; Slipway does not replace them: "+
		"drain each and delete it, and its group makes a new one", len(members), total, members[0].Name)
}

func (p *Provider) awaitPool(ctx context.Context, step schemas.Step) error {
	pool, err := schemas.Decode[kinds.NodePool](step.After)
	if err != nil {
		return err
	}
	cp, err := p.Current()
	if err != nil {
		return err
	}
	server, err := p.Access.api(ctx, cp)
	if err != nil {
		return err
	}
	watch := p.watch(step)
	err = poll(ctx, step, p.BootTimeout, func() (string, error) {
		members, target, err := p.members(ctx, pool)
		if err != nil {
			return "", err
		}
		nodes, err := server.nodes(ctx)
		if err != nil {
			return "cannot list the nodes: " + err.Error(), nil
		}
		var waiting []string
		var why string
		for _, m := range members {
			if m.Err != nil {
				return "", fmt.Errorf("its group cannot make %s: %w", m.Name, m.Err)
			}
			if problem := nodes[m.Name].problem(); problem != "" || !m.Running {
				waiting, why = append(waiting, m.ID), cmp.Or(why, m.Name+": "+cmp.Or(problem, "not running"))
			}
		}
		ready := len(members) - len(waiting)
		if ready >= target {
			return "", nil
		}
		machines, err := p.machines(ctx, waiting[:min(len(waiting), watched)])
		if err != nil {
			return "", err
		}
		stages, err := watch.check(ctx, machines)
		return fmt.Sprintf("%d of %d Ready; %s", ready, target, cmp.Or(stages, why, "waiting for machines")), err
	})
	if note := p.outdated(ctx, step.After); err == nil && note != "" {
		step.Warn(note)
	}
	return watch.explain(ctx, err)
}

// node is the part of a Node that is read here.
type node struct {
	Metadata struct{ Name string }
	Spec     struct{ Taints []struct{ Key string } }
	Status   struct {
		Conditions []struct{ Type, Status, Message string }
		NodeInfo   struct{ KubeletVersion string }
	}
}

// problem says why a node is not usable, or nothing.
func (n node) problem() string {
	if n.Metadata.Name == "" {
		return "not registered"
	}
	for _, taint := range n.Spec.Taints {
		if taint.Key == "node.cloudprovider.kubernetes.io/uninitialized" {
			return "waiting for the cloud controller manager"
		}
	}
	for _, condition := range n.Status.Conditions {
		if condition.Type == "Ready" && condition.Status == "True" {
			return ""
		} else if condition.Type == "Ready" {
			return "NotReady: " + condition.Message
		}
	}
	return "NotReady"
}

func (a api) nodes(ctx context.Context) (map[string]node, error) {
	nodes := map[string]node{}
	for next := ""; ; {
		var page struct {
			Metadata struct{ Continue string }
			Items    []node
		}
		if err := a.get(ctx, "/api/v1/nodes?limit=500&continue="+url.QueryEscape(next), &page); err != nil {
			return nil, err
		}
		for _, n := range page.Items {
			nodes[n.Metadata.Name] = n
		}
		if next = page.Metadata.Continue; next == "" {
			return nodes, nil
		}
	}
}
