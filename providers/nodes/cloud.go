package nodes

import (
	"context"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
)

// cloud is the part of *gce.Provider that this package uses.
type cloud interface {
	instances
	managedGroups
	Apply(ctx context.Context, step schemas.Step) (schemas.Attrs, error)
	SecretVersionMade(ctx context.Context, version string) (time.Time, error)
}

type instances interface {
	Machine(ctx context.Context, id string) (gce.Machine, error)
	ReadObject(ctx context.Context, bucket, name string, limit int64) ([]byte, error)
	GuestAttributes(ctx context.Context, id, namespace string) (map[string]string, error)
	StartedBefore(ctx context.Context, ids []string, limit time.Time) ([]string, error)
	SerialTail(ctx context.Context, id string, lines int) (string, error)
	SetRequest(ctx context.Context, id, key, text string) error
	Reset(ctx context.Context, id string) error
	Reboot(ctx context.Context, id string) error
	JoinBalancers(ctx context.Context, id, groupName string) (waitingBalancer string, err error)
}

type managedGroups interface {
	ManagedGroup(ctx context.Context, groupID string) (gce.Group, error)
	CreateInstances(ctx context.Context, groupID string, names []string) error
	RefreshInstances(ctx context.Context, groupID string, instanceIDs []string) error
	DeleteInstances(ctx context.Context, groupID string, instanceIDs []string) error
}

// bucket is the part of *gce.Bucket that this package uses.
type bucket interface {
	List(ctx context.Context, prefix string) (blobs []schemas.Blob, now time.Time, err error)
	Delete(ctx context.Context, name string, generation int64) error
}
