package kinds

import (
	"errors"
	"time"

	"github.com/slipway-dev/slipway/schemas"
)

// Why the Kubernetes API gave no answer.
var (
	// ErrNoCluster says that there is no cluster to connect to yet.
	ErrNoCluster = errors.New("the cluster does not exist yet")
	// ErrUnreachable says that the API gave no useful answer at all.
	ErrUnreachable = errors.New("cannot reach the Kubernetes API")
	// ErrOtherCluster says that cluster.kubeconfig leads to a cluster that state does not describe.
	ErrOtherCluster = errors.New("another cluster than the one in state")
)

// Access is what the providers need to know of the cluster that they work on.
type Access struct {
	Owner schemas.Owner
	// ControlPlane returns the recorded control plane, or ErrNoCluster. An apply makes it appear.
	ControlPlane func() (ControlPlane, error)
	// Kubeconfig is the path to a cluster that Slipway did not build, and Objects are those recorded in it.
	Kubeconfig string
	Objects    []schemas.Attrs
	// ReadOnly says that nothing will be changed, so the reader's credential will do.
	ReadOnly bool
	// Now is the time by which certificates are judged and issued.
	Now func() time.Time
}
