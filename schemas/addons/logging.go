package addons

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

const cloudLogging = "cloud_logging"

func init() {
	register(Definition{
		Name: "logging", Doc: "ships the logs of containers and of each node's services, with Fluent Bit",
		Settings: []Setting{
			{
				Name: "destination", Default: cloudLogging, Choices: []string{cloudLogging, "elasticsearch"},
				Doc: "where logs go",
			},
			{
				Name: "elasticsearch_url", Pattern: `https?://[A-Za-z0-9.-]+(:\d{1,5})?(/[\w.-]+)*/?`,
				Example: "http://elasticsearch.logs.svc:9200", Doc: "the address of an Elasticsearch that you run",
			},
			{
				Name: "elasticsearch_secret", Pattern: `[a-z0-9]([-a-z0-9.]*[a-z0-9])?`,
				Example: "elasticsearch", Doc: "a Secret in `kube-system` with the keys `username` and `password`",
			},
		},
		imagePrefix: "cr.fluentbit.io/fluent/fluent-bit:", complete: logging,
		needs: func(_ Cluster, s Settings) Needs {
			if s["destination"] != cloudLogging {
				return Needs{}
			}
			roles := []string{"roles/logging.logWriter"}
			return Needs{ControlPlaneRoles: roles, WorkerRoles: roles}
		},
	})
}

func logging(m *manifest, c Cluster, s Settings) {
	m.restartOnChange("DaemonSet/fluent-bit", "ConfigMap/fluent-bit")
	if s["destination"] == cloudLogging {
		toCloudLogging(m, c, s)
	} else {
		toElasticsearch(m, s)
	}
}

func addOutput(m *manifest, settings ...string) {
	m.addText("fluent-bit", "fluent-bit.conf",
		"[OUTPUT]\n    "+strings.Join(settings, "\n    ")+"\n    Retry_Limit 10\n")
}

func toCloudLogging(m *manifest, c Cluster, s Settings) {
	for _, name := range []string{"elasticsearch_url", "elasticsearch_secret"} {
		if s[name] != "" {
			m.refuse(name, `set destination = "elasticsearch", or remove it`, "%s has no use with Cloud Logging", name)
		}
	}
	output := func(match, resource, labels string) {
		addOutput(m, "Name stackdriver", "Match "+match, "resource "+resource, "k8s_cluster_name "+c.Name,
			"k8s_cluster_location "+c.Region,
			fmt.Sprintf("resource_labels cluster_name=%s,location=%s,%s", c.Name, c.Region, labels))
	}
	output("kube.*", "k8s_container",
		"namespace_name=$kubernetes['namespace_name'],pod_name=$kubernetes['pod_name'],"+
			"container_name=$kubernetes['container_name']")
	output("node.*", "k8s_node", "node_name=${NODE_NAME}")

	// Only a pod on the host's network can use the machine's service account. It listens on loopback, for the kubelet's
	// probes only.
	m.fill(map[string]string{"listen": "127.0.0.1"})
	pod := podOf(m.object("DaemonSet/fluent-bit"))
	pod["hostNetwork"], pod["dnsPolicy"] = schemas.Bool(true), schemas.String("Default")
	for _, probe := range []string{"livenessProbe", "readinessProbe"} {
		setText(m.container("fluent-bit"), "127.0.0.1", probe, "httpGet", "host")
	}
}

func toElasticsearch(m *manifest, s Settings) {
	address, err := url.Parse(s["elasticsearch_url"])
	if err != nil || address.Host == "" {
		m.refuse("destination", `set elasticsearch_url, as in "http://elasticsearch.logs.svc:9200"`,
			"it does not know where Elasticsearch is")
		return
	}
	port, tls := "80", "Off"
	if address.Scheme == "https" {
		port, tls = "443", "On"
	}
	settings := []string{
		"Name es", "Match *", "Host " + address.Hostname(), "Port " + cmp.Or(address.Port(), port), "tls " + tls,
		"tls.verify_hostname " + tls,
		"Logstash_Format On", "Replace_Dots On", "Suppress_Type_Name On",
	}
	if path := strings.TrimSuffix(address.Path, "/"); path != "" {
		settings = append(settings, "Path "+path)
	}
	if secret := s["elasticsearch_secret"]; secret != "" {
		settings = append(settings, "HTTP_User ${ES_USERNAME}", "HTTP_Passwd ${ES_PASSWORD}")
		for _, key := range []string{"username", "password"} {
			variable := schemas.Map{"name": schemas.String("ES_" + strings.ToUpper(key))}
			setText(variable, secret, "valueFrom", "secretKeyRef", "name")
			setText(variable, key, "valueFrom", "secretKeyRef", "key")
			add(m.container("fluent-bit"), "env", variable)
		}
	}
	addOutput(m, settings...)
	m.fill(map[string]string{"listen": "0.0.0.0"})
}
