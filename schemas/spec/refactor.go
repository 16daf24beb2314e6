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
)

// statementTypes are the blocks that say how the spec relates to what exists.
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

// statements is what the import, moved and removed blocks say.
type statements struct {
	blocks  []*hclsyntax.Block
	moves   map[Target]Target // to, from
	imports map[Target]string
	// objects are the Kubernetes objects to import, by their manifest block.
	objects map[string][]string
	// at says where each target that must exist is named.
	at map[Target]hcl.Range
}

// readStatements runs before the blocks are evaluated, since it decides their names.
func (l *loader) readStatements() {
	l.moves, l.imports, l.objects, l.at = map[Target]Target{}, map[Target]string{}, map[string][]string{}, map[Target]hcl.Range{}
	required := func(names ...string) (list []hcl.AttributeSchema) {
		for _, name := range names {
			list = append(list, hcl.AttributeSchema{Name: name, Required: true})
		}
		return list
	}
	for _, block := range l.blocks {
		switch block.Type {
		case "moved":
			if attrs, ok := l.content(block, "write moved with from and to", hcl.BodySchema{Attributes: required("from", "to")}); ok {
				l.readMove(attrs["from"].Expr, attrs["to"].Expr)
			}
		case "import":
			shape := hcl.BodySchema{Attributes: append(required("to", "id"), hcl.AttributeSchema{Name: "for_each"})}
			if attrs, ok := l.content(block, "write import with to and id", shape); ok {
				l.readImport(attrs)
			}
		default:
			shape := hcl.BodySchema{Attributes: required("from"), Blocks: []hcl.BlockHeaderSchema{{Type: "lifecycle"}}}
			if attrs, ok := l.content(block, "write removed with from, and lifecycle { destroy = false } to keep the objects", shape); ok {
				l.readRemoval(attrs["from"].Expr, block.Body.Blocks)
			}
		}
	}
}

// target reads a block's address, or the address of its resource.
func (l *loader) target(expr hcl.Expression) (Target, bool) {
	steps, ok := names(expr)
	if ok {
		steps[0] = strings.TrimPrefix(steps[0], "gce_")
		if steps[0] == "kubernetes_object" {
			steps[0] = "manifest"
		}
		if s := blockTypes[steps[0]]; slices.Contains(managed, steps[0]) && s.single && len(steps) == 1 {
			return Target{Type: steps[0]}, true
		} else if slices.Contains(managed, steps[0]) && !s.single && len(steps) > 1 && len(steps) < 4 {
			return Target{steps[0], steps[1], append(steps, "")[2]}, true
		}
	}
	l.errorf(expr.Range(), "this is not the address of a block").fix(`write it without quotes, as in firewall.web or firewall.web["a"]`)
	return Target{}, false
}

func (l *loader) readMove(fromExpr, toExpr hcl.Expression) {
	from, fromOK := l.target(fromExpr)
	to, toOK := l.target(toExpr)
	_, taken := l.moves[to]
	switch {
	case !fromOK || !toOK:
	case from.Type != to.Type || from == to:
		l.errorf(toExpr.Range(), "%s cannot be moved to %s", from, to).fix("move it to another block of the type %s", from.Type)
	case taken || slices.Contains(slices.Collect(maps.Values(l.moves)), from):
		l.errorf(toExpr.Range(), "another moved block also moves from %s or to %s", from, to).fix("keep one of the two")
	case slices.Contains(l.formerly(from), to):
		l.errorf(toExpr.Range(), "the moves to %s form a cycle", to).fix("remove the older moved block")
	default:
		l.moves[to], l.at[to], l.spec.Moved = from, toExpr.Range(), true
	}
}

// formerly follows the moves back, the latest first.
func (l *loader) formerly(t Target) (earlier []Target) {
	for range len(l.moves) {
		from, ok := l.moves[t]
		if whole, moved := l.moves[Target{Type: t.Type, Label: t.Label}]; !ok && moved && whole.Key == "" {
			from, ok = Target{whole.Type, whole.Label, t.Key}, true
		}
		if !ok {
			break
		}
		earlier, t = append(earlier, from), from
	}
	return earlier
}

func (l *loader) readImport(attrs hclsyntax.Attributes) {
	var in iterators
	turns := []*scope{nil}
	if attr := attrs["for_each"]; attr != nil {
		over := l.analyse(attr.Expr, nil)
		in = in.with("each", over)
		turns, _ = l.turns(over, "each", nil, false)
	}
	address, key := attrs["to"].Expr, hclsyntax.Expression(nil)
	if index, ok := address.(*hclsyntax.IndexExpr); ok {
		address, key = index.Collection, index.Key
	}
	to, ok := l.target(address)
	if ok && !slices.Contains([]string{"network", "instance", "firewall", "manifest"}, to.Type) {
		l.errorf(address.Range(), "a %s cannot be imported", to.Type).fix("import a network, an instance, a firewall or the objects of a manifest")
		ok = false
	}
	for _, turn := range turns {
		id, valid := l.known(attrs["id"], cty.String, in, turn)
		if key != nil {
			var keyOK bool
			to.Key, keyOK = l.known(&hclsyntax.Attribute{Name: "to", Expr: key, SrcRange: key.Range()}, cty.String, in, turn)
			valid = valid && keyOK
		}
		if _, rest, isLink := strings.Cut(id, "/projects/"); isLink {
			id = "projects/" + rest
		}
		switch _, taken := l.imports[to]; {
		case !ok || !valid:
		case id == "":
			l.errorf(attrs["id"].Expr.Range(), "id is empty").fix("give the object's name, or its path from projects/ on")
		case to.Type == "manifest":
			l.objects[to.path()], l.at[Target{Type: to.Type, Label: to.Label}] = append(l.objects[to.path()], id), address.Range()
		case taken:
			l.errorf(address.Range(), "%s is imported twice", to).fix("keep one import block")
		default:
			l.imports[to], l.at[to] = id, address.Range()
		}
	}
}

func (l *loader) readRemoval(fromExpr hcl.Expression, lifecycles hclsyntax.Blocks) {
	from, ok := l.target(fromExpr)
	if n := l.nodes[from.path()]; ok && from.Key == "" && n != nil && (n.syntax != nil || from.Type == "network") {
		l.errorf(fromExpr.Range(), "%s is still in the spec", from).fix("delete that block, or this one")
		return
	}
	for _, block := range lifecycles {
		shape := hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "destroy", Required: true}}}
		if attrs, valid := l.content(block, "write lifecycle { destroy = false }", shape); valid && ok {
			if destroy, _ := l.known(attrs["destroy"], cty.Bool, nil, nil); destroy == "false" {
				l.spec.Forget = append(l.spec.Forget, from.String())
			}
		}
	}
}

// applyStatements tells a block where it comes from.
func (l *loader) applyStatements(b *body) {
	t := b.Target()
	b.Formerly, b.Imports = l.formerly(t), l.objects[b.Path()]
	if b.form.lifecycle != nil {
		b.Lifecycle = *b.form.lifecycle
	}
	if id, ok := l.imports[t]; ok {
		b.Imports, b.Kept = []string{id}, schemas.Naming{Name: path.Base(id), Kept: true}
		return
	}
	if own, ok := l.options.Existing[t.String()]; ok {
		if own.Kept {
			b.Kept = own
		}
		return
	}
	for _, former := range slices.Backward(b.Formerly) {
		b.Kept = cmp.Or(l.options.Existing[former.String()], b.Kept)
	}
	b.Kept.Kept = b.Kept.Name != ""
}

// checkStatements runs once the blocks are evaluated, and their keys known.
func (l *loader) checkStatements() {
	declared := map[Target]bool{}
	for _, n := range l.order {
		for _, b := range n.bodies {
			declared[b.Target()] = true
		}
	}
	movedOn := map[Target]bool{}
	for to, from := range l.moves {
		if movedOn[from] = true; declared[from] {
			l.errorf(l.at[to], "%s is moved, but it is still in the spec", from).fix("delete that block or key, or the moved block")
		}
	}
	for t, at := range l.at {
		n := l.nodes[t.path()]
		_, imported := l.imports[t]
		if !declared[t] && !movedOn[t] && !l.incomplete && (n == nil || !n.failed && (t.Key != "" || imported)) {
			l.errorf(at, "the spec has no %s", t).fix("add that block, or correct the address; a block with for_each needs its key")
		}
	}
}
