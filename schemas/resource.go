package schemas

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// Desired is everything that a spec asks for.
type Desired struct {
	Project   string
	Resources []Resource
	Outputs   []Output
	// Continues says that this is one phase of several: once it is applied, the same spec asks for more.
	Continues bool
	Guards
	// Notes are advice that the user should see with any plan.
	Notes []string
}

// Guards name the blocks, with or without a key, whose objects must not be deleted.
type Guards struct {
	// Forget holds the blocks whose objects leave state and are not deleted.
	Forget []string
	// Protect holds the blocks that have prevent_destroy, under their former labels too.
	Protect []string
}

// Resource is one object that should exist.
type Resource struct {
	Address Address
	Attrs   Attrs // may hold expressions, whose references are dependencies too
	Place
	// Range is the block that asked for it.
	Range hcl.Range
	// Source is where in that block's files a Kubernetes object is written.
	Source string
	// Notes are shown when the attribute that they are keyed by changes in place.
	Notes map[string]string
	// Risks are what a reviewer should know whenever the resource is created or changed.
	Risks []Risk
	// Ignore holds paths of attributes at which an object that exists keeps its live value.
	Ignore [][]string
	// CreateOnly says that others may edit the object once it exists, so only its deletion is drift.
	CreateOnly bool
	// GrowOnly names the sizes in RequestedSizes that are defaults. A default never shrinks an object.
	GrowOnly []string
	// ReplaceLoses names the data that a replacement loses, unless --replace asks for it.
	ReplaceLoses string
	// Formerly holds addresses that state may know it by.
	Formerly []Address
	// Import asks for an object that Slipway did not make to be adopted. It is the ID, or its last parts.
	Import string
	// ImportIfExists says that the object is created if there is none to import.
	ImportIfExists bool
}

// Risk is something about a change that deserves a second look.
type Risk struct{ Code, Text string }

// Place is where a resource stands in the graph. State keeps it, to order the deletion once the spec has dropped it.
type Place struct {
	// Block is the user's block that it comes from, as in firewall.web or control_plane. A resource is always in
	// Group(Block).
	Block string `json:"block"`
	// BlockKey is the block's for_each key, which the address need not show.
	BlockKey  string    `json:"block_key,omitempty"`
	DependsOn []Address `json:"depends_on,omitempty"` // resources and groups
	Groups    []Address `json:"groups,omitempty"`     // further groups that it is in
	// Within is the resource that it lives inside. When that goes, this is forgotten and not deleted.
	Within Address `json:"within,omitzero"`
	// Holds names what is lost with the object, if that cannot be made again.
	Holds string `json:"holds,omitempty"`
	// Protected is prevent_destroy. State keeps it, so deleting the block does not lift it.
	Protected bool `json:"protected,omitempty"`
	// Keep says that the object is forgotten, and not deleted, when it leaves the spec.
	Keep bool `json:"keep,omitempty"`
	// RequestedSizes holds the spec's sizes, by attribute. An object that has grown beyond one keeps its size until
	// that is lowered.
	RequestedSizes map[string]int64 `json:"asked,omitempty"`
	// Naming is on one resource of each block that has a name in Google.
	Naming Naming `json:"naming,omitzero"`
}

// Named reports whether a target is the resource at this place and address, its block, or a module that holds that,
// with or without a key.
func (p Place) Named(target string, address Address) bool {
	if target == p.Block {
		return true
	}
	parsed, err := ParseAddress(target)
	if parsed.Module = parsed.Module.keyedAs(address.Module); parsed.Type == ModuleType {
		return slices.Contains(p.Groups, Group(parsed.String()))
	}
	inBlock := parsed.Whole().String() == p.Block &&
		(parsed.Key == "" || parsed.Key == p.BlockKey || parsed.Key == address.Key)
	return err == nil && (inBlock || parsed.Covers(address))
}

// Naming is what Google calls a block's objects.
type Naming struct {
	// Instance is the block with its key, as in firewall.web["a"].
	Instance string `json:"instance"`
	Name     string `json:"name"`
	Tag      string `json:"tag,omitempty"`
	// Kept says that the name stems from a move or an import, and not from the block's label.
	Kept bool `json:"kept,omitempty"`
}

// Output is a value that the spec shows to its user.
type Output struct {
	Name      string
	Value     Value // may hold expressions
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
	// LetGo marks the short record of an object that is no longer managed, and still bears the cluster's mark.
	LetGo bool `json:"let_go,omitempty"`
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

// Object returns the live object that the record stands for.
func (r Record) Object() Object { return Object{Type: r.Address.Type, ID: r.ID} }

// Creating reports whether a step began to make the object, and is not known to have ended well.
func (r Record) Creating() bool { return r.Pending != nil && r.Pending.Action == Create }

// Key returns the record's key.
func (r Record) Key() RecordKey {
	if r.Retired {
		return RecordKey{r.Address, r.ID}
	}
	return RecordKey{Address: r.Address}
}

// Action is what a plan does to a resource. A provider sees Replace only for a change that is made one at a time.
type Action string

// The actions.
const (
	NoOp    Action = "no-op"
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
	// Empty is a step before a Delete: it deletes those casualties that need a running controller to go.
	Empty Action = "empty"
)
