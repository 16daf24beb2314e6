apiVersion: v1
kind: ServiceAccount
metadata: {name: fluent-bit, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:fluent-bit"}
rules:
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:fluent-bit"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:fluent-bit"}
subjects:
  - {kind: ServiceAccount, name: fluent-bit, namespace: kube-system}
---
# Fluent Bit itself fills in the names that are in capitals, from its environment.
apiVersion: v1
kind: ConfigMap
metadata: {name: fluent-bit, namespace: kube-system}
data:
  fluent-bit.conf: |
    [SERVICE]
        Flush 5
        Grace 50
        HTTP_Server On
        HTTP_Listen ${listen}
        HTTP_Port 2020
        Health_Check On
    [INPUT]
        Name tail
        Tag kube.*
        Path /var/log/containers/*.log
        multiline.parser cri
        DB /var/lib/fluent-bit/containers.db
        Read_from_Head On
        Mem_Buf_Limit 32MB
        Buffer_Max_Size 1MB
        Skip_Long_Lines On
    [INPUT]
        Name systemd
        Tag node.*
        Path /var/log/journal
        Systemd_Filter _SYSTEMD_UNIT=kubelet.service
        Systemd_Filter _SYSTEMD_UNIT=containerd.service
        Strip_Underscores On
        DB /var/lib/fluent-bit/journal.db
        Mem_Buf_Limit 8MB
    [FILTER]
        Name kubernetes
        Match kube.*
        Kube_URL https://${KUBERNETES_SERVICE_HOST}:${KUBERNETES_SERVICE_PORT}
        Buffer_Size 256KB
        Annotations Off
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fluent-bit
  namespace: kube-system
  labels: {k8s-app: fluent-bit}
spec:
  selector:
    matchLabels: {k8s-app: fluent-bit}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {k8s-app: fluent-bit}
    spec:
      serviceAccountName: fluent-bit
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {operator: Exists}
      terminationGracePeriodSeconds: 60
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fluent-bit
          image: cr.fluentbit.io/fluent/fluent-bit:5.1.1
          command: [/fluent-bit/bin/fluent-bit]
          args: [--config=/etc/fluent-bit/fluent-bit.conf]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            requests: {cpu: 100m, memory: 200Mi}
          livenessProbe:
            httpGet: {port: 2020, path: /}
          readinessProbe:
            # Not /api/v2/health, which fails with the log store: rollouts wait for this pod.
            httpGet: {port: 2020, path: /}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/fluent-bit, readOnly: true}
            - {name: logs, mountPath: /var/log, readOnly: true}
            - {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
            - {name: positions, mountPath: /var/lib/fluent-bit}
      volumes:
        - name: config
          configMap: {name: fluent-bit}
        - name: logs
          hostPath: {path: /var/log}
        - name: machine-id
          hostPath: {path: /etc/machine-id, type: File}
        # How far it has read outlives the pod, so that an update sends nothing twice.
        - name: positions
          hostPath: {path: /var/lib/fluent-bit, type: DirectoryOrCreate}
