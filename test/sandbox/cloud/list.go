package cloud

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

var listParams = []string{"maxResults", "pageToken", "filter", "orderBy"}

// page cuts one page out of items. A token holds the last key seen, so writes between pages skip nothing.
func page[T any](r *call, items []T, key func(T) string, sizeParam string, usual, most int) (cut []T, next string) {
	size, err := strconv.Atoi(cmp.Or(r.query.Get(sizeParam), "0"))
	// Compute refuses a size that is too large, and the other APIs lower it.
	r.require(err == nil && size >= 0 && (size <= most || sizeParam == "pageSize"),
		"Invalid value for field '%s': '%s'. Must be between 0 and %d.", sizeParam, r.query.Get(sizeParam), most)
	token, err := base64.RawURLEncoding.DecodeString(r.query.Get("pageToken"))
	after, ours := strings.CutPrefix(string(token), "after ")
	r.require(err == nil && (ours || len(token) == 0), "Invalid value for field 'pageToken': '%s'.",
		r.query.Get("pageToken"))
	if r.err != nil {
		return nil, ""
	}
	size = min(cmp.Or(size, usual), most)
	items = slices.DeleteFunc(items, func(item T) bool { return key(item) <= after })
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	if r.fault.emptyPage {
		return nil, base64.RawURLEncoding.EncodeToString([]byte("after " + after))
	}
	if r.fault.shortPage {
		size = 1
	}
	if len(items) <= size {
		return items, ""
	}
	return items[:size], base64.RawURLEncoding.EncodeToString([]byte("after " + key(items[size-1])))
}

func computePage[T any](r *call, items []T, key func(T) string) (cut []T, next string) {
	return page(r, items, key, "maxResults", 500, 500)
}

// entry is an object or an operation in a list.
type entry struct {
	scope, key string
	object     object
	operation  *operation
}

func (r *call) entries(collection string, scopes []string) (cut []entry, next string) {
	order := r.query.Get("orderBy")
	r.require(order == "" || order == "name" || order == "creationTimestamp desc",
		"Invalid value for field 'orderBy': '%s'.", order)
	matches := r.parseFilter(collection)
	var found []entry
	add := func(e entry, name, created string) {
		if !matches(e) {
			return
		}
		if order == "creationTimestamp desc" {
			at, _ := time.Parse(time.RFC3339, created)
			name = fmt.Sprint(math.MaxInt64-at.UnixMilli(), name)
		}
		e.key = e.scope + " " + name
		found = append(found, e)
	}
	for _, scope := range scopes {
		p := path.Dir(r.pathIn(scope, collection, ""))
		for name, o := range r.collections[p] {
			add(entry{scope: scope, object: o}, name, o.head().CreationTimestamp)
		}
		for name, op := range r.operations[p] {
			add(entry{scope: scope, operation: op}, name, op.InsertTime)
		}
	}
	return computePage(r, found, func(e entry) string { return e.key })
}

func (r *call) show(e entry) any {
	if e.operation != nil {
		return e.operation
	}
	return r.viewOf(e.object)
}

type listing[T any] struct {
	Kind          string `json:"kind,omitempty"`
	ID            string `json:"id,omitempty"`
	SelfLink      string `json:"selfLink,omitempty"`
	Items         []T    `json:"items,omitempty"`
	NextPageToken string `json:"nextPageToken,omitempty"`
}

func (r *call) list(collection string) any {
	r.accept(append([]string{"fields"}, listParams...)...)
	r.authorizeCompute(collection, "list")
	name := "operation"
	if k := r.kinds[collection]; k != nil {
		name = k.name
	}
	p := path.Dir(r.pathIn(r.scope, collection, ""))
	entries, next := r.entries(collection, []string{r.scope})
	out := listing[any]{Kind: "compute#" + name + "List", ID: p, SelfLink: link(p), NextPageToken: next}
	for _, e := range entries {
		out.Items = append(out.Items, r.show(e))
	}
	return r.partial(out)
}

func (r *call) aggregatedList(collection string) any {
	k := r.kinds[collection]
	if collection == "operations" {
		k = &kind{name: "operation", levels: "global regions zones"}
	}
	if k == nil || (k.levels == "global" && collection != "instanceTemplates") {
		return r.unknown()
	}
	r.accept(append([]string{"includeAllScopes", "returnPartialSuccess", "fields"}, listParams...)...)
	r.authorizeCompute(collection, "list")
	p, name := "projects/"+r.project.id+"/aggregated/"+collection, k.name
	if collection == "healthChecks" {
		name = collection
	}
	out := struct {
		listing[any]
		Items        map[string]map[string]any `json:"items"`
		Unreachables []string                  `json:"unreachables,omitempty"`
		Warning      *codedMessage             `json:"warning,omitempty"` // never set, but a client may select it
	}{
		listing: listing[any]{Kind: "compute#" + name + "AggregatedList", ID: p, SelfLink: link(p)},
		Items:   map[string]map[string]any{},
	}
	var reachable []string
	lose := r.fault.missingZone
	for _, scope := range allScopes {
		warning := codedMessage{"NO_RESULTS_ON_PAGE", "There are no results for scope '" + scope + "' on this page."}
		switch {
		case !strings.Contains(k.levels, level(scope)):
			continue
		case r.unreachable[scope],
			lose && level(scope) == "zones" && len(r.collections[path.Dir(r.pathIn(scope, collection, ""))]) > 0:
			lose = false
			warning = codedMessage{"UNREACHABLE", "The scope '" + scope + "' could not be reached."}
			out.Unreachables = append(out.Unreachables, scope)
		default:
			reachable = append(reachable, scope)
		}
		out.Items[scope] = map[string]any{"warning": warning}
	}
	var entries []entry
	entries, out.NextPageToken = r.entries(collection, reachable)
	byScope := map[string][]any{}
	for _, e := range entries {
		byScope[e.scope] = append(byScope[e.scope], r.show(e))
	}
	for scope, items := range byScope {
		out.Items[scope] = map[string]any{collection: items}
	}
	return r.partial(out)
}
