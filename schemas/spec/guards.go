package spec

import (
	"context"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
)

var guardWords = regexp.MustCompile(`\bprevent_destroy\b|(?m)^\s*(removed|moved)\b`)

// LoadGuards reads what a spec that may not load says against deletion. It fails only if an error could hide some of that.
func LoadGuards(ctx context.Context, options Options) (schemas.Guards, Diagnostics) {
	l, ok := newLoader(ctx, options)
	if !ok {
		return schemas.Guards{}, l.Diagnostics
	}
	read := map[string]int{}
	count := func(block *hclsyntax.Block) {
		at := block.Range()
		read[at.Filename] += len(guardWords.FindAllString(l.files[at.Filename][at.Start.Byte:at.End.Byte], -1))
	}
	earlier := len(l.List)
	if l.readStatements(); slices.ContainsFunc(l.List[earlier:], l.inGuard) {
		l.finish()
		return schemas.Guards{}, l.Diagnostics
	}
	for _, block := range l.blocks {
		count(block)
	}
	for _, n := range l.order {
		if n.syntax != nil {
			count(n.syntax)
		}
	}
	for name, text := range l.files {
		if slices.ContainsFunc(l.List[:earlier], func(d *hcl.Diagnostic) bool { return subject(d).Filename == name }) && len(guardWords.FindAllString(text, -1)) > read[name] {
			l.errorf(hcl.Range{Filename: name, Start: hcl.InitialPos}, "an error in this file hides a prevent_destroy, a moved or a removed block").
				fix("correct it before you destroy")
			l.finish()
			return schemas.Guards{}, l.Diagnostics
		}
	}
	l.readProtections()
	l.List = nil
	return l.spec.Guards, l.Diagnostics
}

// inGuard reports whether an error is in a moved or a removed block.
func (l *loader) inGuard(d *hcl.Diagnostic) bool {
	return slices.ContainsFunc(l.blocks, func(block *hclsyntax.Block) bool { return block.Type != "import" && block.Range().Overlaps(subject(d)) })
}

// readProtections needs no block to be sound. A prevent_destroy that cannot be worked out counts as true.
func (l *loader) readProtections() {
	protected := map[string]bool{}
	for _, n := range l.order {
		if n.syntax == nil {
			continue
		}
		for _, block := range n.syntax.Body.Blocks {
			if attr := block.Body.Attributes["prevent_destroy"]; block.Type == "lifecycle" && attr != nil {
				earlier := len(l.List)
				text, _ := l.known(attr, cty.Bool, nil, nil)
				if l.List = l.List[:earlier]; text != "false" { // a whole load reports an error where it reads the block
					protected[n.path], l.spec.Protect = true, append(l.spec.Protect, n.path)
				}
			}
		}
	}
	for to := range l.moves {
		if protected[to.path()] {
			for _, former := range l.formerly(to) {
				l.spec.Protect = append(l.spec.Protect, former.String())
			}
		}
	}
	slices.Sort(l.spec.Protect)
}
