package planner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Options say what sort of plan is wanted.
type Options struct {
	Destroy bool
	// Targets narrow the plan, and Replace forces replacements. A target may also be a block.
	Targets, Replace []string
	UpdateImages     bool
	// DeleteBackups lets the snapshots of etcd go, and so the keys that they need.
	DeleteBackups bool
	// NoRefresh trusts state, except for unfinished steps and for what is to be deleted.
	NoRefresh bool
	// Tolerant lists unreadable objects and taken names in Plan.Problems, and does not fail for them.
	Tolerant bool
	// DeleteVolumes has the disks of persistent volumes go with the control plane.
	DeleteVolumes bool
	// LetGo is state's list of the objects that are no longer managed.
	LetGo []schemas.Record
	// BlankDisks says that etcd has never run, so its disks hold nothing.
	BlankDisks bool
}

// Planner makes one plan, in two calls: Queries says what to observe, and Plan takes the answers.
type Planner struct {
	Options
	desired *schemas.Desired
	outputs schemas.Attrs
	// entries has the wanted resources in dependency order, and then the records that none of them claims.
	entries   []*entry
	wanted    map[schemas.Address]*entry
	recorded  map[schemas.Address]*entry // by the address of the current record
	replacing map[schemas.Address]bool
	borrowed  map[string]bool // the IDs of the wanted Foreign objects
	// declared holds the objects that the spec describes, in a destroy too.
	declared map[schemas.Object]*entry
	// stored holds the attributes of the records that were migrated, as state still has them.
	stored map[*schemas.Record]schemas.Attrs
}

// entry pairs what the spec wants with what state has. One of the two may be missing.
type entry struct {
	kind     *schemas.Kind
	resource *schemas.Resource
	record   *schemas.Record
	// draft and draftID are what is known of the resource before anything is observed.
	draft    schemas.Attrs
	draftID  string
	selected bool
	// found is a leftover that state does not have yet, and spared one that is no longer to be deleted.
	found, spared bool
	// unrecorded is a version that a step made for a key, and was cut off before it could record.
	unrecorded string
	change     *Change
}

// New pairs the desired resources with the records. An error about the spec is an hcl.Diagnostics.
func New(desired *schemas.Desired, records []schemas.Record, outputs schemas.Attrs, options Options) (*Planner, error) {
	var declared map[schemas.Object]*entry
	if options.Destroy {
		if whole, err := New(desired, records, nil, Options{}); err == nil {
			records, declared = whole.protectedRecords(), whole.declared
		}
		desired = &schemas.Desired{Project: desired.Project, Guards: desired.Guards}
	}
	p := &Planner{
		Options: options, desired: desired, outputs: outputs,
		wanted: map[schemas.Address]*entry{}, recorded: map[schemas.Address]*entry{}, replacing: map[schemas.Address]bool{},
		borrowed: map[string]bool{}, stored: map[*schemas.Record]schemas.Attrs{},
	}
	byObject, err := p.draft()
	if err != nil {
		return nil, err
	}
	if p.declared = declared; !options.Destroy {
		p.declared = byObject
	}
	if err := p.pair(slices.Clone(records), byObject); err != nil {
		return nil, err
	}
	return p, p.narrow()
}

// draft works out the IDs that follow from the spec alone.
func (p *Planner) draft() (map[schemas.Object]*entry, error) {
	resources, err := Order(p.desired)
	if err != nil {
		return nil, err
	}
	drafted := func(ref schemas.Ref) schemas.Value {
		if e := p.wanted[ref.Address]; e != nil && ref.Attr == schemas.IDAttr && e.draftID != "" {
			return schemas.String(e.draftID)
		}
		return schemas.Unknown{}
	}
	byObject := map[schemas.Object]*entry{}
	var diags hcl.Diagnostics
	for _, resource := range resources {
		e := &entry{kind: kinds.Lookup(resource.Address.Type), resource: resource}
		if e.draft, err = e.resolve(drafted); err == nil {
			e.draftID, err = e.kind.ID(p.desired.Project, e.draft)
		}
		if err != nil {
			return nil, err
		}
		object := schemas.Object{Type: e.kind.Type, ID: e.draftID}
		if other := byObject[object]; other != nil {
			diags = append(diags, &hcl.Diagnostic{
				Severity: hcl.DiagError, Subject: &resource.Range,
				Summary: fmt.Sprintf("%s is declared by both %s and %s", e.draftID, other.resource.Block, resource.Block),
				Detail:  "keep one of the two, or give them different names",
			})
		} else if e.draftID != "" {
			byObject[object] = e
		}
		if e.kind.Foreign {
			p.borrowed[e.draftID] = true
		}
		p.wanted[resource.Address] = e
		p.entries = append(p.entries, e)
	}
	if diags != nil {
		return nil, diags
	}
	return byObject, nil
}

func (e *entry) resolve(lookup schemas.Lookup) (schemas.Attrs, error) {
	resolved, err := schemas.Resolve(e.resource.Attrs, lookup)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.resource.Address, err)
	}
	return e.kind.Normalize(resolved.(schemas.Attrs)), nil
}

// pair goes by object first and by address second, so renaming a block never touches an object that keeps its name.
func (p *Planner) pair(records []schemas.Record, byObject map[schemas.Object]*entry) error {
	var rest []*schemas.Record
	for i := range records {
		record := &records[i]
		kind := kinds.Lookup(record.Address.Type)
		if kind == nil {
			return fmt.Errorf("state holds %s, a type that this version does not know: upgrade Slipway", record.Address)
		}
		if kind.Migrate != nil {
			if migrated := kind.Migrate(record.Attrs); migrated != nil {
				p.stored[record], record.Attrs = record.Attrs, migrated
			}
		}
		if e := byObject[record.Object()]; e != nil && e.record == nil {
			e.record = record
		} else {
			rest = append(rest, record)
		}
	}
	heirs := maps.Clone(p.wanted)
	for _, e := range p.entries {
		for _, address := range e.resource.Formerly {
			heirs[address] = cmp.Or(heirs[address], e)
		}
	}
	// A machine that keeps its name is being replaced, also if both its label and its zone change.
	namesakes := map[string]*entry{}
	for _, e := range p.entries {
		if e.kind == kinds.InstanceKind && e.draftID != "" {
			namesakes[path.Base(e.draftID)] = e
		}
	}
	for _, record := range rest {
		e := heirs[record.Address]
		if (e == nil || e.record != nil) && record.Address.Type == kinds.InstanceKind.Type {
			e = namesakes[path.Base(record.ID)]
		}
		if e != nil && e.record == nil && !record.Retired {
			e.record = record
		} else {
			p.entries = append(p.entries, &entry{kind: kinds.Lookup(record.Address.Type), record: record})
		}
	}
	for _, e := range p.entries {
		if e.record != nil && !e.record.Retired {
			p.recorded[e.record.Address] = e
		}
	}
	return nil
}

func (e *entry) address() schemas.Address {
	if e.resource != nil {
		return e.resource.Address
	}
	return e.record.Address
}

// forgotten reports whether the entry's object leaves state with no call.
func (p *Planner) forgotten(e *entry) bool {
	return e.resource == nil && (e.kind.Foreign || e.spared || p.released(e) || p.homeless(e))
}

// released reports whether the object is left to its user: by a removed block, or since the spec now uses it as others'.
func (p *Planner) released(e *entry) bool {
	// A control plane does not run without its addons, and their rights.
	return p.borrowed[e.record.ID] || slices.ContainsFunc(p.desired.Forget, e.matches) ||
		strings.HasPrefix(e.record.Block, "addon.") && slices.Contains(p.desired.Forget, ControlPlaneBlock)
}

// homeless reports whether the object goes with the one that it lives in.
func (p *Planner) homeless(e *entry) bool {
	home := p.recorded[e.record.Within]
	return home != nil && home.resource == nil && home.selected
}

// Queries lists the objects to observe.
func (p *Planner) Queries() []schemas.Query {
	var queries []schemas.Query
	for _, e := range p.entries {
		if !e.selected || e.found || p.forgotten(e) {
			continue
		}
		if record := e.record; record != nil {
			query := schemas.Query{
				Object: schemas.Object{Type: e.kind.Type, ID: record.ID}, Attrs: record.Attrs, Recorded: true, Pending: record.Pending,
				Wanted:  e.draft,
				Leaving: e.resource == nil || p.replacing[e.address()] || len(forcing(e.kind, record.Attrs, e.draft)) > 0,
				Foresee: p.UpdateImages && e.kind == kinds.ImageKind,
			}
			// Only the live object says what data a Kubernetes object's replacement would lose.
			goes := e.resource == nil || p.replacing[e.address()] || query.Leaving && e.kind == kinds.ObjectKind
			if !p.NoRefresh || query.Pending != nil || query.Foresee || goes {
				queries = append(queries, query)
			}
		}
		if e.draftID != "" && (e.record == nil || e.record.ID != e.draftID) && (!p.NoRefresh || e.resource.Import != "" || kinds.IdentityOf(e.draft).Custom()) {
			queries = append(queries, schemas.Query{Object: schemas.Object{Type: e.kind.Type, ID: e.draftID}, Attrs: e.draft, Wanted: e.draft})
		}
	}
	return append(queries, p.letGoQueries(queries)...)
}
