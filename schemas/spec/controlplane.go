package spec

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
)

// ControlPlane is the machines that run etcd and the API.
type ControlPlane struct {
	Block
	Machine
	Replicas            int
	APIAccess           []string // late
	Readers             []string // IAM members
	EtcdDiskType        string
	EtcdDiskSizeGB      int64
	KubeEnv             map[string]string // late values
	Downloads           Downloads
	Backup              *Backup // nil for none
	Generations         Generations
	CertificateValidity time.Duration
	// MachineTypeComputed and EtcdDiskComputed say that the spec leaves these to follow from the pools.
	MachineTypeComputed, EtcdDiskComputed bool
	// DNSName is the name that users reach the API by, if any. ExtraNames are more names and addresses that it serves.
	DNSName    string
	ExtraNames []string
	Programs
	// EtcdImageRepository holds the image "etcd". Empty texts leave the choice to kubeadm.
	EtcdImageRepository, EtcdImageTag string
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
		derived: []string{"tag"}, late: []string{"address", "endpoint", "internal_endpoint", "ca_cert_pem"},
		doc: "the machines that run etcd and the Kubernetes API",
		attributes: slices.Concat(computedMachineAttributes(), []attribute{
			{name: "api_access", typ: textList, required: true, late: true, rule: ipv4Range,
				doc: "the IPv4 ranges outside the cluster's subnetwork that may reach the API; `[]` for none"},
			{name: "readers", typ: textList, rule: readerMember,
				doc: "the IAM members that may use the cluster's read-only credential, and so run `plan` and `drift` without the CA's key"},
			{name: "replicas", typ: cty.Number, def: cty.NumberIntVal(1), rule: replicas, doc: "1, 3 or 5 machines"},
			{name: "etcd_disk_type", typ: cty.String, def: cty.StringVal("pd-ssd"), rule: diskType, doc: "the etcd disk's type"},
			{name: "etcd_disk_size", typ: cty.Number, rule: between(10, maxDiskGB), doc: "the etcd disk's size in GB" + fromPools},
			{name: "api_dns_name", typ: cty.String, rule: hostName,
				doc: "a name of yours for the API's certificate, `endpoint` and `slipway kubeconfig`. Point it at `control_plane.address` yourself. Slipway keeps dialling the address"},
			{name: "api_extra_names", typ: textList, rule: servedName, doc: "more names and addresses for the API's certificate"},
			{name: "etcd_image_repository", typ: cty.String, rule: imageRepository,
				doc: "for etcd's image, `REPOSITORY/etcd:TAG`; by default `image_repository`"},
			{name: "etcd_image_tag", typ: cty.String, rule: imageTag, doc: "the tag of etcd's image; by default kubeadm's"},
			{name: "image_repository", typ: cty.String, rule: imageRepository, doc: "a mirror of registry.k8s.io, for the pause image and the addons too"},
			{name: "gce_api_endpoint", typ: cty.String, rule: computeEndpoint,
				doc: "another Compute API for the addons, such as `https://www.googleapis.com/compute/beta/`"},
			{name: "gce_alpha_features", typ: textList, rule: gateName, doc: "alpha features of the cloud controller manager"},
			{name: "certificate_validity", typ: cty.String, def: cty.StringVal("365d"), rule: duration("d, h, m", "3650d"),
				doc: "how long the members' and the reader's certificates last"},
			kubeEnv,
		}, programAttributes()),
		blocks: []*schema{generationSchema(), auditSchema(), backupSchema(), encryptionSchema(), admissionSchema(), podSecuritySchema(), oidcSchema(), extraFlagsSchema(), {name: "downloads", single: true, doc: "where machines get their programs", attributes: []attribute{
			{name: "mirror", typ: cty.String, rule: webURL, doc: "a base URL to use in the place of the official releases"},
			{name: "checksums", typ: textMap, keys: program, rule: digest,
				doc: "SHA-256 digests, by `kubeadm`, `kubelet`, `kubectl`, `containerd`, `runc` and `cni-plugins`"},
		}}},
	}
}

func (l *loader) buildControlPlane(b *body) {
	plane := &ControlPlane{
		Block: b.Block, Machine: b.machine(l.generated("control-plane")), Replicas: int(b.number("replicas")),
		APIAccess: b.list("api_access"), EtcdDiskType: b.text("etcd_disk_type"), EtcdDiskSizeGB: b.number("etcd_disk_size"),
		KubeEnv: b.table("kube_env"), Readers: b.list("readers"), Programs: l.programs(b), Backup: l.backup(b),
		DNSName: b.text("api_dns_name"), ExtraNames: distinct(b.list("api_extra_names")), ImageRepository: b.text("image_repository"),
		EtcdImageRepository: b.text("etcd_image_repository"), EtcdImageTag: b.text("etcd_image_tag"),
		GCEAPIEndpoint: b.text("gce_api_endpoint"), GCEAlphaFeatures: distinct(b.list("gce_alpha_features")),
	}
	for _, downloads := range b.nested["downloads"] {
		plane.Downloads = Downloads{strings.TrimRight(downloads.text("mirror"), "/"), downloads.table("checksums")}
	}
	if repository, doubled := strings.CutSuffix(plane.EtcdImageRepository, "/etcd"); doubled {
		l.warnf(b.at("etcd_image_repository"), "the image will be %s/etcd/etcd", repository).fix("write %q, unless that is meant", repository)
	}
	l.checkMetadata(b, "kube_env", nil)
	plane.Generations, plane.CertificateValidity = generations(b), parseDuration(b.text("certificate_validity"))
	l.spec.ControlPlane = plane
}

var (
	gateName        = matching(`[A-Z][A-Za-z0-9]*`, "the name of a feature", "write it in letters and digits, starting with a capital")
	imageRepository = matching(dnsName+`(:\d+)?(/[a-z0-9]+([-._]+[a-z0-9]+)*)*`, "an image repository",
		"write it like us-docker.pkg.dev/PROJECT/REPOSITORY, with no scheme, tag or final slash")
	imageTag   = matching(`\w[-.\w]{0,127}`, "an image tag", "write it like 3.6.5-0")
	hostName   = upTo(253, matching(`(`+dnsLabel+`\.)*[a-z]([-a-z0-9]*[a-z0-9])?`, "a DNS name", "write it like api.example.com, in lower case"))
	computeURL = matching(`https?://[-A-Za-z0-9.:]+(/[-\w.]+)*/compute/\w+/?`, "the base URL of a Compute API",
		"write it like https://www.googleapis.com/compute/v1/")
)

func computeEndpoint(text string) (string, *problem) {
	text, p := computeURL(text)
	return strings.TrimSuffix(text, "/") + "/", p
}

func servedName(text string) (string, *problem) {
	if ip, p := address(text); p == nil {
		return ip, nil
	}
	_, p := hostName(strings.TrimPrefix(text, "*."))
	return text, p
}

const fromPools = "; by default it follows from the most nodes that the pools allow when the cluster is made"

func computedMachineAttributes() []attribute {
	attributes := machineAttributes("", 0)
	for i, a := range attributes {
		if a.name == "machine_type" || a.name == "disk_size" {
			attributes[i].def, attributes[i].doc = cty.NilVal, a.doc+fromPools
		}
	}
	return attributes
}

// sizeControlPlane fills in the sizes that are not set, once every pool is known.
func (l *loader) sizeControlPlane() {
	plane := l.spec.ControlPlane
	if plane == nil {
		return
	}
	var nodes int64
	for _, pool := range l.spec.NodePools {
		if pool.Autoscaling != nil {
			nodes += pool.Autoscaling.Max
		} else {
			nodes += pool.Size
		}
	}
	for _, size := range []struct {
		upTo           int64
		machineType    string
		diskGB, etcdGB int64
	}{
		{10, "e2-standard-2", 50, 20},
		{50, "e2-standard-4", 50, 20},
		{100, "e2-standard-8", 50, 20},
		{500, "e2-standard-16", 50, 20},
		{3000, "e2-standard-32", 100, 100},
		{math.MaxInt64, "e2-standard-32", 500, 200},
	} {
		if nodes <= size.upTo {
			plane.MachineTypeComputed, plane.EtcdDiskComputed = plane.MachineType == "", plane.EtcdDiskSizeGB == 0
			plane.MachineType = cmp.Or(plane.MachineType, size.machineType)
			plane.DiskSizeGB, plane.EtcdDiskSizeGB = cmp.Or(plane.DiskSizeGB, size.diskGB), cmp.Or(plane.EtcdDiskSizeGB, size.etcdGB)
			return
		}
	}
}
