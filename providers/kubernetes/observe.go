package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	parallelReads = 16
	// A kind that is asked for in more namespaces than this is listed once, across all of them.
	fewNamespaces = 4
)

// lookup is one query on its way to an answer.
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
	if errors.Is(err, ErrNoCluster) {
		return observations
	}
	if err != nil {
		return slices.Repeat([]schemas.Observation{{Err: err}}, len(queries))
	}

	lookups := make([]lookup, len(queries))
	inParallel(len(queries), func(i int) { lookups[i] = locate(ctx, d, queries[i]) })
	fetch(ctx, d.client, lookups)

	holdings := holdings{provider: p, discovery: d, ours: map[types.UID]bool{}, barred: new(atomic.Bool)}
	for _, l := range lookups {
		if l.live != nil && p.owns(l.live, l.object.UID) {
			holdings.ours[l.live.GetUID()] = true
		}
	}
	inParallel(len(queries), func(i int) {
		l := lookups[i]
		if l.err != nil || l.live == nil {
			observations[i] = p.unseen(queries[i], l)
			return
		}
		observations[i] = p.describe(ctx, l)
		// A claim's answer costs nothing, and guards a replacement that the query did not foresee.
		if queries[i].Leaving || typeOf(l.object) == "PersistentVolumeClaim" {
			observations[i].Holds = holdings.of(ctx, l)
			if typeOf(l.object) == "Namespace" && observations[i].Note == "" && holdings.barred.Load() {
				observations[i].Note = "not checked: whether it holds Secrets, or other objects that this identity may not read"
				observations[i].Topic = schemas.Skipped
			}
		}
	})
	return observations
}

// contact makes one short request, so that an API that is out of reach costs one time-out and not one per kind.
func (p *Provider) contact(ctx context.Context) (*discovery, error) {
	c, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.patience.contact)
	defer cancel()
	d := &discovery{client: c}
	if _, err := d.resourcesOf(ctx, coreV1); err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, c.endpoint, err)
	}
	return d, nil
}

func locate(ctx context.Context, d *discovery, query schemas.Query) (l lookup) {
	if l.object, l.err = schemas.Decode[kinds.Object](query.Attrs); l.err != nil {
		return l
	}
	if strings.Contains(l.object.ID(""), schemas.UnknownText) || schemas.HasUnknown(l.object.Manifest["apiVersion"]) {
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
	if kind.Version == "" || kind.Kind == "" || text(object.Manifest, "metadata", "name") == "" ||
		text(object.Manifest, "metadata", "namespace") != object.Identity().Namespace {
		return errors.New("a manifest needs apiVersion, kind and metadata.name; these and metadata.namespace must be text that is not sensitive")
	}
	return nil
}

// fetch finds the live objects with a list call per resource and namespace.
func fetch(ctx context.Context, c *client, lookups []lookup) {
	namespaces := map[schema.GroupVersionResource]map[string]bool{}
	for _, l := range lookups {
		if namespaces[l.at.resource] == nil {
			namespaces[l.at.resource] = map[string]bool{}
		}
		namespaces[l.at.resource][l.at.namespace] = true
	}
	lists := map[location][]*lookup{}
	for i, l := range lookups {
		if l.at == (location{}) {
			continue
		}
		scope := location{resource: l.at.resource}
		if len(namespaces[l.at.resource]) <= fewNamespaces {
			scope.namespace = l.at.namespace
		}
		lists[scope] = append(lists[scope], &lookups[i])
	}

	scopes := slices.Collect(maps.Keys(lists))
	inParallel(len(scopes), func(i int) {
		scope, members := scopes[i], lists[scopes[i]]
		var options metav1.ListOptions
		if len(members) == 1 {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", members[0].at.name).String()
		}
		found := make(map[location]*liveObject, len(members))
		for _, l := range members {
			found[l.at] = nil
		}
		err := c.list(ctx, scope.resource, scope.namespace, options, func(live *liveObject) {
			at := location{scope.resource, live.GetNamespace(), live.GetName()}
			if _, wanted := found[at]; wanted {
				found[at] = live
			}
		})
		for _, l := range members {
			l.live, l.err = found[l.at], err
		}
	})
}

func (p *Provider) describe(ctx context.Context, l lookup) schemas.Observation {
	observed := l.object
	observed.UID = string(l.live.GetUID())
	var notes []string
	if version := kindOf(l.object).GroupVersion(); version != l.at.resource.GroupVersion() {
		notes = append(notes, fmt.Sprintf("the cluster no longer serves it as %s, so its fields were not compared; its apiVersion is now %s",
			version, l.at.resource.GroupVersion()))
	} else {
		c := comparison{respelled: l.object.Respelled, sensitive: l.live.GetAnnotations()[sensitiveMark] != ""}
		if l.object.UID == "" {
			c.respelled, c.excuse = tree{}, func(at position, sent, kept schemas.Value) bool {
				return !at.hidden && usualRespelling(at, sent, kept)
			}
		}
		observed.Manifest = c.object(l.object, l.live)
		observed.Respelled = c.respelled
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
	if l.live.GetDeletionTimestamp() != nil {
		notes = append(notes, "it is being deleted: "+whyNotGone(l.live))
	}
	return schemas.Observation{
		Exists: true, Ours: p.owns(l.live, l.object.UID), Attrs: schemas.Encode(observed), Note: strings.Join(notes, "; "),
		Mark:  schemas.Owner{Cluster: l.live.GetAnnotations()[clusterMark], UID: l.live.GetAnnotations()[uidMark]},
		Topic: topic, ChangedBy: changedBy(l.live, l.object.Manifest, observed.Manifest),
	}
}

func inParallel(n int, do func(i int)) {
	var running sync.WaitGroup
	turns := make(chan struct{}, parallelReads)
	for i := range n {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			do(i)
		})
	}
	running.Wait()
}
