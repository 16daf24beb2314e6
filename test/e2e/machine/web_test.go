//go:build e2e

package machine

import (
	"errors"
	"os"
	"strings"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// web is a Service of two pods on different nodes. Each answers with its name and the address that it was called from.
const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      tolerations: [TOLERATIONS]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
      containers:
        - name: web
          image: IMAGE
          command: [sh, -c]
          args:
            - |
              mkdir -p /tmp/cgi-bin && cd /tmp
              printf '#!/bin/sh\necho\necho "$(hostname) answers $REMOTE_ADDR."\n' >cgi-bin/who && chmod +x cgi-bin/who
              echo "$(hostname) serves"
              trap exit TERM
              httpd -f -p 0.0.0.0:8080 & wait
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, timeoutSeconds: 10}
          # Nodes take a moment to learn that a pod is going.
          lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080, nodePort: 30080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: web}}
`

const (
	// wget is for pods, and curl for machines.
	wget = "timeout 10 wget -qO- "
	curl = "curl -fsS --max-time 10 "
)

type pod struct{ name, address, node string }

func (c cluster) deployWeb(tolerations string) {
	c.t.Helper()
	image := tools.BusyboxImage
	if c.Cloud == nil && os.Getenv(sandbox.EndpointVariable) == "" {
		image = "busybox:1.37"
	}
	c.Write("web.yaml", strings.NewReplacer("TOLERATIONS", tolerations, "IMAGE", image).Replace(web))
	c.Kubectl("apply", "-f", "web.yaml")
}

// webPods waits until there are just two, both ready.
func (c cluster) webPods() (a, b pod) {
	c.t.Helper()
	const format = `-o=jsonpath={range .items[*]}{.metadata.name} {.status.podIP} {.spec.nodeName} ` +
		`{.status.containerStatuses[0].ready} {end}`
	var f []string
	c.sees(func() string {
		saw := c.kubectl("get", "pods", "-l=app=web", format)()
		if f = strings.Fields(saw); len(f) == 8 && f[3] == "true" && f[7] == "true" && f[2] != f[6] {
			return "two ready pods on two nodes"
		}
		return saw
	}, "two ready pods on two nodes")
	return pod{f[0], f[1], f[2]}, pod{f[4], f[5], f[6]}
}

// podsTalk checks both ways, with no address translated, and then the Service.
func (c cluster) podsTalk() {
	c.t.Helper()
	// Each try looks the pods up again, since one whose machine has just come back may still report its old address.
	eventually(c.t, waitTimeout, func() error {
		a, b := c.webPods()
		for from, to := range map[pod]pod{a: b, b: a} {
			if err := errors.Join(
				c.inPod(from.name, wget+to.address+":8080/cgi-bin/who").shows(to.name+" answers "+from.address+"."),
				c.inPod(from.name,
					"for i in $(seq 12); do "+wget+"web.default.svc.cluster.local/cgi-bin/who || exit; done").
					shows(from.name+" answers", to.name+" answers"),
			); err != nil {
				return err
			}
		}
		return nil
	})
}
