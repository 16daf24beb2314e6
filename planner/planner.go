package planner

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
)

// Options say what sort of plan is wanted.
type Options struct {
	Destroy bool
	// Targets narrow the plan to some blocks or addresses, and Replace forces replacements.
	Targets, Replace []string
	// UpdateImages has the Pinned kinds take the newest.
	UpdateImages bool
	// NoRefresh trusts state, except for unfinished steps and for what is to be deleted.
	NoRefresh bool
	// Tolerant lists unreadable objects and taken names in Plan.Problems, and does not fail for them.
	Tolerant bool
}

// Input is all that is known before anything is observed.
type Input struct {
	Kinds   schemas.Kinds
	Rules   Rules
	Desired *schemas.Desired
	// Records and Outputs are from state.
	Records []schemas.Record
	Outputs schemas.Attrs
}

// Rules add what no single kind can say: how resources of several kinds make up a system. They are pure.
type Rules interface {
	// Renew may answer --replace with an update, by editing a resource. It returns that one's entry, or nil.
	Renew(entries []*Entry, named *Entry) *Entry
	// Retain runs before anything is decided, and marks the entries that need more than their diff.
	Retain(*Draft)
	// Adjust may edit an entry's change, before the changes that depend on it are decided.
	Adjust(*Draft, *Entry)
	// Guard sees all the changes. It may block some, and add to their order.
	Guard(*Draft)
}

// Planner makes one plan, in two calls: Queries says what to observe, and Plan takes the answers.
type Planner struct {
	Options
	// Entries has the wanted resources in dependency order, and then the records that none of them claims.
	Entries []*Entry

	in        Input
	wanted    map[schemas.Address]*Entry
	recorded  map[schemas.Address]*Entry // by the address of the current record
	replacing map[schemas.Address]bool
	// externalIDs holds the IDs of the wanted External objects.
	externalIDs map[string]bool
	// declared holds the objects that the spec describes, in a destroy too.
	declared map[schemas.Object]*Entry
	// stored holds the attributes of migrated records as state still has them.
	stored map[*schemas.Record]schemas.Attrs
}

// Entry pairs what the spec wants with what state has. Resource or Record may be nil.
type Entry struct {
	Kind     *schemas.Kind
	Resource *schemas.Resource
	Record   *schemas.Record
	// Wanted and WantedID are what the spec alone tells of the resource, before anything is observed.
	Wanted   schemas.Attrs
	WantedID string
	// Selected says that --target does not leave the entry out.
	Selected bool
	// Change is nil until the entry is decided, and for a record whose object is gone.
	Change *Change

	// The rest is for Rules to set.

	// Found says that the record is of an object that was just seen, and is not in state yet.
	Found bool
	// Forget drops the record from state and leaves its object. Retained keeps both, although neither is wanted.
	Forget, Retained bool
	// UpdateBecause, if set, is a reason to update the object although its attributes are as wanted.
	UpdateBecause string
	// StepAfter becomes the Change's. What a provider says about its work takes it into account.
	StepAfter schemas.Attrs
	// Unrecorded holds the computed attributes of an object that an interrupted step made and could not record.
	Unrecorded schemas.Attrs
}

// New pairs the desired resources with the records. An error about the spec is an hcl.Diagnostics.
func New(in Input, options Options) (*Planner, error) {
	var declared map[schemas.Object]*Entry
	if options.Destroy {
		if whole, err := New(in, Options{}); err == nil {
			in.Records, declared = whole.protectedRecords(), whole.declared
		}
		in.Desired = &schemas.Desired{Project: in.Desired.Project, Guards: in.Desired.Guards}
	}
	p := &Planner{
		Options: options, in: in, wanted: map[schemas.Address]*Entry{}, recorded: map[schemas.Address]*Entry{},
		replacing: map[schemas.Address]bool{}, externalIDs: map[string]bool{},
		stored: map[*schemas.Record]schemas.Attrs{},
	}
	byObject, err := p.addResources()
	if err != nil {
		return nil, err
	}
	if p.declared = declared; !options.Destroy {
		p.declared = byObject
	}
	if err := p.pair(slices.Clone(in.Records), byObject); err != nil {
		return nil, err
	}
	return p, p.narrow()
}

// addResources makes an entry for each resource, with the attributes and the ID that follow from the spec alone.
func (p *Planner) addResources() (map[schemas.Object]*Entry, error) {
	resources, err := Order(p.in.Desired)
	if err != nil {
		return nil, err
	}
	wantedIDs := func(ref schemas.Ref) schemas.Value {
		if e := p.wanted[ref.Address]; e != nil && ref.Attr == schemas.IDAttr && e.WantedID != "" {
			return schemas.String(e.WantedID)
		}
		return schemas.Unknown{}
	}
	byObject := map[schemas.Object]*Entry{}
	var diags hcl.Diagnostics
	for _, resource := range resources {
		e := &Entry{Kind: p.in.Kinds(resource.Address.Type), Resource: resource}
		if e.Wanted, err = e.Kind.Resolve(resource, wantedIDs); err == nil {
			e.WantedID, err = e.Kind.ID(p.in.Desired.Project, e.Wanted)
		}
		if err != nil {
			return nil, err
		}
		if other := byObject[e.WantedObject()]; other != nil {
			diags = append(diags, &hcl.Diagnostic{
				Severity: hcl.DiagError, Subject: &resource.Range,
				Summary: fmt.Sprintf("%s is declared by both %s and %s", e.WantedID, other.Block(), resource.Block),
				Detail:  "keep one of the two, or give them different names",
			})
		} else if e.WantedID != "" {
			byObject[e.WantedObject()] = e
		}
		if e.Kind.External {
			p.externalIDs[e.WantedID] = true
		}
		p.wanted[resource.Address] = e
		p.Entries = append(p.Entries, e)
	}
	if diags != nil {
		return nil, diags
	}
	return byObject, nil
}

// Address returns the resource's address, or else the record's.
func (e *Entry) Address() schemas.Address {
	if e.Resource != nil {
		return e.Resource.Address
	}
	return e.Record.Address
}

// Block returns the resource's block, or else the record's.
func (e *Entry) Block() string {
	if e.Resource != nil {
		return e.Resource.Block
	}
	return e.Record.Block
}

// WantedObject returns the object that the resource describes.
func (e *Entry) WantedObject() schemas.Object {
	return schemas.Object{Type: e.Kind.Type, ID: e.WantedID}
}

// IsRemoved reports whether this plan takes the record out of state.
func (e *Entry) IsRemoved() bool { return e.Selected && e.Resource == nil }

// Declared returns the entry of an object that the spec describes, in a destroy too, or nil.
func (p *Planner) Declared(object schemas.Object) *Entry { return p.declared[object] }

// DeclaresAny reports whether the spec describes any object.
func (p *Planner) DeclaresAny() bool { return len(p.declared) > 0 }

// Recorded returns the entry whose current record has that address, or nil.
func (p *Planner) Recorded(address schemas.Address) *Entry { return p.recorded[address] }

// External reports whether the spec uses the object with that ID and does not manage it.
func (p *Planner) External(id string) bool { return p.externalIDs[id] }

// Forgotten reports whether the entry's object leaves state without being deleted.
func (p *Planner) Forgotten(e *Entry) bool {
	return e.Resource == nil && (e.Kind.External || e.Forget || p.LeftToUser(e) || p.parentIsDeleted(e))
}

// LeftToUser reports whether the entry's record is to be kept or a removed block names it, or the spec now uses its
// object as external.
func (p *Planner) LeftToUser(e *Entry) bool {
	return e.Record.Keep && !p.parentIsDeleted(e) || p.externalIDs[e.Record.ID] ||
		slices.ContainsFunc(p.in.Desired.Forget, e.matches)
}

// parentIsDeleted reports whether the object goes with the one that it lives in.
func (p *Planner) parentIsDeleted(e *Entry) bool {
	parent := p.recorded[e.Record.Within]
	return parent != nil && parent.IsRemoved()
}

// Queries lists the objects to observe.
func (p *Planner) Queries() (queries []schemas.Query) {
	for _, e := range p.Entries {
		if !e.Selected || e.Found || p.Forgotten(e) {
			continue
		}
		if record := e.Record; record != nil {
			goes := e.Resource == nil || p.replacing[e.Address()]
			query := schemas.Query{
				Object: record.Object(), Attrs: record.Attrs, Recorded: true, Pending: record.Pending, Wanted: e.Wanted,
				Leaving: goes || len(forcing(e.Kind, record.Attrs, e.Wanted)) > 0,
				Predict: p.UpdateImages && e.Kind.Pinned,
			}
			if !p.NoRefresh || query.Pending != nil || query.Predict || goes || query.Leaving && e.Kind.HoldsData {
				queries = append(queries, query)
			}
		}
		isNew := e.WantedID != "" && (e.Record == nil || e.Record.ID != e.WantedID)
		if isNew && (!p.NoRefresh || e.Resource.Import != "" || isCustom(e.Kind, e.WantedID)) {
			queries = append(queries, schemas.Query{Object: e.WantedObject(), Attrs: e.Wanted, Wanted: e.Wanted})
		}
	}
	return queries
}
