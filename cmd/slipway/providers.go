package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/providers/kubernetes"
	"github.com/slipway-dev/slipway/providers/nodes"
	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// wiring is the providers of one cluster.
type wiring struct {
	owner     schemas.Owner
	cloud     *gce.Provider
	objects   *kubernetes.Provider
	keys      *pki.Provider
	nodes     *nodes.Provider
	providers map[string]schemas.Provider
}

func (w *workspace) internalFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.internal, "internal", false, "use the API's address inside the VPC")
}

// wire builds the providers. They find the cluster through get, so during an apply they see it as soon as it is there.
func (w *workspace) wire(snapshot *state.Snapshot, get func(schemas.RecordKey) (schemas.Record, bool)) (*wiring, error) {
	cluster, owner := w.spec.Cluster, snapshot.Owner
	if owner.Cluster != cluster.Name || snapshot.Project != cluster.Project {
		owner = schemas.Owner{Cluster: cluster.Name, UID: uuid.NewString()}
	}
	patience, err := durationIn(retryVariable)
	if err != nil {
		return nil, err
	}
	cloud, err := gce.New(gce.Options{Owner: owner, Patience: patience, Endpoint: googleEndpoint(), Wrap: w.traced})
	if err != nil {
		return nil, err
	}
	keys := pki.New(cloud, time.Now)
	machines := nodes.New(nodes.Options{
		Cloud: cloud, Keys: keys, Internal: w.internal, ReadOnly: w.readOnly, Confine: w.confine,
		BootTimeout: w.bootTimeout,
		Current: func() (kinds.ControlPlane, error) {
			record, ok := get(schemas.RecordKey{Address: blueprint.ControlPlane})
			if !ok || record.Creating() {
				return kinds.ControlPlane{}, kubernetes.ErrNoCluster
			}
			return schemas.Decode[kinds.ControlPlane](record.Attrs)
		},
	})
	existing := sync.OnceValues(func() (*rest.Config, error) { return w.readKubeconfig(cluster.Kubeconfig) })
	objects := kubernetes.New(kubernetes.Options{
		Owner: owner, ReadSecret: cloud.AccessSecret, Borrowed: cluster.Kubeconfig != "", Recorded: borrowedObjects(snapshot.Records),
		Reader: func() bool { return machines.UsesReader() || w.readOnly && cluster.Kubeconfig != "" },
		Connect: func(ctx context.Context) (*rest.Config, error) {
			if cluster.Kubeconfig != "" {
				return existing()
			}
			return machines.RESTConfig(ctx)
		},
	})
	return &wiring{owner, cloud, objects, keys, machines, map[string]schemas.Provider{
		kinds.GCE: cloud, kinds.PKI: pki.New(cloud, w.now), kinds.Nodes: machines, kinds.Kubernetes: objects,
	}}, nil
}

// borrowedObjects returns the recorded objects that live in a cluster which Slipway did not build.
func borrowedObjects(records []schemas.Record) (objects []schemas.Attrs) {
	for _, record := range records {
		if record.Address.Type == kinds.ObjectKind.Type && record.Within == (schemas.Address{}) {
			objects = append(objects, record.Attrs)
		}
	}
	return objects
}

// readKubeconfig reads that file alone: never the user's own, and never a default of localhost.
func (a *app) readKubeconfig(path string) (*rest.Config, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, fmt.Errorf("cluster.kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("cluster.kubeconfig: %s needs a current context that names a server: %w", path, err)
	}
	a.confine(config)
	return config, nil
}

func (a *app) confine(config *rest.Config) {
	config.Wrap(a.traced)
	if rehearsing() {
		config.Dial = gce.DialLoopback
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
}
