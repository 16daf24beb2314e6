package kinds

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// The disk types that a Series is judged by.
const (
	PDStandard        = "pd-standard"
	PDBalanced        = "pd-balanced"
	PDSSD             = "pd-ssd"
	HyperdiskBalanced = "hyperdisk-balanced"
)

// The architectures, as Google writes them.
const (
	X86 = "X86_64"
	Arm = "ARM64"
)

// Series is what the machine types of one series have in common. One that Slipway does not know has only a Name, and
// passes every check.
type Series struct {
	Name, Architecture string
	// CPUQuota is the regional metric that its CPUs count against, if Compute Engine's API has one.
	CPUQuota string
	// GPUs are the models that its machines come with, and TakesGPUs says that some can be added.
	GPUs      []string
	TakesGPUs bool
	// BundledSSDs says that only the types whose names end in lssd have local SSDs.
	NoLocalSSDs, BundledSSDs bool
	// Terminates says that Google cannot move a running machine, and so stops it for maintenance.
	Terminates bool

	disks []string
	// image is the default of a series that Debian does not run on.
	image string
}

var (
	anyPD        = []string{PDBalanced, PDSSD, PDStandard}
	anyDisk      = []string{PDBalanced, PDSSD, PDStandard, HyperdiskBalanced}
	solidState   = []string{PDBalanced, PDSSD, HyperdiskBalanced}
	hyperdiskToo = []string{PDBalanced, HyperdiskBalanced}
	hyperdisk    = []string{HyperdiskBalanced}
)

// allSeries is keyed by how a machine type's name starts. The longest key counts.
var allSeries = map[string]Series{
	"e2":     {Architecture: X86, disks: anyPD, CPUQuota: "CPUS", NoLocalSSDs: true},
	"f1":     {Architecture: X86, disks: anyPD, CPUQuota: "CPUS", NoLocalSSDs: true},
	"g1":     {Architecture: X86, disks: anyPD, CPUQuota: "CPUS", NoLocalSSDs: true},
	"n1":     {Architecture: X86, disks: anyPD, CPUQuota: "CPUS", TakesGPUs: true},
	"custom": {Architecture: X86, disks: anyPD, CPUQuota: "CPUS", TakesGPUs: true},
	"n2":     {Architecture: X86, disks: anyPD, CPUQuota: "N2_CPUS"},
	"n2d":    {Architecture: X86, disks: anyPD, CPUQuota: "N2D_CPUS"},
	"n4":     {Architecture: X86, disks: hyperdisk, NoLocalSSDs: true},
	"n4d":    {Architecture: X86, disks: hyperdisk, NoLocalSSDs: true},
	"n4a":    {Architecture: Arm, disks: hyperdisk, NoLocalSSDs: true},
	"t2d":    {Architecture: X86, disks: anyPD, CPUQuota: "T2D_CPUS", NoLocalSSDs: true},
	"t2a":    {Architecture: Arm, disks: anyPD, CPUQuota: "T2A_CPUS", NoLocalSSDs: true},

	"c2":  {Architecture: X86, disks: anyPD, CPUQuota: "C2_CPUS"},
	"c2d": {Architecture: X86, disks: anyPD, CPUQuota: "C2D_CPUS"},
	"c3":  {Architecture: X86, disks: solidState, CPUQuota: "C3_CPUS", BundledSSDs: true},
	"c3d": {Architecture: X86, disks: solidState, BundledSSDs: true},
	"c4":  {Architecture: X86, disks: hyperdisk, BundledSSDs: true},
	"c4d": {Architecture: X86, disks: hyperdisk, BundledSSDs: true},
	"c4a": {Architecture: Arm, disks: hyperdisk, BundledSSDs: true},
	"h3":  {Architecture: X86, disks: hyperdiskToo, NoLocalSSDs: true},
	"h4d": {Architecture: X86, disks: hyperdisk, Terminates: true, BundledSSDs: true},

	"m1": {Architecture: X86, disks: anyDisk, CPUQuota: "M1_CPUS"},
	"m2": {Architecture: X86, disks: anyDisk, CPUQuota: "M2_CPUS", NoLocalSSDs: true},
	"m3": {Architecture: X86, disks: solidState, CPUQuota: "M3_CPUS"},
	"m4": {Architecture: X86, disks: hyperdisk, NoLocalSSDs: true},

	"z3":                         {Architecture: X86, disks: solidState},
	"z3-highmem-88":              {Architecture: X86, disks: solidState, Terminates: true},
	"z3-highmem-88-standardlssd": {Architecture: X86, disks: solidState},
	"z3-highmem-176":             {Architecture: X86, disks: solidState, Terminates: true},

	"g2":          withGPUs([]string{PDBalanced, PDSSD}, "", "nvidia-l4", "nvidia-l4-vws"),
	"g4":          withGPUs(hyperdisk, "", "nvidia-rtx-pro-6000", "nvidia-rtx-pro-6000-vws"),
	"a2":          withGPUs(anyPD, "A2_CPUS", "nvidia-tesla-a100"),
	"a2-ultragpu": withGPUs(anyPD, "A2_CPUS", "nvidia-a100-80gb"),
	"a3":          withGPUs(solidState, "", "nvidia-h100-80gb"),
	"a3-megagpu":  withGPUs(solidState, "", "nvidia-h100-mega-80gb"),
	"a3-ultragpu": withGPUs(hyperdisk, "", "nvidia-h200-141gb"),
	"a4":          withGPUs(hyperdisk, "", "nvidia-b200"),
	"a4x": {
		Architecture: Arm, disks: hyperdisk, GPUs: []string{"nvidia-gb200", "nvidia-gb300"}, Terminates: true,
		image: "projects/cos-cloud/global/images/family/cos-arm64-129-lts",
	},
}

func withGPUs(disks []string, cpuQuota string, models ...string) Series {
	return Series{Architecture: X86, disks: disks, CPUQuota: cpuQuota, GPUs: models, Terminates: true}
}

// SeriesOf returns the series of a machine type.
func SeriesOf(machineType string) (s Series) {
	words := strings.Split(machineType, "-")
	for n := len(words); n > 0 && !s.Known(); n-- {
		s = allSeries[strings.Join(words[:n], "-")]
	}
	s.Name = words[0]
	return s
}

// Known reports whether Slipway knows the series.
func (s Series) Known() bool { return s.Architecture != "" }

// Attaches is false only if the series is known not to take disks of that type.
func (s Series) Attaches(diskType string) bool {
	switch {
	case !s.Known():
		return true
	case slices.Contains(anyDisk, diskType):
		return slices.Contains(s.disks, diskType)
	case diskType == "pd-extreme":
		return slices.Contains([]string{"n2", "m1", "m2", "m3"}, s.Name)
	case strings.HasPrefix(diskType, "hyperdisk-"):
		return !slices.Contains([]string{"e2", "f1", "g1", "n1", "custom", "t2a", "c2", "c2d"}, s.Name)
	}
	return !strings.HasPrefix(diskType, "pd-") || slices.Contains(s.disks, PDBalanced)
}

// Boots is false for the disk types that hold only data.
func Boots(diskType string) bool {
	return !slices.Contains([]string{"hyperdisk-extreme", "hyperdisk-throughput", "hyperdisk-ml"}, diskType)
}

// DiskType returns the preferred type if the series takes it, and otherwise one that it does.
func (s Series) DiskType(preferred string) string {
	if s.Attaches(preferred) {
		return preferred
	}
	return s.disks[0]
}

// DebianImages starts the path of each of Debian's images.
const DebianImages = "projects/debian-cloud/global/images/"

// DefaultImage returns the series' image family for a release of Debian, such as debian-13.
func (s Series) DefaultImage(release string) string {
	switch {
	case s.image != "":
		return s.image
	case s.Architecture == Arm:
		release += "-arm64"
	}
	return DebianImages + "family/" + release
}

// RunsDebian is false for a series that Debian's images do not support.
func (s Series) RunsDebian() bool { return s.image == "" }

var publicImage = regexp.MustCompile(`^projects/(debian-cloud|cos-cloud|ubuntu-os-cloud)/`)

// ImageArchitecture returns the architecture of a public image or family, whose name tells it. For others it is "".
func ImageArchitecture(image string) string {
	switch {
	case !publicImage.MatchString(image):
		return ""
	case strings.Contains(path.Base(image), "arm64"):
		return Arm
	}
	return X86
}
