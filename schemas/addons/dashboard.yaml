# The account has no rights, since each user signs in with a token of their own.
apiVersion: v1
kind: ServiceAccount
metadata: {name: headlamp, namespace: kube-system}
---
apiVersion: v1
kind: Service
metadata:
  name: headlamp
  namespace: kube-system
  labels: {k8s-app: headlamp}
spec:
  selector: {k8s-app: headlamp}
  ports:
    - {name: http, port: 80, targetPort: http, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: headlamp
  namespace: kube-system
  labels: {k8s-app: headlamp}
spec:
  selector:
    matchLabels: {k8s-app: headlamp}
  replicas: 1
  template:
    metadata:
      labels: {k8s-app: headlamp}
    spec:
      serviceAccountName: headlamp
      nodeSelector: {kubernetes.io/os: linux}
      # A cluster with no pool has only control-plane nodes.
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 100
        runAsGroup: 101
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: headlamp
          image: ghcr.io/headlamp-k8s/headlamp:v0.45.0
          args: [-in-cluster, -plugins-dir=/headlamp/plugins]
          ports:
            - {name: http, containerPort: 4466, protocol: TCP}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          livenessProbe:
            httpGet: {port: http, path: /}
          readinessProbe:
            httpGet: {port: http, path: /}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
