package spec

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// ControlPlane is the machines that run etcd and the API.
type ControlPlane struct {
	Block
	Machine
	Replicas       int
	APIAccess      []string // late
	Readers        []string // IAM members
	EtcdDiskType   string
	EtcdDiskSizeGB int64
	KubeEnv        map[string]string // late values
	Downloads      Downloads
	// ImageRepository stands in for registry.k8s.io, if it is not empty.
	ImageRepository string
	// GCEAPIEndpoint ends in a slash, as in https://HOST/compute/v1/. Empty means Google's own.
	GCEAPIEndpoint   string
	GCEAlphaFeatures []string
}

// Downloads says where the cluster's machines get the programs that their image lacks.
type Downloads struct {
	// Mirror is a base URL, without a final slash. Empty means the official releases.
	Mirror string
	// Checksums are SHA-256 digests in hex, by program: kubeadm, kubelet, kubectl, containerd, runc, cni-plugins.
	Checksums map[string]string
}

func controlPlaneSchema() *schema {
	program := func(name string) (string, *problem) {
		if programs := []string{"kubeadm", "kubelet", "kubectl", "containerd", "runc", "cni-plugins"}; !slices.Contains(programs, name) {
			return notA(name, "a program that machines download", suggest(name, programs))
		}
		return name, nil
	}
	replicas := func(text string) (string, *problem) {
		if text != "1" && text != "3" && text != "5" {
			return "", problemf("use 1, 3 or 5, since etcd needs a majority", "%s is not allowed", text)
		}
		return text, nil
	}
	return &schema{
		name: "control_plane", single: true, dependsOn: true, build: (*loader).buildControlPlane,
		derived: []string{"tag"}, late: []string{"endpoint", "internal_endpoint", "ca_cert_pem"},
		doc: "the machines that run etcd and the Kubernetes API",
		attributes: machineAttributes("e2-standard-2", 50, []attribute{
			{name: "api_access", typ: textList, required: true, late: true, rule: ipv4Range, doc: "the IPv4 ranges outside the VPC that may reach the API; [] for none"},
			{name: "readers", typ: textList, rule: readerMember, doc: "the IAM members that may run plan and drift without the CA's key"},
			{name: "replicas", typ: cty.Number, def: cty.NumberIntVal(1), rule: replicas, doc: "1, 3 or 5 machines"},
			{name: "etcd_disk_type", typ: cty.String, def: cty.StringVal("pd-ssd"), rule: diskType, doc: "the etcd disk's type"},
			{name: "etcd_disk_size", typ: cty.Number, def: cty.NumberIntVal(20), rule: between(10, maxDiskGB), doc: "the etcd disk's size in GB"},
			{name: "image_repository", typ: cty.String, rule: imageRepository, doc: "a mirror of registry.k8s.io"},
			{name: "gce_api_endpoint", typ: cty.String, rule: computeEndpoint, doc: "another Compute API for the cluster's own programs"},
			{name: "gce_alpha_features", typ: textList, rule: gateName, doc: "alpha features of the cloud controller manager"},
			kubeEnv,
		}...),
		blocks: []*schema{{name: "downloads", single: true, doc: "where machines get their programs", attributes: []attribute{
			{name: "mirror", typ: cty.String, rule: webURL, doc: "a base URL to use in the place of the official releases"},
			{name: "checksums", typ: textMap, keys: program, rule: digest, doc: "SHA-256 digests, by program"},
		}}},
	}
}

func (l *loader) buildControlPlane(b *body) {
	plane := &ControlPlane{
		Block: b.Block, Machine: b.machine(l.generated("control-plane")), Replicas: int(b.number("replicas")),
		APIAccess: b.list("api_access"), EtcdDiskType: b.text("etcd_disk_type"), EtcdDiskSizeGB: b.number("etcd_disk_size"),
		KubeEnv: b.table("kube_env"), Readers: b.list("readers"),
	}
	for _, downloads := range b.nested["downloads"] {
		plane.Downloads = Downloads{strings.TrimRight(downloads.text("mirror"), "/"), downloads.table("checksums")}
	}
	l.checkMetadata(b, "kube_env", nil)
	l.spec.ControlPlane = plane
}

var (
	gateName        = matching(`[A-Z][A-Za-z0-9]*`, "the name of a feature", "write it in letters and digits, starting with a capital")
	imageRepository = matching(dnsName+`(:\d+)?(/[a-z0-9]+([-._]+[a-z0-9]+)*)*`, "an image repository",
		"write it like us-docker.pkg.dev/PROJECT/REPOSITORY, with no scheme, tag or final slash")
	computeURL = matching(`https?://[-A-Za-z0-9.:]+(/[-\w.]+)*/compute/\w+/?`, "the base URL of a Compute API",
		"write it like https://www.googleapis.com/compute/v1/")
)

func computeEndpoint(text string) (string, *problem) {
	text, p := computeURL(text)
	return strings.TrimSuffix(text, "/") + "/", p
}
