apiVersion: v1
kind: ServiceAccount
metadata: {name: custom-metrics, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:custom-metrics"}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/stats, pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:custom-metrics"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:custom-metrics"}
subjects:
  - {kind: ServiceAccount, name: custom-metrics, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:custom-metrics:auth-delegator"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: custom-metrics, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "slipway:custom-metrics:authentication-reader", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "extension-apiserver-authentication-reader"}
subjects:
  - {kind: ServiceAccount, name: custom-metrics, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:external-metrics-reader"}
rules:
  - {apiGroups: [external.metrics.k8s.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:external-metrics-reader"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:external-metrics-reader"}
subjects:
  - {kind: ServiceAccount, name: horizontal-pod-autoscaler, namespace: kube-system}
---
apiVersion: v1
kind: Service
metadata:
  name: custom-metrics
  namespace: kube-system
  labels: {k8s-app: custom-metrics}
spec:
  selector: {k8s-app: custom-metrics}
  ports:
    - {name: https, port: 443, targetPort: https, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: custom-metrics
  namespace: kube-system
  labels: {k8s-app: custom-metrics}
spec:
  selector:
    matchLabels: {k8s-app: custom-metrics}
  replicas: 1
  # Two pods on one machine would want the same ports.
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {k8s-app: custom-metrics}
    spec:
      serviceAccountName: custom-metrics
      # Only the host's network reaches the machine's Google account, and only a control plane's has the grants.
      hostNetwork: true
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
        - name: adapter
          image: gcr.io/gke-release/custom-metrics-stackdriver-adapter:v0.16.9-gke.0
          command: [/adapter]
          args:
            - --use-new-resource-model=true
            - --fallback-for-container-metrics=true
            - --cert-dir=/tmp
            - --secure-port=10443
          ports:
            - {name: https, containerPort: 10443, protocol: TCP}
          resources:
            requests: {cpu: 100m, memory: 200Mi}
            limits: {memory: 200Mi}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
# The adapter makes its own certificate each time that it starts, so these cannot check it.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.custom.metrics.k8s.io}
spec:
  group: custom.metrics.k8s.io
  version: v1beta1
  service: {name: custom-metrics, namespace: kube-system}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta2.custom.metrics.k8s.io}
spec:
  group: custom.metrics.k8s.io
  version: v1beta2
  service: {name: custom-metrics, namespace: kube-system}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 200
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  service: {name: custom-metrics, namespace: kube-system}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
