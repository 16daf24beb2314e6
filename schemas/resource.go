package schemas

import "github.com/hashicorp/hcl/v2"

// Desired is everything that a spec asks for.
type Desired struct {
	Project   string
	Resources []Resource
	Outputs   []Output
	Formulas  Formulas
}

// Resource is one object that should exist.
type Resource struct {
	Address Address
	Attrs   Attrs // may hold placeholders, each of which is a dependency too
	Place
	// Range is the block that asked for it.
	Range hcl.Range
	// Guarded keeps a plan from restarting or replacing the object for a changed attribute, unless asked by name.
	Guarded bool
	// Notes are shown when the attribute that they are keyed by changes.
	Notes map[string]string
}

// Place is where a resource stands in the graph. State keeps it, for the day when the spec no longer says.
type Place struct {
	// Block is the user's block that it comes from, as in firewall.web or control_plane. A resource is always in
	// Group(Block).
	Block     string    `json:"block"`
	DependsOn []Address `json:"depends_on,omitempty"` // resources and groups
	Groups    []Address `json:"groups,omitempty"`     // further groups that it is in
	// Within is the resource that it lives inside. When that goes, this is forgotten and not deleted.
	Within Address `json:"within,omitzero"`
	// Holds names what is lost with the object, if that cannot be made again.
	Holds string `json:"holds,omitempty"`
}

// Output is a value that the spec shows to its user.
type Output struct {
	Name      string
	Value     Value // may hold placeholders
	Sensitive bool
}

// Record is what state knows of one object.
type Record struct {
	Address Address `json:"address"`
	ID      string  `json:"id"`
	Attrs   Attrs   `json:"attributes"`
	Place
	// Retired marks an object that has been replaced and waits to be deleted.
	Retired bool `json:"retired,omitempty"`
	// Pending is a step that was begun and is not known to have ended well.
	Pending *Intent `json:"pending,omitempty"`
}

// Intent is written before a step's first call.
type Intent struct {
	Action    Action `json:"action"`
	RequestID string `json:"request_id"`
}

// RecordKey tells records apart: an address has one current record and any number of retired ones.
type RecordKey struct {
	Address Address `json:"address"`
	Retired string  `json:"retired,omitempty"` // the ID of a retired object
}

// Key returns the record's key.
func (r Record) Key() RecordKey {
	if r.Retired {
		return RecordKey{r.Address, r.ID}
	}
	return RecordKey{Address: r.Address}
}

// Action is what a plan does to a resource. A provider sees only Create, Update and Delete.
type Action string

// The actions.
const (
	NoOp    Action = "no-op"
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
)
