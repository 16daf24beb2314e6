package cloud

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

const linkPrefix = "https://www.googleapis.com/compute/v1/"

func link(p string) string   { return linkPrefix + p }
func unlink(l string) string { return strings.TrimPrefix(l, linkPrefix) }

// meta is what every compute object has.
type meta struct {
	Kind              string  `json:"kind"`
	ID                uint64  `json:"id,string"`
	CreationTimestamp string  `json:"creationTimestamp"`
	Name              string  `json:"name"`
	Description       *string `json:"description,omitempty"`
	SelfLink          string  `json:"selfLink"`
	Region            string  `json:"region,omitempty"`
	Zone              string  `json:"zone,omitempty"`

	path, project, scope string
}

func (m *meta) head() *meta { return m }

// object is a compute resource. A stored one is never changed: a changed copy takes its place.
type object interface {
	head() *meta
	// prepare validates what a client sent and fills in the server's part. old is nil on insert.
	prepare(r *call, old object)
	// uses lists the links of what the object protects from deletion, and other keys to find it by.
	uses() []string
}

// viewer is an object that reads differently from how it is stored.
type viewer interface{ view(c *Cloud) object }

// These are implemented by objects that need a further check, or take others with them, when they are deleted.
type (
	guarded   interface{ checkDelete(r *call) }
	dependent interface{ removed(r *call) }
)

type store struct {
	collections map[string]map[string]object // by the collection's path, then by name
	users       map[string]map[string]object // by what is used, then by the user's path
	occupied    map[string]spans             // by the subnetwork's path
}

func newStore() store {
	return store{
		collections: map[string]map[string]object{}, users: map[string]map[string]object{},
		occupied: map[string]spans{},
	}
}

func (s *store) at(pathOrLink string) object {
	collection, name := path.Split(unlink(pathOrLink))
	return s.collections[strings.TrimSuffix(collection, "/")][name]
}

// set stores or, given nil, removes an object.
func (s *store) set(p string, o object) {
	if old := s.at(p); old != nil {
		for _, key := range old.uses() {
			dropEntry(s.users, unlink(key), p)
		}
		s.occupy(old, spans.without)
		dropEntry(s.collections, path.Dir(p), path.Base(p))
	}
	if o != nil {
		for _, key := range o.uses() {
			if key != "" {
				addEntry(s.users, unlink(key), p, o)
			}
		}
		s.occupy(o, spans.with)
		addEntry(s.collections, path.Dir(p), path.Base(p), o)
	}
}

func addEntry[T any](index map[string]map[string]T, outer, inner string, value T) {
	if index[outer] == nil {
		index[outer] = map[string]T{}
	}
	index[outer][inner] = value
}

func dropEntry(index map[string]map[string]object, outer, inner string) {
	delete(index[outer], inner)
	if len(index[outer]) == 0 {
		delete(index, outer)
	}
}

func byPath[T object](a, b T) int { return strings.Compare(a.head().path, b.head().path) }

// usersOf returns the objects of one type that use a key, sorted.
func usersOf[T object](c *Cloud, key string) (found []T) {
	for _, o := range c.users[unlink(key)] {
		if t, ok := o.(T); ok {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, byPath)
	return found
}

// every returns a collection's objects from all projects and scopes, sorted.
func every[T object](c *Cloud, collection string) (found []T) {
	for p, objects := range c.collections {
		if path.Base(p) == collection {
			for o := range maps.Values(objects) {
				found = append(found, o.(T))
			}
		}
	}
	slices.SortFunc(found, byPath)
	return found
}

func linksOf[T object](objects []T) (links []string) {
	for _, o := range objects {
		links = append(links, o.head().SelfLink)
	}
	return links
}

// atomically runs f, and takes back its writes if the call fails. Otherwise it runs f's effects.
func (r *call) atomically(f func()) {
	f()
	undo, effects := r.undo, r.effects
	r.undo, r.effects = nil, nil
	if r.err != nil {
		for _, step := range slices.Backward(undo) {
			step()
		}
		return
	}
	for _, effect := range effects {
		effect()
	}
	r.notifyChanged()
}

// onSuccess defers a change that cannot be undone until the call has succeeded.
func (r *call) onSuccess(effect func()) { r.effects = append(r.effects, effect) }

func (r *call) notifyHost(event func(Host)) {
	r.onSuccess(func() { r.events = append(r.events, event) })
}

func (r *call) write(p string, o object) {
	if r.err != nil {
		return
	}
	old := r.at(p)
	r.undo = append(r.undo, func() { r.set(p, old) })
	r.set(p, o)
}

func (r *call) put(o object) { r.write(o.head().path, o) }

func (r *call) remove(o object) {
	r.write(o.head().path, nil)
	if d, ok := o.(dependent); ok && r.err == nil {
		d.removed(r)
	}
}

// background returns a call that acts as the owner in an object's project and scope.
func (c *Cloud) background(m *meta) *call {
	return &call{Cloud: c, project: c.projectNamed(m.project), scope: m.scope}
}

func (r *call) pathIn(scope, collection, name string) string {
	return "projects/" + r.project.id + "/" + scope + "/" + collection + "/" + name
}

var (
	hostPattern      = regexp.MustCompile(`^(https://(www|compute)\.googleapis\.com/compute/(v1|beta))?/?`)
	referencePattern = regexp.MustCompile(
		`^projects/[^/]+/(?:global|(?:regions|zones)/[^/]+)/(\w+|images/family)/[^/]+$`)
)

// resolve turns a reference, in any form that Google takes, into a path.
func (r *call) resolve(field, reference, collection string) string {
	p := hostPattern.ReplaceAllString(reference, "")
	if !strings.HasPrefix(p, "projects/") {
		p = "projects/" + r.project.id + "/" + p
	}
	match := referencePattern.FindStringSubmatch(p)
	r.check(match != nil && strings.TrimSuffix(match[1], "/family") == collection, field, reference,
		"The URL is malformed.")
	return p
}

// follow finds what a field refers to, and rewrites the field to its link.
func follow[T any](r *call, field string, reference *string, collection string) *T {
	p := r.resolve(field, *reference, collection)
	r.authorizeUse(collection, p)
	found, ok := any(r.at(p)).(*T)
	if !ok {
		r.notFound(p)
		return new(T)
	}
	r.requireReady(p)
	*reference = link(p)
	return found
}
