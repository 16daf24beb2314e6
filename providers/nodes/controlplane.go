package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	// agentTimeout covers the agent's own limit for a request, and its wait for a turn to report.
	agentTimeout = 4 * time.Minute
	// balancerTimeout covers the minutes that Google takes to set a new balancer up.
	balancerTimeout = 5 * time.Minute
)

func (p *Provider) observeControlPlane(ctx context.Context, seen *schemas.Observation) error {
	cp, err := schemas.Decode[kinds.ControlPlane](seen.Attrs)
	if err != nil {
		return err
	}
	machines, err := p.machines(ctx, cp.Members)
	if err != nil {
		return err
	}
	cp.Members = nil
	for _, m := range machines {
		if m.stage() == stageReady {
			cp.Members = append(cp.Members, m.id)
		}
	}
	if seen.Attrs = schemas.Encode(cp); len(cp.Members) == 0 {
		return nil
	}
	if lost := p.observeLost(ctx, cp.Members, seen); len(lost) > 0 {
		work := schemas.Risk{Code: "restart", Text: "will restart " + someNames(lost) + ", to register again"}
		if len(machines) == 1 {
			work = schemas.Risk{Code: "api-down", Text: work.Text + ", and the API is down meanwhile"}
		}
		seen.Work = func(schemas.Attrs) []schemas.Risk { return []schemas.Risk{work} }
	}
	return nil
}

func (p *Provider) awaitControlPlane(ctx context.Context, step schemas.Step) error {
	cp, err := schemas.Decode[kinds.ControlPlane](step.After)
	if err != nil {
		return err
	}
	if err := p.awaitMembers(ctx, step, cp.Members); err != nil {
		return err
	}
	if err := p.settleEtcd(ctx, step, cp.Members); err != nil {
		return err
	}
	// A run that was killed has not withdrawn its request, and a later boot must not find it.
	if _, err := each(ctx, cp.Members, func(ctx context.Context, id string) (string, error) { return id, p.cloud.SetRequest(ctx, id, "") }); err != nil {
		return err
	}
	server, err := p.access.api(ctx, cp)
	if err != nil {
		return err
	}
	err = poll(ctx, step, min(p.bootTimeout, balancerTimeout), func() (string, error) {
		if server.ready(ctx) != nil {
			return "waiting for the API at " + server.host, nil
		}
		return "", nil
	})
	if errors.As(err, &timeoutError{}) {
		return fmt.Errorf("the machines are ready, but the API cannot be reached from here (%w): "+
			"check that api_access includes this address, or use --internal from the cluster's subnetwork", server.ready(ctx))
	}
	if err != nil || step.Action != schemas.Update || step.Run.Restoring {
		return err
	}
	return p.reviveMembers(ctx, step, server, cp.Members)
}

// awaitMembers waits for every machine's API server, and starts etcd if no machine has any data.
func (p *Provider) awaitMembers(ctx context.Context, step schemas.Step, members []string) error {
	watch, founded := p.watch(step), false
	return watch.explain(ctx, poll(ctx, step, p.bootTimeout, func() (string, error) {
		machines, err := p.machines(ctx, members)
		if err != nil {
			return "", err
		}
		if !founded && !slices.ContainsFunc(machines, func(m machine) bool { return m.stage() != stageBlank }) {
			founded = true
			return "starting etcd", p.found(ctx, step, members)
		}
		return watch.check(ctx, machines)
	}))
}

func (p *Provider) found(ctx context.Context, step schemas.Step, members []string) error {
	// step.Before would not do, since it has only the members that were ready.
	recorded, _ := p.Current() // a control plane that never was up has no members
	switch {
	case slices.ContainsFunc(recorded.Members, func(id string) bool { return !slices.Contains(members, id) }):
		return errors.New("etcd's data is only on machines that are to go: apply with the old replicas and zones first, or run `slipway restore`")
	case step.Action != schemas.Create && !step.Run.AllowDataLoss:
		return errors.New("every etcd disk is blank, so the cluster's data is gone: " +
			"run `slipway restore`, put a disk back, or start an empty cluster with --allow-data-loss")
	}
	return p.ask(ctx, step, members[0], "found")
}

// settleEtcd removes the members that are to go, and waits until the others all vote.
func (p *Provider) settleEtcd(ctx context.Context, step schemas.Step, members []string) error {
	var names, voters []string
	for _, id := range members {
		name := machine{id: id}.name()
		names, voters = append(names, name), append(voters, name+"=voter")
	}
	// A report can lag, so removal does not wait for one to show a member too many.
	if (step.Action == schemas.Update || step.Again) && len(members) > 0 {
		if err := p.ask(ctx, step, members[0], "keep-members "+strings.Join(names, " ")); err != nil {
			return err
		}
	}
	slices.Sort(voters)
	return poll(ctx, step, min(p.bootTimeout, agentTimeout), func() (string, error) {
		machines, err := p.machines(ctx, members)
		for _, m := range machines {
			if slices.Equal(slices.Sorted(strings.FieldsSeq(m.Reports["etcd"])), voters) {
				return "", nil
			}
		}
		return "waiting for etcd to have just these voters: " + strings.Join(names, ", "), err
	})
}

// ask has a machine's agent carry a request out.
func (p *Provider) ask(ctx context.Context, monitor schemas.Monitor, id, request string) error {
	_, err := p.askWithin(ctx, monitor, min(p.bootTimeout, agentTimeout), id, request)
	return err
}

// askWithin is ask with a limit of its own. It returns the text after the answer's "ok".
func (p *Provider) askWithin(ctx context.Context, monitor schemas.Monitor, limit time.Duration, id, request string) (result string, err error) {
	ticket, name := uuid.NewString(), machine{id: id}.name()
	verb, _, _ := strings.Cut(request, " ")
	if err := p.cloud.SetRequest(ctx, id, ticket+" "+request); err != nil {
		return "", err
	}
	err = poll(ctx, monitor, limit, func() (string, error) {
		m, err := p.cloud.Machine(ctx, id)
		answer, answered := strings.CutPrefix(m.Reports["answer"], ticket+" ")
		switch {
		case err != nil || !answered:
			return fmt.Sprintf("waiting for %s to answer %q", name, verb), err
		case answer != "ok" && !strings.HasPrefix(answer, "ok "):
			return "", refusal{name, verb, strings.TrimPrefix(answer, "error ")}
		}
		result = strings.TrimSpace(answer[len("ok"):])
		return "", nil
	})
	// The request is withdrawn even after an interrupt, so that no later boot finds it.
	return result, errors.Join(err, p.cloud.SetRequest(context.WithoutCancel(ctx), id, ""))
}
