// Package kubernetes observes and changes Kubernetes objects. It writes by server-side apply, and compares locally,
// so that a plan needs only the right to read.
package kubernetes

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const fieldManager = "slipway"

// The annotations that Slipway adds to each object that it writes. The first two are the cluster's mark.
const (
	clusterMark = "slipway.dev/cluster"
	uidMark     = "slipway.dev/cluster-uid"
	// sensitiveMark says that the manifest held a secret value. After a crash, state may not know that.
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
	// Reader, if set, reports whether the connection uses the read-only identity, which may see only part of the
	// cluster. What that identity may not read is skipped, and is not an error.
	Reader func() bool
	// Borrowed says that Slipway did not build the cluster and reaches it through the user's kubeconfig, which could
	// point anywhere. The provider then refuses any cluster but the one that holds the Recorded objects.
	Borrowed bool
	// Recorded are the attributes of the Kubernetes objects in state. Only Borrowed uses them.
	Recorded []schemas.Attrs
}

// Provider implements schemas.Provider for kinds.Object, and for a chart's Release and Hooks.
type Provider struct {
	options Options
	limits  waitLimits

	mu     sync.Mutex
	config *rest.Config
	client *client
}

// waitLimits says how long the provider waits for each thing.
type waitLimits struct {
	contact   time.Duration // for the API's first answer to an Observe
	kind      time.Duration // for a kind that was just defined to be served
	transient time.Duration // for an API server or a webhook to come up
	deletion  time.Duration // for a deleted object to go, if it has no timeout of its own
}

// New returns a Provider. It does not connect yet.
func New(options Options) *Provider {
	return &Provider{options: options, limits: waitLimits{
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
			err = p.checkCluster(ctx, c)
		}
		if err != nil {
			return nil, err
		}
		p.config, p.client = config, c
	}
	return p.client, nil
}

// owns reports whether Slipway may write an object: it is the recorded one, it has this cluster's mark, or it is an
// unmarked system object, which any manifest may declare.
func (p *Provider) owns(live *liveObject, recordedUID string) bool {
	if recordedUID != "" && string(live.uid()) == recordedUID {
		return true
	}
	marks := live.metadataMap("annotations")
	return p.marked(marks) || !Marked(marks) && isSystemObject(live)
}

func (p *Provider) marked(annotations map[string]string) bool {
	owner := p.options.Owner
	return owner.UID != "" && annotations[uidMark] == owner.UID && annotations[clusterMark] == owner.Cluster
}

// Marked reports whether an object's annotations say that Slipway wrote it.
func Marked(annotations map[string]string) bool { return annotations[clusterMark] != "" }

func typeOf(object kinds.Object) string { return object.Identity().Type() }
