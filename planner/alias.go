package planner

import (
	"maps"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// joinAliases pairs a wanted Kubernetes object with the record that has it under another ID. Only the cluster may
// know whether a custom kind has namespaces, so an edit can give one object a second name, and it must not be deleted
// under the first.
func (w *planning) joinAliases() {
	uidOf := func(id string) string {
		return w.observed[schemas.Object{Type: kinds.ObjectKind.Type, ID: id}].Attrs.Text("uid")
	}
	leaving := map[string]*entry{}
	for _, e := range w.entries {
		if e.kind == kinds.ObjectKind && e.resource == nil && uidOf(e.record.ID) != "" {
			leaving[uidOf(e.record.ID)] = e
		}
	}
	for _, e := range w.entries {
		if e.kind != kinds.ObjectKind || e.resource == nil || e.record != nil || leaving[uidOf(e.draftID)] == nil {
			continue
		}
		former := leaving[uidOf(e.draftID)]
		delete(leaving, uidOf(e.draftID))
		record, seen := *former.record, w.observed[schemas.Object{Type: e.kind.Type, ID: e.draftID}]
		record.ID, record.Attrs = e.draftID, maps.Clone(seen.Attrs)
		e.record, former.selected = &record, false
	}
}
