apiVersion: v1
kind: ServiceAccount
metadata: {name: metadata-proxy, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: metadata-proxy
  namespace: kube-system
  labels: {k8s-app: metadata-proxy}
spec:
  selector:
    matchLabels: {k8s-app: metadata-proxy}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {k8s-app: metadata-proxy}
    spec:
      serviceAccountName: metadata-proxy
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux, cloud.google.com/metadata-proxy-ready: "true"}
      tolerations:
        - {operator: Exists}
      hostNetwork: true
      dnsPolicy: Default
      containers:
        - name: metadata-proxy
          image: registry.k8s.io/metadata-proxy:v0.1.12
          # On any wider address it would serve this machine's metadata to its neighbours.
          args: ["--addr=169.254.169.252:988"]
          resources:
            requests: {cpu: 30m, memory: 25Mi}
            limits: {cpu: 30m, memory: 25Mi}
          securityContext: {privileged: true}
