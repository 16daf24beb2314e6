package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// statementTypes are the blocks that relate the spec to objects that exist already.
var statementTypes = []string{"import", "moved", "removed"}

// statements is what the import, moved and removed blocks say.
type statements struct {
	statementBlocks []*hclsyntax.Block
	moves           map[Target]Target // the old address, by the new
	movedOn         map[Target]bool   // the old addresses
	imports         map[Target]string // the id to import
	removed         []Target
	forgotten       []Target // those of them whose objects stay
	// importedObjects are the Kubernetes objects to import, by the path of their manifest block.
	importedObjects map[string][]string
	// mustExist holds the targets that the spec must declare, each with the place that names it.
	mustExist map[Target]hcl.Range
}

func newStatements() statements {
	return statements{
		moves: map[Target]Target{}, movedOn: map[Target]bool{}, imports: map[Target]string{},
		importedObjects: map[string][]string{}, mustExist: map[Target]hcl.Range{},
	}
}

func requiring(names ...string) (shape hcl.BodySchema) {
	for _, name := range names {
		shape.Attributes = append(shape.Attributes, hcl.AttributeSchema{Name: name, Required: true})
	}
	return shape
}

// readStatements runs before the blocks are evaluated, since moves and imports decide their names.
func readStatements(d *draft, in *lang.Scope) {
	d.statementBlocks = append(d.statementBlocks, in.Statements...)
	for _, block := range in.Statements {
		switch attrs := block.Body.Attributes; block.Type {
		case "moved":
			if d.CheckShape(block, requiring("from", "to"), "write moved with from and to") {
				readMove(d, in.Path, attrs["from"].Expr, attrs["to"].Expr)
			}
		case "import":
			shape := requiring("to", "id")
			shape.Attributes = append(shape.Attributes, hcl.AttributeSchema{Name: "for_each"})
			if in != d.Root {
				d.Errorf(block.DefRange(), "a module cannot hold an import").
					Fix("move it to the root folder, with to = %s.TYPE.NAME", in.Path)
			} else if d.CheckShape(block, shape, "write import with to and id") {
				readImport(d, attrs)
			}
		case "removed":
			shape := requiring("from")
			shape.Blocks = []hcl.BlockHeaderSchema{{Type: "lifecycle"}}
			const fix = "write removed with from, and lifecycle { destroy = false } to keep the objects"
			if d.CheckShape(block, shape, fix) {
				readRemoval(d, in.Path, attrs["from"].Expr, block.Body.Blocks)
			}
		}
	}
}

func readImport(d *draft, attrs hclsyntax.Attributes) {
	address := attrs["to"].Expr
	for _, each := range d.Iterate(attrs["for_each"]) {
		id, valid := d.Primitive(attrs["id"], cty.String, each)
		var to Target
		literal, ok := withLiteralKeys(d, address, each)
		if ok {
			to, ok = readTarget(d, "", literal)
		}
		if ok && !slices.Contains([]string{"network", "instance", "firewall", "manifest", "chart"}, to.Type) {
			d.Errorf(address.Range(), "a %s cannot be imported", to.Type).
				Fix("import a network, an instance, a firewall, a chart or the objects of a manifest")
			return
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
			d.mustExist[to.withKey("")] = address.Range()
		case taken:
			d.Errorf(address.Range(), "%s is imported twice", to).Fix("keep one import block")
		default:
			d.imports[to], d.mustExist[to] = id, address.Range()
		}
	}
}

func readRemoval(d *draft, in schemas.ModulePath, fromExpr hcl.Expression, lifecycles hclsyntax.Blocks) {
	from, ok := readTarget(d, in, fromExpr)
	if n := d.Node(from.path()); ok && from.Key == "" && n != nil && (n.Syntax != nil || from.Type == "network") {
		d.Errorf(fromExpr.Range(), "%s is still in the spec", from).Fix("delete that block, or this one")
		return
	}
	d.removed = append(d.removed, from)
	for _, block := range lifecycles {
		if d.CheckShape(block, requiring("destroy"), "write lifecycle { destroy = false }") && ok {
			if destroy, _ := d.Primitive(block.Body.Attributes["destroy"], cty.Bool, nil); destroy == "false" {
				d.spec.Forget, d.forgotten = append(d.spec.Forget, from.String()), append(d.forgotten, from)
			}
		}
	}
}

// origin returns a block's address, and what its lifecycle, the statements and state say about it.
func (d *draft) origin(b *lang.Block) Block {
	t := targetOf(b)
	block := Block{
		Type: t.Type, Label: t.Label, Key: t.Key, Module: t.Module, Home: b.Node.Scope.Path, Range: b.Range,
		DependsOn: b.DependsOn, Lifecycle: d.lifecycles[b.Node], Formerly: d.formerly(t),
		Imports: d.importedObjects[b.Path()],
	}
	if id, imported := d.imports[t]; imported {
		block.Imports, block.Kept = []string{id}, schemas.Naming{Name: path.Base(id), Kept: true}
	} else if own, exists := d.options.Existing[t.String()]; !exists {
		for _, former := range slices.Backward(block.Formerly) {
			block.Kept = cmp.Or(d.options.Existing[former.String()], block.Kept)
		}
		block.Kept.Kept = block.Kept.Name != ""
	} else if own.Kept = own.Kept || d.spec.Cluster.NamedFromElsewhere(own); own.Kept {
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
		for _, key := range n.Keys() {
			declared[Target{n.Type, n.Label, key, n.Module()}] = true
		}
	}
	for _, t := range d.forgotten { // state may know it only from before a move
		for _, former := range d.formerly(t) {
			d.spec.Forget = append(d.spec.Forget, former.String())
		}
	}
	for to, from := range d.moves {
		if declared[from] && !from.holds(to) {
			d.Errorf(d.mustExist[to], "%s is moved, but it is still in the spec", from).
				Fix("delete that block or key, or the moved block")
		}
	}
	for t, at := range d.mustExist {
		n := d.Node(t.path())
		_, imported := d.imports[t]
		missing := n == nil || !n.Failed() && (t.Key != "" || imported)
		removed := !imported && slices.ContainsFunc(d.removed, func(gone Target) bool { return gone.holds(t) })
		if missing && !removed && !declared[t] && !d.movedAway(t) && !d.Damage.Incomplete {
			d.Errorf(at, "the spec has no %s", t).
				Fix("add that block, or correct the address; a block with for_each needs its key")
		}
	}
}

// movedAway reports whether a later move takes a target, or a module that holds it, further.
func (s statements) movedAway(t Target) bool {
	return s.movedOn[t] || slices.ContainsFunc(t.Module.Calls(), func(call schemas.Address) bool {
		module := Target{call.Type, call.Name, call.Key, call.Module}
		return s.movedOn[module] || s.movedOn[module.withKey("")]
	})
}
