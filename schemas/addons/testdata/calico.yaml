# A small manifest with the names that the addon looks for in Calico's own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: fences.policy.example.com}
spec:
  group: policy.example.com
  scope: Cluster
  names: {kind: Fence, plural: fences}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: calico-node, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: calico-config, namespace: kube-system}
data:
  cni_network_config: '{"plugins": [{"type": "calico", "mtu": 1500}]}'
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: calico-node, namespace: kube-system}
spec:
  selector: {matchLabels: {app: node}}
  template:
    metadata: {labels: {app: node}}
    spec:
      serviceAccountName: calico-node
      hostNetwork: true
      initContainers:
        - {name: install-cni, image: "quay.io/calico/cni:v3.31.7"}
      containers:
        - name: calico-node
          image: quay.io/calico/node:v3.31.7
          env: [{name: NO_DEFAULT_POOLS, value: "false"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: calico-typha, namespace: kube-system}
spec:
  replicas: 1
  selector: {matchLabels: {app: typha}}
  template:
    metadata: {labels: {app: typha}}
    spec:
      serviceAccountName: calico-node
      containers:
        - {name: calico-typha, image: "quay.io/calico/typha:v3.31.7"}
