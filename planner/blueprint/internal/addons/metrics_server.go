package addons

import "fmt"

func metricsServer(m *manifest, c Cluster) {
	// The manifest's requests do for 100 nodes. Each further node costs about 1m and 2Mi, counted here in hundreds,
	// so that resizing a pool seldom restarts the server.
	if hundreds := (c.MaxNodes + 99) / 100; hundreds > 1 {
		requests := at(m.container("Deployment/metrics-server", "metrics-server"), "resources", "requests")
		requests["cpu"], requests["memory"] = fmt.Sprintf("%dm", 100*hundreds), fmt.Sprintf("%dMi", 200*hundreds)
	}
}
