package spec

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
)

// ControlPlane is the machines that run etcd and the API.
type ControlPlane struct {
	Block
	Machine
	Replicas            int
	APIAccess           []string // late
	Readers             []string // IAM principals
	EtcdDiskType        string
	DefaultEtcdDiskType bool // the spec gives none
	EtcdDiskSizeGB      int64
	KubeEnv             map[string]string // late values
	Downloads           Downloads
	Backup              *Backup // nil for none
	Generations         Generations
	CertificateValidity time.Duration
	// MachineTypeComputed and EtcdDiskComputed say that the spec leaves these out, so they follow from the pools'
	// sizes.
	MachineTypeComputed, EtcdDiskComputed bool
	// DNSName is the name that users reach the API by, if any. ExtraNames are more names and addresses that it serves.
	DNSName    string
	ExtraNames []string
	// DNSZone is projects/PROJECT/managedZones/ZONE, if Slipway keeps the record of DNSName.
	DNSZone string
	// AddonIdentity lets addons use workload identity. OutsideMachines and OutsideDisks are names, which may end in *.
	AddonIdentity                 bool
	OutsideMachines, OutsideDisks []string
	Programs
	// EtcdImageRepository holds the image "etcd". If either is empty, kubeadm chooses it.
	EtcdImageRepository, EtcdImageTag string
	// ImageRepository replaces registry.k8s.io, if it is not empty.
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

func controlPlaneSchema() *lang.Schema {
	program := func(name string) (string, *lang.Problem) {
		programs := []string{"kubeadm", "kubelet", "kubectl", "containerd", "runc", "cni-plugins"}
		if !slices.Contains(programs, name) {
			return notA(name, "a program that machines download", lang.Suggest(name, programs))
		}
		return name, nil
	}
	replicas := func(text string) (string, *lang.Problem) {
		if text != "1" && text != "3" && text != "5" {
			return "", lang.Problemf("use 1, 3 or 5, since etcd needs a majority", "%s is not allowed", text)
		}
		return text, nil
	}
	return &lang.Schema{
		Name: "control_plane", Single: true, Shared: true, DependsOn: true, RawBlocks: lifecycleOnly,
		Derived: tagOnly, NoWait: tagOnly, Late: []string{"address", "endpoint", "internal_endpoint", "ca_cert_pem"},
		Doc: "the machines that run etcd and the Kubernetes API",
		Attributes: slices.Concat(computedMachineAttributes(), []lang.Attribute{
			{Name: "api_access", Type: lang.TextList, Required: true, Late: true, Rule: ipv4Range,
				Doc: "the IPv4 ranges outside the cluster's subnetwork that may reach the API; `[]` for none"},
			{Name: "readers", Type: lang.TextList, Rule: readerPrincipal,
				Doc: "the IAM members that may use the cluster's read-only credential, " +
					"and so run `plan` and `drift` without the CA's key"},
			{Name: "replicas", Type: cty.Number, Default: cty.NumberIntVal(1), Rule: replicas,
				Doc: "1, 3 or 5 machines"},
			{Name: "etcd_disk_type", Type: cty.String, Default: cty.StringVal("pd-ssd"), Rule: diskType,
				Doc: "the etcd disk's type" + bySeries + ", and a disk that exists keeps its own"},
			{Name: "etcd_disk_size", Type: cty.Number, Rule: between(10, maxDiskGB),
				Doc: "the etcd disk's size in GB" + fromPools},
			{Name: "api_dns_name", Type: cty.String, Rule: hostName,
				Doc: "a name of yours for the API's certificate, `endpoint` and `slipway kubeconfig`. " +
					"It must lead to `control_plane.address`. Slipway keeps dialling the address"},
			{Name: "api_dns_zone", Type: cty.String, Rule: dnsZone,
				Doc: "a zone of Cloud DNS in which Slipway keeps the record of `api_dns_name`: " +
					"its name, or `projects/PROJECT/managedZones/NAME`"},
			{Name: "addon_workload_identity", Type: cty.Bool, Default: cty.True,
				Doc: "`false` gives the roles of the disk driver and the autoscaler to the control plane's account, " +
					"for an organisation that forbids workload identity pools"},
			{Name: "outside_machines", Type: lang.TextList, Rule: namePattern,
				Doc: "machines that join by `join-command`. " +
					"The addons may attach disks to them and put them behind balancers. A name may end in `*`"},
			{Name: "outside_disks", Type: lang.TextList, Rule: namePattern,
				Doc: "disks that you made, for volumes that the spec does not declare. The disk driver may attach, " +
					"grow and delete them. A name may end in `*`"},
			{Name: "api_extra_names", Type: lang.TextList, Rule: servedName,
				Doc: "more names and addresses for the API's certificate"},
			{Name: "etcd_image_repository", Type: cty.String, Rule: imageRepository,
				Doc: "for etcd's image, `REPOSITORY/etcd:TAG`; by default `image_repository`"},
			{Name: "etcd_image_tag", Type: cty.String, Rule: imageTag,
				Doc: "the tag of etcd's image; by default the one that Slipway pins for `kubernetes_version`"},
			{Name: "image_repository", Type: cty.String, Rule: imageRepository,
				Doc: "a mirror of registry.k8s.io, for the pause image and the addons too"},
			{Name: "gce_api_endpoint", Type: cty.String, Rule: computeEndpoint,
				Doc: "another Compute API for the addons, such as `https://www.googleapis.com/compute/beta/`"},
			{Name: "gce_alpha_features", Type: lang.TextList, Rule: gateName,
				Doc: "alpha features of the cloud controller manager"},
			{Name: "certificate_validity", Type: cty.String, Default: cty.StringVal("365d"),
				Rule: duration("d, h, m", "3650d"),
				Doc:  "how long the members' and the reader's certificates last"},
			kubeEnv,
		}, programAttributes()),
		Blocks: []*lang.Schema{
			generationSchema(), auditSchema(), backupSchema(), encryptionSchema(), admissionSchema(),
			podSecuritySchema(), oidcSchema(), extraFlagsSchema(),
			{Name: "downloads", Single: true, Doc: "where machines get their programs", Attributes: []lang.Attribute{
				{Name: "mirror", Type: cty.String, Rule: webURL,
					Doc: "a base URL to use in the place of the official releases"},
				{Name: "checksums", Type: lang.TextMap, KeyRule: program, Rule: digest,
					Doc: "SHA-256 digests, by `kubeadm`, `kubelet`, `kubectl`, `containerd`, `runc` and `cni-plugins`"},
			}},
		},
	}
}

func buildControlPlane(d *draft, b *lang.Block) {
	plane := &ControlPlane{
		Block: d.origin(b), Machine: readMachine(d, b, d.generated("control-plane")), Replicas: int(b.Int("replicas")),
		APIAccess: b.Texts("api_access"), Readers: b.Texts("readers"), KubeEnv: b.Map("kube_env"),
		EtcdDiskType: readDiskType(d, b, "etcd_disk_type"), DefaultEtcdDiskType: !b.Has("etcd_disk_type"),
		EtcdDiskSizeGB: b.Int("etcd_disk_size"),
		Programs:       readPrograms(d, b), Backup: readBackup(b), ImageRepository: b.Text("image_repository"),
		DNSName: b.Text("api_dns_name"), ExtraNames: distinct(b.Texts("api_extra_names")),
		EtcdImageRepository: b.Text("etcd_image_repository"), EtcdImageTag: b.Text("etcd_image_tag"),
		GCEAPIEndpoint: b.Text("gce_api_endpoint"), GCEAlphaFeatures: distinct(b.Texts("gce_alpha_features")),
		AddonIdentity: b.Bool("addon_workload_identity"), OutsideMachines: b.Texts("outside_machines"),
		OutsideDisks: b.Texts("outside_disks"),
	}
	for _, downloads := range b.Nested("downloads") {
		plane.Downloads = Downloads{strings.TrimRight(downloads.Text("mirror"), "/"), downloads.Map("checksums")}
	}
	if repository, doubled := strings.CutSuffix(plane.EtcdImageRepository, "/etcd"); doubled {
		d.Warnf(b.At("etcd_image_repository"), "the image will be %s/etcd/etcd", repository).
			Fix("write %q, unless that is meant", repository)
	}
	if b.Has("api_dns_zone") {
		b.Require("api_dns_name", " with api_dns_zone")
		plane.DNSZone = d.inProject("managedZones", b.Text("api_dns_zone"))
	}
	checkEtcdTag(d, b)
	checkMetadata(d, b, "kube_env", nil)
	plane.Generations, plane.CertificateValidity = generations(b), parseDuration(b.Text("certificate_validity"))
	d.spec.ControlPlane = plane
}

var (
	gateName = matching(`[A-Z][A-Za-z0-9]*`, "the name of a feature",
		"write it in letters and digits, starting with a capital")
	imageRepository = matching(dnsName+`(:\d+)?(/[a-z0-9]+([-._]+[a-z0-9]+)*)*`, "an image repository",
		"write it like us-docker.pkg.dev/PROJECT/REPOSITORY, with no scheme, tag or final slash")
	imageTag = matching(`\w[-.\w]{0,127}`, "an image tag", "write it like 3.6.5-0")
	hostName = upTo(253, matching(`(`+dnsLabel+`\.)*[a-z]([-a-z0-9]*[a-z0-9])?`, "a DNS name",
		"write it like api.example.com, in lower case"))
	dnsZone = matching(`(projects/[-a-z0-9.:]+/managedZones/)?[a-z]([-a-z0-9]{0,61}[a-z0-9])?`, "the name of a zone",
		"write it like example-com, as `gcloud dns managed-zones list` shows it")
	namePattern = matching(`[a-z][-a-z0-9]{0,62}\*?`, "a name, or the start of one with a * after it",
		`write it like "data-1" or "data-*"`)
	computeURL = matching(`https?://[-A-Za-z0-9.:]+(/[-\w.]+)*/compute/\w+/?`, "the base URL of a Compute API",
		"write it like https://www.googleapis.com/compute/v1/")
)

func computeEndpoint(text string) (string, *lang.Problem) {
	text, p := computeURL(text)
	return strings.TrimSuffix(text, "/") + "/", p
}

func servedName(text string) (string, *lang.Problem) {
	if ip, p := address(text); p == nil {
		return ip, nil
	}
	_, p := hostName(strings.TrimPrefix(text, "*."))
	return text, p
}

const fromPools = "; by default it follows from the most nodes that the pools allow when the cluster is made"

func computedMachineAttributes() []lang.Attribute {
	attributes := machineAttributes("", 0)
	for i, a := range attributes {
		if a.Name == "machine_type" || a.Name == "disk_size" {
			attributes[i].Default, attributes[i].Doc = cty.NilVal, a.Doc+fromPools
		}
	}
	return attributes
}

// sizeControlPlane fills in the sizes that are not set, once every pool is known.
func sizeControlPlane(d *draft) {
	plane := d.spec.ControlPlane
	if plane == nil {
		return
	}
	var nodes int64
	for _, pool := range d.spec.NodePools {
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
			plane.DiskSizeGB = cmp.Or(plane.DiskSizeGB, size.diskGB)
			plane.EtcdDiskSizeGB = cmp.Or(plane.EtcdDiskSizeGB, size.etcdGB)
			return
		}
	}
}
