package spec

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/slipway-dev/slipway/schemas/spec/internal/limits"
)

// tally is how much of each limit a spec has used.
type tally struct {
	syntax                  limits.Syntax
	resources, nestedBlocks int
	expansions              map[*hclsyntax.Attribute]expansion
}

// refused reports whether the spec has passed a limit, which ends its loading.
func (l *loader) refused() bool { return l.meter.Refusal() != nil }

// tooMuch reports a file that passes a limit, and is left unread.
func (l *loader) tooMuch(file string, err *limits.Error) {
	l.errorf(hcl.Range{Filename: file, Start: hcl.Pos{Line: max(err.Line, 1), Column: 1}}, "%s", err.What).fix("%s", err.Fix)
}

// expansion is what the for_each of a block gives.
type expansion struct {
	over  *expression
	turns []*scope
	ok    bool
}

func (l *loader) expand(forEach *hclsyntax.Attribute) expansion {
	e, done := l.expansions[forEach]
	if !done {
		e.over = l.analyse(forEach.Expr, nil)
		e.turns, e.ok = l.turns(e.over, "each", nil, true)
		l.expansions[forEach] = e
	}
	return e
}

// countResources comes before any instance is made, so that too many are refused at little cost.
func (l *loader) countResources() {
	for _, n := range l.order {
		if n.schema == nil || !n.schema.forEach || n.failed {
			continue
		}
		if forEach := n.syntax.Body.Attributes["for_each"]; forEach != nil {
			l.expand(forEach)
		} else {
			l.addResources(n.header, 1)
		}
	}
}

// addResources reports whether there is room for more.
func (l *loader) addResources(at hcl.Range, n int) bool {
	if l.resources += n; l.resources > limits.Resources {
		l.meter.Refuse(at, limits.Passed("the spec has more than %s resources", limits.Resources, limits.SplitFix))
	}
	return !l.refused()
}

// addNestedBlocks reports whether there is room for more.
func (l *loader) addNestedBlocks(at hcl.Range, n int) bool {
	if l.nestedBlocks += n; l.nestedBlocks > limits.NestedBlocks {
		l.meter.Refuse(at, limits.Passed("the spec has more than %s nested blocks", limits.NestedBlocks, "loop over less; for_each multiplies the blocks inside it"))
	}
	return !l.refused()
}

// finish puts the diagnostics in order. After a refusal it drops the others, which may only follow from it.
func (l *loader) finish() {
	l.meter.Retire()
	if l.List = sorted(l.List); l.refused() {
		l.List = hcl.Diagnostics{l.meter.Refusal()}
	}
}
