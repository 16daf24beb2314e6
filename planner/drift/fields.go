package drift

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

type tree = schemas.Map

// differences lists the configured fields that are not equal, as deep as both sides have the same shape.
func differences(kind *schemas.Kind, before, after schemas.Attrs, managers map[string]string) (fields []Field) {
	var walk func(path string, before, after schemas.Value)
	walk = func(path string, before, after schemas.Value) {
		if schemas.Equal(before, after) {
			return
		}
		olds, news, alike := children(before, after)
		if !alike {
			fields = append(fields, Field{path, before, after, managerOf(path, managers)})
			return
		}
		both := tree{}
		maps.Copy(both, olds)
		maps.Copy(both, news)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			walk(path+"."+key, olds[key], news[key])
		}
	}
	for _, attribute := range kind.Attributes {
		if !attribute.Computed {
			walk(attribute.Name, before[attribute.Name], after[attribute.Name])
		}
	}
	return fields
}

// children opens two maps, or two lists whose items have names and, where both have them, the same order.
func children(before, after schemas.Value) (olds, news tree, alike bool) {
	olds, wasMap := before.(tree)
	news, isMap := after.(tree)
	if wasMap && isMap || len(olds) > 0 && after == nil || len(news) > 0 && before == nil {
		return olds, news, true
	}
	olds, oldNames := byName(before)
	news, newNames := byName(after)
	inBoth := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return olds[name] == nil || news[name] == nil })
	}
	return olds, news, len(olds) > 0 && len(news) > 0 && slices.Equal(inBoth(oldNames), inBoth(newNames))
}

// byName returns nothing unless each item of a list has a name of its own.
func byName(list schemas.Value) (named tree, names []string) {
	items, _ := list.(schemas.List)
	named = tree{}
	for _, item := range items {
		name := itemName(item)
		if name == "" || named[name] != nil {
			return nil, nil
		}
		named[name], names = item, append(names, name)
	}
	return named, names
}

func itemName(item schemas.Value) string {
	fields, _ := item.(tree)
	return fields.Text("name")
}

// overlap reports whether one dotted path is the other, or lies within it.
func overlap(a, b string) bool {
	return strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".")
}

func managerOf(path string, managers map[string]string) string {
	if manager, exact := managers[path]; exact {
		return manager
	}
	found := map[string]bool{}
	for other, manager := range managers {
		if overlap(path, other) {
			found[manager] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(found)), ", ")
}
