package engine_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestCertificatesAreListedAndFoundByTheirBlock(t *testing.T) {
	w := newWorld(t, demo, controlPlane, `
certificate "ci" {
  common_name = "deployer"
  validity    = "2d"
}`)
	w.fails(errorOf(w.session().RunningCluster(w.Context())), "state has no control plane")
	w.must(w.apply(approved))

	list, err := w.session().Certificates(w.Context())
	w.must(err)
	w.equal([]any{list[0].CommonName, list[0].CA, list[len(list)-1].CA}, []any{"deployer", false, true})

	cluster, err := w.session().RunningCluster(w.Context())
	w.must(err)
	version, err := cluster.CertificateVersion("ci")
	w.must(err)
	w.equal(strings.HasSuffix(version, "ci/versions/1"), true)
	_, ca, _ := strings.Cut(list[len(list)-1].Address, ".")
	w.fails(errorOf(cluster.CertificateVersion(ca)), "state has no certificate")
}

func TestAClusterThatSlipwayDidNotBuildHasNoControlPlane(t *testing.T) {
	w := newWorld(t, existing)
	w.fails(errorOf(w.session().Cluster(w.Context())), "no control plane of its own")
}

func TestLocatingVarsKeepsOnlyWhatLeadsToState(t *testing.T) {
	w := newWorld(t, strings.Replace(demo, `"demo-project"`, "var.project", 1),
		`variable "project" { default = "elsewhere" }`, `variable "password" {}`)
	w.write("empty.vars", "")
	w.options.Vars = []spec.Var{
		{File: "empty.vars"}, {Assignment: "project=demo-project"}, {Assignment: "password=hunter2"},
	}
	w.options.Environ = []string{"SLIPWAY_VAR_project=demo-project"}
	s := w.session()
	w.must(errorOf(s.State(w.Context())))
	w.equal(s.LocatingVars(w.Context()), w.options.Vars[:2])
}
