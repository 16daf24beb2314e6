package spec

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas/spec/internal/limits"
)

// tally is how much of each limit a spec has used.
type tally struct {
	syntax                  limits.Syntax
	resources, nestedBlocks int
}

// refused reports whether the spec has passed a limit, which ends its loading.
func (l *loader) refused() bool { return l.meter.Refusal() != nil }

// tooMuch reports a file that passes a limit, and is left unread.
func (l *loader) tooMuch(file string, err *limits.Error) {
	l.errorf(hcl.Range{Filename: file, Start: hcl.Pos{Line: max(err.Line, 1), Column: 1}}, "%s", err.What).fix("%s", err.Fix)
}

const splitFix = "split the spec; a cluster's manifests can have a folder of their own, with cluster.kubeconfig"

// addResources reports whether there is room for more.
func (l *loader) addResources(at hcl.Range, n int) bool {
	if l.resources += n; l.resources > limits.Resources {
		l.meter.Refuse(at, limits.Passed("the spec has more than %s resources", limits.Resources, splitFix))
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
