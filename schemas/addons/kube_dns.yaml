apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-dns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:kube-dns"}
rules:
  - {apiGroups: [""], resources: [endpoints, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:kube-dns"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:kube-dns"}
subjects:
  - {kind: ServiceAccount, name: kube-dns, namespace: kube-system}
---
# A patch may add stubDomains and upstreamNameservers, which the pods take up as they run.
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-dns, namespace: kube-system}
---
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
  labels: {k8s-app: kube-dns, kubernetes.io/cluster-service: "true", kubernetes.io/name: KubeDNS}
spec:
  clusterIP: ${DNS address}
  selector: {k8s-app: kube-dns}
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
    - {name: metrics, port: 9153, targetPort: 10055, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: kube-dns, namespace: kube-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {k8s-app: kube-dns}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-dns
  namespace: kube-system
  labels: {k8s-app: kube-dns}
spec:
  selector:
    matchLabels: {k8s-app: kube-dns}
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1}
  template:
    metadata:
      labels: {k8s-app: kube-dns}
    spec:
      serviceAccountName: kube-dns
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
      nodeSelector: {kubernetes.io/os: linux}
      # A cluster with no pool has only control-plane nodes.
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {k8s-app: kube-dns}
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kubedns
          image: registry.k8s.io/dns/k8s-dns-kube-dns:1.26.4
          args: [--domain=cluster.local., --dns-port=10053, --config-dir=/etc/kube-dns]
          env:
            - {name: PROMETHEUS_PORT, value: "10055"}
          resources:
            requests: {cpu: 100m, memory: 70Mi}
            limits: {memory: 170Mi}
          livenessProbe:
            httpGet: {port: 10054, path: /healthcheck/kubedns}
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          readinessProbe:
            httpGet: {port: 8081, path: /readiness}
            periodSeconds: 5
          securityContext:
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-dns, readOnly: true}
        - name: dnsmasq
          image: registry.k8s.io/dns/k8s-dns-dnsmasq-nanny:1.26.4
          args:
            - -logtostderr
            - -configDir=/etc/kube-dns
            - -restartDnsmasq=true
            - --
            - -k
            - --cache-size=1000
            - --no-negcache
            - --log-facility=-
            - --server=/cluster.local/127.0.0.1#10053
            - --server=/in-addr.arpa/127.0.0.1#10053
            - --server=/ip6.arpa/127.0.0.1#10053
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
          resources:
            requests: {cpu: 150m, memory: 20Mi}
          livenessProbe:
            httpGet: {port: 10054, path: /healthcheck/dnsmasq}
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          securityContext:
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE, SETGID]}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-dns, readOnly: true}
        - name: sidecar
          image: registry.k8s.io/dns/k8s-dns-sidecar:1.26.4
          args:
            - --logtostderr
            - --probe=kubedns,127.0.0.1:10053,kubernetes.default.svc.cluster.local,5,SRV
            - --probe=dnsmasq,127.0.0.1:53,kubernetes.default.svc.cluster.local,5,SRV
          resources:
            requests: {cpu: 10m, memory: 20Mi}
          livenessProbe:
            httpGet: {port: 10054, path: /metrics}
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          securityContext:
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: kube-dns}
