package spec

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// statementTypes are the blocks that relate the spec to objects that exist already.
var statementTypes = []string{"import", "moved", "removed"}

// Target is a block, or one of its keys.
type Target struct{ Type, Label, Key string }

func (t Target) path() string { return Block{Type: t.Type, Label: t.Label}.Path() }

func (t Target) String() string {
	if t.Key == "" {
		return t.path()
	}
	return t.path() + "[" + strconv.Quote(t.Key) + "]"
}

// Target returns the block with its key.
func (b Block) Target() Target { return Target{b.Type, b.Label, b.Key} }

func targetOf(b *lang.Block) Target { return Target{b.Schema.Name, b.Label, b.Key} }

// statements is what the import, moved and removed blocks say.
type statements struct {
	moves   map[Target]Target // the old address, by the new
	imports map[Target]string // the id to import
	// importedObjects are the Kubernetes objects to import, by the path of their manifest block.
	importedObjects map[string][]string
	// mustExist holds the targets that the spec must declare, each with the place that names it.
	mustExist map[Target]hcl.Range
}

func requiring(names ...string) (shape hcl.BodySchema) {
	for _, name := range names {
		shape.Attributes = append(shape.Attributes, hcl.AttributeSchema{Name: name, Required: true})
	}
	return shape
}

// readStatements runs before the blocks are evaluated, since moves and imports decide their names.
func readStatements(d *draft) {
	d.statements = statements{map[Target]Target{}, map[Target]string{}, map[string][]string{}, map[Target]hcl.Range{}}
	for _, block := range d.Statements {
		switch attrs := block.Body.Attributes; block.Type {
		case "moved":
			if d.CheckShape(block, requiring("from", "to"), "write moved with from and to") {
				readMove(d, attrs["from"].Expr, attrs["to"].Expr)
			}
		case "import":
			shape := requiring("to", "id")
			shape.Attributes = append(shape.Attributes, hcl.AttributeSchema{Name: "for_each"})
			if d.CheckShape(block, shape, "write import with to and id") {
				readImport(d, attrs)
			}
		case "removed":
			shape := requiring("from")
			shape.Blocks = []hcl.BlockHeaderSchema{{Type: "lifecycle"}}
			const fix = "write removed with from, and lifecycle { destroy = false } to keep the objects"
			if d.CheckShape(block, shape, fix) {
				readRemoval(d, attrs["from"].Expr, block.Body.Blocks)
			}
		}
	}
}

// readTarget reads a block's address, or the address of its resource.
func readTarget(d *draft, expr hcl.Expression) (Target, bool) {
	steps, ok := lang.Steps(expr)
	if ok {
		steps[0] = strings.TrimPrefix(steps[0], "gce_")
		if steps[0] == "kubernetes_object" {
			steps[0] = "manifest"
		}
		for _, s := range language().Blocks {
			switch {
			case s.Name != steps[0] || !makesObjects(s):
			case s.Single && len(steps) == 1:
				return Target{Type: s.Name}, true
			case !s.Single && (len(steps) == 2 || len(steps) == 3):
				return Target{s.Name, steps[1], append(steps, "")[2]}, true
			}
		}
	}
	d.Errorf(expr.Range(), "this is not the address of a block").
		Fix(`write it without quotes, as in firewall.web or firewall.web["a"]`)
	return Target{}, false
}

func readMove(d *draft, fromExpr, toExpr hcl.Expression) {
	from, fromOK := readTarget(d, fromExpr)
	to, toOK := readTarget(d, toExpr)
	_, taken := d.moves[to]
	switch {
	case !fromOK || !toOK:
	case from.Type != to.Type || from == to:
		d.Errorf(toExpr.Range(), "%s cannot be moved to %s", from, to).
			Fix("move it to another block of the type %s", from.Type)
	case taken || slices.Contains(slices.Collect(maps.Values(d.moves)), from):
		d.Errorf(toExpr.Range(), "another moved block also moves from %s or to %s", from, to).Fix("keep one of the two")
	case slices.Contains(d.formerly(from), to):
		d.Errorf(toExpr.Range(), "the moves to %s form a cycle", to).Fix("remove the older moved block")
	default:
		d.moves[to], d.mustExist[to], d.spec.Moved = from, toExpr.Range(), true
	}
}

// formerly returns a target's earlier addresses, the latest first.
func (s statements) formerly(t Target) (earlier []Target) {
	for range len(s.moves) {
		from, ok := s.moves[t]
		if whole, moved := s.moves[Target{Type: t.Type, Label: t.Label}]; !ok && moved && whole.Key == "" {
			from, ok = Target{whole.Type, whole.Label, t.Key}, true
		}
		if !ok {
			break
		}
		earlier, t = append(earlier, from), from
	}
	return earlier
}

func readImport(d *draft, attrs hclsyntax.Attributes) {
	iterations := d.Iterate(attrs["for_each"])
	address, key := attrs["to"].Expr, hclsyntax.Expression(nil)
	if index, ok := address.(*hclsyntax.IndexExpr); ok {
		address, key = index.Collection, index.Key
	}
	to, ok := readTarget(d, address)
	if ok && !slices.Contains([]string{"network", "instance", "firewall", "manifest"}, to.Type) {
		d.Errorf(address.Range(), "a %s cannot be imported", to.Type).
			Fix("import a network, an instance, a firewall or the objects of a manifest")
		ok = false
	}
	for _, each := range iterations {
		id, valid := d.Primitive(attrs["id"], cty.String, each)
		if key != nil {
			var keyOK bool
			keyAttr := &hclsyntax.Attribute{Name: "to", Expr: key, SrcRange: key.Range()}
			to.Key, keyOK = d.Primitive(keyAttr, cty.String, each)
			valid = valid && keyOK
		}
		if _, rest, isLink := strings.Cut(id, "/projects/"); isLink {
			id = "projects/" + rest
		}
		switch _, taken := d.imports[to]; {
		case !ok || !valid:
		case id == "":
			d.Errorf(attrs["id"].Expr.Range(), "id is empty").
				Fix("give the object's name, or its path from projects/ on")
		case to.Type == "manifest":
			d.importedObjects[to.path()] = append(d.importedObjects[to.path()], id)
			d.mustExist[Target{Type: to.Type, Label: to.Label}] = address.Range()
		case taken:
			d.Errorf(address.Range(), "%s is imported twice", to).Fix("keep one import block")
		default:
			d.imports[to], d.mustExist[to] = id, address.Range()
		}
	}
}

func readRemoval(d *draft, fromExpr hcl.Expression, lifecycles hclsyntax.Blocks) {
	from, ok := readTarget(d, fromExpr)
	if n := d.Node(from.path()); ok && from.Key == "" && n != nil && (n.Syntax != nil || from.Type == "network") {
		d.Errorf(fromExpr.Range(), "%s is still in the spec", from).Fix("delete that block, or this one")
		return
	}
	for _, block := range lifecycles {
		if d.CheckShape(block, requiring("destroy"), "write lifecycle { destroy = false }") && ok {
			if destroy, _ := d.Primitive(block.Body.Attributes["destroy"], cty.Bool, nil); destroy == "false" {
				d.spec.Forget = append(d.spec.Forget, from.String())
			}
		}
	}
}

// origin returns a block's address, and what its lifecycle, the statements and state say about it.
func (d *draft) origin(b *lang.Block) Block {
	t := targetOf(b)
	block := Block{
		Type: t.Type, Label: t.Label, Key: t.Key, Range: b.Range, DependsOn: b.DependsOn,
		Lifecycle: d.lifecycles[b.Node], Formerly: d.formerly(t), Imports: d.importedObjects[b.Path()],
	}
	if id, imported := d.imports[t]; imported {
		block.Imports, block.Kept = []string{id}, schemas.Naming{Name: path.Base(id), Kept: true}
	} else if own, exists := d.options.Existing[t.String()]; !exists {
		for _, former := range slices.Backward(block.Formerly) {
			block.Kept = cmp.Or(d.options.Existing[former.String()], block.Kept)
		}
		block.Kept.Kept = block.Kept.Name != ""
	} else if own.Kept {
		block.Kept = own
	}
	return block
}

// checkStatements checks the addresses of moves and imports. It runs once the blocks' keys are known.
func checkStatements(d *draft) {
	declared := map[Target]bool{}
	for _, n := range d.Nodes() {
		for _, b := range n.Blocks {
			declared[targetOf(b)] = true
		}
	}
	movedOn := map[Target]bool{}
	for to, from := range d.moves {
		if movedOn[from] = true; declared[from] {
			d.Errorf(d.mustExist[to], "%s is moved, but it is still in the spec", from).
				Fix("delete that block or key, or the moved block")
		}
	}
	for t, at := range d.mustExist {
		n := d.Node(t.path())
		_, imported := d.imports[t]
		missing := n == nil || !n.Failed() && (t.Key != "" || imported)
		if missing && !declared[t] && !movedOn[t] && !d.Damage.Incomplete {
			d.Errorf(at, "the spec has no %s", t).
				Fix("add that block, or correct the address; a block with for_each needs its key")
		}
	}
}
