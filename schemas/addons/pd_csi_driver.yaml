apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: pd.csi.storage.gke.io}
spec: {attachRequired: true, podInfoOnMount: false}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard-rwo
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: pd.csi.storage.gke.io
parameters:
  type: ${disk type}
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: pd-csi-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:pd-csi-controller"}
rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [update, patch]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattributesclasses], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots, volumesnapshotcontents], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:pd-csi-controller"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:pd-csi-controller"}
subjects:
  - {kind: ServiceAccount, name: pd-csi-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "slipway:pd-csi-controller", namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "slipway:pd-csi-controller", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slipway:pd-csi-controller"}
subjects:
  - {kind: ServiceAccount, name: pd-csi-controller, namespace: kube-system}
---
# Without these it would ask the metadata server, which pods cannot reach.
apiVersion: v1
kind: ConfigMap
metadata: {name: pd-csi-controller, namespace: kube-system}
data:
  gce.conf: |
    [global]
    project-id = ${project}
    zone = ${zone}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pd-csi-controller
  namespace: kube-system
  labels: {k8s-app: pd-csi-controller}
spec:
  selector:
    matchLabels: {k8s-app: pd-csi-controller}
  replicas: 1
  # On the host's network, two pods would want the same ports.
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {k8s-app: pd-csi-controller}
    spec:
      serviceAccountName: pd-csi-controller
      priorityClassName: system-cluster-critical
      # The cluster's DNS runs on workers, and there may be none.
      dnsPolicy: Default
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: registry.k8s.io/cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver:v1.27.1
          args:
            - --endpoint=unix:/csi/csi.sock
            - --run-node-service=false
            - --cloud-config=${google}/gce.conf
            - --extra-labels=${labels}
          resources:
            requests: {cpu: 10m, memory: 48Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: "${volume}", mountPath: "${google}", readOnly: true}
        - name: provisioner
          image: registry.k8s.io/sig-storage/csi-provisioner:${provisioner}
          args:
            - --csi-address=/csi/csi.sock
            - --leader-election
            - --leader-election-namespace=kube-system
            - --http-endpoint=:22011
            - --timeout=250s
            - --default-fstype=ext4
            - --extra-create-metadata
            - --controller-publish-readonly=true
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          livenessProbe:
            httpGet: {port: 22011, path: /healthz/leader-election}
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /csi}
        - name: attacher
          image: registry.k8s.io/sig-storage/csi-attacher:v4.8.1
          args:
            - --csi-address=/csi/csi.sock
            - --leader-election
            - --leader-election-namespace=kube-system
            - --http-endpoint=:22012
            - --timeout=250s
            - --default-fstype=ext4
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          livenessProbe:
            httpGet: {port: 22012, path: /healthz/leader-election}
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /csi}
        - name: resizer
          image: registry.k8s.io/sig-storage/csi-resizer:${resizer}
          args:
            - --csi-address=/csi/csi.sock
            - --leader-election
            - --leader-election-namespace=kube-system
            - --http-endpoint=:22013
            - --handle-volume-inuse-error=false
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          livenessProbe:
            httpGet: {port: 22013, path: /healthz/leader-election}
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /csi}
      volumes:
        - name: ${volume}
          projected:
            sources: [{configMap: {name: pd-csi-controller}}]
        - {name: socket, emptyDir: {}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: pd-csi-node, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:pd-csi-node"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:pd-csi-node"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:pd-csi-node"}
subjects:
  - {kind: ServiceAccount, name: pd-csi-node, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pd-csi-node
  namespace: kube-system
  labels: {k8s-app: pd-csi-node}
spec:
  selector:
    matchLabels: {k8s-app: pd-csi-node}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {k8s-app: pd-csi-node}
    spec:
      serviceAccountName: pd-csi-node
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {operator: Exists}
      # It asks the metadata server which machine it is on.
      hostNetwork: true
      containers:
        - name: node
          image: registry.k8s.io/cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver:v1.27.1
          args:
            - --endpoint=unix:/csi/csi.sock
            - --run-controller-service=false
            - --node-name=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: pods, mountPath: /var/lib/kubelet/pods, mountPropagation: Bidirectional}
            - {name: staging, mountPath: /var/lib/kubelet/plugins/kubernetes.io/csi, mountPropagation: Bidirectional}
            - {name: dev, mountPath: /dev}
            - {name: sys, mountPath: /sys}
            - {name: udev-etc, mountPath: /etc/udev}
            - {name: udev-lib, mountPath: /lib/udev}
            - {name: udev-run, mountPath: /run/udev}
            - {name: modules, mountPath: /lib/modules, readOnly: true}
        - name: registrar
          image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.13.0
          args:
            - --csi-address=/csi/csi.sock
            - --kubelet-registration-path=/var/lib/kubelet/plugins/pd.csi.storage.gke.io/csi.sock
          resources:
            requests: {cpu: 5m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: registration, mountPath: /registration}
      volumes:
        - name: socket
          hostPath: {path: /var/lib/kubelet/plugins/pd.csi.storage.gke.io, type: DirectoryOrCreate}
        - name: registration
          hostPath: {path: /var/lib/kubelet/plugins_registry, type: DirectoryOrCreate}
        - name: pods
          hostPath: {path: /var/lib/kubelet/pods, type: DirectoryOrCreate}
        - name: staging
          hostPath: {path: /var/lib/kubelet/plugins/kubernetes.io/csi, type: DirectoryOrCreate}
        - name: dev
          hostPath: {path: /dev}
        - name: sys
          hostPath: {path: /sys}
        - name: udev-etc
          hostPath: {path: /etc/udev}
        - name: udev-lib
          hostPath: {path: /lib/udev}
        - name: udev-run
          hostPath: {path: /run/udev}
        - name: modules
          hostPath: {path: /lib/modules}
