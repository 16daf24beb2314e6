module "cluster" {
  source      = "../../modules/cluster"
  environment = "staging"
  project     = "acme-staging"
  api_access  = ["203.0.113.0/24"]
}

output "endpoint" {
  value = module.cluster.endpoint
}
