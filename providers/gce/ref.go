package gce

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// ref is the ID of a Compute Engine object, in parts.
type ref struct{ project, region, zone, collection, name string }

var refPattern = regexp.MustCompile(`^projects/([^/]+)/(?:global|regions/([^/]+)|zones/([^/]+))/([A-Za-z]+)/([^/]+)$`)

func parseRef(id string) (ref, bool) {
	m := refPattern.FindStringSubmatch(id)
	if m == nil {
		return ref{}, false
	}
	return ref{project: m[1], region: m[2], zone: m[3], collection: m[4], name: m[5]}, true
}

// refTo parses an ID that must lie in a collection.
func refTo(collection, id string) (ref, error) {
	if r, ok := parseRef(id); ok && r.collection == collection {
		return r, nil
	}
	return ref{}, fmt.Errorf("%q is not an ID of the form projects/PROJECT/SCOPE/%s/NAME, "+
		"where SCOPE is global, regions/REGION or zones/ZONE", id, collection)
}

func (r ref) scope() string {
	switch {
	case r.zone != "":
		return "projects/" + r.project + "/zones/" + r.zone
	case r.region != "":
		return "projects/" + r.project + "/regions/" + r.region
	}
	return "projects/" + r.project + "/global"
}

func (r ref) String() string {
	return strings.TrimSuffix(r.scope()+"/"+r.collection+"/"+r.name, "/")
}

// sibling names another object of the same scope or, without a name, a whole collection.
func (r ref) sibling(collection, name string) ref {
	r.collection, r.name = collection, name
	return r
}

func (r ref) call(verb string) call { return call{"compute." + r.collection + "." + verb, r.String()} }

// setTarget fills in the object that a request is about. Each of the client's requests has a project, perhaps a region
// or a zone, and at most one other required string, which is the object's name.
func setTarget[R proto.Message](request R, at ref) R {
	message := request.ProtoReflect()
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Kind() != protoreflect.StringKind || field.HasPresence() || field.IsList() || message.Has(field) {
			continue
		}
		value := at.name
		switch field.Name() {
		case "project":
			value = at.project
		case "region":
			value = at.region
		case "zone":
			value = at.zone
		}
		message.Set(field, protoreflect.ValueOfString(value))
	}
	return request
}

func setText(m proto.Message, field protoreflect.Name, text string) {
	message := m.ProtoReflect()
	message.Set(message.Descriptor().Fields().ByName(field), protoreflect.ValueOfString(text))
}

// newMessage returns an empty message of type M.
func newMessage[M proto.Message]() M {
	var m M
	return m.ProtoReflect().New().Interface().(M)
}

// idOf turns a link into an ID. Google answers with full URLs, whatever it was sent.
func idOf(link string) string {
	if _, rest, ok := strings.Cut(link, "/projects/"); ok && !strings.HasPrefix(link, "projects/") {
		return "projects/" + rest
	}
	return link
}

// nameOf returns the last part of a link or an ID.
func nameOf(link string) string { return link[strings.LastIndex(link, "/")+1:] }

// projectOf returns the project of an ID.
func projectOf(id string) string {
	project, _, _ := strings.Cut(strings.TrimPrefix(id, "projects/"), "/")
	return project
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func mapSlice[T, U any](items []T, convert func(T) U) []U {
	var out []U
	for _, item := range items {
		out = append(out, convert(item))
	}
	return out
}

// int32Of clamps, so that Google refuses a number that is too large instead of accepting one that overflowed.
func int32Of(n int64) *int32 { return new(int32(min(max(n, math.MinInt32), math.MaxInt32))) }
