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

// position is a node of the manifest and of the live object.
type position struct {
	// parent is nil at the root, whose name is the object's kind.
	parent *position
	// name is a field's. An item of a list has none, but its index in the manifest.
	name  string
	index int
	// beside is the live map that a field is in.
	beside schemas.Map
	ownership
	// whole is set inside a node that is owned as a whole, where whatever the manifest lacks is a difference.
	whole bool
	// hidden is set inside a list with a secret, which an edit may have moved to any position.
	hidden bool
}

func (at *position) field(name string, beside schemas.Map) *position {
	next := at.item(-1, at.child("f:"+name))
	next.name, next.beside = name, beside
	return next
}

func (at *position) item(index int, o ownership) *position {
	// Below a whole node nobody owns anything separately, and its owners go on saying who wrote it.
	if at.whole {
		o = at.ownership
	}
	return &position{parent: at, index: index, ownership: o, whole: at.whole || o.atomic(), hidden: at.hidden}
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
