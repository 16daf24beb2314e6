package kubernetes

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-dev/slipway/schemas"
)

// absent stands for a field or an item that is not there, which is not the same as a null.
type absent struct{}

func field(fields tree, name string) schemas.Value {
	if value, ok := fields[name]; ok {
		return value
	}
	return absent{}
}

// comparison spells a live object as a manifest spells it, so that the two are equal unless they really differ.
type comparison struct {
	// respelled maps a JSON pointer into the manifest to what was "sent" there and what the server "kept". Either
	// is left out if there was nothing.
	respelled tree
	// excuse decides whether a difference that respelled does not explain is the server's doing, to be added to it.
	excuse func(at position, sent, kept schemas.Value) bool
	// sensitive says that any value that we wrote may be a secret, wherever the manifest has its own.
	sensitive bool
}

// position is a node of the manifest and of the live object.
type position struct {
	pointer string
	ownership
	// whole is set inside a node that is owned as a whole, where whatever the manifest lacks is a difference.
	whole bool
	// hidden is set inside a list with a secret, which an edit may have moved to any position.
	hidden bool
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (at position) step(name string, o ownership) position {
	// Below a whole node nobody owns anything separately, and ours goes on saying whether we wrote it.
	if at.whole {
		o = ownership{ours: at.ours}
	}
	return position{at.pointer + "/" + pointerEscapes.Replace(name), o, at.whole || o.atomic(), at.hidden}
}

// manifest compares a whole object. What identifies it is equal by construction, whatever its spelling.
func (c *comparison) manifest(sent tree, live *liveObject) tree {
	o := ownershipOf(live)
	kept := maps.Clone(live.Object)
	metadata, _ := kept["metadata"].(tree)
	metadata = maps.Clone(metadata)
	kept["metadata"] = metadata

	sentMetadata, _ := sent["metadata"].(tree)
	if namespace, ok := sentMetadata["namespace"]; ok {
		metadata["namespace"] = namespace
	}
	annotations, _ := metadata["annotations"].(tree)
	annotations = maps.Clone(annotations)
	metadata["annotations"] = annotations
	owned := o.ours["f:metadata"]
	for _, mark := range []string{clusterMark, uidMark, sensitiveMark} {
		delete(annotations, mark)
		delete(owned["f:annotations"], "f:"+mark)
	}
	if len(owned["f:annotations"]) == 0 {
		delete(owned, "f:annotations")
	}
	return c.fields(position{ownership: o}, sent, kept)
}

func (c *comparison) value(at position, sent, kept schemas.Value) schemas.Value {
	missing := kept == absent{}
	switch sent := sent.(type) {
	case schemas.Secret:
		switch {
		case !missing:
			return schemas.NewSecret(at.extract(kept))
		case strings.HasSuffix(at.pointer, "/value"): // the server drops a variable's empty value
			return schemas.NewSecret("")
		}
		return kept
	case schemas.Unknown:
		return c.show(at, at.extract(kept))
	case nil:
		if missing || at.ours == nil && !at.whole {
			return nil
		}
		if len(at.anyones) > 0 && !schemas.AnyLeaf(at.extract(kept), func(schemas.Value) bool { return true }) {
			return nil // others have filled what we left empty
		}
	case tree:
		if fields, ok := kept.(tree); ok {
			return c.fields(at, sent, fields)
		}
		if missing && len(sent) > 0 {
			if rest := c.fields(at, sent, nil); len(rest) > 0 {
				return rest
			}
			return kept
		}
	case []schemas.Value:
		if list, ok := kept.([]schemas.Value); ok {
			return c.list(at, sent, list)
		}
	}
	if schemas.Equal(sent, kept) || c.explained(at, sent, kept) {
		return sent
	}
	return c.show(at, kept)
}

func (c *comparison) fields(at position, sent, kept tree) tree {
	out := make(tree, len(sent))
	put := func(name string, value schemas.Value) {
		if value != (absent{}) {
			out[name] = value
		}
	}
	for name, value := range sent {
		put(name, c.value(at.step(name, at.child("f:"+name)), value, field(kept, name)))
	}
	for name, value := range kept {
		if _, ok := sent[name]; ok {
			continue
		}
		if child := at.step(name, at.child("f:"+name)); at.whole || child.ours != nil {
			put(name, c.value(child, absent{}, child.extract(value)))
		}
	}
	return out
}

func (c *comparison) list(at position, sent, kept []schemas.Value) []schemas.Value {
	out := make([]schemas.Value, 0, len(sent))
	put := func(value schemas.Value) {
		if value != (absent{}) {
			out = append(out, value)
		}
	}
	elements := at.elements(kept)
	if elements == nil {
		at.hidden = at.hidden || schemas.HasSecret(sent)
		item := func(list []schemas.Value, i int) schemas.Value {
			if i < len(list) {
				return list[i]
			}
			return absent{}
		}
		for i := range max(len(sent), len(kept)) {
			put(c.value(at.step(strconv.Itoa(i), ownership{}), item(sent, i), item(kept, i)))
		}
		return out
	}

	partners, rest := pair(sent, elements)
	for i, partner := range partners {
		put(c.value(at.step(strconv.Itoa(i), partner.ownership), sent[i], partner.value))
	}
	for i, e := range rest {
		if e.ours != nil {
			put(c.value(at.step(strconv.Itoa(len(sent)+i), e.ownership), absent{}, e.extract(e.value)))
		}
	}
	return out
}

// pair finds the live element of each item, and returns the elements that are left as well.
func pair(sent []schemas.Value, elements []element) (partners, rest []element) {
	partners, rest = slices.Repeat([]element{{value: absent{}}}, len(sent)), slices.Clone(elements)
	for _, loose := range []bool{false, true} {
		for i, item := range sent {
			if partners[i].value != (absent{}) {
				continue
			}
			found := slices.IndexFunc(rest, func(e element) bool {
				return identifies(e.id, item, false) || loose && (e.ours != nil && identifies(e.id, item, true) || e.id == nil && schemas.Equal(item, e.value))
			})
			if found >= 0 {
				partners[i] = rest[found]
				rest = slices.Delete(rest, found, found+1)
			}
		}
	}
	return partners, rest
}

// explained reports whether the server turns what was sent into what is kept.
func (c *comparison) explained(at position, sent, kept schemas.Value) bool {
	entry := tree{"sent": sent, "kept": kept}
	maps.DeleteFunc(entry, func(_ string, value schemas.Value) bool { return value == absent{} })
	if schemas.HasSecret(sent) || schemas.HasUnknown(sent) {
		return false
	}
	if schemas.Equal(c.respelled[at.pointer], entry) {
		return true
	}
	if c.excuse == nil || !c.excuse(at, sent, kept) {
		return false
	}
	c.respelled[at.pointer] = entry
	return true
}

// show returns a live value that differs, hidden if it may be a secret.
func (c *comparison) show(at position, kept schemas.Value) schemas.Value {
	if kept == (absent{}) || !at.hidden && (!c.sensitive || at.ours == nil) {
		return kept
	}
	return schemas.MapLeaves(kept, func(leaf schemas.Value) schemas.Value { return schemas.NewSecret(leaf) })
}

// usualRespelling excuses what any API server does. It serves when no apply has recorded what this one does.
func usualRespelling(at position, sent, kept schemas.Value) bool {
	if kept == (absent{}) {
		return !schemas.AnyLeaf(sent, func(leaf schemas.Value) bool {
			return leaf != nil && leaf != "" && leaf != false && leaf != int64(0)
		})
	}
	if sent == (absent{}) { // the old name of serviceAccountName, and a default inside a node that is owned as a whole
		return strings.HasSuffix(at.pointer, "/spec/serviceAccount") || strings.HasSuffix(at.pointer, "/fieldRef/apiVersion") && kept == "v1"
	}
	if !strings.Contains(at.pointer, "/resources/") { // elsewhere, text that reads as a quantity may be just text
		return false
	}
	canonical, ok := kept.(string)
	switch sent.(type) {
	case string, int64, float64:
		quantity, err := resource.ParseQuantity(fmt.Sprint(sent))
		return ok && err == nil && quantity.String() == canonical
	}
	return false
}
