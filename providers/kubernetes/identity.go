package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
)

// ErrOtherCluster is in the error of every call to a borrowed cluster that state does not describe.
var ErrOtherCluster = errors.New("another cluster than the one in state")

var namespaces = coreV1.WithResource("namespaces")

// recognise sets a client's clusterUID, and refuses a cluster that is not the recorded one. A cluster goes by the UID
// of kube-system, which lasts through a change of address or certificate, and through a restore.
func (p *Provider) recognise(ctx context.Context, c *client) error {
	asking, cancel := context.WithTimeout(ctx, p.patience.contact)
	defer cancel()
	var system *liveObject
	err := reread(asking, func() (err error) {
		system, err = c.get(asking, location{resource: namespaces, name: metav1.NamespaceSystem})
		return err
	})
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.endpoint, err)
	}
	var recorded string
	for _, attrs := range p.options.Recorded {
		recorded = cmp.Or(recorded, attrs.Text("cluster_uid"))
	}
	if c.clusterUID = recorded; system != nil {
		c.clusterUID = string(system.uid())
	}
	switch {
	case system == nil || recorded == "":
		return p.findWitness(ctx, c)
	case recorded != c.clusterUID:
		return fmt.Errorf("%s is %w: its kube-system has the UID %s, and not %s", c.endpoint, ErrOtherCluster, c.clusterUID, recorded)
	}
	return nil
}

// findWitness serves where state or this identity does not know the UID: one recorded object proves the cluster.
func (p *Provider) findWitness(ctx context.Context, c *client) error {
	var queries []schemas.Query
	for _, attrs := range p.options.Recorded {
		if attrs.Text("uid") != "" && !collectable(schemas.Query{Attrs: attrs, Recorded: true}) {
			queries = append(queries, schemas.Query{Attrs: attrs})
		}
	}
	lookups := lookUp(ctx, &discovery{client: c}, queries)
	if len(lookups) == 0 || slices.ContainsFunc(lookups, func(l lookup) bool {
		return l.live != nil && (string(l.live.uid()) == l.object.UID || p.marked(l.live.metadataMap("annotations")))
	}) {
		return nil
	}
	for _, l := range lookups {
		if l.err != nil {
			return fmt.Errorf("cannot tell whether %s is the cluster in state: %w", c.endpoint, l.err)
		}
	}
	return fmt.Errorf("%s seems to be %w: it has none of the recorded objects", c.endpoint, ErrOtherCluster)
}
