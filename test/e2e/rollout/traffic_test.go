//go:build e2e && full

package rollout

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func attachment(volume, node string) string {
	return fmt.Sprintf(`---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: %[1]s, finalizers: [example.test/attacher]}
spec: {attacher: example.test, nodeName: %[2]s, source: {persistentVolumeName: %[1]s}}
`, volume, node)
}

const daemonWithVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: daemons}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], nfs: {server: nfs.example.test, path: /}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: daemons}
spec: {volumeName: daemons, storageClassName: "", accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon}
spec:
  selector: {matchLabels: {app: daemon}}
  template:
    metadata: {labels: {app: daemon}}
    spec:
      containers: [{name: main, image: app}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: daemons}}]
`

func TestAMachineLeavesItsBalancersAndVolumesFirst(t *testing.T) {
	p := start(t, pool("one", "size = 1"))

	p.Step("a balancer has time to let it go", func(t *testing.T, p *harness.Project) {
		old, _ := workers(p)
		p.Kubectl("create", "service", "loadbalancer", "web", "--tcp=80")
		p.Kubectl("patch", "service/web", "--subresource=status",
			`-p={"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}`)
		p.Spec(cluster, pool("two", "size = 1"))
		gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/deleteInstances$"})
		apply := p.Start("apply", "--auto-approve")
		apply.Await("draining")
		drained := time.Now()
		p.TryKubectl("get", "nodes", "-l=node.kubernetes.io/exclude-from-external-load-balancers").Says(old[0])
		if gate.Await(apply); time.Since(drained) < 25*time.Second {
			t.Errorf("it was deleted after %s", time.Since(drained))
		}
		gate.Release()
		apply.Wait().Exits(0)
		p.Kubectl("delete", "service/web")
	})

	p.Step("an evicted pod's volume is waited for, and a daemon's is not", func(t *testing.T, p *harness.Project) {
		old, _ := workers(p)
		p.Write("volumes.yaml", daemonWithVolume+attachment("daemons", old[0])+attachment("data", old[0]))
		p.Kubectl("create", "-f=volumes.yaml")
		p.Kubectl("rollout", "status", "daemonset/daemon")
		p.Spec(cluster, pool("three", "size = 1"))
		apply := p.Start("apply", "--auto-approve")
		apply.Await("to release the volume data")
		if names, _ := workers(p); !slices.Contains(names, old[0]) {
			t.Errorf("the machines are %q", names)
		}
		p.Kubectl("patch", "volumeattachment/data", "--type=merge", `-p={"metadata": {"finalizers": null}}`)
		p.Kubectl("delete", "volumeattachment/data", "--ignore-not-found")
		apply.Wait().Exits(0).Omits("volume daemons", "frees its volumes")
	})
}

func TestACanaryWithNoRouteStopsTheRollout(t *testing.T) {
	const routed = `network { pod_routing = "routes" }`
	p := start(t, routed, pool("one", "size = 1"))
	old, _ := workers(p)
	mend := p.Inject(cloud.Fault{Path: "/global/routes$", OperationError: "QUOTA_EXCEEDED"})
	p.Spec(cluster, routed, pool("two", "size = 1"))
	p.Fails("apply", "--auto-approve", "--boot-timeout=12s").Says("no route to its pods yet")
	if nodes := p.Kubectl("get", "nodes", old[0]); !strings.Contains(nodes, " Ready ") {
		t.Errorf("the old node is:\n%s", nodes)
	}
	mend()
	p.Converge()
	settled(t, p, 1, "two")
}
