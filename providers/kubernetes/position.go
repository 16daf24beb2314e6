package kubernetes

import (
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// absent stands for a field or an item that is not there, which is not the same as a null.
type absent struct{ schemas.Value }

func field(fields schemas.Map, name string) schemas.Value {
	if value, ok := fields[name]; ok {
		return value
	}
	return absent{}
}

func item(list schemas.List, i int) schemas.Value {
	if i < len(list) {
		return list[i]
	}
	return absent{}
}

// position is the same place in the manifest and in the live object.
type position struct {
	// parent is nil at the root, whose name is the object's kind.
	parent *position
	// name is set for a field. index is an item's index in the manifest's list, and -1 for a field.
	name  string
	index int
	// siblings is the live map that holds the field.
	siblings schemas.Map
	ownership
	// inAtomic is set in a node that is owned as a whole, and below it. There, any live value that the manifest lacks
	// is a difference.
	inAtomic bool
	// nearSecret is set inside a list that holds a secret, since an edit may have moved the secret to any index.
	nearSecret bool
}

func (at *position) field(name string, siblings schemas.Map) *position {
	next := at.item(-1, at.child("f:"+name))
	next.name, next.siblings = name, siblings
	return next
}

func (at *position) item(index int, o ownership) *position {
	// The parts of an atomic node have no owners of their own, so they inherit the node's.
	if at.inAtomic {
		o = at.ownership
	}
	return &position{
		parent: at, index: index, ownership: o, inAtomic: at.inAtomic || o.atomic(), nearSecret: at.nearSecret,
	}
}

func (at *position) isItem() bool { return at.index >= 0 }

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// pointer is the JSON pointer into the manifest.
func (at *position) pointer() string {
	switch {
	case at.parent == nil:
		return ""
	case at.isItem():
		return at.parent.pointer() + "/" + strconv.Itoa(at.index)
	}
	return at.parent.pointer() + "/" + pointerEscapes.Replace(at.name)
}

// path is the kind and the names of the fields, as builtin.Defaults takes them.
func (at *position) path() []string {
	switch {
	case at.parent == nil:
		return []string{at.name}
	case at.isItem():
		return at.parent.path()
	}
	return append(at.parent.path(), at.name)
}

// in returns what a manifest has at this position.
func (at *position) in(manifest schemas.Map) schemas.Value {
	if at.parent == nil {
		return manifest
	}
	switch container := at.parent.in(manifest).(type) {
	case schemas.Map:
		return field(container, at.name)
	case schemas.List:
		if at.isItem() {
			return item(container, at.index)
		}
	}
	return absent{}
}
