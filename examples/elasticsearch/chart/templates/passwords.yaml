{{- $password := randAlphaNum 32 }}
{{- $kibana := randAlphaNum 32 }}
# The logging addon reads its copy in kube-system.
{{- range list .Release.Namespace "kube-system" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: elasticsearch
  namespace: {{ . }}
  # The disk outlives the chart, and knows these passwords.
  annotations: {helm.sh/resource-policy: keep}
stringData:
  username: elastic
  password: {{ quote $password }}
  kibana: {{ quote $kibana }}
{{- end }}
