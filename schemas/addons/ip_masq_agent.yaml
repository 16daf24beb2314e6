apiVersion: v1
kind: ServiceAccount
metadata: {name: ip-masq-agent, namespace: kube-system}
---
# The agent reads this again as it runs.
apiVersion: v1
kind: ConfigMap
metadata: {name: ip-masq-agent, namespace: kube-system}
data:
  config: |
    nonMasqueradeCIDRs: [${ranges}]
    cidrLimit: ${limit}
    masqLinkLocal: false
    resyncInterval: ${interval}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ip-masq-agent
  namespace: kube-system
  labels: {k8s-app: ip-masq-agent}
spec:
  selector:
    matchLabels: {k8s-app: ip-masq-agent}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {k8s-app: ip-masq-agent}
    spec:
      serviceAccountName: ip-masq-agent
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {operator: Exists}
      hostNetwork: true
      containers:
        - name: ip-masq-agent
          image: registry.k8s.io/networking/ip-masq-agent:v2.12.0
          args: [--masq-chain=IP-MASQ]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW]}
          volumeMounts:
            - {name: config, mountPath: /etc/config, readOnly: true}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - name: config
          configMap:
            name: ip-masq-agent
            items:
              - {key: config, path: ip-masq-agent}
        - name: xtables-lock
          hostPath: {path: /run/xtables.lock, type: FileOrCreate}
