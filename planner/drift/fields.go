package drift

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// differences lists the configured fields that differ. It descends as far as both sides have the same shape.
func differences(kind *schemas.Kind, before, after schemas.Attrs, managers map[string]string) (fields []Field) {
	var walk func(path string, before, after schemas.Value)
	walk = func(path string, before, after schemas.Value) {
		if schemas.Equal(before, after) {
			return
		}
		olds, news, alike := comparableChildren(before, after)
		if !alike {
			fields = append(fields, Field{path, before, after, managerOf(path, managers)})
			return
		}
		both := schemas.Map{}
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

// comparableChildren returns the children of two values that can be compared child by child: two maps, or two lists of
// named items in which the names that both have are in the same order.
func comparableChildren(before, after schemas.Value) (olds, news schemas.Map, alike bool) {
	olds, wasMap := before.(schemas.Map)
	news, isMap := after.(schemas.Map)
	if wasMap && isMap || len(olds) > 0 && after == nil || len(news) > 0 && before == nil {
		return olds, news, true
	}
	olds, oldNames := itemsByName(before)
	news, newNames := itemsByName(after)
	inBoth := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return olds[name] == nil || news[name] == nil })
	}
	return olds, news, len(olds) > 0 && len(news) > 0 && slices.Equal(inBoth(oldNames), inBoth(newNames))
}

// itemsByName indexes a list by its items' names. It returns nil unless each item has a name, and no two share one.
func itemsByName(list schemas.Value) (named schemas.Map, names []string) {
	items, _ := list.(schemas.List)
	named = schemas.Map{}
	for _, item := range items {
		fields, _ := item.(schemas.Map)
		name := fields.Text("name")
		if name == "" || named[name] != nil {
			return nil, nil
		}
		named[name], names = item, append(names, name)
	}
	return named, names
}

// overlap reports whether one dotted path is the other, or lies within it.
func overlap(a, b string) bool {
	return strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".")
}

// managerOf returns the Kubernetes field managers that last set a path, or something above or below it.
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
