package spec

import (
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// Exposure says which secrets the variables' values can reach.
type Exposure struct {
	// Hidden holds, by variable, the blocks that have a secret and refer to the variable. It follows references, so it
	// does not matter how the value is changed on the way.
	Hidden map[string][]string
	// Values holds the value of each manifest and output, by block. A block with an error is missing.
	Values map[string]schemas.List
}

// Expose works on a spec that has errors. A manifest or an output with an error counts as having a secret.
func Expose(ctx context.Context, options Options) Exposure {
	e := Exposure{Hidden: map[string][]string{}, Values: map[string]schemas.List{}}
	d, _ := open(ctx, options)
	sinks := slices.DeleteFunc(slices.Clone(d.Nodes()), func(n *lang.Node) bool {
		return n.Type != "manifest" && n.Type != "output" || len(variablesIn(d, n.Syntax.Body)) == 0
	})
	for _, n := range sinks {
		d.Evaluate(n, hcl.Range{})
	}
	for _, manifest := range d.spec.Manifests {
		for _, object := range manifest.Objects {
			e.Values[manifest.Path()] = append(e.Values[manifest.Path()], kinds.NewObject(object, nil).Manifest)
		}
	}
	for _, output := range d.Outputs {
		e.Values["output."+output.Name] = schemas.List{output.Value}
	}
	for _, n := range sinks {
		if values := e.Values[n.Path]; n.Failed() || values == nil && !n.NothingToApply || schemas.HasSecret(values) {
			for _, name := range variablesIn(d, n.Syntax.Body) {
				e.Hidden[name] = append(e.Hidden[name], n.Path)
			}
		}
	}
	return e
}

// variablesIn returns the variables that some syntax names, directly or through locals and manifests. Other blocks
// hold nothing that a plan does not show.
func variablesIn(d *draft, syntax hclsyntax.Node) []string { return d.VariablesIn(syntax, "manifest") }
