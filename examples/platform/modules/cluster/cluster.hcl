cluster "platform" {
  project            = var.project
  region             = "us-central1"
  zones              = ["us-central1-a", "us-central1-b", "us-central1-c"]
  kubernetes_version = "1.37.2"
}

control_plane {
  api_access = var.api_access
  replicas   = var.replicas
}

node_pool "workers" {
  size = var.workers
}

manifest "shop" {
  kustomize = "${path.module}/../../shop/${var.environment}"
}

chart "gateway" {
  path             = "${path.module}/../../charts/gateway"
  namespace        = "gateway"
  create_namespace = true
  depends_on       = [manifest.shop]

  values = {
    host     = "${var.environment}.shop.example.com"
    upstream = "web.shop.svc.cluster.local"
    status   = { api = control_plane.internal_endpoint }
  }
}

output "endpoint" {
  value = control_plane.endpoint
}
