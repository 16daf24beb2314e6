package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	parallelReads = 16
	// A kind that is wanted in more namespaces than this is listed once, across all namespaces.
	fewNamespaces = 4
)

// lookup is the search for the live object of one query.
type lookup struct {
	object kinds.Object
	at     location    // zero if the object cannot exist
	live   *liveObject // nil if it does not
	err    error
}

// Observe implements schemas.Provider.
func (p *Provider) Observe(ctx context.Context, queries []schemas.Query) []schemas.Observation {
	observations := make([]schemas.Observation, len(queries))
	if len(queries) == 0 {
		return observations
	}
	d, err := p.contact(ctx)
	if errors.Is(err, kinds.ErrNoCluster) {
		return observations
	}
	if err != nil {
		return slices.Repeat([]schemas.Observation{{Err: err}}, len(queries))
	}

	lookups := lookUp(ctx, d, queries)
	inParallel(len(queries), func(i int) {
		query, l := queries[i], lookups[i]
		switch {
		case isRecordOnly(query):
			observations[i] = observeRecord(query)
		case l.err != nil:
			observations[i] = p.failedLookup(query, l)
		case l.live != nil:
			observations[i] = p.describe(ctx, d, query, l)
		case mayBeCollected(query):
			observations[i] = observeCollected(query)
		case d.client.clusterUID != "":
			observations[i].Predicted = schemas.Attrs{"cluster_uid": schemas.String(d.client.clusterUID)}
		}
	})
	return observations
}

func lookUp(ctx context.Context, d *discovery, queries []schemas.Query) []lookup {
	lookups := make([]lookup, len(queries))
	inParallel(len(queries), func(i int) { lookups[i] = locate(ctx, d, queries[i]) })
	fetch(ctx, d.client, lookups)
	return lookups
}

// contact connects and makes one short request, so that an unreachable API costs one timeout and not one for each kind.
func (p *Provider) contact(ctx context.Context) (*discovery, error) {
	c, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.limits.contact)
	defer cancel()
	d := &discovery{client: c}
	if _, err := d.resourcesOf(ctx, coreV1); err != nil {
		return nil, fmt.Errorf("%w at %s: %w", kinds.ErrUnreachable, c.endpoint, err)
	}
	return d, nil
}

// locate finds where a query's object would be. It finds nothing if the object's identity is unknown until apply.
func locate(ctx context.Context, d *discovery, query schemas.Query) (l lookup) {
	if isRecordOnly(query) {
		return l
	}
	if l.object, l.err = schemas.Decode[kinds.Object](query.Attrs); l.err != nil {
		return l
	}
	m := l.object.Manifest
	identity := schemas.List{m["apiVersion"], m["kind"], m.At("metadata", "namespace"), m.At("metadata", "name")}
	if schemas.HasUnknown(identity) {
		return l
	}
	if l.err = checkIdentity(l.object); l.err != nil {
		return l
	}
	at, err := d.find(ctx, l.object)
	if err == nil {
		l.at = at
	} else if !errors.Is(err, errNoKind) {
		l.err = err
	}
	return l
}

func checkIdentity(object kinds.Object) error {
	kind := kindOf(object)
	if kind.Version == "" || kind.Kind == "" || object.Manifest.Text("metadata", "name") == "" ||
		object.Manifest.Text("metadata", "namespace") != object.Identity().Namespace {
		return errors.New("a manifest needs apiVersion, kind and metadata.name; " +
			"these and metadata.namespace must be text that is not sensitive")
	}
	return nil
}

// fetch finds the live objects with a list call per resource and namespace.
func fetch(ctx context.Context, c *client, lookups []lookup) {
	namespacesByResource := map[schema.GroupVersionResource]map[string]bool{}
	for _, l := range lookups {
		if namespacesByResource[l.at.resource] == nil {
			namespacesByResource[l.at.resource] = map[string]bool{}
		}
		namespacesByResource[l.at.resource][l.at.namespace] = true
	}
	lists := map[location][]*lookup{}
	for i, l := range lookups {
		if l.at == (location{}) {
			continue
		}
		scope := location{resource: l.at.resource}
		if len(namespacesByResource[l.at.resource]) <= fewNamespaces {
			scope.namespace = l.at.namespace
		}
		lists[scope] = append(lists[scope], &lookups[i])
	}

	scopes := slices.Collect(maps.Keys(lists))
	inParallel(len(scopes), func(i int) {
		scope, batch := scopes[i], lists[scopes[i]]
		var options metav1.ListOptions
		if len(batch) == 1 {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", batch[0].at.name).String()
		}
		found := make(map[location]*liveObject, len(batch))
		for _, l := range batch {
			found[l.at] = nil
		}
		err := c.list(ctx, scope.resource, scope.namespace, options, func(live *liveObject) {
			at := location{scope.resource, live.namespace(), live.name()}
			if _, wanted := found[at]; wanted {
				found[at] = live
			}
		})
		for _, l := range batch {
			l.live, l.err = found[l.at], err
		}
	})
}

// describe returns the observation of an object that exists.
func (p *Provider) describe(ctx context.Context, d *discovery, query schemas.Query, l lookup) schemas.Observation {
	observed, wanted := l.object, kinds.ManifestOf(query.Wanted)
	observed.UID, observed.Outcome, observed.ClusterUID = string(l.live.uid()), outcomeOf(l.live), d.client.clusterUID
	var notes []string
	if version := kindOf(l.object).GroupVersion(); version != l.at.resource.GroupVersion() {
		notes = append(notes, fmt.Sprintf(
			"the cluster no longer serves it as %s, so its fields were not compared; its apiVersion is now %s",
			version, l.at.resource.GroupVersion()))
	} else {
		c := comparison{
			respelled: l.object.Respelled, wanted: wanted, sensitive: l.live.annotation(sensitiveMark) != "",
		}
		if l.object.Identity().Custom() {
			c.defaults = d.defaultsOf(ctx, l.at.resource)
		}
		observed.Manifest = c.object(l.object, l.live)
		if l.object.TokenVersion != "" {
			if note := p.checkToken(ctx, l.object.TokenVersion, l.live, observed.Manifest); note != "" {
				notes = append(notes, note)
			}
		}
	}
	var topic schemas.Topic
	if len(notes) > 0 {
		topic = schemas.Unchecked
	}
	if l.live.terminating() {
		notes = append(notes, "it is being deleted: "+whyNotGone(l.live))
	}
	return schemas.Observation{
		Exists: true, Ours: p.owns(l.live, l.object.UID), Attrs: schemas.Encode(observed),
		Note:  strings.Join(notes, "; "),
		Mark:  schemas.Owner{Cluster: l.live.annotation(clusterMark), UID: l.live.annotation(uidMark)},
		Topic: topic, ChangedBy: changedBy(l.live, l.object.Manifest, observed.Manifest),
		Holds: dataHeld(l.live), Effects: effects(l.live, observed.Manifest),
		Unready: whyJobUnready(l.live, query.Wanted),
	}
}

// inParallel calls do for each index below n, at most parallelReads at a time.
func inParallel(n int, do func(i int)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, parallelReads)
	for i := range n {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			do(i)
		})
	}
	running.Wait()
}
