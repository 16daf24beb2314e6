package cluster

import (
	"fmt"
	"maps"
	"path"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Recovery rebuilds records from the spec and the live objects. It goes in rounds, since each object that is found
// tells where to look for others: call Queries and Learn until Queries returns nothing.
type Recovery struct {
	desired   *schemas.Desired
	resources []*schemas.Resource
	found     map[schemas.RecordKey]schemas.Record
	// hints are what the objects found so far say of those that they refer to, such as a group of its template.
	hints    map[schemas.Address]schemas.Attrs
	asked    map[schemas.Address]schemas.Object
	round    []*schemas.Resource
	versions map[schemas.Address]string
	// machines holds the IDs of the marked instances, by name.
	machines map[string][]string
}

// NewRecovery starts with no record. Keys name the versions that are known to be in use; any other is the newest of
// its secret. An error about the spec is an hcl.Diagnostics.
func NewRecovery(desired *schemas.Desired, keys []schemas.Record, marked []kinds.Marked) (*Recovery, error) {
	versions := map[schemas.Address]string{}
	for _, key := range keys {
		versions[key.Address] = key.Attrs.Text("version")
	}
	machines := map[string][]string{}
	for _, m := range marked {
		if m.Type == kinds.InstanceKind.Type {
			machines[path.Base(m.ID)] = append(machines[path.Base(m.ID)], m.ID)
		}
	}
	resources, err := planner.Order(desired)
	return &Recovery{
		desired: desired, versions: versions, machines: machines, resources: resources,
		found: map[schemas.RecordKey]schemas.Record{},
		hints: map[schemas.Address]schemas.Attrs{}, asked: map[schemas.Address]schemas.Object{},
	}, err
}

// Get returns a record that has been found.
func (r *Recovery) Get(key schemas.RecordKey) (schemas.Record, bool) {
	record, ok := r.found[key]
	return record, ok
}

func (r *Recovery) resolve(resource *schemas.Resource) (schemas.Attrs, error) {
	return kinds.Lookup(resource.Address.Type).Resolve(resource, schemas.StateLookup(r.Get))
}

// Queries returns the objects that can now be looked for.
func (r *Recovery) Queries() ([]schemas.Query, error) {
	// What is read of an object, such as a secret's readers, depends on its attributes. So objects with unknown
	// attributes are asked for last.
	if queries, err := r.queries(false); len(queries) > 0 || err != nil {
		return queries, err
	}
	return r.queries(true)
}

func (r *Recovery) queries(guess bool) ([]schemas.Query, error) {
	var queries []schemas.Query
	r.round = nil
	for _, resource := range r.resources {
		if _, asked := r.asked[resource.Address]; asked {
			continue
		}
		kind, hints := kinds.Lookup(resource.Address.Type), r.hints[resource.Address]
		attrs, err := r.resolve(resource)
		if err != nil {
			return nil, err
		}
		id := hints.Text(schemas.IDAttr)
		if id == "" && !kind.Hashed {
			if id, err = kind.ID(r.desired.Project, attrs); err != nil {
				return nil, err
			}
		}
		// The spec may be about to move a machine, which must then count as a replacement.
		if ids := r.machines[path.Base(id)]; kind.UniqueName && len(ids) == 1 {
			id = ids[0]
		}
		// A pinned image and a cluster's readiness are not objects in the cloud. They follow from other objects.
		abstract := kind == kinds.ImageKind || kind.Provider == kinds.Nodes
		_, parentFound := r.Get(schemas.RecordKey{Address: resource.Within})
		switch {
		case id == "", kind == kinds.ImageKind && hints == nil:
			continue
		case (kind.Provider != kinds.GCE || !guess && kind != kinds.ImageKind) && schemas.HasUnknown(attrs),
			resource.Within != schemas.Address{} && !parentFound:
			continue
		case kind == kinds.ImageKind:
			maps.Copy(attrs, hints)
		case r.versions[resource.Address] != "":
			attrs["version"] = schemas.String(r.versions[resource.Address])
		}
		r.asked[resource.Address], r.round = schemas.Object{Type: kind.Type, ID: id}, append(r.round, resource)
		queries = append(queries,
			schemas.Query{Object: r.asked[resource.Address], Attrs: attrs, Recorded: abstract, Recover: true})
	}
	return queries, nil
}

// Learn takes the answers to the last Queries.
func (r *Recovery) Learn(observed planner.Observed) error {
	for _, resource := range r.round {
		object := r.asked[resource.Address]
		seen := observed[object]
		if seen.Err != nil {
			return fmt.Errorf("%w %s: %w", planner.ErrUnreadable, resource.Address, seen.Err)
		}
		if !seen.Exists || !seen.Ours {
			continue
		}
		record := schemas.Record{
			Address: resource.Address, ID: object.ID, Attrs: kinds.Lookup(object.Type).Normalize(seen.Attrs),
			Place: resource.Place,
		}
		r.found[record.Key()] = record
		for name, value := range resource.Attrs {
			if ref, ok := value.(schemas.Ref); ok && seen.Attrs[name] != nil && r.hints[ref.Address] == nil {
				r.hints[ref.Address] = schemas.Attrs{ref.Attr: seen.Attrs[name]}
			}
		}
	}
	return nil
}

// Result returns the records, the outputs that follow from them, and the resources that were not found.
func (r *Recovery) Result() (records []schemas.Record, outputs schemas.Attrs, missing []schemas.Address, err error) {
	for _, resource := range r.resources {
		record, ok := r.Get(schemas.RecordKey{Address: resource.Address})
		if !ok {
			missing = append(missing, resource.Address)
			continue
		}
		wanted, err := r.resolve(resource)
		if err != nil {
			return nil, nil, nil, err
		}
		for _, attribute := range kinds.Lookup(record.Address.Type).Attributes {
			if attribute.Local && !schemas.HasUnknown(wanted[attribute.Name]) {
				record.Attrs.Copy(attribute.Name, wanted)
			}
		}
		records = append(records, record)
	}
	outputs = schemas.Attrs{}
	for _, output := range r.desired.Outputs {
		if value, err := schemas.Resolve(output.Value, schemas.StateLookup(r.Get)); err == nil &&
			!schemas.HasUnknown(value) {
			outputs[output.Name] = value
		}
	}
	return records, outputs, missing, nil
}
