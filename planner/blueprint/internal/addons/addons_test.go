package addons

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/providers/kubernetes"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func demo() Cluster {
	return Cluster{
		Name: "demo", Project: "acme", Region: "europe-west1", KubernetesVersion: "1.34.3", Network: "net", Subnetwork: "sub",
		NodeTag: "demo-node", PodCIDR: "10.64.0.0/14", ServiceCIDR: "10.96.0.0/16", DNSAddress: "10.96.0.10", IPAliases: true,
		InternalEndpoint: "https://" + schemas.Ref(schemas.Address{Type: "gce_address", Name: "api"}, "address") + ":6443", MaxNodes: 3,
	}
}

// build returns an addon with the balancer's address filled in.
func build(t *testing.T, name string, c Cluster, address schemas.Value) (Addon, *manifest) {
	t.Helper()
	formulas := schemas.Formulas{}
	addon, err := Build(name, c, formulas)
	if err != nil {
		t.Fatal(err)
	}
	resolver := schemas.Resolver{Formulas: formulas, Lookup: func(schemas.Address, string) schemas.Value { return address }}
	for i, object := range addon.Objects {
		resolved, err := resolver.Resolve(object)
		if err != nil {
			t.Fatal(err)
		}
		addon.Objects[i] = resolved.(tree)
	}
	return addon, &manifest{Addon: addon}
}

type noWarnings struct {
	schemas.Unwatched
	t *testing.T
}

func (w noWarnings) Warn(text string) { w.t.Errorf("the server warns: %s", text) }

func TestEveryAddonAppliesAndThenShowsNoChange(t *testing.T) {
	config, err := clientcmd.BuildConfigFromFlags("", sandboxtest.APIServer(t))
	if err != nil {
		t.Fatal(err)
	}
	provider := kubernetes.New(kubernetes.Options{
		Owner:   schemas.Owner{Cluster: "demo", UID: "1"},
		Connect: func(context.Context) (*rest.Config, error) { return config, nil },
	})
	var queries []schemas.Query
	for name := range catalogue {
		addon, _ := build(t, name, demo(), "10.0.0.2")
		for _, manifest := range addon.Objects {
			object := kinds.NewObject(manifest, nil)
			if strings.Contains(fmt.Sprint(manifest), "${") {
				t.Errorf("%s has a value that was not filled in", object.ID(""))
			}
			attrs, err := provider.Apply(t.Context(), schemas.Step{Action: schemas.Create, After: schemas.Encode(object), Monitor: noWarnings{t: t}})
			if err != nil {
				t.Fatalf("%s: %v", object.ID(""), err)
			}
			queries = append(queries, schemas.Query{Attrs: attrs, Recorded: true})
		}
	}
	for i, seen := range provider.Observe(t.Context(), queries) {
		if !seen.Ours || !schemas.Equal(seen.Attrs, queries[i].Attrs) {
			t.Errorf("applied %v, and saw %+v", queries[i].Attrs, seen)
		}
	}
}

func TestKubeProxyRollsWithItsConfigurationWhichAPlanCanShow(t *testing.T) {
	template := func(address schemas.Value) tree {
		_, m := build(t, "kube_proxy", demo(), address)
		return at(m.object("DaemonSet/kube-proxy"), "spec", "template")
	}
	first := template("10.0.0.2")
	if !schemas.Equal(first, template("10.0.0.2")) || schemas.Equal(first, template("10.0.0.3")) {
		t.Error("the pods do not change exactly when the endpoint does")
	}
	_, m := build(t, "kube_proxy", demo(), schemas.Unknown{})
	preview := fmt.Sprint(at(m.object("ConfigMap/kube-proxy"), "data")["kubeconfig.conf"])
	if !strings.Contains(preview, "server: https://"+schemas.UnknownText+":6443\n") || !strings.Contains(preview, "tokenFile") {
		t.Errorf("a plan shows:\n%s", preview)
	}
}

func TestCloudControllerManagerFollowsRoutingAndVersion(t *testing.T) {
	for _, c := range []struct {
		aliases           bool
		version, arg, tag string
	}{
		{true, "1.34.3", "--cidr-allocator-type=CloudAllocator", ":v34.2.0"},
		{false, "v1.37.1", "--configure-cloud-routes=true", ":v37.0.0"},
	} {
		cluster := demo()
		cluster.IPAliases, cluster.KubernetesVersion = c.aliases, c.version
		addon, m := build(t, "cloud_controller_manager", cluster, nil)
		container := m.container("DaemonSet/cloud-controller-manager", "cloud-controller-manager")
		if !strings.Contains(fmt.Sprint(container["args"]), c.arg) || !strings.HasSuffix(container["image"].(string), c.tag) {
			t.Errorf("%+v gives %v", c, container)
		}
		if slices.Contains(addon.ControlPlaneRoles, "roles/compute.networkAdmin") == c.aliases {
			t.Errorf("%+v asks for %v", c, addon.ControlPlaneRoles)
		}
	}
}

func TestMetricsServerGrowsWithTheCluster(t *testing.T) {
	for nodes, want := range map[int]string{0: "200Mi", 100: "200Mi", 250: "600Mi"} {
		_, m := build(t, "metrics_server", Cluster{Name: "demo", MaxNodes: nodes}, nil)
		if got := at(m.container("Deployment/metrics-server", "metrics-server"), "resources", "requests")["memory"]; got != want {
			t.Errorf("%d nodes get %v, want %s", nodes, got, want)
		}
	}
}

func TestAddonThatCannotBeBuiltSaysWhy(t *testing.T) {
	for name, want := range map[string]string{"dashboard": "choose from", "coredns": "control_plane"} {
		if _, err := Build(name, Cluster{Name: "demo"}, schemas.Formulas{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", name, err, want)
		}
	}
}
