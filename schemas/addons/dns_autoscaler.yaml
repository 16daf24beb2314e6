apiVersion: v1
kind: ServiceAccount
metadata: {name: dns-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:dns-autoscaler"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:dns-autoscaler"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:dns-autoscaler"}
subjects:
  - {kind: ServiceAccount, name: dns-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "slipway:dns-autoscaler", namespace: kube-system}
rules:
  - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale], resourceNames: ["${target}"], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [dns-autoscaler], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "slipway:dns-autoscaler", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slipway:dns-autoscaler"}
subjects:
  - {kind: ServiceAccount, name: dns-autoscaler, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dns-autoscaler, namespace: kube-system}
data:
  linear: ${rule}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dns-autoscaler
  namespace: kube-system
  labels: {k8s-app: dns-autoscaler}
spec:
  selector:
    matchLabels: {k8s-app: dns-autoscaler}
  replicas: 1
  template:
    metadata:
      labels: {k8s-app: dns-autoscaler}
    spec:
      serviceAccountName: dns-autoscaler
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      # A cluster with no pool has only control-plane nodes.
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: autoscaler
          image: registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.9.0
          command: [/cluster-proportional-autoscaler]
          args:
            - --namespace=kube-system
            - --configmap=dns-autoscaler
            - --target=deployment/${target}
          resources:
            requests: {cpu: 20m, memory: 10Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
