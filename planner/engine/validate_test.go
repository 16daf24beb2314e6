package engine_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
)

func TestValidateAndGraphMakeNoRequest(t *testing.T) {
	w := newWorld(t, demo, sharedState, webRule)
	resources, err := w.session().Validate(w.Context())
	w.must(err)
	w.equal(resources, 2)

	graph, err := w.session().Graph(w.Context())
	w.must(err)
	w.equal([]string{graph[0].Block, graph[1].Block}, []string{"network", "firewall.web"})
	w.equal(graph[1].DependsOn, []schemas.Address{graph[0].Address})

	w.spec(demo, broken)
	w.invalid(errorOf(w.session().Validate(w.Context())), "colour")
	w.invalid(errorOf(w.session().Graph(w.Context())), "colour")
	w.equal(len(w.sandbox.Cloud.Requests()), 0)
}

func TestValidateChecksKubernetesObjects(t *testing.T) {
	w := newWorld(t, demo, controlPlane, strings.Replace(manifest("ConfigMap", "a"), "kind", "dta = {}, kind", 1))
	w.fails(errorOf(w.session().Validate(w.Context())), "dta")
	w.options.Ignored = schemas.IgnoredChecks{schemas.AllChecks}
	w.must(errorOf(w.session().Validate(w.Context())))
	w.says("Warning:", "dta")
}
