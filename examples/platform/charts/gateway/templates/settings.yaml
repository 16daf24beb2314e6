{{- $cert := genSelfSignedCert (required "host is missing" .Values.host) nil (list .Values.host) 3650 }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $cert.Cert }}
  tls.key: {{ b64enc $cert.Key }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  status.json: {{ toJson .Values.status | quote }}
  default.conf: |
    server {
      listen 8443 ssl;
      ssl_certificate     /tls/tls.crt;
      ssl_certificate_key /tls/tls.key;
      location = /status { alias /etc/nginx/conf.d/status.json; }
      location / { proxy_pass http://{{ required "upstream is missing" .Values.upstream }}; }
    }
