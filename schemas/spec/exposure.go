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
	d, _ := open(ctx, options)
	d.ExpandCalls()
	e := Exposure{Hidden: d.PassedAsSensitive(), Values: map[string]schemas.List{}}
	sinks := slices.DeleteFunc(slices.Clone(d.Nodes()), func(n *lang.Node) bool {
		isSink := n.Type == "manifest" || n.Type == "chart" || n.Type == "output" && n.Scope == d.Root
		return !isSink || len(variablesIn(d, n.Scope, n.Syntax.Body)) == 0
	})
	for _, n := range sinks {
		d.Evaluate(n, hcl.Range{})
	}
	for _, manifest := range d.spec.Manifests {
		for _, object := range manifest.Objects {
			e.Values[manifest.Path()] = append(e.Values[manifest.Path()], kinds.NewObject(object, nil).Manifest)
		}
	}
	if d.spec.draft = d; len(d.spec.Charts) > 0 {
		exposeCharts(&d.spec, e)
	}
	for _, output := range d.Outputs {
		e.Values["output."+output.Name] = schemas.List{output.Value}
	}
	for _, n := range sinks {
		if values := e.Values[n.Path]; n.Failed() || values == nil && !n.NothingToApply || schemas.HasSecret(values) {
			for _, name := range variablesIn(d, n.Scope, n.Syntax.Body) {
				e.Hidden[name] = append(e.Hidden[name], n.Path)
			}
		}
	}
	return e
}

// exposeCharts needs no generated values, so it has the charts take stand-ins.
func exposeCharts(s *Spec, e Exposure) {
	facts := map[string]kinds.ReleaseFacts{}
	for _, chart := range s.Charts {
		facts[chart.ID()] = kinds.ReleaseFacts{Unread: "not needed"}
	}
	rendered, _ := s.Render(nil, facts)
	if rendered == nil {
		return
	}
	for _, release := range rendered.Releases {
		objects := slices.Concat(release.Install, release.Upgrade)
		for _, object := range release.Objects {
			objects = append(objects, object.Fields)
		}
		for _, object := range objects {
			e.Values[release.Path()] = append(e.Values[release.Path()], kinds.NewObject(object, nil).Manifest)
		}
	}
}

// variablesIn returns the variables that some syntax names, directly or through locals, modules, manifests and charts.
// Other blocks hold nothing that a plan does not show.
func variablesIn(d *draft, in *lang.Scope, syntax hclsyntax.Node) []string {
	return d.VariablesIn(in, syntax, "manifest", "chart")
}
