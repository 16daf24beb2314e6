package kubernetes

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
)

// changedBy names the managers that have taken fields from us, by dotted path. An item of a list goes by its name.
// A field that was only removed has no manager.
func changedBy(live *liveObject, recorded, observed schemas.Map) map[string]string {
	if !schemas.HasSecret(recorded) && schemas.Equal(recorded, observed) {
		return nil
	}
	entries := live.managedFields()
	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		if a.Time == nil || b.Time == nil {
			return 0
		}
		return a.Time.Compare(b.Time.Time)
	})
	managers, ours := map[string]string{}, ownershipOf(live).ours
	for _, entry := range entries {
		var theirs fieldSet
		if entry.Manager == fieldManager || entry.Subresource == "status" || entry.FieldsV1 == nil ||
			json.Unmarshal(entry.FieldsV1.GetRawBytes(), &theirs) != nil {
			continue
		}
		visit := func(path string) { managers[path] = entry.Manager }
		taken("manifest", theirs, ours, recorded, observed, visit)
		if was := recorded["stringData"]; was != nil && theirs["f:data"] != nil { // the server keeps it in data
			taken("manifest.stringData", theirs["f:data"], ours["f:data"], was, observed["stringData"], visit)
		}
	}
	return managers
}

// taken visits the paths that another manager owns and we do not, where the value differs or state cannot tell.
func taken(path string, theirs, ours fieldSet, was, is schemas.Value, visit func(path string)) {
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
			taken(path+"."+rest, child, ours[key], childOf(was, rest), childOf(is, rest), visit)
		case form == "k" && json.Unmarshal([]byte(rest), &item) == nil && item.Name != "":
			taken(path+"."+item.Name, child, ours[key], childOf(was, item.Name), childOf(is, item.Name), visit)
		case key != ".":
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
			if fields, ok := item.(schemas.Map); ok && fields["name"] == schemas.String(name) {
				return item
			}
		}
	}
	return nil
}
