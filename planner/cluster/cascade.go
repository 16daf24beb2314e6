package cluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// doomed returns the Kubernetes objects that a change deletes, for good or to make them anew.
func doomed(c *planner.Change) []schemas.Attrs {
	if c.Kind == kinds.ObjectKind && (c.Action == schemas.Delete || c.Action == schemas.Replace) {
		return []schemas.Attrs{c.Before}
	}
	return c.AlsoDeletes
}

// Doomed returns the Kubernetes objects that a plan deletes. AddCascades takes a cascade for each, in this order.
func Doomed(plan *planner.Plan) (objects []schemas.Attrs) {
	for _, change := range plan.Changes {
		objects = append(objects, doomed(change)...)
	}
	return objects
}

// cascadeOf merges the cascades of a change's doomed objects.
func cascadeOf(change *planner.Change, parts []schemas.Cascade) (whole schemas.Cascade) {
	if change.AlsoDeletes == nil {
		return parts[0]
	}
	for i, part := range parts {
		whole.Casualties = append(whole.Casualties,
			schemas.Casualty{ID: kinds.IdentityOf(change.AlsoDeletes[i]).ID(), Origin: schemas.Derived, Data: true})
		whole.Casualties, whole.Unread = append(whole.Casualties, part.Casualties...), cmp.Or(whole.Unread, part.Unread)
	}
	return whole
}

// AddCascades adds to the Planner's plan what each deletion takes with it, and blocks the deletions that would take
// an object which is meant to stay.
func (p *Planner) AddCascades(plan *planner.Plan, cascades []schemas.Cascade) {
	if len(cascades) == 0 {
		return
	}
	known := p.indexObjects()
	for _, change := range plan.Changes {
		n := len(doomed(change))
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
			plan.Notes = append(plan.Notes,
				planner.Note{Address: change.Address, Text: "not checked: " + cascade.Skipped, Topic: schemas.Skipped})
		}
		change.Loses = strings.Join(slices.DeleteFunc([]string{change.Loses, losses(cascade)},
			func(text string) bool { return text == "" }), ", and ")
		if mustStay := known.mustStay(change); len(mustStay) > 0 && change.Blocked == "" {
			change.Blocked = "that would also delete " + strings.Join(mustStay, ", ") +
				": keep " + change.BeforeID + " as it is, or first move or delete what is named here"
		}
	}
	plan.Schedule()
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
	byName map[string]*planner.Entry
	// inside goes by the ID of a Namespace, and by the type that a definition adds.
	inside map[string][]*planner.Entry
}

func objectID(e *planner.Entry) string {
	if e.Resource != nil {
		return e.WantedID
	}
	return e.Record.ID
}

func (p *Planner) indexObjects() objectIndex {
	index := objectIndex{p, map[string]*planner.Entry{}, map[string][]*planner.Entry{}}
	for _, e := range p.Entries {
		if e.Kind != kinds.ObjectKind {
			continue
		}
		if index.byName[objectID(e)] = e; e.Record != nil && e.Record.Attrs["uid"] != nil {
			index.byName[e.Record.Attrs.Text("uid")] = e
		}
		identity := kinds.ParseIdentity(objectID(e))
		for _, parent := range []string{kinds.NamespaceType + "/" + identity.Namespace, identity.Type()} {
			index.inside[parent] = append(index.inside[parent], e)
		}
	}
	return index
}

// mustStay names what a deletion would take although it is meant to stay. It also looks in the spec and in state,
// since an object may not exist yet, or this identity may not be allowed to list it.
func (index objectIndex) mustStay(change *planner.Change) (names []string) {
	parent := change.BeforeID
	if kinds.IdentityOf(change.Before).Type() == kinds.DefinitionType {
		parent = kinds.Defines(kinds.ManifestOf(change.Before)).Type()
	}
	reached := slices.Clone(index.inside[parent])
	for _, casualty := range change.Cascade.Casualties {
		if e := cmp.Or(index.byName[casualty.UID], index.byName[casualty.ID]); e != nil {
			reached = append(reached, e)
		} else if casualty.Origin == schemas.Managed {
			names = append(names, casualty.ID+" (let go earlier)")
		}
	}
	for _, e := range reached {
		switch {
		case index.Protected(e) && (e.Resource != nil || !index.LeftToUser(e)):
			names = append(names, objectID(e)+" (protected by prevent_destroy)")
		case e.Resource != nil:
			names = append(names, objectID(e)+" (still declared in "+e.Resource.Block+")")
		case index.LeftToUser(e):
			names = append(names, objectID(e)+" (let go by a removed block)")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
