package kubernetes

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// changedBy returns, by dotted path, the field managers that have taken fields from us. In a path, a list item is named
// by its name field. A field that was only removed has no manager.
func changedBy(live *liveObject, recorded, observed schemas.Map) map[string]string {
	if !schemas.HasSecret(recorded) && schemas.Equal(recorded, observed) {
		return nil
	}
	entries := live.managedFields()
	// The last writer of a path wins. The server writes each time in UTC, so their texts sort.
	slices.SortStableFunc(entries, func(a, b schemas.Map) int {
		return strings.Compare(a.Text("time"), b.Text("time"))
	})
	managers, ours := map[string]string{}, ownershipOf(live).ours
	for _, entry := range entries {
		manager, fields := entry.Text("manager"), entry.Map("fieldsV1")
		if manager == fieldManager || entry.Text("subresource") == "status" || fields == nil {
			continue
		}
		theirs := fieldSet(nil).with(fields)
		visit := func(path string) { managers[path] = manager }
		visitTakenPaths("manifest", theirs, ours, recorded, observed, visit)
		if was := recorded["stringData"]; was != nil && theirs["f:data"] != nil { // the server keeps it in data
			visitTakenPaths("manifest.stringData", theirs["f:data"], ours["f:data"], was, observed["stringData"], visit)
		}
	}
	return managers
}

// visitTakenPaths visits the paths that another manager owns and we do not, where the value has changed or is a secret,
// which state cannot compare.
func visitTakenPaths(path string, theirs, ours fieldSet, was, is schemas.Value, visit func(path string)) {
	if !schemas.HasSecret(was) && schemas.Equal(was, is) {
		return
	}
	if len(theirs) == 0 && ours == nil {
		visit(path)
	}
	for key, child := range theirs {
		var item struct{ Name string }
		switch form, rest, _ := strings.Cut(key, ":"); {
		case form == "f":
			visitTakenPaths(path+"."+rest, child, ours[key], childOf(was, rest), childOf(is, rest), visit)
		case form == "k" && json.Unmarshal([]byte(rest), &item) == nil && item.Name != "":
			visitTakenPaths(path+"."+item.Name, child, ours[key], childOf(was, item.Name),
				childOf(is, item.Name), visit)
		default:
			visit(path)
		}
	}
}

// childOf returns a map's entry, or a list's item of that name.
func childOf(v schemas.Value, name string) schemas.Value {
	switch v := v.(type) {
	case schemas.Map:
		return v[name]
	case schemas.List:
		for _, item := range v {
			if fields, ok := item.(schemas.Map); ok && fields.Text("name") == name {
				return item
			}
		}
	}
	return nil
}
