package addons

func init() {
	register(Definition{
		Name: "dashboard", Doc: "Headlamp, a web interface that acts with its user's own token", Portable: true,
		imagePrefix: "ghcr.io/headlamp-k8s/headlamp:",
	})
}
