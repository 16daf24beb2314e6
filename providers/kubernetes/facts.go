package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

var mutators = schema.GroupVersionResource{
	Group: "admissionregistration.k8s.io", Version: "v1", Resource: "mutatingwebhookconfigurations",
}

// Facts answers an inquiry using reads only, and leaves out what it cannot read. Apply's dry run catches what that
// misses.
func (p *Provider) Facts(ctx context.Context, inquiry kinds.ClusterInquiry) kinds.ClusterFacts {
	facts := kinds.ClusterFacts{Served: map[schema.GroupVersionKind]bool{}, Labels: map[string]map[string]string{}}
	if len(inquiry.Kinds) == 0 && !inquiry.InUse {
		return facts
	}
	d, err := p.contact(ctx)
	if errors.Is(err, kinds.ErrNoCluster) {
		return newCluster(facts, inquiry)
	} else if err != nil {
		if inquiry.InUse {
			facts.InUseErr = err
		}
		return facts
	}

	var mu sync.Mutex
	var reads sync.WaitGroup
	reads.Go(func() {
		var server version.Info
		if d.client.discover(ctx, "/version", &server) == nil {
			facts.Version = server.GitVersion
		}
		_ = d.client.list(ctx, mutators, "", metav1.ListOptions{}, func(live *liveObject) {
			facts.Mutators = append(facts.Mutators, live.Object)
		})
	})
	if inquiry.InUse {
		reads.Go(func() { facts.InUse, facts.InUseErr = inUse(ctx, d.client) })
	}
	reads.Go(func() {
		inParallel(len(inquiry.Namespaces), func(i int) {
			live, err := d.client.get(ctx, location{resource: namespaces, name: inquiry.Namespaces[i]})
			var labels map[string]string
			if live != nil {
				labels = live.metadataMap("labels")
			}
			if mu.Lock(); err == nil {
				facts.Labels[inquiry.Namespaces[i]] = labels
			}
			mu.Unlock()
		})
	})
	inParallel(len(inquiry.Kinds), func(i int) {
		kind := inquiry.Kinds[i]
		served, err := d.exact(ctx, kind)
		var crd *liveObject
		if err == nil && (kinds.Identity{Group: kind.Group}).Custom() {
			crd, _ = d.definition(ctx, served.resource.GroupResource())
		}
		mu.Lock()
		defer mu.Unlock()
		if err == nil || errors.Is(err, errNoKind) {
			facts.Served[kind] = err == nil
		}
		if crd != nil {
			facts.Definitions = append(facts.Definitions, crd.Object)
		}
	})
	reads.Wait()
	return facts
}

func inUse(ctx context.Context, c *client) (names []string, _ error) {
	nodesErr := c.list(ctx, coreV1.WithResource("nodes"), "", metav1.ListOptions{}, func(live *liveObject) {
		if id := live.Object.Text("spec", "providerID"); strings.HasPrefix(id, "gce://") {
			names = append(names, "instances/"+path.Base(id))
		}
	})
	err := c.list(ctx, coreV1.WithResource("persistentvolumes"), "", metav1.ListOptions{}, func(live *liveObject) {
		if disk := kinds.DiskOf(live.Object); disk != "" {
			names = append(names, "disks/"+disk)
		}
	})
	return names, cmp.Or(nodesErr, err)
}

// newCluster returns the facts of a cluster that does not exist yet. It will have only built-in kinds and namespaces.
func newCluster(facts kinds.ClusterFacts, inquiry kinds.ClusterInquiry) kinds.ClusterFacts {
	for _, kind := range inquiry.Kinds {
		if (kinds.Identity{Group: kind.Group}).Custom() {
			facts.Served[kind] = false
		}
	}
	for _, name := range inquiry.Namespaces {
		if facts.Labels[name] = nil; (kinds.Identity{Kind: kinds.NamespaceType, Name: name}).MadeByKubernetes() {
			facts.Labels[name] = map[string]string{}
		}
	}
	return facts
}
