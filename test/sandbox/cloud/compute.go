package cloud

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

// kind describes a compute collection. Shared code inserts, gets, lists, updates and deletes.
type kind struct {
	name    string
	levels  string // where it lives: global, regions, zones
	blank   func() object
	updates string // the HTTP methods that update it
	mutable string // the fields that they may change
	actions map[string]action
}

// action is a custom method of an object. It has either read or write.
type action struct {
	method string
	params []string
	read   func(*call, object) any
	write  func(*call, object)
}

func blank[T any, P interface {
	*T
	object
}]() object {
	return P(new(T))
}

// edit makes an action that changes a shallow copy of the object, which then takes the object's place.
func edit[T any, P interface {
	*T
	object
}](change func(P, *call), params ...string) action {
	return action{method: http.MethodPost, params: params, write: func(r *call, o object) {
		changed := *o.(P)
		change(&changed, r)
		r.obeyChange(P(&changed), o)
		r.put(P(&changed))
	}}
}

func read[P object](method string, answer func(P, *call) any, params ...string) action {
	return action{method: method, params: params, read: func(r *call, o object) any { return answer(o.(P), r) }}
}

func computeKinds() map[string]*kind {
	return map[string]*kind{
		"networks": networkKind(), "subnetworks": subnetworkKind(), "routers": routerKind(), "routes": routeKind(),
		"firewalls": firewallKind(), "addresses": addressKind(), "disks": diskKind(), "images": imageKind(),
		"instances": instanceKind(), "instanceGroups": groupKind(), "instanceTemplates": templateKind(),
		"instanceGroupManagers": managerKind(), "healthChecks": healthCheckKind(),
		"backendServices": backendServiceKind(), "forwardingRules": forwardingRuleKind(),
		"targetPools": targetPoolKind(), "httpHealthChecks": httpHealthCheckKind(),
	}
}

// serveCompute serves Compute Engine. parts is the path after projects/.
func (r *call) serveCompute(parts []string) any {
	if len(parts) == 1 && parts[0] != "" && r.method == http.MethodGet {
		r.project = r.projectNamed(parts[0])
		return r.getProject()
	}
	if len(parts) == 2 && parts[0] != "" && r.method == http.MethodPost {
		r.project, r.scope = r.projectNamed(parts[0]), "global"
		return r.serveSharing(parts[1])
	}
	if len(parts) == 2 && parts[0] != "" && parts[1] == "zones" && r.method == http.MethodGet {
		r.project = r.projectNamed(parts[0])
		return r.listZones()
	}
	if len(parts) < 3 || slices.Contains(parts, "") {
		return r.unknown()
	}
	r.project = r.projectNamed(parts[0])
	switch {
	case parts[1] == "aggregated" && len(parts) == 3 && r.method == http.MethodGet:
		return r.aggregatedList(parts[2])
	case parts[1] == "regions" && len(parts) == 3 && r.method == http.MethodGet:
		return r.getRegion(parts[2])
	case parts[1] == "global":
		r.scope, parts = parts[1], parts[2:]
	case (parts[1] == "regions" || parts[1] == "zones") && len(parts) > 3:
		r.scope, parts = parts[1]+"/"+parts[2], parts[3:]
		if _, known := slices.BinarySearch(allScopes, r.scope); !known {
			field := strings.TrimSuffix(level(r.scope), "s")
			r.require(false, "Invalid value for field '%s': '%s'. Unknown %[1]s.", field, path.Base(r.scope))
			return nil
		}
	default:
		return r.unknown()
	}
	collection := parts[0]
	if collection == "operations" {
		return r.serveOperations(parts[1:])
	}
	k := r.kinds[collection]
	switch {
	case (collection == "machineTypes" || collection == "acceleratorTypes") &&
		level(r.scope) == "zones" && len(parts) == 2 && r.method == http.MethodGet:
		return r.getType(collection, parts[1])
	case collection == "subnetworks" && len(parts) == 2 && r.method == http.MethodGet && r.query.Has("views"):
		return r.serveObject(collection, parts[1], "get", read(http.MethodGet, (*subnetwork).utilization, "views"))
	case collection == "disks" && level(r.scope) == "regions" && len(parts) == 1 && r.method == http.MethodGet:
		return r.list(collection) // it is empty, since the sandbox makes no regional disks
	case k == nil || !strings.Contains(k.levels, level(r.scope)) || len(parts) > 3,
		collection == "images" && r.method != http.MethodGet:
		return r.unknown()
	case len(parts) == 1 && r.method == http.MethodGet:
		return r.list(collection)
	case len(parts) == 1 && r.method == http.MethodPost:
		r.accept("requestId")
		r.authorizeCompute(collection, "create")
		o := k.blank()
		r.decode(o)
		return r.operate("insert", r.pathIn(r.scope, collection, o.head().Name), func() { r.insert(collection, o) })
	case len(parts) == 1:
		return r.unknown()
	case len(parts) == 3 && collection == "images" && parts[1] == "family":
		r.accept()
		return r.findImage(r.pathIn(r.scope, collection, "family/"+parts[2]))
	}
	verb, act := k.find(r.method, parts[2:])
	if act.method != r.method {
		return r.unknown()
	}
	return r.serveObject(collection, parts[1], verb, act)
}

func (k *kind) find(method string, custom []string) (verb string, act action) {
	switch {
	case len(custom) > 0:
		return custom[0], k.actions[custom[0]]
	case method == http.MethodGet:
		return "get", action{method: method, read: func(r *call, o object) any { return r.viewOf(o) }}
	case method == http.MethodDelete:
		return "delete", action{method: method, write: (*call).delete}
	case slices.Contains(strings.Fields(k.updates), method):
		return "update", action{method: method, write: k.update}
	}
	return "", action{}
}

func (r *call) serveObject(collection, name, verb string, act action) any {
	p := r.pathIn(r.scope, collection, name)
	r.authorizeObject(collection, verb, p)
	o := r.at(p)
	if act.read != nil {
		r.accept(act.params...)
		if o == nil {
			r.notFound(p)
			return nil
		}
		return act.read(r, o)
	}
	r.accept(append([]string{"requestId"}, act.params...)...)
	return r.operate(verb, p, func() {
		if o == nil {
			r.notFound(p)
			return
		}
		r.requireReady(p)
		act.write(r, o)
	})
}

func (c *Cloud) viewOf(o object) object {
	if v, ok := o.(viewer); ok {
		return v.view(c)
	}
	return o
}

// identify sets a new object's path and id, ignoring any that the client sent.
func (r *call) identify(scope, collection string, m *meta) {
	p := r.pathIn(scope, collection, m.Name)
	*m = meta{
		Kind: "compute#" + r.kinds[collection].name, ID: newID(), CreationTimestamp: computeTime(), Name: m.Name,
		Description: m.Description, SelfLink: link(p), path: p, project: r.project.id, scope: scope,
	}
	switch place := link(path.Dir(path.Dir(p))); level(scope) {
	case "regions":
		m.Region = place
	case "zones":
		m.Zone = place
	}
	if r.at(p) != nil {
		r.fail(http.StatusConflict, "", "The resource '%s' already exists", p)
	}
}

func (r *call) insert(collection string, o object) {
	r.checkNames("name", o.head().Name)
	r.identify(r.scope, collection, o.head())
	r.save(o, nil)
	r.checkQuota(o)
}

func (r *call) save(o, old object) {
	size := len(valueOf(o.head().Description))
	r.check(size <= 2048, "description", size, "Must be at most 2048 characters.")
	if r.err == nil {
		o.prepare(r, old)
	}
	r.obeyChange(o, old)
	r.put(o)
}

// delete checks now and removes the object when the operation ends.
func (r *call) delete(o object) {
	r.noBody()
	if g, ok := o.(guarded); ok {
		g.checkDelete(r)
	} else {
		r.requireUnused(o, neverShare)
	}
	r.atEnd = func() {
		if current := r.at(o.head().path); current != nil && current.head().ID == o.head().ID {
			b := r.background(o.head())
			b.atomically(func() { b.remove(current) })
		}
	}
}

func (r *call) requireUnused(o object, harmless func(user object) bool) {
	for p, user := range r.users[o.head().path] {
		if !harmless(user) {
			r.inUse(o, p)
			return
		}
	}
}

// update serves PUT and PATCH.
func (k *kind) update(r *call, old object) {
	r.require(len(r.body) > 0, "Required field 'resource' not specified")
	o := k.blank()
	if r.decode(o); r.err != nil {
		return
	}
	if r.method == http.MethodPatch {
		o = k.blank()
		r.decodeFrom(mergePatch(encode(old), r.body), o)
	}
	before, m := fieldsOf(encode(old)), o.head()
	if current, ok := before["fingerprint"]; ok {
		r.requireFingerprint(string(fieldsOf(r.body)["fingerprint"]), string(current), "Invalid fingerprint.")
	}
	r.check(m.Name == old.head().Name || m.Name == "", "name", m.Name, "The name cannot be changed.")
	description := m.Description
	*m = *old.head()
	if valueOf(description) != valueOf(m.Description) {
		m.Description = description
	}
	r.save(o, old)
	after := fieldsOf(encode(o))
	fields := maps.Clone(before)
	maps.Copy(fields, after)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		mutable := field == "fingerprint" || slices.Contains(strings.Fields(k.mutable), field)
		r.check(mutable || bytes.Equal(before[field], after[field]), field, string(after[field]),
			"This field cannot be changed.")
	}
}

// fieldsOf returns nil for JSON that is not an object.
func fieldsOf(data []byte) (fields map[string]json.RawMessage) {
	if json.Unmarshal(data, &fields) != nil {
		return nil
	}
	return fields
}

// mergePatch follows RFC 7396.
func mergePatch(target, patch []byte) []byte {
	merged, changes := fieldsOf(target), fieldsOf(patch)
	if merged == nil || changes == nil {
		return patch
	}
	for name, value := range changes {
		if string(value) == "null" {
			delete(merged, name)
		} else {
			merged[name] = mergePatch(merged[name], value)
		}
	}
	return encode(merged)
}

// labelled is embedded in the kinds that have labels.
type labelled struct {
	Labels           map[string]string `json:"labels,omitempty"`
	LabelFingerprint string            `json:"labelFingerprint"`
}

func (l *labelled) labelMap() map[string]string { return l.Labels }

func (l *labelled) label(r *call, labels map[string]string) {
	r.checkLabels(labels)
	l.Labels, l.LabelFingerprint = labels, fingerprintOf(labels)
}

func (l *labelled) setLabels(r *call) {
	var sent labelled
	r.decode(&sent)
	r.requireFingerprint(sent.LabelFingerprint, l.LabelFingerprint,
		"Labels fingerprint either invalid or resource labels have changed")
	l.label(r, sent.Labels)
}
