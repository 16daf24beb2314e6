package blueprint_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	firstInstance = `gce_instance.cluster.control_plane["0"]`
	metricsServer = `addon "metrics_server" {}` + "\n"
)

// manifests returns the manifest of each Kubernetes object, by its key.
func manifests(t *testing.T, desired *schemas.Desired) map[string]schemas.Map {
	found := map[string]schemas.Map{}
	for _, r := range desired.Resources {
		if r.Address.Type == kinds.ObjectKind.Type {
			found[r.Address.Key] = kinds.ManifestOf(applied(t, desired, r))
		}
	}
	return found
}

func joinPolicy(t *testing.T, desired *schemas.Desired) (p node.JoinPolicy) {
	t.Helper()
	text := manifests(t, desired)["ConfigMap/kube-system/slipway-joins"].Map("data").Text(node.JoinPolicyKey)
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

// verifiers lists the programs that verify kubelets.
func verifiers(t *testing.T, desired *schemas.Desired) (names []string) {
	if strings.Contains(metadata(t, desired)["demo--control-plane-0"]["kubeadm-config"],
		"kubelet-certificate-authority") {
		names = append(names, "API server")
	}
	server := fmt.Sprint(manifests(t, desired)["Deployment/kube-system/metrics-server"])
	if strings.Contains(server, "--secure-port") && !strings.Contains(server, "--kubelet-insecure-tls") {
		names = append(names, "metrics-server")
	}
	return names
}

func riskText(t *testing.T, desired *schemas.Desired) string {
	return fmt.Sprint(resource(t, desired, firstInstance).Risks)
}

func TestThePolicyNamesTheGroupsAndWhatOutsidersMayNotHave(t *testing.T) {
	t.Parallel()
	desired := build(t, cluster("demo", "ab", `api_dns_name = "api.example.com"`)+`
node_pool "a" { size = 2 }
node_pool "b" {
  size          = 1
  zones         = ["us-central1-b"]
  kubelet_flags = { rotate-certificates = false }
}`, nil)
	p := joinPolicy(t, desired)
	if diff := cmp.Diff([]node.Group{
		{Name: "demo-a", Zone: "us-central1-a"}, {Name: "demo-a", Zone: "us-central1-b"},
		{Name: "demo-b", Zone: "us-central1-b", NoRenewal: true},
	}, p.Groups); diff != "" {
		t.Error(diff)
	}
	machines := metadata(t, desired)
	for name, m := range machines {
		holdsAll(t, name, m["kubeadm-config"], `name: rotate-certificates value: "false"`)
		if off := readKubeEnv(t, m["kube-env"])["SLIPWAY_CERTIFICATE_RENEWAL"] == "off"; off != (name == "demo-b") {
			t.Errorf("%s: renewal is off: %t", name, off)
		}
	}
	if p.WorkerAccount != all[kinds.InstanceTemplate](t, desired)[0].ServiceAccount || p.AutoApproval ||
		!strings.HasPrefix("demo--control-plane-0", p.ControlPlanePrefix) {
		t.Errorf("the policy is %+v", p)
	}
	reserved := []string{"api.example.com", "kubernetes.default.svc", "127.0.0.1"}
	for _, rule := range all[kinds.ForwardingRule](t, desired) {
		reserved = append(reserved, rule.Address)
	}
	api := all[kinds.ControlPlane](t, desired)[0]
	for _, want := range append(reserved, all[kinds.Instance](t, desired)[0].FixedIP, api.PodCIDR, api.ServiceCIDR) {
		if !slices.Contains(p.Reserved, want) {
			t.Errorf("%s is not among %q", want, p.Reserved)
		}
	}
	holdsAll(t, "outside machines",
		fmt.Sprint(manifests(t, desired)["ConfigMap/kube-system/kubelet-config"].Map("data").
			Text("kubelet")), "rotateCertificates: true", "serverTLSBootstrap: true")
}

func TestApprovingNeedsNoAddon(t *testing.T) {
	t.Parallel()
	for _, addon := range []string{"", `addon "cloud_controller_manager" { enabled = false }`} {
		grant := resource(t, build(t, cluster("demo", "a", "")+addon, nil), "gce_iam_member.cluster.joins")
		if grant.Block != "control_plane" {
			t.Errorf("with %q, the grant is of %s", addon, grant.Block)
		}
	}
}

func TestOnlyANewGroupOfARunningClusterWaitsForThePolicy(t *testing.T) {
	t.Parallel()
	one := cluster("demo", "a", "") + `node_pool "a" { size = 1 }` + "\n"
	first := build(t, one, nil)
	second := build(t, one+`node_pool "b" { size = 1 }`, recordsOf(t, first))
	var waits []bool
	for _, r := range slices.Concat(first.Resources, second.Resources) {
		if r.Address.Type == kinds.ManagedGroupKind.Type {
			waits = append(waits, slices.Contains(r.DependsOn, schemas.Group("join-policy")))
		}
	}
	if !slices.Equal(waits, []bool{false, false, true}) {
		t.Errorf("the groups wait: %v", waits)
	}
}

func TestKubeletsAreVerifiedUnlessTheSpecKeepsThemFromIt(t *testing.T) {
	t.Parallel()
	const own = `kubelet_config = { tlsCertFile = "/own.crt", tlsPrivateKeyFile = "/own.key" }`
	const issued = "/etc/kubernetes/pki/kubelet-server.crt"
	for _, test := range []struct {
		nodes, pool, controlPlaneCertificate string
		asks                                 bool
	}{
		{"", "", issued, true},
		{`kubelet_flags = { rotate-server-certificates = true }`, "", issued, true},
		{`kubelet_config = { serverTLSBootstrap = false }`, "", issued, false},
		{"", `kubelet_flags = { rotate-server-certificates = false }`, issued, false},
		{"", `kubelet_config = { featureGates = { RotateKubeletServerCertificate = false } }`, issued, false},
		{"", own, issued, false},
		{own, "", "/own.crt", false},
	} {
		desired := build(t, cluster("demo", "a", "")+metricsServer+
			fmt.Sprintf("nodes {\n%s\n}\nnode_pool \"w\" {\nsize = 1\n%s\n}", test.nodes, test.pool), nil)
		name, machines := test.nodes+test.pool, metadata(t, desired)
		holdsAll(t, name, machines["demo-w"]["kubelet-config"], fmt.Sprint("serverTLSBootstrap: ", test.asks))
		first := machines["demo--control-plane-0"]
		holdsAll(t, name, first["kubelet-config"], "serverTLSBootstrap: false",
			"tlsCertFile: "+test.controlPlaneCertificate)
		holdsAll(t, name, first["kube-env"], "KEYPAIR_KUBELET_SERVER: 'kubelet-server=")
		if strings.Contains(first["kubeadm-config"], "rotate-server-certificates") {
			t.Errorf("%s: a control-plane machine would ask for a certificate", name)
		}
		got, risky := verifiers(t, desired), strings.Contains(riskText(t, desired), "kubelet-tls")
		if test.asks && len(got) != 2 || !test.asks && got != nil || risky == test.asks {
			t.Errorf("%s: %q verify kubelets, and the risk is shown: %t", name, got, risky)
		}
	}
}

func TestAnOldClusterMovesToAttestedJoinsInTwoPlans(t *testing.T) {
	t.Parallel()
	text := cluster("demo", "a", "") + metricsServer + `node_pool "w" { size = 1 }` + "\n" + `instance "vm" {}`
	fresh := build(t, text, nil)
	var oldWays []schemas.Record
	for _, o := range [][4]schemas.String{
		{"v1", "Secret", "kube-system", "bootstrap-token-aaaaaa"},
		{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "kubeadm:node-autoapprove-bootstrap"},
		{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "kubeadm:node-autoapprove-certificate-rotation"},
	} {
		object := kinds.Object{Manifest: schemas.Map{
			"apiVersion": o[0], "kind": o[1], "metadata": schemas.Map{"namespace": o[2], "name": o[3]},
		}}
		oldWays = append(oldWays, schemas.Record{
			Address: schemas.Address{
				Type: kinds.ObjectKind.Type, Name: "cluster.control_plane", Key: object.Identity().Key(),
			},
			ID: object.ID(""), Attrs: schemas.Encode(object), Place: schemas.Place{Block: "control_plane"},
		})
	}
	scripted := schemas.Attrs{"metadata": schemas.Map{"kube-env": schemas.String("ROLE: 'worker'\n")}}
	for left, moving := range map[string]bool{
		firstInstance: true, "gce_instance_template.w": true, "gce_instance.vm": false,
	} {
		r := resource(t, fresh, left)
		records := slices.Concat(recordsOf(t, fresh), oldWays,
			[]schemas.Record{{Address: r.Address, Place: r.Place, Attrs: scripted, Retired: true}})
		desired := build(t, text, records)
		for _, old := range oldWays {
			if kept := manifests(t, desired)[old.Address.Key] != nil; kept != moving {
				t.Errorf("with %s left, %s is kept: %t", left, old.ID, kept)
			}
		}
		if got := verifiers(t, desired); desired.Continues != moving || (got == nil) != moving ||
			joinPolicy(t, desired).AutoApproval != moving {
			t.Errorf("with %s left, the plan continues: %t, and %q verify kubelets", left, desired.Continues, got)
		}
		if moving {
			holdsAll(t, "the risks", riskText(t, desired), "every worker is replaced", "once more", "kubelet-config")
		}
		if diff := cmp.Diff(metadata(t, fresh)["demo-w"], metadata(t, desired)["demo-w"]); diff != "" {
			t.Errorf("the workers would be replaced twice:\n%s", diff)
		}
	}
}
