// Package kubernetes observes and changes Kubernetes objects. It writes by server-side apply, and compares locally,
// so that a plan needs only the right to read.
package kubernetes

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// ErrNoCluster is what Options.Connect returns while there is no cluster to connect to.
var ErrNoCluster = errors.New("the cluster does not exist yet")

// ErrUnreachable is in an observation's error when the API gave no useful answer at all.
var ErrUnreachable = errors.New("cannot reach the Kubernetes API")

const fieldManager = "slipway"

// The annotations that Slipway adds to an object.
const (
	clusterMark = "slipway.dev/cluster"
	uidMark     = "slipway.dev/cluster-uid"
	// sensitiveMark says that some value that we wrote is secret, which state may not know after a crash.
	sensitiveMark = "slipway.dev/sensitive"
)

// Options configure a Provider.
type Options struct {
	Owner schemas.Owner
	// Connect is the only source of a connection. It is called for each Observe and Apply, and returns the same
	// pointer while the cluster is the same.
	Connect func(ctx context.Context) (*rest.Config, error)
	// ReadSecret returns the content of a secret version, for an object's TokenVersion.
	ReadSecret func(ctx context.Context, version string) ([]byte, error)
	// Reader, if set, reports whether the connection is meant to see only part of the cluster. What it is refused by
	// design is then skipped, and is no error.
	Reader func() bool
	// Borrowed says that Slipway did not build the cluster, so Connect could lead to any. It must be the one that
	// the Recorded objects are in.
	Borrowed bool
	Recorded []schemas.Attrs
}

// Provider implements schemas.Provider for kinds.Object.
type Provider struct {
	options  Options
	patience patience

	mu     sync.Mutex
	config *rest.Config
	client *client
}

// patience bounds each kind of wait.
type patience struct {
	contact   time.Duration // for the API's first answer to an Observe
	kind      time.Duration // for a kind that was just defined to be served
	transient time.Duration // for an API server or a webhook to come up
	deletion  time.Duration // for an object that has no timeout of its own to go
}

// New returns a Provider. It does not connect yet.
func New(options Options) *Provider {
	return &Provider{options: options, patience: patience{
		contact: 8 * time.Second, kind: 15 * time.Second, transient: 2 * time.Minute, deletion: 5 * time.Minute,
	}}
}

func (p *Provider) connect(ctx context.Context) (*client, error) {
	config, err := p.options.Connect(ctx)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if config != p.config {
		c, err := newClient(config)
		if err == nil && p.options.Borrowed {
			err = p.recognise(ctx, c)
		}
		if err != nil {
			return nil, err
		}
		p.config, p.client = config, c
	}
	return p.client, nil
}

// owns reports whether an object is the one that was recorded, bears our mark, or is there for a manifest to declare.
func (p *Provider) owns(live *liveObject, recordedUID string) bool {
	if recordedUID != "" && string(live.uid()) == recordedUID {
		return true
	}
	marks := live.metadataMap("annotations")
	return p.marked(marks) || !Marked(marks) && native(live)
}

func (p *Provider) marked(annotations map[string]string) bool {
	owner := p.options.Owner
	return owner.UID != "" && annotations[uidMark] == owner.UID && annotations[clusterMark] == owner.Cluster
}

// Marked reports whether an object's annotations say that Slipway wrote it.
func Marked(annotations map[string]string) bool { return annotations[clusterMark] != "" }

func typeOf(object kinds.Object) string { return object.Identity().Type() }
