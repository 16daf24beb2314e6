package nodes

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	// registerTimeout outlasts a kubelet's longest pause between two attempts to register.
	registerTimeout = 8 * time.Second
	// maxStageReads is how many machines are asked for their stage, at two calls each. More are judged by age alone.
	maxStageReads = 32
)

// findLost returns the lost machines: those that have finished booting and have no Node. They will never get one,
// because a kubelet registers only when it starts.
func (p *Provider) findLost(ctx context.Context, monitor schemas.Monitor, server api, ids []string) ([]string, error) {
	dropRegistered := func() error {
		ctx, cancel := context.WithTimeout(ctx, observeTimeout)
		defer cancel()
		nodes, err := server.nodes(ctx)
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return nodes[path.Base(id)].registered() })
		return err
	}
	if len(ids) == 0 {
		return nil, nil
	}
	if err := dropRegistered(); err != nil {
		return nil, err
	}
	ids, err := p.finishedBooting(ctx, ids)
	if len(ids) == 0 {
		return nil, err
	}
	err = poll(ctx, monitor, registerTimeout, func() (string, error) {
		if err := dropRegistered(); err != nil || len(ids) == 0 {
			return "", err
		}
		return "waiting for " + path.Base(ids[0]) + " to register", nil
	})
	if isTimeout(err) {
		return ids, nil
	}
	return nil, err
}

// finishedBooting returns the machines that report being ready, or that started longer ago than a boot may take.
func (p *Provider) finishedBooting(ctx context.Context, ids []string) (booted []string, err error) {
	limit := time.Now().Add(-p.bootTimeout)
	if len(ids) > maxStageReads {
		return p.cloud.StartedBefore(ctx, ids, limit)
	}
	machines, err := p.machines(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, m := range machines {
		if m.stage() == node.Ready || m.Exists && m.Started.Before(limit) {
			booted = append(booted, m.id)
		}
	}
	return booted, nil
}

// observeLost returns the lost machines. It adds a note about them to seen, or a note that they could not be checked.
func (p *Provider) observeLost(ctx context.Context, ids []string, seen *schemas.Observation) []string {
	server, err := p.currentAPI(ctx)
	if err == nil {
		ids, err = p.findLost(ctx, schemas.Unwatched{}, server, ids)
	}
	if err != nil {
		if seen.Topic != schemas.Outdated { // which would no longer be a finding of its own
			addNote(seen, schemas.Unchecked, "not checked whether each machine has a Node: "+err.Error())
		}
		return nil
	}
	if len(ids) > 0 {
		addNote(seen, "", fmt.Sprintf("there is no Node for %s, though the boot is over", schemas.Some(namesOf(ids))))
	}
	return ids
}

// addNote puts a note in front of any that seen has. Its topic stands for both.
func addNote(seen *schemas.Observation, topic schemas.Topic, note string) {
	seen.Topic, seen.Note = topic, strings.TrimSuffix(note+"; "+seen.Note, "; ")
}

// restartLost reboots the control-plane machines that are lost, one at a time, so that they register again.
func (p *Provider) restartLost(ctx context.Context, step schemas.Step, server api, ids []string) error {
	lost, err := p.findLost(ctx, step, server, ids)
	if err != nil {
		return err
	}
	for _, id := range lost {
		name := path.Base(id)
		step.ID = id
		if err := p.stopSafely(ctx, step, ids, func() error { return p.cloud.Reboot(ctx, id) }); err != nil {
			return fmt.Errorf("restarting %s, which has no Node: %w", name, err)
		}
		err := poll(ctx, step, p.bootTimeout, func() (string, error) {
			if nodes, _ := server.nodes(ctx); !nodes[name].registered() {
				return "waiting for " + name + " to register", nil
			}
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
