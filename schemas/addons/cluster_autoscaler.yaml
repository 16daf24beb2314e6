apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:cluster-autoscaler"}
rules:
  - {apiGroups: [""], resources: [namespaces, pods, services, replicationcontrollers, persistentvolumes, persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims, deviceclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:cluster-autoscaler"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:cluster-autoscaler"}
subjects:
  - {kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "slipway:cluster-autoscaler", namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "slipway:cluster-autoscaler", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slipway:cluster-autoscaler"}
subjects:
  - {kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}
---
# Without these it would ask the metadata server, which pods cannot reach.
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler, namespace: kube-system}
data:
  gce.conf: |
    [global]
    project-id = ${project}
    local-zone = ${zone}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
  namespace: kube-system
  labels: {k8s-app: cluster-autoscaler}
spec:
  selector:
    matchLabels: {k8s-app: cluster-autoscaler}
  replicas: 1
  # On the host's network, two pods would want the same ports.
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {k8s-app: cluster-autoscaler}
    spec:
      serviceAccountName: cluster-autoscaler
      priorityClassName: system-cluster-critical
      # The cluster's DNS runs on workers, and there may be none.
      dnsPolicy: Default
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cluster-autoscaler
          image: registry.k8s.io/autoscaling/cluster-autoscaler:${tag}
          command: [/cluster-autoscaler]
          args:
            - --cloud-provider=gce
            - --cloud-config=${google}/gce.conf
            - --address=:8085
            - --expander=${expander}
            - --balance-similar-node-groups=true
            - --scale-down-enabled=${scale down}
            - --scale-down-unneeded-time=${scale down after}
          resources:
            requests: {cpu: 10m, memory: 300Mi}
          livenessProbe:
            httpGet: {port: 8085, path: /health-check}
            initialDelaySeconds: 600
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: "${volume}", mountPath: "${google}", readOnly: true}
      volumes:
        - name: ${volume}
          projected:
            sources: [{configMap: {name: cluster-autoscaler}}]
