variable "password" {
  sensitive = true
}

cluster "theirs" {
  kubeconfig = "admin.conf"
}

manifest "settings" {
  object = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "settings", namespace = "default" }
    data       = { colour = "blue", motd = "one\ntwo\n", url = "db://shop:${var.password}@db" }
  }
}

manifest "db" {
  object = {
    apiVersion = "v1"
    kind       = "Secret"
    metadata   = { name = "db", namespace = "default" }
    stringData = { user = "shop", password = var.password }
  }
}

manifest "web" {
  namespace = "default"
  yaml      = <<-YAML
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          automountServiceAccountToken: false
          containers:
          - name: main
            image: app:1
            ports: [{containerPort: 8080}]
            resources: {requests: {cpu: 0.5, memory: 64Mi}}
            env:
            - {name: MODE, value: fast}
            - {name: PASSWORD, value: "${var.password}"}
  YAML
}
