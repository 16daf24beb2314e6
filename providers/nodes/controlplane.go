package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// balancerTimeout covers the minutes that Google takes to set up a new balancer.
const balancerTimeout = 5 * time.Minute

// observeControlPlane leaves out the machines that are not ready, so that the plan has a step that waits for them.
func (p *Provider) observeControlPlane(ctx context.Context, seen *schemas.Observation) error {
	cp, err := schemas.Decode[kinds.ControlPlane](seen.Attrs)
	if err != nil {
		return err
	}
	machines, err := p.machines(ctx, cp.Machines)
	if gce.IsDenied(err) {
		seen.Skipped = "this identity may not read the machines' reports: name it in control_plane.readers"
		return nil
	} else if err != nil {
		return err
	}
	cp.Machines = nil
	var down []string
	for _, m := range machines {
		if m.stage() == node.Ready {
			cp.Machines = append(cp.Machines, m.id)
		}
		if m.etcdIsDown() {
			down = append(down, m.name())
		}
	}
	if seen.Attrs = schemas.Encode(cp); len(cp.Machines) == 0 {
		return nil
	}
	if down != nil {
		addNote(seen, schemas.Unhealthy, "etcd does not serve on "+schemas.Some(down)+": see `slipway status`")
	}
	if lost := p.observeLost(ctx, cp.Machines, seen); len(lost) > 0 {
		work := schemas.Risk{
			Code: "restart", Text: "will restart " + schemas.Some(namesOf(lost)) + ", to register again",
		}
		if len(machines) == 1 {
			work = schemas.Risk{Code: "api-down", Text: work.Text + ", and the API is down meanwhile"}
		}
		seen.Work = func(schemas.Attrs) []schemas.Risk { return []schemas.Risk{work} }
	}
	return nil
}

// applyControlPlane returns once etcd's voters are exactly the wanted machines, and the API answers.
func (p *Provider) applyControlPlane(ctx context.Context, step schemas.Step) error {
	cp, err := schemas.Decode[kinds.ControlPlane](step.After)
	if err != nil {
		return err
	}
	if err := p.waitForAPIServers(ctx, step, cp.Machines); err != nil {
		return err
	}
	if err := p.setEtcdMembers(ctx, step, cp.Machines); err != nil {
		return err
	}
	// A killed run may have left a request behind, which a later boot must not carry out.
	if err := parallelDo(ctx, cp.Machines, p.agent.withdraw); err != nil {
		return err
	}
	server, err := p.connect(ctx, cp)
	if err != nil {
		return err
	}
	err = poll(ctx, step, min(p.bootTimeout, balancerTimeout), func() (string, error) {
		if server.ready(ctx) != nil {
			return "waiting for the API at " + server.host, nil
		}
		return "", nil
	})
	if isTimeout(err) {
		return fmt.Errorf("the machines are ready, but the API cannot be reached from here (%w): check that "+
			"api_access includes this address, or use --internal from the cluster's subnetwork", server.ready(ctx))
	}
	if err != nil || step.Action != schemas.Update || step.Run.Restoring {
		return err
	}
	return p.restartLost(ctx, step, server, cp.Machines)
}

// waitForAPIServers waits for every machine to be ready, and founds etcd if all of them report a blank disk.
func (p *Provider) waitForAPIServers(ctx context.Context, step schemas.Step, ids []string) error {
	watch, founded := p.watchBoots(step), false
	err := poll(ctx, step, p.bootTimeout, func() (string, error) {
		machines, err := p.machines(ctx, ids)
		if err != nil {
			return "", err
		}
		if !founded && !slices.ContainsFunc(machines, func(m machine) bool { return m.stage() != node.Blank }) {
			founded = true
			return "starting etcd", p.foundEtcd(ctx, step, ids)
		}
		return watch.check(ctx, machines)
	})
	return watch.explainTimeout(ctx, err)
}

// foundEtcd starts an empty etcd on the first machine, unless that would silently drop an existing cluster's data.
func (p *Provider) foundEtcd(ctx context.Context, step schemas.Step, ids []string) error {
	// step.Before would not do, since it has only the machines that were ready.
	recorded, _ := p.Current() // a control plane that was never up has no machines
	switch {
	case slices.ContainsFunc(recorded.Machines, func(id string) bool { return !slices.Contains(ids, id) }):
		return errors.New("etcd's data is only on machines that are to go: " +
			"apply with the old replicas and zones first, or run `slipway restore`")
	case step.Action != schemas.Create && !step.Run.AllowDataLoss:
		return errors.New("every etcd disk is blank, so the cluster's data is gone: " +
			"run `slipway restore`, put a disk back, or start an empty cluster with --allow-data-loss")
	}
	return p.ask(ctx, step, ids[0], node.Found)
}

// setEtcdMembers removes every other member from etcd, and waits until these machines all vote.
func (p *Provider) setEtcdMembers(ctx context.Context, step schemas.Step, ids []string) error {
	names := namesOf(ids)
	// Ask even if no report shows an extra member, because reports can lag.
	if (step.Action == schemas.Update || step.Again) && len(ids) > 0 {
		if err := p.ask(ctx, step, ids[0], node.KeepMembers, names...); err != nil {
			return err
		}
	}
	reportsTheseVoters := func(m machine) bool {
		members := m.report.Etcd
		return len(members) == len(names) && !slices.ContainsFunc(names, func(name string) bool {
			return !slices.Contains(members, node.Member{Name: name})
		})
	}
	return poll(ctx, step, min(p.bootTimeout, agentTimeout), func() (string, error) {
		machines, err := p.machines(ctx, ids)
		if slices.ContainsFunc(machines, reportsTheseVoters) {
			return "", nil
		}
		return "waiting for etcd to have just these voters: " + strings.Join(names, ", "), err
	})
}
