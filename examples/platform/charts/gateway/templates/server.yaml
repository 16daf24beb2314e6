apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations:
        checksum/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum | quote }}
    spec:
      containers:
        - name: nginx
          image: {{ .Values.image }}
          readinessProbe: {tcpSocket: {port: 8443}}
          volumeMounts:
            - {name: settings, mountPath: /etc/nginx/conf.d}
            - {name: tls, mountPath: /tls}
      volumes:
        - {name: settings, configMap: {name: {{ .Release.Name }}}}
        - {name: tls, secret: {secretName: {{ .Release.Name }}}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations: {networking.gke.io/load-balancer-type: Internal}
spec:
  type: LoadBalancer
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 443, targetPort: 8443}]
