package kubernetes

import (
	"maps"
	"slices"
	"sync"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// comparison rewrites a live object in the form of its manifest, so that the two are equal unless they really differ.
// Throughout, "sent" is a value of the manifest and "kept" is the value that the server has in the same place. The
// server "respells" a value when it stores it in another form, such as 1 for 1000m.
type comparison struct {
	// respelled records what the server changed at our last write. It maps a JSON pointer into the manifest to the
	// "sent" and "kept" values there. Either is left out if it was absent.
	respelled schemas.Map
	// isServerChange, if set, decides whether a new difference was made by the server, and so is added to respelled.
	isServerChange func(at *position, kept schemas.Value) bool
	// defaults are the kind's defaults. Nil means those of the built-in kinds.
	defaults builtin.Defaults
	// wanted is the spec's manifest, which has the secret values that a record lacks.
	wanted schemas.Map
	// sensitive says that any value that we wrote may be a secret, even where this manifest has none.
	sensitive bool

	// filled collects the values that controllers have written over the manifest's placeholders.
	filled []controllerValue
	// scaled says that an autoscaler set the number of replicas.
	scaled bool
	// stored is the manifest as the server spells it.
	stored func() schemas.Map
}

// manifest compares a whole object. The object was found by its namespace and name, so those never differ.
func (c *comparison) manifest(sent schemas.Map, live *liveObject, o ownership) schemas.Map {
	c.stored, c.scaled = sync.OnceValue(func() schemas.Map { return builtin.Respell(sent) }), autoscaled(live)
	if c.defaults == nil {
		c.defaults = builtin.IsDefault
	}
	kept := maps.Clone(live.Object)
	metadata := maps.Clone(kept.Map("metadata"))
	annotations := maps.Clone(metadata.Map("annotations"))
	kept["metadata"], metadata["annotations"] = metadata, annotations

	if namespace, ok := sent.Map("metadata")["namespace"]; ok {
		metadata["namespace"] = namespace
	}
	for _, ignored := range []string{clusterMark, uidMark, sensitiveMark, kinds.LastApplied} {
		delete(annotations, ignored)
	}
	return c.fields(&position{name: live.kind().Kind, index: -1, ownership: o}, sent, kept)
}

// value returns sent if the live value means the same, and otherwise the value to show as the difference.
func (c *comparison) value(at *position, sent, kept schemas.Value) schemas.Value {
	if at.inAtomic && schemas.Equal(sent, kept) {
		return sent
	}
	if declared, ok := c.filledByController(at, sent, kept); ok {
		return declared
	}
	missing := kept == absent{}
	if at.inAtomic && sent != nil && isEmpty(sent) && !missing && c.explained(at, sent, kept) {
		return sent // recorded whole in respelled, where filledByController looks for it
	}
	switch sent := sent.(type) {
	case absent, nil:
		return c.undeclared(at, sent, kept)
	case schemas.Secret:
		switch {
		case !missing:
			kept, _ = at.extract(kept)
			return schemas.NewSecret(kept)
		case at.name == "value": // the server drops a variable's empty value
			return schemas.NewSecret(schemas.String(""))
		}
		return kept
	case schemas.Unknown:
		kept, _ = at.extract(kept)
		return c.show(at, kept, at.ours != nil)
	case schemas.Map:
		if fields, ok := kept.(schemas.Map); ok {
			return c.fields(at, sent, fields)
		}
		if missing && len(sent) > 0 {
			if rest := c.fields(at, sent, nil); len(rest) > 0 {
				return rest
			}
			return kept
		}
	case schemas.List:
		if list, ok := kept.(schemas.List); ok {
			return c.list(at, sent, list)
		}
	}
	if schemas.Equal(sent, kept) || c.explained(at, sent, kept) || c.respells(at, sent, kept) {
		return sent
	}
	return c.show(at, kept, at.ours != nil)
}

// undeclared handles a place where the manifest has nothing. It returns the live value if we or a person set it, and
// otherwise sent.
func (c *comparison) undeclared(at *position, sent, kept schemas.Value) schemas.Value {
	if kept == (absent{}) || !at.inAtomic && !at.managed() {
		return sent
	}
	kept, differs := at.extract(kept)
	if !differs || c.explained(at, sent, kept) {
		return sent
	}
	if at.isItem() {
		kept = c.defaults.Strip(at.path(), kept)
	} else if kept, differs = c.defaults.StripField(at.path(), at.siblings, kept); !differs {
		return sent
	}
	return c.show(at, kept, at.managed()) // a person's rollback can bring back a secret that we once wrote
}

func (c *comparison) fields(at *position, sent, kept schemas.Map) schemas.Map {
	out := make(schemas.Map, len(sent))
	put := func(name string, sent schemas.Value) {
		if value := c.value(at.field(name, kept), sent, field(kept, name)); value != (absent{}) {
			out[name] = value
		}
	}
	for name, value := range sent {
		put(name, value)
	}
	for name := range kept {
		if _, declared := sent[name]; !declared && (at.inAtomic || at.child("f:"+name).managed()) {
			put(name, absent{})
		}
	}
	return out
}

func (c *comparison) list(at *position, sent, kept schemas.List) schemas.List {
	out := make(schemas.List, 0, len(sent))
	put := func(i int, live element) {
		if value := c.value(at.item(i, live.ownership), item(sent, i), live.value); value != (absent{}) {
			out = append(out, value)
		}
	}
	elements := at.elements(kept)
	if elements == nil {
		at.nearSecret = at.nearSecret || schemas.HasSecret(sent)
		for i := range max(len(sent), len(kept)) {
			put(i, element{value: item(kept, i)})
		}
		return out
	}
	for i, e := range pairItems(sent, elements) {
		put(i, e)
	}
	return out
}

// pairItems returns the live element that matches each item of the manifest, followed by those that match none.
func pairItems(sent schemas.List, elements []element) []element {
	partners, rest := slices.Repeat([]element{{value: absent{}}}, len(sent)), slices.Clone(elements)
	for _, loose := range []bool{false, true} {
		for i, item := range sent {
			if partners[i].value != (absent{}) {
				continue
			}
			found := slices.IndexFunc(rest, func(e element) bool {
				return matchesID(e.id, item, false) ||
					loose && e.managed() && matchesID(e.id, item, true) ||
					loose && e.id == nil && schemas.Equal(item, e.value)
			})
			if found >= 0 {
				partners[i] = rest[found]
				copy(rest[1:], rest[:found]) // it is nearly always the first
				rest = rest[1:]
			}
		}
	}
	return append(partners, rest...)
}

// explained reports whether the server turned sent into kept at our last write.
func (c *comparison) explained(at *position, sent, kept schemas.Value) bool {
	if schemas.HasSecret(sent) || schemas.HasUnknown(sent) {
		return false
	}
	entry := schemas.Map{"sent": sent, "kept": kept}
	maps.DeleteFunc(entry, func(_ string, value schemas.Value) bool { return value == absent{} })
	if schemas.Equal(c.respelled[at.pointer()], entry) {
		return true
	}
	if c.isServerChange == nil || !c.isServerChange(at, kept) {
		return false
	}
	c.respelled[at.pointer()] = entry
	return true
}

// respells reports whether every API server turns sent into kept, which needs no record.
func (c *comparison) respells(at *position, sent, kept schemas.Value) bool {
	if schemas.HasSecret(sent) || schemas.HasUnknown(sent) || c.stored() == nil {
		return false
	}
	stored := at.in(c.stored())
	zero := isEmpty(sent) || sent == schemas.Bool(false) || sent == schemas.Int(0)
	if !zero || stored != (absent{}) && !isEmpty(stored) {
		return stored != (absent{}) && schemas.Equal(stored, kept)
	}
	// The server reads an empty value as none.
	if kept == (absent{}) {
		return true
	}
	_, differs := c.defaults.StripField(at.path(), at.siblings, kept)
	return !differs
}

// show returns a live value that differs, hidden if it may be a secret.
func (c *comparison) show(at *position, kept schemas.Value, mayBeOurs bool) schemas.Value {
	if kept == (absent{}) || !at.nearSecret && (!c.sensitive || !mayBeOurs) {
		return kept
	}
	return schemas.MapLeaves(kept, func(leaf schemas.Value) schemas.Value { return schemas.NewSecret(leaf) })
}
