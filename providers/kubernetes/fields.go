package kubernetes

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/slipway-dev/slipway/schemas"
)

// fieldSet is a node of an object's managedFields. A key is "f:NAME" for a field, "k:{...}" for the list item with
// those keys, "v:VALUE" for a member of a set, or "." for the node itself. A nil set is a node that is not owned.
type fieldSet map[string]fieldSet

// ownership says who owns the parts of one node of a live object.
type ownership struct{ ours, anyones fieldSet }

func ownershipOf(live *liveObject) ownership {
	o := ownership{fieldSet{}, fieldSet{}}
	for _, entry := range live.GetManagedFields() {
		var set fieldSet
		if entry.FieldsV1 == nil || strictjson.UnmarshalCaseSensitivePreserveInts(entry.FieldsV1.GetRawBytes(), &set) != nil {
			continue
		}
		o.anyones.add(set)
		if entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply {
			o.ours.add(set)
		}
	}
	return o
}

func (s fieldSet) add(other fieldSet) {
	for key, child := range other {
		if key == "." {
			continue
		}
		if s[key] == nil {
			s[key] = fieldSet{}
		}
		s[key].add(child)
	}
}

func (o ownership) child(key string) ownership { return ownership{o.ours[key], o.anyones[key]} }

// atomic reports whether the node is owned as a whole, so that nobody can add to it without changing it.
func (o ownership) atomic() bool { return o.anyones != nil && len(o.anyones) == 0 }

// element is an item of a live list.
type element struct {
	value schemas.Value
	// id is what tells the item from the others: a map of its keys or, in a set, its value. It is nil if nobody owns it.
	id schemas.Value
	ownership
}

// elements pairs the items of a list with their owners. It returns nil for a list that has only positions.
func (o ownership) elements(list []schemas.Value) []element {
	if len(o.anyones) == 0 {
		return nil
	}
	out := make([]element, len(list))
	for i, value := range list {
		out[i].value = value
	}
	for _, key := range slices.Sorted(maps.Keys(o.anyones)) {
		var id schemas.Value
		if _, encoded, _ := strings.Cut(key, ":"); strictjson.UnmarshalCaseSensitivePreserveInts([]byte(encoded), &id) != nil {
			continue
		}
		for i, value := range list {
			if identifies(id, value, false) {
				out[i].id, out[i].ownership = id, o.child(key)
			}
		}
	}
	return out
}

// identifies reports whether an item has an element's id. A loose match passes over keys that the item leaves to
// a default, or does not show.
func identifies(id, item schemas.Value, loose bool) bool {
	keys, keyed := id.(tree)
	fields, ok := item.(tree)
	if !keyed || !ok {
		return id != nil && schemas.Equal(id, item) || loose && opaque(item)
	}
	for name, key := range keys {
		if field := fields[name]; !schemas.Equal(key, field) && (!loose || field != nil && field != "" && !opaque(field)) {
			return false
		}
	}
	return true
}

func opaque(v schemas.Value) bool {
	switch v := v.(type) {
	case schemas.Secret:
		return v.Redacted()
	case schemas.Unknown:
		return true
	}
	return false
}

// extract returns the part of a live value that we own.
func (o ownership) extract(live schemas.Value) schemas.Value {
	if o.ours == nil || len(o.anyones) == 0 {
		return live
	}
	switch live := live.(type) {
	case tree:
		out := tree{}
		for name, value := range live {
			if child := o.child("f:" + name); child.ours != nil {
				out[name] = child.extract(value)
			}
		}
		return out
	case []schemas.Value:
		out := []schemas.Value{}
		for _, e := range o.elements(live) {
			if e.ours != nil {
				out = append(out, e.extract(e.value))
			}
		}
		return out
	}
	return live
}
