package tools

// standInImage is an addon's image in which the stand-in plays the program.
type standInImage struct{ repository, program string }

// addonImages returns the tags of the images that some addons use on a Kubernetes minor.
func addonImages(minor string) map[standInImage]string {
	const storage = "registry.k8s.io/sig-storage/"
	provisioner, resizer := "v6.0.0", "v2.0.0"
	if minor == "33" {
		provisioner, resizer = "v5.2.0", "v1.13.2"
	}
	images := map[standInImage]string{
		{"registry.k8s.io/cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver", "/gce-pd-csi-driver"}: "v1.26.0",

		{storage + "csi-provisioner", "/csi-provisioner"}:                     provisioner,
		{storage + "csi-attacher", "/csi-attacher"}:                           "v4.8.1",
		{storage + "csi-resizer", "/csi-resizer"}:                             resizer,
		{storage + "csi-node-driver-registrar", "/csi-node-driver-registrar"}: "v2.13.0",

		{"registry.k8s.io/node-problem-detector/node-problem-detector", "/node-problem-detector"}: "v1.34.0",
		{"cr.fluentbit.io/fluent/fluent-bit", "/fluent-bit/bin/fluent-bit"}:                       "5.1.1",
		{"nvcr.io/nvidia/k8s-device-plugin", "/nvidia-device-plugin"}:                             "v0.20.0",
	}
	if tag, ok := map[string]string{"33": "v1.33.5", "34": "v1.34.4", "35": "v1.35.1"}[minor]; ok {
		images[standInImage{"registry.k8s.io/autoscaling/cluster-autoscaler", "/cluster-autoscaler"}] = tag
	}
	return images
}
