package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// loadBackups reads the spec, and returns where it keeps snapshots.
func (s *Session) loadBackups(ctx context.Context) (kinds.Backups, error) {
	if err := s.load(ctx); err != nil {
		return kinds.Backups{}, err
	}
	if s.spec.ControlPlane == nil || s.spec.ControlPlane.Backup == nil {
		return kinds.Backups{},
			errors.New(`the spec has no backups: add backup { bucket = "NAME" } to control_plane, and apply`)
	}
	return blueprint.Backups(s.spec), nil
}

// Backup takes a snapshot of etcd, and returns its URL. It locks the state, since a node agent takes only one request
// at a time.
func (s *Session) Backup(ctx context.Context) (url string, err error) {
	s.Spec.HTTP = nil
	place, err := s.loadBackups(ctx)
	if err != nil {
		return "", err
	}
	err = s.withLock(ctx, "backup", func(l locked) error {
		snapshot := l.store.Snapshot()
		if err := unfinishedRestore(snapshot); err != nil {
			return err
		}
		cp, err := l.conn.access.ControlPlane()
		if errors.Is(err, kinds.ErrNoCluster) {
			return errors.New("state has no control plane: apply first")
		} else if err != nil {
			return err
		}
		if !slices.ContainsFunc(snapshot.Records, func(r schemas.Record) bool { return r.ID == place.ID("") }) {
			return fmt.Errorf("the cluster does not keep its snapshots in %s yet: apply first", place.ID(""))
		}
		taken, err := l.conn.Nodes.Backup(ctx, s.noticeMonitor(), cp, place)
		if err == nil {
			url = place.ID("") + "/" + taken.Name
		}
		return err
	})
	return url, err
}

// Snapshots lists the cluster's snapshots, the newest first.
func (s *Session) Snapshots(ctx context.Context) ([]kinds.Snapshot, error) {
	s.Spec.HTTP = nil
	place, err := s.loadBackups(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := s.connectToRead(snapshot)
	if err != nil {
		return nil, err
	}
	snapshots, _, err := conn.Nodes.Snapshots(ctx, place)
	return snapshots, err
}
