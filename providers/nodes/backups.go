package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// lateness is the most that a snapshot may be behind its time, for the members' turns and a slow upload.
const lateness = 30 * time.Minute

var snapshotEnding = regexp.MustCompile(`^\d{8}T\d{6}Z(-[0-9a-f]{6})?\.db$`)

func (p *Provider) bucket(b kinds.Backups) *gce.Bucket {
	return p.cloud.Bucket(b.Bucket, path.Dir(b.Cluster))
}

// Snapshots returns the cluster's own, the newest first, and the time by the bucket's clock.
func (p *Provider) Snapshots(ctx context.Context, b kinds.Backups) ([]kinds.Snapshot, time.Time, error) {
	stem := b.Prefix + "/" + path.Base(b.Cluster) + "-"
	blobs, now, err := p.bucket(b).List(ctx, stem)
	snapshots := []kinds.Snapshot{}
	for _, blob := range blobs {
		about := blob.Metadata
		taken, err := time.Parse(time.RFC3339, about["taken"])
		if err == nil && about["slipway-cluster"] == b.Cluster && snapshotEnding.MatchString(strings.TrimPrefix(blob.Name, stem)) {
			snapshots = append(snapshots, kinds.Snapshot{
				Name: path.Base(blob.Name), Taken: taken, Size: blob.Size,
				KubernetesVersion: about["kubernetes-version"], Keys: strings.Fields(about["keys"]),
				Object: blob.Name, Generation: blob.Generation, Ciphers: about["ciphers"],
			})
		}
	}
	slices.SortFunc(snapshots, func(x, y kinds.Snapshot) int { return y.Taken.Compare(x.Taken) })
	return snapshots, now, err
}

// Backup has a member take a snapshot now.
func (p *Provider) Backup(ctx context.Context, monitor schemas.Monitor, cp kinds.ControlPlane, b kinds.Backups) (kinds.Snapshot, error) {
	// Times are in whole seconds, and what was made before this call must count as older than the snapshot.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	object, err := p.backup(ctx, monitor, cp)
	if err != nil {
		return kinds.Snapshot{}, err
	}
	snapshots, _, err := p.Snapshots(ctx, b)
	if i := slices.IndexFunc(snapshots, func(s kinds.Snapshot) bool { return s.Object == object }); i >= 0 {
		return snapshots[i], nil
	}
	return kinds.Snapshot{}, cmp.Or(err, fmt.Errorf("the snapshot %s is not in %s: apply first", object, b.ID("")))
}

func (p *Provider) backup(ctx context.Context, monitor schemas.Monitor, cp kinds.ControlPlane) (object string, err error) {
	machines, err := p.machines(ctx, cp.Members)
	if err != nil {
		return "", err
	}
	failures := []error{errors.New("no member took a snapshot")}
	for _, m := range machines {
		if m.stage() != stageReady && (m.stage() != "starting" || m.Reports["etcd"] == "") { // etcd needs no API server
			failures = append(failures, fmt.Errorf("%s is not ready: %s", m.name(), m.boot()))
			continue
		}
		object, err := p.snapshot(ctx, monitor, m.id)
		if object != "" || ctx.Err() != nil {
			return object, err
		}
		failures = append(failures, cmp.Or(err, fmt.Errorf("%s knows no bucket yet: apply first", m.name())))
	}
	return "", errors.Join(failures...)
}

// snapshotsLeft takes a bucket that is gone for an empty one.
func (p *Provider) snapshotsLeft(ctx context.Context, b kinds.Backups) ([]kinds.Snapshot, time.Time, error) {
	snapshots, now, err := p.Snapshots(ctx, b)
	if errors.As(err, &gce.NoBucketError{}) {
		err = nil
	}
	return snapshots, now, err
}

func (p *Provider) observeBackups(ctx context.Context, query schemas.Query, seen *schemas.Observation) error {
	b, err := schemas.Decode[kinds.Backups](query.Attrs)
	if err != nil {
		return err
	}
	every, err := time.ParseDuration(b.Every)
	if err != nil {
		return err
	}
	snapshots, now, err := p.snapshotsLeft(ctx, b)
	for _, snapshot := range snapshots {
		seen.Holds, seen.Needs = "the snapshots of etcd in "+query.ID, append(seen.Needs, snapshot.Keys...)
	}
	switch {
	case query.Leaving:
		return err
	case gce.IsDenied(err):
		seen.Skipped = "this identity may not list " + query.ID
	case err != nil: // which is no reason to hold a plan up
		seen.Topic, seen.Note = schemas.Unchecked, "not checked: "+err.Error()
	case len(snapshots) == 0:
		seen.Topic, seen.Note = schemas.Outdated, "a backup is overdue: there is no snapshot; `slipway backup` takes one, or says why not"
	case now.Sub(snapshots[0].Taken) > every+min(every, lateness):
		seen.Topic, seen.Note = schemas.Outdated, fmt.Sprintf("a backup is overdue: the newest snapshot is of %s; `slipway backup` takes one, or says why not",
			snapshots[0].Taken.UTC().Format("2006-01-02 at 15:04 UTC"))
	}
	return nil
}

// applyBackups has work only when the place goes. The keys go after it, so it must not leave a snapshot behind.
func (p *Provider) applyBackups(ctx context.Context, step schemas.Step) error {
	if step.Action != schemas.Delete {
		return nil
	}
	b, err := schemas.Decode[kinds.Backups](step.Before)
	if err != nil {
		return err
	}
	snapshots, _, err := p.snapshotsLeft(ctx, b)
	if err != nil {
		return err
	}
	if len(snapshots) > 0 && !step.Run.DeleteBackups {
		return fmt.Errorf("%s was taken after the plan was made: the next plan keeps it, and its keys", snapshots[0].Name)
	}
	_, err = each(ctx, snapshots, func(ctx context.Context, s kinds.Snapshot) (struct{}, error) {
		return struct{}{}, p.bucket(b).Delete(ctx, s.Object, s.Generation)
	})
	return err
}
