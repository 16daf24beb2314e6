package engine

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// Providers read and change the parts of one cluster.
type Providers struct {
	Cloud   Cloud
	Objects Objects
	Keys    Keys
	Nodes   Nodes
}

// Cloud is Google Cloud.
type Cloud interface {
	schemas.Provider
	Capacity(ctx context.Context, project string, inquiry kinds.Inquiry) kinds.Capacity
	ClaimVolumes(ctx context.Context, project, region, owner string, disks []string) error
	DisabledAPI(err error) (kinds.DisabledAPI, bool)
	HasAgent(ctx context.Context) error
	Inventory(ctx context.Context, project, region string) (kinds.Inventory, error)
	May(ctx context.Context, project string, permissions []string) error
	NewestVersions(ctx context.Context, secrets []string) (map[string]string, error)
	Readers(ctx context.Context, places []string) []kinds.Readers
	Remains(ctx context.Context, project, region, network string, groups []string) (kinds.Remains, error)
	Survey(ctx context.Context, network string, groups []string) kinds.Survey
}

// Objects is the Kubernetes API.
type Objects interface {
	schemas.Provider
	schemas.DryRunner
	BalancedServices(ctx context.Context) ([]kinds.BalancedService, error)
	Cascades(ctx context.Context, doomed []schemas.Attrs) []schemas.Cascade
	Facts(ctx context.Context, inquiry kinds.ClusterInquiry) kinds.ClusterFacts
	Events(ctx context.Context) (string, error)
	SecretValues(ctx context.Context) ([]string, error)
	Inventory(ctx context.Context) ([]kinds.Marked, error)
	Releases(ctx context.Context, inquiries []kinds.ReleaseInquiry) []kinds.ReleaseFacts
	MadeSince(ctx context.Context, since time.Time) (ids []string, err error)
}

// Keys makes keys and certificates.
type Keys interface {
	schemas.Provider
	FindPublic(ctx context.Context, secret, public string) (version string, err error)
}

// Nodes makes machines into a cluster, and manages etcd through the agents on them.
type Nodes interface {
	schemas.Provider
	Serving(ctx context.Context, cp kinds.ControlPlane) bool
	Status(ctx context.Context, cp kinds.ControlPlane, records []schemas.Record) (kinds.ClusterStatus, error)
	Instances(ctx context.Context, records []schemas.Record) ([]kinds.Located, error)
	MachineLog(ctx context.Context, id, unit string, lines int) (text, instead string, err error)
	NeverStarted(ctx context.Context, machines []string, asked bool) bool
	Snapshots(ctx context.Context, place kinds.Backups) (newestFirst []kinds.Snapshot, now time.Time, err error)
	Backup(ctx context.Context, m schemas.Monitor, cp kinds.ControlPlane, place kinds.Backups) (kinds.Snapshot, error)
	NewRestore(ctx context.Context, snapshot kinds.Snapshot, to kinds.RestoreTarget) (kinds.Restore, error)
	FetchSnapshot(ctx context.Context, m schemas.Monitor, machines []string, r kinds.Restore) (loaded bool, err error)
	HoldMembers(ctx context.Context, m schemas.Monitor, machines []string) error
	ReleaseMembers(ctx context.Context, m schemas.Monitor, machines []string, r kinds.Restore) error
	CatchUp(ctx context.Context, m schemas.Monitor, r kinds.Restore, records []schemas.Record) error
	Relabel(ctx context.Context, records []schemas.Record, lost map[string][]kinds.Relabelling) error
}

func (p Providers) byName() map[string]schemas.Provider {
	return map[string]schemas.Provider{
		kinds.GCE: p.Cloud, kinds.PKI: p.Keys, kinds.Nodes: p.Nodes, kinds.Kubernetes: p.Objects,
	}
}

func (p Providers) observe(ctx context.Context, queries []schemas.Query) planner.Observed {
	return apply.Observe(ctx, kinds.Lookup, p.byName(), queries)
}

// connection is the providers, with the access that they were built for.
type connection struct {
	Providers
	access kinds.Access
}

// getter finds a record, as state.Store's Get does.
type getter = func(schemas.RecordKey) (schemas.Record, bool)

var (
	controlPlaneKey = schemas.RecordKey{Address: blueprint.ControlPlane}
	restoreKey      = schemas.RecordKey{Address: kinds.RestoreAddress}
)

// access describes the cluster of a state. It finds the control plane through get, so that the providers of an apply
// see it as soon as it is recorded.
func (s *Session) access(snapshot *state.Snapshot, get getter) kinds.Access {
	named := s.spec.Cluster
	access := kinds.Access{Owner: snapshot.Owner, Kubeconfig: named.Kubeconfig, Now: s.now}
	if access.Owner.Cluster != named.Name || snapshot.Project != named.Project {
		access.Owner = schemas.Owner{Cluster: named.Name, UID: uuid.NewString()}
	}
	access.ControlPlane = func() (kinds.ControlPlane, error) {
		record, ok := get(controlPlaneKey)
		if !ok || record.Creating() {
			return kinds.ControlPlane{}, kinds.ErrNoCluster
		}
		return schemas.Decode[kinds.ControlPlane](record.Attrs)
	}
	for _, record := range snapshot.Records {
		if record.Address.Type == kinds.ObjectKind.Type && record.Within == (schemas.Address{}) {
			access.Objects = append(access.Objects, record.Attrs)
		}
	}
	return access
}

func (s *Session) connect(access kinds.Access) (*connection, error) {
	built, err := s.Connect(access)
	return &connection{built, access}, err
}

// connectToRead is for a command that changes nothing, and so may use the reader's credential.
func (s *Session) connectToRead(snapshot *state.Snapshot) (*connection, error) {
	access := s.access(snapshot, snapshot.Lookup())
	access.ReadOnly = true
	return s.connect(access)
}
