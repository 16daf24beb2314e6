package kubernetes

import (
	"maps"
	"slices"
	"sync"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// comparison spells a live object as a manifest spells it, so that the two are equal unless they really differ.
type comparison struct {
	// respelled maps a JSON pointer into the manifest to what was "sent" there and what the server "kept". Either
	// is left out if there was nothing.
	respelled schemas.Map
	// excuse decides whether a difference that respelled does not explain is the server's doing, to be added to it.
	excuse func(at *position, kept schemas.Value) bool
	// defaults are those of a custom kind.
	defaults builtin.Defaults
	// wanted is the spec's manifest, which knows the sensitive values that a record does not.
	wanted schemas.Map
	// sensitive says that any value that we wrote may be a secret, wherever the manifest has its own.
	sensitive bool

	// filled collects the values that controllers have written where the manifest leaves them room.
	filled []filling
	// scaled says that an autoscaler set the number of replicas.
	scaled bool
	// stored is the manifest as the server spells it.
	stored func() schemas.Map
}

// manifest compares a whole object. What identifies it is equal by construction, whatever its spelling.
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
	for _, unseen := range []string{clusterMark, uidMark, sensitiveMark, kinds.LastApplied} {
		delete(annotations, unseen)
	}
	return c.fields(&position{name: live.kind().Kind, index: -1, ownership: o}, sent, kept)
}

func (c *comparison) value(at *position, sent, kept schemas.Value) schemas.Value {
	if at.whole && schemas.Equal(sent, kept) {
		return sent
	}
	if declared, ok := c.filledIn(at, sent, kept); ok {
		return declared
	}
	missing := kept == absent{}
	if at.whole && sent != nil && blank(sent) && !missing && c.explained(at, sent, kept) {
		return sent // noted in one piece, for filledIn to find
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

// undeclared returns what we or a person put where the manifest has nothing, or else sent.
func (c *comparison) undeclared(at *position, sent, kept schemas.Value) schemas.Value {
	if kept == (absent{}) || !at.whole && !at.managed() {
		return sent
	}
	kept, differs := at.extract(kept)
	if !differs || c.explained(at, sent, kept) {
		return sent
	}
	if at.isItem() {
		kept = c.defaults.Strip(at.path(), kept)
	} else if kept, differs = c.defaults.StripField(at.path(), at.beside, kept); !differs {
		return sent
	}
	return c.show(at, kept, at.managed()) // a rollback brings back what we once wrote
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
		if _, declared := sent[name]; !declared && (at.whole || at.child("f:"+name).managed()) {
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
		at.hidden = at.hidden || schemas.HasSecret(sent)
		for i := range max(len(sent), len(kept)) {
			put(i, element{value: item(kept, i)})
		}
		return out
	}
	for i, e := range paired(sent, elements) {
		put(i, e)
	}
	return out
}

// paired returns the live element of each item, and after them the elements that are left.
func paired(sent schemas.List, elements []element) []element {
	partners, rest := slices.Repeat([]element{{value: absent{}}}, len(sent)), slices.Clone(elements)
	for _, loose := range []bool{false, true} {
		for i, item := range sent {
			if partners[i].value != (absent{}) {
				continue
			}
			found := slices.IndexFunc(rest, func(e element) bool {
				return identifies(e.id, item, false) || loose && (e.managed() && identifies(e.id, item, true) || e.id == nil && schemas.Equal(item, e.value))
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

// explained reports whether the server was seen to turn what was sent into what is kept.
func (c *comparison) explained(at *position, sent, kept schemas.Value) bool {
	if schemas.HasSecret(sent) || schemas.HasUnknown(sent) {
		return false
	}
	entry := schemas.Map{"sent": sent, "kept": kept}
	maps.DeleteFunc(entry, func(_ string, value schemas.Value) bool { return value == absent{} })
	if schemas.Equal(c.respelled[at.pointer()], entry) {
		return true
	}
	if c.excuse == nil || !c.excuse(at, kept) {
		return false
	}
	c.respelled[at.pointer()] = entry
	return true
}

// respells reports whether any API server turns what was sent into what is kept.
func (c *comparison) respells(at *position, sent, kept schemas.Value) bool {
	if schemas.HasSecret(sent) || schemas.HasUnknown(sent) || c.stored() == nil {
		return false
	}
	stored := at.in(c.stored())
	if zero := blank(sent) || sent == schemas.Bool(false) || sent == schemas.Int(0); !zero || stored != (absent{}) && !blank(stored) {
		return stored != (absent{}) && schemas.Equal(stored, kept)
	}
	// The server reads an empty value as none.
	if kept == (absent{}) {
		return true
	}
	_, differs := c.defaults.StripField(at.path(), at.beside, kept)
	return !differs
}

// show returns a live value that differs, hidden if it may be a secret.
func (c *comparison) show(at *position, kept schemas.Value, mayBeOurs bool) schemas.Value {
	if kept == (absent{}) || !at.hidden && (!c.sensitive || !mayBeOurs) {
		return kept
	}
	return schemas.MapLeaves(kept, func(leaf schemas.Value) schemas.Value { return schemas.NewSecret(leaf) })
}
