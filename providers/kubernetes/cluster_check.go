package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var namespaces = coreV1.WithResource("namespaces")

// checkCluster sets a client's clusterUID, and fails if the cluster is not the recorded one. The UID of kube-system
// identifies a cluster, since it survives a new address, a new certificate and a restore.
func (p *Provider) checkCluster(ctx context.Context, c *client) error {
	asking, cancel := context.WithTimeout(ctx, p.limits.contact)
	defer cancel()
	var system *liveObject
	err := retryRead(asking, func() (err error) {
		system, err = c.get(asking, location{resource: namespaces, name: metav1.NamespaceSystem})
		return err
	})
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("%w at %s: %w", kinds.ErrUnreachable, c.endpoint, err)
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
		return p.findRecordedObject(ctx, c)
	case recorded != c.clusterUID:
		return fmt.Errorf("%s is %w: its kube-system has the UID %s, and not %s", c.endpoint, kinds.ErrOtherCluster,
			c.clusterUID, recorded)
	}
	return nil
}

// findRecordedObject checks the cluster when state lacks its UID or this identity may not read it. Finding any one
// recorded object is proof enough.
func (p *Provider) findRecordedObject(ctx context.Context, c *client) error {
	var queries []schemas.Query
	for _, attrs := range p.options.Recorded {
		if attrs.Text("uid") != "" && !mayBeCollected(schemas.Query{Attrs: attrs, Recorded: true}) {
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
	return fmt.Errorf("%s seems to be %w: it has none of the recorded objects", c.endpoint, kinds.ErrOtherCluster)
}
