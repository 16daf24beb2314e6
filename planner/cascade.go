package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// doomed returns the Kubernetes objects that a change deletes, for good or to make them anew.
func (c *Change) doomed() []schemas.Attrs {
	if c.Kind == kinds.ObjectKind && (c.Action == schemas.Delete || c.Action == schemas.Replace) {
		return []schemas.Attrs{c.Before}
	}
	return c.deletes
}

// Doomed returns the objects whose cascades Weigh takes.
func (p *Plan) Doomed() (objects []schemas.Attrs) {
	for _, change := range p.Changes {
		objects = append(objects, change.doomed()...)
	}
	return objects
}

// cascadeOf makes one cascade of those of a change's doomed objects.
func cascadeOf(change *Change, parts []schemas.Cascade) (whole schemas.Cascade) {
	if change.deletes == nil {
		return parts[0]
	}
	for i, part := range parts {
		whole.Casualties = append(whole.Casualties, schemas.Casualty{ID: kinds.IdentityOf(change.deletes[i]).ID(), Origin: schemas.Derived, Data: true})
		whole.Casualties, whole.Unread = append(whole.Casualties, part.Casualties...), cmp.Or(whole.Unread, part.Unread)
	}
	return whole
}

// Weigh adds to the Planner's plan what each of its deletions takes along, and blocks those that reach too far.
func (p *Planner) Weigh(plan *Plan, cascades []schemas.Cascade) {
	if len(cascades) == 0 {
		return
	}
	known := p.indexObjects()
	for _, change := range plan.Changes {
		n := len(change.doomed())
		if n == 0 {
			continue
		}
		cascade := cascadeOf(change, cascades[:n])
		if change.Cascade, cascades = cascade, cascades[n:]; cascade.Stays {
			if change.Action == schemas.Replace {
				change.Blocked = "Kubernetes made it, so it cannot be made anew"
			}
			continue
		}
		if cascade.Skipped != "" {
			plan.Notes = append(plan.Notes, Note{change.Address, "not checked: " + cascade.Skipped, schemas.Skipped})
		}
		change.Loses = strings.Join(slices.DeleteFunc([]string{change.Loses, losses(cascade)}, func(text string) bool { return text == "" }), ", and ")
		if spared := known.spared(change); len(spared) > 0 && change.Blocked == "" {
			change.Blocked = "that would also delete " + strings.Join(spared, ", ") +
				": keep " + change.BeforeID + " as it is, or first move or delete what is named here"
		}
	}
	plan.Steps = schedule(plan)
}

func losses(cascade schemas.Cascade) string {
	if cascade.Unread != "" {
		return "whatever goes with it, which could not be read (" + cascade.Unread + ")"
	}
	var data, others []string
	for _, casualty := range cascade.Casualties {
		if casualty.Data {
			data = append(data, casualty.ID)
		} else if casualty.Lost() {
			others = append(others, casualty.ID)
		}
	}
	return schemas.Some(append(data, others...))
}

// objectIndex finds the Kubernetes objects of the spec and of state.
type objectIndex struct {
	*Planner
	// byName goes by both ID and UID, since only the cluster knows the namespace of some objects.
	byName map[string]*entry
	// inside goes by the ID of a Namespace, and by the type that a definition adds.
	inside map[string][]*entry
}

func (e *entry) objectID() string {
	if e.resource != nil {
		return e.draftID
	}
	return e.record.ID
}

func (p *Planner) indexObjects() objectIndex {
	index := objectIndex{p, map[string]*entry{}, map[string][]*entry{}}
	for _, e := range p.entries {
		if e.kind != kinds.ObjectKind {
			continue
		}
		if index.byName[e.objectID()] = e; e.record != nil && e.record.Attrs["uid"] != nil {
			index.byName[e.record.Attrs.Text("uid")] = e
		}
		identity := kinds.ParseIdentity(e.objectID())
		for _, home := range []string{kinds.NamespaceType + "/" + identity.Namespace, identity.Type()} {
			index.inside[home] = append(index.inside[home], e)
		}
	}
	return index
}

// spared names what a deletion would take although it is meant to stay. What the spec and state tell counts too,
// since an object may be yet to be made, or not for this identity to see.
func (index objectIndex) spared(change *Change) (names []string) {
	home := change.BeforeID
	if kinds.IdentityOf(change.Before).Type() == kinds.DefinitionType {
		home = kinds.Defines(kinds.ManifestOf(change.Before)).Type()
	}
	reached := slices.Clone(index.inside[home])
	for _, casualty := range change.Cascade.Casualties {
		if e := cmp.Or(index.byName[casualty.UID], index.byName[casualty.ID]); e != nil {
			reached = append(reached, e)
		} else if casualty.Origin == schemas.Managed {
			names = append(names, casualty.ID+" (let go earlier)")
		}
	}
	for _, e := range reached {
		switch {
		case index.protected(e) && (e.resource != nil || !index.released(e)):
			names = append(names, e.objectID()+" (protected by prevent_destroy)")
		case e.resource != nil:
			names = append(names, e.objectID()+" (still declared in "+e.resource.Block+")")
		case index.released(e):
			names = append(names, e.objectID()+" (let go by a removed block)")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
