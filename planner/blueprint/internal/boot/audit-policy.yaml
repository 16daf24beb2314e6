# The first rule that matches a request decides.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  # These may hold credentials, so no later rule may see them.
  - level: Metadata
    resources:
      - resources: [secrets, configmaps, serviceaccounts/token]
      - group: authentication.k8s.io
        resources: [tokenreviews]
  # The cluster's own pulse.
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/openapi*", /version]
  - level: None
    resources:
      - resources: [events]
      - group: events.k8s.io
  - level: None
    verbs: [get, update]
    namespaces: [kube-system, kube-node-lease]
    resources:
      - group: coordination.k8s.io
        resources: [leases]
  - level: None
    users:
      - system:apiserver
      - system:kube-controller-manager
      - system:kube-scheduler
      - system:serviceaccount:kube-system:kube-proxy
    verbs: [get, list, watch]
  - level: None
    userGroups: [system:nodes]
    verbs: [get]
    resources:
      - resources: [nodes]
  # Frequent, and their answers are large.
  - level: Request
    resources:
      - resources: [nodes/status, pods/status]
  - level: Request
    verbs: [get, list, watch, deletecollection]
    resources: &builtin
      - group: ""
      - group: admissionregistration.k8s.io
      - group: apiextensions.k8s.io
      - group: apiregistration.k8s.io
      - group: apps
      - group: authentication.k8s.io
      - group: authorization.k8s.io
      - group: autoscaling
      - group: batch
      - group: certificates.k8s.io
      - group: discovery.k8s.io
      - group: flowcontrol.apiserver.k8s.io
      - group: networking.k8s.io
      - group: node.k8s.io
      - group: policy
      - group: rbac.authorization.k8s.io
      - group: resource.k8s.io
      - group: scheduling.k8s.io
      - group: storage.k8s.io
  - level: RequestResponse
    resources: *builtin
  # Nobody knows what a custom resource holds.
  - level: Metadata
