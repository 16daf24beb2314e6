package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// runningCluster is a cluster whose control plane has been applied.
type runningCluster struct {
	*wiring
	kinds.ControlPlane
	snapshot *state.Snapshot
}

func (w *workspace) running(ctx context.Context) (*runningCluster, error) {
	cluster, err := w.begun(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := cluster.nodes.Current(); err != nil {
		return nil, errors.New("the control plane has not come up yet: see `slipway status`, and apply again")
	}
	return cluster, nil
}

// begun also accepts a control plane whose first boot is under way, or has failed.
func (w *workspace) begun(ctx context.Context) (*runningCluster, error) {
	snapshot, err := w.recall(ctx)
	if err != nil {
		return nil, err
	}
	if path := w.spec.Cluster.Kubeconfig; path != "" {
		return nil, fmt.Errorf("this spec has no control plane of its own: it uses the cluster in %s", path)
	}
	wired, err := w.wire(snapshot, lookup(snapshot))
	if err != nil {
		return nil, err
	}
	record, ok := lookup(snapshot)(schemas.RecordKey{Address: blueprint.ControlPlane})
	if !ok {
		return nil, errors.New("state has no control plane: apply a spec with a control_plane block first")
	}
	cp, err := schemas.Decode[kinds.ControlPlane](record.Attrs)
	return &runningCluster{wired, cp, snapshot}, err
}
