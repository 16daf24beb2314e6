package spec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
)

// Lifecycle is a block's lifecycle block.
type Lifecycle struct {
	PreventDestroy bool
	IgnoreChanges  []IgnoredChange
}

// IgnoredChange is an entry of ignore_changes.
type IgnoredChange struct {
	// Path is a setting of the block and, after it, keys within that setting. It is empty for all.
	Path  []string
	Range hcl.Range
}

// lifecycleOnly is the RawBlocks of each block that makes objects.
var lifecycleOnly = []string{"lifecycle"}

// makesObjects reports whether a type of block can have a lifecycle, be moved and be removed.
func makesObjects(s *lang.Schema) bool { return slices.Contains(s.RawBlocks, "lifecycle") }

// readLifecycle checks the lifecycle block inside a block, and returns the zero Lifecycle if there is none.
func readLifecycle(d *draft, s *lang.Schema, body *hclsyntax.Body) (lifecycle Lifecycle) {
	const fix = "lifecycle takes prevent_destroy and ignore_changes; Slipway orders replacements by itself"
	shape := hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "prevent_destroy"}, {Name: "ignore_changes"}}}
	for i, block := range lifecycleBlocks(body) {
		if i > 0 {
			d.Errorf(block.DefRange(), "%s has more than one lifecycle block", s.Name).Fix("keep one")
			continue
		}
		d.CheckShape(block, shape, fix)
		if attr := block.Body.Attributes["prevent_destroy"]; attr != nil {
			text, _ := d.Primitive(attr, cty.Bool, nil)
			lifecycle.PreventDestroy = text == "true"
		}
		if attr := block.Body.Attributes["ignore_changes"]; attr != nil {
			lifecycle.IgnoreChanges = readIgnoreChanges(d, s, attr.Expr)
		}
	}
	return lifecycle
}

func lifecycleBlocks(body *hclsyntax.Body) (blocks hclsyntax.Blocks) {
	for _, block := range body.Blocks {
		if block.Type == "lifecycle" {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

func readIgnoreChanges(d *draft, s *lang.Schema, list hcl.Expression) (ignored []IgnoredChange) {
	const fix = `list attributes without quotes, as in ignore_changes = [source_ranges, labels["team"]], or write all`
	if hcl.ExprAsKeyword(list) == "all" {
		return []IgnoredChange{{Range: list.Range()}}
	}
	entries, diags := hcl.ExprList(list)
	if diags.HasErrors() {
		d.Errorf(list.Range(), "ignore_changes is not a list").Fix(fix)
	}
	for _, entry := range entries {
		path, ok := lang.Steps(entry)
		switch {
		case !ok:
			d.Errorf(entry.Range(), "this entry of ignore_changes is not an attribute").Fix(fix)
		case !slices.Contains(s.Settings(), path[0]):
			d.Errorf(entry.Range(), "%s has no attribute %q", s.Name, path[0]).
				Fix("%s", lang.Suggest(path[0], s.Settings()))
		case len(path) > 1 && !hasKeys(s.Attribute(path[0])):
			d.Errorf(entry.Range(), "%s has no keys", path[0]).Fix("ignore all of %s", path[0])
		default:
			ignored = append(ignored, IgnoredChange{path, entry.Range()})
		}
	}
	return ignored
}

func hasKeys(a *lang.Attribute) bool { return a != nil && (a.Type == lang.Any || a.Type.IsMapType()) }
