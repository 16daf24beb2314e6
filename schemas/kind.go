package schemas

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Config is the typed form of a kind's attributes: a struct whose fields have a json name and, in the tag
// "slipway", the traits of Attribute in lower case.
type Config interface {
	// ID identifies the object among those of its kind. For Google's objects it is the path from "projects/" on.
	ID(project string) string
}

// Attribute says what is special about one attribute.
type Attribute struct {
	Name     string
	Computed bool // the provider sets it
	Replace  bool // a change needs a new object
	Restart  bool // a change stops the machine for a while
	Set      bool // the order of its lists, at any depth, means nothing
	Fixed    bool // it cannot change at all
	Local    bool // it cannot be read back, so state remembers it
	Shared   bool // others add to the list or map, so only a record tells which parts are ours
}

// Kind describes a type of resource.
type Kind struct {
	Type     string
	Provider string
	// CreateFirst makes a replacement before it deletes the old object, if their IDs differ.
	CreateFirst bool
	// Versioned says that a replacement supersedes the old object under the same ID, with nothing to delete.
	Versioned bool
	// Hashed ends the ID in a digest of the attributes, so each content has a name of its own.
	Hashed bool
	// Awaited says that apply waits for the object to be ready. A read cannot show that, so an unfinished step runs
	// again.
	Awaited bool
	// External says that Slipway only uses its objects, so one that leaves the spec is forgotten and not deleted.
	External bool
	// DeleteLast says that an object is deleted only once the others of its kind are ready to take its load.
	DeleteLast bool
	// DryRun says that a replacement tries the new object out before it deletes the old one, and so must wait for
	// all that the new one needs.
	DryRun bool
	// Pinned says that it records the newest of something, and takes a newer one only with --update-images.
	Pinned bool
	// UniqueName says that the last part of its ID names the object wherever that moves, so a move is a replacement.
	UniqueName bool
	// Adopts says that the provider takes over some objects that exist, with no import.
	Adopts bool
	// HoldsData says that only the live object shows what data a replacement would lose.
	HoldsData bool
	// Custom, if set, reports whether an ID is that of a custom object, whose type other objects of the kind define and
	// operate. It must be deleted before them, and it may have several IDs for one uid.
	Custom func(id string) bool
	// Migrate returns the attributes of a record, which an earlier release may have written, in today's form.
	// It returns nil for those that need no change.
	Migrate func(recorded Attrs) Attrs
	// MergeLive may edit the wanted attributes, given the live ones.
	MergeLive func(before, after Attrs)
	// Forces returns the paths whose particular change needs a new object, beyond the Replace attributes.
	Forces func(before, after Attrs) [][]string

	Attributes []Attribute // in the order of the Config's fields
	id         func(project string, attrs Attrs) (string, error)
}

// Kinds returns the kind of a type, or nil.
type Kinds func(typ string) *Kind

// NewKind completes a Kind from the fields of its Config.
func NewKind[T Config](kind Kind) *Kind {
	for _, field := range fieldsOf(reflect.TypeFor[T]()) {
		attribute := Attribute{Name: field.name}
		traits := map[string]*bool{
			"computed": &attribute.Computed, "replace": &attribute.Replace, "restart": &attribute.Restart,
			"set": &attribute.Set, "local": &attribute.Local, "fixed": &attribute.Fixed, "shared": &attribute.Shared,
		}
		for trait := range strings.FieldsFuncSeq(field.traits, func(r rune) bool { return r == ',' }) {
			*traits[trait] = true // a misspelt trait stops every program and test as it starts
		}
		kind.Attributes = append(kind.Attributes, attribute)
	}
	kind.id = func(project string, attrs Attrs) (string, error) {
		config, err := Decode[T](attrs)
		return config.ID(project), err
	}
	return &kind
}

// Attribute returns the attribute of that name; for an undeclared one, no trait is set.
func (k *Kind) Attribute(name string) Attribute {
	for _, attribute := range k.Attributes {
		if attribute.Name == name {
			return attribute
		}
	}
	return Attribute{Name: name}
}

// ID returns the identity of the object with these attributes, or "" if that is not known yet.
func (k *Kind) ID(project string, attrs Attrs) (string, error) {
	config := k.Config(attrs)
	if HasUnknown(config) {
		if k.Hashed {
			return "", nil
		}
		config = MapLeaves(config, func(leaf Value) Value {
			if Is[Unknown](leaf) {
				return String(Gap)
			}
			return leaf
		}).(Map)
	}
	id, err := k.id(project, config)
	if err != nil || strings.Contains(id, Gap) {
		return "", err
	}
	if k.Hashed {
		digest := sha256.Sum256([]byte(canonical(config)))
		id = fmt.Sprintf("%s-%x", id, digest[:4])
	}
	return id, nil
}

// Config returns a copy of attrs without the computed ones.
func (k *Kind) Config(attrs Attrs) Attrs {
	config := maps.Clone(attrs)
	for _, attribute := range k.Attributes {
		if attribute.Computed {
			delete(config, attribute.Name)
		}
	}
	return config
}

// Resolve returns a resource's attributes with their expressions evaluated, and normalized.
func (k *Kind) Resolve(resource *Resource, lookup Lookup) (Attrs, error) {
	resolved, err := Resolve(resource.Attrs, lookup)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", resource.Address, err)
	}
	return k.Normalize(resolved.(Attrs)), nil
}

// Normalize returns a copy of attrs with its sets in order and its empty strings left out.
func (k *Kind) Normalize(attrs Attrs) Attrs {
	out := make(Attrs, len(attrs))
	for name, value := range attrs {
		if k.Attribute(name).Set {
			value = sortDeep(value)
		}
		if value != String("") {
			out[name] = value
		}
	}
	return out
}

func sortDeep(v Value) Value {
	switch v := v.(type) {
	case Map:
		out := make(Map, len(v))
		for key, child := range v {
			out[key] = sortDeep(child)
		}
		return out
	case List:
		out := make(List, len(v))
		for i, child := range v {
			out[i] = sortDeep(child)
		}
		slices.SortFunc(out, func(a, b Value) int {
			return cmp.Or(cmp.Compare(firstPort(a), firstPort(b)), strings.Compare(canonical(a), canonical(b)))
		})
		return slices.CompactFunc(out, Equal)
	}
	return v
}

// firstPort is the number that a port or a range of ports starts with, and 0 for any other value.
func firstPort(v Value) int {
	first, _, _ := strings.Cut(Text(v), "-")
	port, _ := strconv.Atoi(first)
	return port
}

func canonical(v Value) string {
	if text, ok := v.(String); ok {
		return string(text)
	}
	data, _ := json.Marshal(v) // every Value can be encoded
	return string(data)
}
