apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: elasticsearch
spec:
  serviceName: elasticsearch
  selector:
    matchLabels: {app: elasticsearch}
  template:
    metadata:
      labels: {app: elasticsearch}
    spec:
      securityContext: {fsGroup: 1000}
      containers:
        - name: elasticsearch
          image: elasticsearch:{{ .Chart.AppVersion }}
          env:
            - {name: discovery.type, value: single-node}
            - {name: node.store.allow_mmap, value: "false"} # which would need a setting of the kernel
            - {name: xpack.security.enabled, value: "true"}
            - {name: xpack.security.http.ssl.enabled, value: "false"}
            - {name: ELASTIC_PASSWORD, valueFrom: {secretKeyRef: {name: elasticsearch, key: password}}}
          resources:
            limits: {memory: {{ .Values.memory }}}
          readinessProbe: {tcpSocket: {port: 9200}}
          volumeMounts: [{name: data, mountPath: /usr/share/elasticsearch/data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ .Values.diskSize }}}
---
apiVersion: v1
kind: Service
metadata:
  name: elasticsearch
spec:
  selector: {app: elasticsearch}
  ports: [{port: 9200}]
