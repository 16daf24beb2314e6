// Package nodes turns machines into a cluster and keeps it up through changes: it starts etcd and manages its members,
// waits for the API and for Ready nodes, restarts control-plane machines safely, and drains and replaces workers.
// It creates no cloud object of its own.
//
// All waiting uses package time, so tests get a fake clock from testing/synctest.
package nodes

import (
	"context"
	"path"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// DefaultBootTimeout allows for a slow first boot: new grants, downloads and image pulls.
const DefaultBootTimeout = 20 * time.Minute

// Options configure a Provider.
type Options struct {
	Cloud *gce.Provider
	// Keys makes the credentials for the API.
	Keys *pki.Provider
	// Internal reaches the API through the balancer inside the VPC.
	Internal bool
	// ReadOnly says that nothing will be changed, so the reader's credential will do if the CA's key is refused.
	ReadOnly bool
	// Confine, if set, edits each new configuration for the API before it is used.
	Confine func(*rest.Config)
	// Current returns the recorded control plane, or an error if there is none yet.
	Current func() (kinds.ControlPlane, error)
	// BootTimeout is how long a machine may take to be ready.
	BootTimeout time.Duration
}

// Provider is the schemas.Provider for kinds.ControlPlane, NodePool, Rotation and Backups. It also runs the steps that
// stop a control-plane machine or delete a group of workers.
type Provider struct {
	cloud       cloud
	agent       agent
	access      *access
	connect     func(context.Context, kinds.ControlPlane) (api, error)
	bucket      func(kinds.Backups) bucket
	current     func() (kinds.ControlPlane, error)
	bootTimeout time.Duration

	restartLocks sync.Map // *schemas.Run to *restartLock
}

// New returns a Provider. It does no I/O.
func New(o Options) *Provider {
	access := &access{keys: o.Keys, internal: o.Internal, readOnly: o.ReadOnly, confine: o.Confine}
	p := &Provider{
		cloud:       o.Cloud,
		access:      access,
		connect:     access.connect,
		bucket:      func(b kinds.Backups) bucket { return o.Cloud.Bucket(b.Bucket, path.Dir(b.Cluster)) },
		current:     o.Current,
		bootTimeout: o.BootTimeout,
	}
	p.agent = metadataAgent{o.Cloud.SetRequest, p.machine}
	return p
}

// Current returns the recorded control plane, or an error if there is none yet.
func (p *Provider) Current() (kinds.ControlPlane, error) { return p.current() }

// Observe implements schemas.Provider.
func (p *Provider) Observe(ctx context.Context, queries []schemas.Query) []schemas.Observation {
	observe := func(ctx context.Context, query schemas.Query) (schemas.Observation, error) {
		// These kinds have no live object, so one exists once its create has finished.
		if !query.Recorded || query.Pending != nil && query.Pending.Action == schemas.Create {
			return schemas.Observation{}, nil
		}
		seen := schemas.Observation{Exists: true, Ours: true, Attrs: query.Attrs}
		switch {
		case query.Type == kinds.NodePoolKind.Type:
			seen.Err = p.observePool(ctx, query, &seen)
		case query.Type == kinds.BackupsKind.Type:
			seen.Err = p.observeBackups(ctx, query, &seen)
		case query.Type == kinds.ControlPlaneKind.Type && !query.Leaving:
			seen.Err = p.observeControlPlane(ctx, &seen)
		}
		return seen, nil
	}
	observations, _ := parallelMap(ctx, queries, observe) // each error is in its observation
	return observations
}

// Apply implements schemas.Provider.
func (p *Provider) Apply(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	var err error
	switch typ := step.Address.Type; {
	case typ == kinds.InstanceKind.Type:
		return p.applyControlPlaneMachine(ctx, step)
	case typ == kinds.ManagedGroupKind.Type:
		return p.deleteGroup(ctx, step)
	case typ == kinds.NodePoolKind.Type:
		return p.applyPool(ctx, step)
	case typ == kinds.BackupsKind.Type:
		err = p.applyBackups(ctx, step)
	case step.Action == schemas.Delete:
		return nil, nil
	case typ == kinds.ControlPlaneKind.Type:
		err = p.applyControlPlane(ctx, step)
	default:
		err = p.applyRotation(ctx, step)
	}
	if err != nil {
		return nil, err
	}
	return step.After, nil
}
