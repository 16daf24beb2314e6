package nodes

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/schemas"
)

// registerPause outlasts a kubelet's longest pause between two attempts to register.
const registerPause = 8 * time.Second

// lookLimit keeps an API that is out of reach from holding a plan up.
const lookLimit = 8 * time.Second

// lost returns those of the machines that are past their boot and have no Node. A kubelet registers only as it starts,
// so they never will.
func (p *Provider) lost(ctx context.Context, monitor schemas.Monitor, server api, ids []string) ([]string, error) {
	strike := func() error {
		ctx, cancel := context.WithTimeout(ctx, lookLimit)
		defer cancel()
		nodes, err := server.nodes(ctx)
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return nodes[path.Base(id)].Name != "" })
		return err
	}
	if len(ids) == 0 {
		return nil, nil
	}
	if err := strike(); err != nil {
		return nil, err
	}
	ids, err := p.pastBoot(ctx, ids)
	if len(ids) == 0 {
		return nil, err
	}
	err = poll(ctx, monitor, registerPause, func() (string, error) {
		if err := strike(); err != nil || len(ids) == 0 {
			return "", err
		}
		return "waiting for " + path.Base(ids[0]) + " to register", nil
	})
	if errors.As(err, &timeoutError{}) {
		return ids, nil
	}
	return nil, err
}

// mostAsked is how many machines are asked for their stage, at two calls each. More are judged by their age alone.
const mostAsked = 32

func (p *Provider) pastBoot(ctx context.Context, ids []string) (past []string, err error) {
	limit := time.Now().Add(-p.bootTimeout)
	if len(ids) > mostAsked {
		return p.cloud.StartedBefore(ctx, ids, limit)
	}
	machines, err := p.machines(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, m := range machines {
		if m.stage() == stageReady || m.Exists && m.Started.Before(limit) {
			past = append(past, m.id)
		}
	}
	return past, nil
}

// observeLost notes the machines that have no Node, or that this could not be checked.
func (p *Provider) observeLost(ctx context.Context, ids []string, seen *schemas.Observation) []string {
	server, err := p.currentAPI(ctx)
	if err == nil {
		ids, err = p.lost(ctx, schemas.Unwatched{}, server, ids)
	}
	if err != nil {
		if seen.Note == "" {
			seen.Topic, seen.Note = schemas.Unchecked, "not checked whether each machine has a Node: "+err.Error()
		}
		return nil
	}
	if len(ids) > 0 {
		note := fmt.Sprintf("there is no Node for %s, though the boot is over", someNames(ids))
		if seen.Note != "" {
			note += "; " + seen.Note
		}
		seen.Topic, seen.Note = "", note
	}
	return ids
}

func someNames(ids []string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = path.Base(id)
	}
	return schemas.Some(names)
}

// reviveMembers restarts the members that have no Node, each in its turn.
func (p *Provider) reviveMembers(ctx context.Context, step schemas.Step, server api, members []string) error {
	lost, err := p.lost(ctx, step, server, members)
	if err != nil {
		return err
	}
	for _, id := range lost {
		step.ID = id
		if err := p.inTurn(ctx, step, members, func() error { return p.cloud.Reboot(ctx, id) }); err != nil {
			return fmt.Errorf("restarting %s, which has no Node: %w", path.Base(id), err)
		}
		err := poll(ctx, step, p.bootTimeout, func() (string, error) {
			if nodes, _ := server.nodes(ctx); nodes[path.Base(id)].Name == "" {
				return "waiting for " + path.Base(id) + " to register", nil
			}
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
