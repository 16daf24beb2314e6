# Logs go to an Elasticsearch in the cluster, as with kube-up's ENABLE_CLUSTER_LOGGING. To read them:
#
#   kubectl -n logs port-forward service/kibana 5601
#   kubectl -n logs get secret elasticsearch -o jsonpath='{.data.password}' | base64 -d    # for the user elastic
#
# The chart runs one node, without TLS, and deletes no old index. For more, use Elastic's own operator.

cluster "demo" {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a"]
  kubernetes_version = "1.37.2"
}

control_plane {
  api_access = ["203.0.113.0/24"]
}

node_pool "workers" {
  size = 2
}

chart "logs" {
  path             = "./chart"
  namespace        = "logs"
  create_namespace = true
  timeout          = "10m"
  values           = { diskSize = "100Gi" }
}

addon "logging" {
  destination          = "elasticsearch"
  elasticsearch_url    = "http://elasticsearch.${chart.logs.namespace}.svc:9200"
  elasticsearch_secret = "elasticsearch"
}
