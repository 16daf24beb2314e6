package spec

import (
	"context"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// LoadGuards reads the prevent_destroy settings and the moved and removed blocks of a spec that may have errors. It
// fails only if an error could hide one of those.
func LoadGuards(ctx context.Context, options Options) (schemas.Guards, Diagnostics) {
	d, ok := open(ctx, options)
	if !ok {
		return schemas.Guards{}, d.diagnostics()
	}
	fileErrors := d.List
	readStatements(d, d.Root)
	d.ExpandCalls()
	if d.Damage.Unexpanded || slices.ContainsFunc(d.List[len(fileErrors):], d.inMoveOrRemoval) ||
		reportHiddenGuard(d, fileErrors) {
		d.Finish()
		return schemas.Guards{}, d.diagnostics()
	}
	readProtections(d)
	d.List = nil
	return d.spec.Guards, d.diagnostics()
}

func (d *draft) inMoveOrRemoval(diag *hcl.Diagnostic) bool {
	return slices.ContainsFunc(d.statementBlocks, func(block *hclsyntax.Block) bool {
		return block.Type != "import" && block.Range().Overlaps(lang.Subject(diag))
	})
}

var guardWords = regexp.MustCompile(`\bprevent_destroy\b|(?m)^\s*(removed|moved)\b`)

// reportHiddenGuard looks for a file with errors that mentions more guards than its readable blocks do.
func reportHiddenGuard(d *draft, fileErrors hcl.Diagnostics) bool {
	blocks := slices.Clone(d.statementBlocks)
	for _, n := range d.Nodes() {
		if n.Syntax != nil {
			blocks = append(blocks, n.Syntax)
		}
	}
	count := func(text string) int { return len(guardWords.FindAllString(text, -1)) }
	for name, text := range d.Sources() {
		inFile := func(diag *hcl.Diagnostic) bool { return lang.Subject(diag).Filename == name }
		if !slices.ContainsFunc(fileErrors, inFile) {
			continue
		}
		unread := count(text)
		for _, block := range blocks {
			if at := block.Range(); at.Filename == name {
				unread -= count(text[at.Start.Byte:at.End.Byte])
			}
		}
		if unread > 0 {
			at := hcl.Range{Filename: name, Start: hcl.InitialPos}
			d.Errorf(at, "an error in this file hides a prevent_destroy, a moved or a removed block").
				Fix("correct it before you destroy")
			return true
		}
	}
	return false
}

// readProtections works on blocks that have errors. A prevent_destroy that cannot be evaluated counts as true.
func readProtections(d *draft) {
	protected := map[string]bool{}
	protectFormer := func(t Target) {
		for _, former := range d.formerly(t) {
			d.spec.Protect = append(d.spec.Protect, former.String())
		}
	}
	for _, n := range d.Nodes() {
		if n.Syntax == nil {
			continue
		}
		for _, block := range lifecycleBlocks(n.Syntax.Body) {
			if attr := block.Body.Attributes["prevent_destroy"]; attr != nil {
				before := len(d.List)
				leave := d.Enter(n.Scope)
				text, _ := d.Primitive(attr, cty.Bool, nil)
				leave()
				d.List = d.List[:before] // Load reports such an error when it reads the block
				if text != "false" {
					protected[n.Path], d.spec.Protect = true, append(d.spec.Protect, n.Path)
					protectFormer(Target{n.Type, n.Label, "", n.Module()})
				}
			}
		}
	}
	for to := range d.moves {
		if protected[to.path()] {
			protectFormer(to)
		}
	}
	slices.Sort(d.spec.Protect)
	d.spec.Protect = slices.Compact(d.spec.Protect)
}
