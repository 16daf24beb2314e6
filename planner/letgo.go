package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// An object that is let go still bears the cluster's mark, and may still run. So state keeps a short record of it:
// the mark is then no sign of a stale state, and what the object stands on is not deleted.

// NetworkBlock is the block that machines and rules stand on.
const NetworkBlock = "network"

// LetGo returns such a record.
func LetGo(object schemas.Object, uid string, needs []schemas.Address) schemas.Record {
	record := schemas.Record{Address: schemas.Address{Type: object.Type, Name: "let_go", Key: object.ID}, ID: object.ID, LetGo: true}
	if record.Attrs = (schemas.Attrs{}); uid != "" {
		record.Attrs["uid"] = schemas.String(uid)
	}
	if runs(object.Type) {
		record.DependsOn = needs
	}
	return record
}

// runs reports whether objects of a type stop working without others.
func runs(typ string) bool {
	return slices.Contains([]*schemas.Kind{kinds.InstanceKind, kinds.ManagedGroupKind, kinds.FirewallKind, kinds.RouterKind, kinds.SubnetworkKind}, kinds.Lookup(typ))
}

// letGoQueries asks whether those that need something still exist.
func (p *Planner) letGoQueries(others []schemas.Query) (queries []schemas.Query) {
	if len(p.LetGo) == 0 {
		return nil
	}
	asked := map[schemas.Object]bool{}
	for _, query := range others {
		asked[query.Object] = true
	}
	for _, record := range p.LetGo {
		if len(record.DependsOn) > 0 && !asked[record.Object()] {
			queries = append(queries, schemas.Query{Object: record.Object(), Attrs: record.Attrs, Recorded: true})
		}
	}
	return queries
}

// trackLetGo brings state's list up to date, and notes what those on it need.
func (w *planning) trackLetGo() {
	w.needed = map[schemas.Address]string{}
	var list []schemas.Record
	for _, record := range w.LetGo {
		seen, asked := w.observed[record.Object()]
		gone := asked && seen.Err == nil && seen.Skipped == "" && (!seen.Exists || !seen.Ours)
		if back := w.declared[record.Object()]; gone || back != nil && back.selected && !w.Destroy {
			w.plan.Dropped = append(w.plan.Dropped, record.Key())
		} else {
			list = append(list, record)
		}
	}
	for _, e := range w.entries {
		if e.selected && e.resource == nil && w.released(e) && (e.kind.Provider == kinds.GCE || e.kind == kinds.ObjectKind) && !e.kind.Foreign {
			record := LetGo(e.record.Object(), e.record.Attrs.Text("uid"), w.groundOf(e.record))
			list, w.plan.Refreshed = append(list, record), append(w.plan.Refreshed, record)
		}
	}
	for _, record := range list {
		for _, address := range record.DependsOn {
			w.needed[address] = cmp.Or(w.needed[address], record.ID)
		}
	}
}

// groundOf returns what a record's object stands on, directly or not: the network, its control plane, its account.
func (w *planning) groundOf(record *schemas.Record) []schemas.Address {
	if !runs(record.Address.Type) {
		return nil
	}
	seen, ground := map[schemas.Address]bool{}, map[schemas.Address]bool{}
	for queue := slices.Clone(record.DependsOn); len(queue) > 0; queue = queue[1:] {
		e := w.recorded[queue[0]]
		if e == nil || seen[queue[0]] || strings.Contains(e.record.Block, ".") && e.record.Block != record.Block {
			continue // another block of the user's is theirs to keep or not
		}
		seen[queue[0]], queue = true, append(queue, e.record.DependsOn...)
		if e.record.Block == NetworkBlock || e.kind == kinds.ControlPlaneKind || e.kind == kinds.ServiceAccountKind {
			ground[e.record.Address] = true
		}
	}
	return slices.SortedFunc(maps.Keys(ground), schemas.Address.Compare)
}

// keepGround stops a change that would take something from under an object that was let go. A part of the network
// simply stays, until a plan finds that object gone.
func (w *planning) keepGround(change *Change) {
	user := w.needed[change.Address]
	switch {
	case user == "", change.Action != schemas.Delete && change.Action != schemas.Replace:
	case change.Action == schemas.Delete && change.Block == NetworkBlock:
		change.Action, change.Cause, change.After, change.AfterID = schemas.NoOp, "", change.Before, change.BeforeID
		w.plan.Notes = append(w.plan.Notes, Note{Topic: schemas.Kept, Text: "kept: " + change.BeforeID + ", for as long as " + user + ", which was let go, needs it"})
	case change.Blocked == "":
		change.Blocked = user + ", which was let go, cannot run without it: delete that first, or leave this as it is"
	}
}
