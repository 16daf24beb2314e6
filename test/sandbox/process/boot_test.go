package process_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
)

func (w *world) found(name string, m metadata) {
	w.t.Helper()
	w.create(name, m)
	w.await(w.attribute(name, "boot"), "^waiting-for-etcd$")
	w.ask(name, "found", "ok")
	w.await(w.attribute(name, "boot"), "^ready$")
}

func TestAClusterComesUpOnlyAsEachNeedIsMet(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.found("m1", w.controlPlane("m1"))
	w.ask("m1", "found", "error .*not blank")

	w.create("w4", w.worker())
	w.await(w.attribute("w4", "boot"), "^joining .*no healthy backend")
	w.allowHealthChecks()
	w.await(w.attribute("w4", "boot"), "^joining Unauthorized")

	w.await(w.kubectl("get --raw /readyz"), "^kubectl failed")
	w.allow("office", "203.0.113.10/32")
	w.await(w.kubectl("create --validate=false -f testdata/cluster.yaml"), "cloud-controller-manager created")
	w.await(w.attribute("w4", "boot"), "^ready$")
	node := w.kubectl(
		"get node w4 -o jsonpath={.spec.taints[*].key}|{.metadata.labels.pool}|{.spec.providerID}|{.spec.podCIDR}")
	w.await(node, `^team \S+/uninitialized\|web\|\|$`)

	w.await(w.serialPort(), "lacks compute.instances.get")
	w.grant(project, "compute.networkAdmin")
	w.await(w.serialPort(), `"system:serviceaccount:kube-system:ccm" cannot`)
	w.await(w.kubectl("create clusterrolebinding ccm --clusterrole=cluster-admin --serviceaccount=kube-system:ccm"),
		"created")
	w.await(node, `^team\|web\|gce://demo-project/us-central1-a/w4\|10.4.4.0/24$`)

	// The API server would dial the node's 10.x address.
	w.await(w.kubectl("get -v=8 --raw /api/v1/nodes/w4:10256/proxy/healthz"),
		"proxy error from @slipway-sandbox.* 503|the sandbox runs no pods")

	w.call("DELETE", zone+"instances/w4", "")
	w.await(w.kubectl("get nodes -o name"), "^node/m1\n$")
}

func TestEachNodeHasARouteWhileItExists(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allowHealthChecks()
	w.allow("office", "203.0.113.10/32")
	w.grant(project, "compute.networkAdmin")
	m := w.controlPlane("m1")
	m.env("POD_ROUTING", "routes")
	m["kubeadm-config"] += "networking: {podSubnet: 10.8.0.0/16}\n"
	w.found("m1", m)
	w.await(w.kubectl("create --validate=false -f testdata/cluster.yaml"), "cloud-controller-manager created")
	w.await(w.kubectl("create clusterrolebinding ccm --clusterrole=cluster-admin --serviceaccount=kube-system:ccm"),
		"created")
	const add = `{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":%q}`
	patch := fmt.Sprintf("["+add+","+add+"]", "--controllers=*,-node-ipam-controller", "--configure-cloud-routes=true")
	w.await(w.kubectl("patch -n kube-system daemonset cloud-controller-manager --type=json -p "+patch), "patched")
	routes := func() string {
		var lines []string
		for _, route := range w.Cloud.Routes() {
			if route.Description == "k8s-node-route" {
				lines = append(lines, fmt.Sprint(route.Destination, " via ", route.NextHopIP))
			}
		}
		slices.Sort(lines)
		return strings.Join(lines, ", ")
	}
	const first = "^10.8.0.0/24 via 10.0.0.11"
	w.await(routes, first+"$")

	w.create("w4", w.worker())
	w.await(routes, first+", 10.8.1.0/24 via 10.0.0.14$")
	w.call("DELETE", zone+"instances/w4", "")
	w.await(routes, first+"$")
}

func TestDataLastsWhileAMajorityOfDisksDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allowHealthChecks()
	w.allow("office", "203.0.113.10/32")
	w.found("m1", w.controlPlane("m1"))
	w.await(w.kubectl("create secret generic kept -n kube-system"), "created")
	kept := w.kubectl("get secret kept -n kube-system -o name")
	w.create("m2", w.controlPlane("m2"))
	w.create("m3", w.controlPlane("m3"))
	w.await(w.attribute("m1", "etcd"), "^m1=voter m2=voter m3=voter$")
	w.await(w.attribute("m2", "boot"), "^ready$")

	w.call("DELETE", zone+"instances/m1", "")
	w.await(kept, "^secret/kept")
	w.call("DELETE", zone+"instances/m3", "")
	w.await(w.attribute("m2", "boot"), "^starting .*no majority")
	w.ask("m2", "keep-members m2", "error .*no majority")

	w.create("m1", w.controlPlane("m1"))
	w.await(w.attribute("m1", "etcd"), "m3=voter")
	w.ask("m1", "keep-members m1", "ok")
	w.await(w.attribute("m1", "etcd"), "^m1=voter$")
	w.await(w.attribute("m2", "boot"), "^failed .*removed")
	w.await(kept, "^secret/kept")
}

func TestAFailedBootNamesItsCause(t *testing.T) {
	t.Parallel()
	replace := func(old, with string) func(*world, metadata) {
		return func(_ *world, m metadata) { m["kubeadm-config"] = strings.Replace(m["kubeadm-config"], old, with, 1) }
	}
	for name, c := range map[string]struct {
		spoil func(*world, metadata)
		cause string
	}{
		"missing grant": {
			func(w *world, m metadata) { w.keyPair(m, "ca", w.ca, false) },
			`KEYPAIR_CA: reading projects/\S+/versions/1: .*secretmanager.versions.access`,
		},
		"foreign CA": {
			func(w *world, m metadata) { w.keyPair(m, "scheduler", certs.NewCA("other").Issue("x", ""), true) },
			"/etc/kubernetes/pki/scheduler.crt: x509: certificate signed by unknown authority",
		},
		"broken kube-env": {
			func(_ *world, m metadata) { m["kube-env"] += "A=b\n" }, `kube-env is not NAME: 'value' at "A=b`,
		},
		"unknown field": {replace("controllerManager:", "controlerManager:"), "kubeadm: .*controlerManager"},
		"file not in a pod": {
			replace(schedulerVolume, ""), "kube-scheduler .*/not-mounted-in-kube-scheduler/etc/kubernetes/pki/",
		},
		"unknown flag": {
			replace("encryption-provider-config", "no-such-flag"), "kube-apiserver: .*unknown flag: --no-such-flag",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			m := w.controlPlane("m1")
			c.spoil(w, m)
			m["slipway-request"] = "1 found"
			w.create("m1", m)
			w.await(w.attribute("m1", "boot"), "^failed "+c.cause)
			w.await(w.serialPort(), "failed "+c.cause)
		})
	}
}
