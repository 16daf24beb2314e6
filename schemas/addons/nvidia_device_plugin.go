package addons

func init() {
	register(Definition{
		Name: "nvidia_device_plugin", Doc: "offers a node's GPUs as nvidia.com/gpu",
		Wanted:      func(c Cluster) bool { return c.HasGPUs },
		imagePrefix: "nvcr.io/nvidia/k8s-device-plugin:",
	})
}
