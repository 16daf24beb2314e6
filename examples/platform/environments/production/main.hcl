module "cluster" {
  source      = "../../modules/cluster"
  environment = "production"
  project     = "acme-production"
  api_access  = ["203.0.113.0/24"]
  replicas    = 3
  workers     = 3
}

output "endpoint" {
  value = module.cluster.endpoint
}
