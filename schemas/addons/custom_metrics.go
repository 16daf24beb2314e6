package addons

func init() {
	register(Definition{
		Name: "custom_metrics", Doc: "serves Cloud Monitoring's figures to HorizontalPodAutoscalers",
		imagePrefix: "gcr.io/gke-release/custom-metrics-stackdriver-adapter:",
		needs:       always(Needs{ControlPlaneRoles: []string{"roles/monitoring.viewer"}, Ports: []int{10443}}),
	})
}
