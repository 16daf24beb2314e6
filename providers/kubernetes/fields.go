package kubernetes

import (
	"fmt"
	"maps"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// fieldSet is a node of an object's managedFields. A key is "f:NAME" for a field, "k:{...}" for the list item with
// those keys, or "v:VALUE" for an element of a set. A nil set is a node that is not owned. A plan builds these for
// every object, from JSON that is already parsed. fieldpath.Set would have to encode and parse it again.
type fieldSet map[string]fieldSet

// with returns the set with the fieldsV1 of a managedFields entry added. It may change s.
func (s fieldSet) with(fields schemas.Map) fieldSet {
	if s == nil {
		s = make(fieldSet, len(fields))
	}
	for key, child := range fields {
		if child, ok := child.(schemas.Map); ok && key != "." {
			s[key] = s[key].with(child)
		}
	}
	return s
}

// ownership says who owns the parts of one node of a live object.
type ownership struct {
	ours fieldSet
	// byHand are the fields that people have set and that the next write takes over.
	byHand      fieldSet
	controllers fieldSet
	anyManager  fieldSet
}

func ownershipOf(live *liveObject) (o ownership) {
	touched, who := false, writersOf(live)
	for _, entry := range live.managedFields() {
		fields := entry.Map("fieldsV1")
		o.anyManager = o.anyManager.with(fields)
		switch who(entry.Text("manager")) {
		case slipway:
			o.ours = o.ours.with(fields)
		case controller:
			o.controllers = o.controllers.with(fields)
		case person:
			touched = true
		}
	}
	if touched {
		var fields schemas.Map
		_ = fields.UnmarshalJSON(encodeSet(entriesOf(live).byHand(live))) // it was just encoded
		o.byHand = o.byHand.with(fields)
	}
	return o
}

func (o ownership) child(key string) ownership {
	return ownership{o.ours[key], o.byHand[key], o.controllers[key], o.anyManager[key]}
}

// managed reports whether a write removes the node, or part of it, if the manifest lacks it.
func (o ownership) managed() bool { return o.ours != nil || o.byHand != nil }

// atomic reports whether the node is owned as a whole, like an atomic list, and not field by field.
func (o ownership) atomic() bool { return o.anyManager != nil && len(o.anyManager) == 0 }

// element is an item of a live list.
type element struct {
	value schemas.Value
	// id identifies the item in its list: a map of its merge keys or, in a set, its value. It is nil if nobody owns the
	// item.
	id schemas.Value
	ownership
}

// elements pairs the items of a list with their owners. It returns nil if the items have no owners of their own, and so
// can be matched only by index.
func (o ownership) elements(list schemas.List) []element {
	if len(o.anyManager) == 0 {
		return nil
	}
	owned, keyNames := map[string]element{}, schemas.Map{}
	for key := range o.anyManager {
		_, encoded, _ := strings.Cut(key, ":")
		if id, err := schemas.ParseJSON([]byte(encoded)); err == nil {
			owned[fmt.Sprint(id)] = element{id: id, ownership: o.child(key)}
			keys, _ := id.(schemas.Map)
			maps.Copy(keyNames, keys)
		}
	}
	out := make([]element, len(list))
	for i, value := range list {
		id := value
		if fields, ok := value.(schemas.Map); ok {
			keys := maps.Clone(fields)
			maps.DeleteFunc(keys, func(name string, _ schemas.Value) bool { return keyNames[name] == nil })
			id = keys
		}
		out[i] = owned[fmt.Sprint(id)]
		out[i].value = value
	}
	return out
}

// matchesID reports whether a manifest's item has an element's id. A loose match ignores keys that the item leaves to
// their default, or whose value is unavailable.
func matchesID(id, item schemas.Value, loose bool) bool {
	keys, keyed := id.(schemas.Map)
	fields, ok := item.(schemas.Map)
	if !keyed || !ok {
		return id != nil && schemas.Equal(id, item) || loose && isUnavailable(item)
	}
	for name, key := range keys {
		field := fields[name]
		ignored := loose && (field == nil || field == schemas.String("") || isUnavailable(field))
		if !ignored && !schemas.Equal(key, field) {
			return false
		}
	}
	return true
}

// isUnavailable reports whether a value is unknown until apply, or is a secret that state did not keep.
func isUnavailable(v schemas.Value) bool {
	switch v := v.(type) {
	case schemas.Secret:
		return v.Redacted()
	case schemas.Unknown:
		return true
	}
	return false
}

// extract returns the managed part of a live value, and false if all of it belongs to others.
func (o ownership) extract(live schemas.Value) (schemas.Value, bool) {
	if !o.managed() || len(o.anyManager) == 0 {
		return live, true
	}
	switch live := live.(type) {
	case schemas.Map:
		out := schemas.Map{}
		for name, value := range live {
			if child := o.child("f:" + name); child.managed() {
				if value, ok := child.extract(value); ok {
					out[name] = value
				}
			}
		}
		return out, len(out) > 0 || len(live) == 0
	case schemas.List:
		out := schemas.List{}
		for _, e := range o.elements(live) {
			if value, ok := e.extract(e.value); ok && e.managed() {
				out = append(out, value)
			}
		}
		return out, len(out) > 0 || len(live) == 0
	}
	return live, true
}
