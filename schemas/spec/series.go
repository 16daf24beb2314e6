package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/minors"
)

// DefaultRelease is the release of Debian that a new cluster gets.
const DefaultRelease = "debian-13"

// defaultSeries is that of a control plane which names no machine type.
const defaultSeries = "e2"

// machineTypeOf returns a type of the block's series.
func machineTypeOf(b *lang.Block) string {
	if !b.Has("machine_type") && b.Text("machine_type") == "" {
		return defaultSeries
	}
	return b.Text("machine_type")
}

// readDiskType fits a default to the block's series, and refuses a written type that the series cannot attach.
func readDiskType(d *draft, b *lang.Block, name string) string {
	machineType, asked := machineTypeOf(b), b.Text(name)
	fitting := kinds.SeriesOf(machineType).DiskType(asked)
	switch {
	case name == "disk_type" && !kinds.Boots(asked):
		d.failCheck(schemas.MachineType, b.At(name), "a machine cannot boot from a %s disk", asked).
			Fix("remove %s, or set it to %q", name, kinds.SeriesOf(machineType).DiskType(kinds.PDBalanced))
	case fitting == asked:
	case !b.Has(name):
		return b.DeriveText(name, fitting)
	default:
		d.failCheck(schemas.MachineType, b.At(name), "%s machines cannot attach %s disks", machineType, asked).
			Fix("remove %s, set it to %q, or choose another machine_type", name, fitting)
	}
	return asked
}

// readImage does the same for the image. Preflight judges one whose name does not tell its architecture.
func readImage(d *draft, b *lang.Block) string {
	machineType, asked := machineTypeOf(b), b.Text("image")
	series, architecture := kinds.SeriesOf(machineType), kinds.ImageArchitecture(asked)
	switch fitting := series.DefaultImage(DefaultRelease); {
	case !b.Has("image") && fitting != asked:
		return b.DeriveText("image", fitting)
	case !series.RunsDebian() && strings.HasPrefix(asked, kinds.DebianImages):
		d.failCheck(schemas.MachineType, b.At("image"), "Debian does not run on %s machines", machineType).
			Fix("remove image, or name one of another system")
	case series.Known() && architecture != "" && architecture != series.Architecture:
		d.failCheck(schemas.MachineType, b.At("image"), "%s machines have the architecture %s, and this image has %s",
			machineType, series.Architecture, architecture).
			Fix("remove image, or name one for %s, such as %s", series.Architecture, otherArchitecture(asked, series))
	}
	return asked
}

// otherArchitecture returns the family that is like a public image's, and fits the series.
func otherArchitecture(image string, series kinds.Series) string {
	project, family := strings.Split(image, "/")[1], path.Base(image)
	switch arm := series.Architecture == kinds.Arm; {
	case !strings.Contains(image, "/family/"), project == "ubuntu-os-cloud":
		fitting := series.DefaultImage(DefaultRelease)
		project, family = strings.Split(fitting, "/")[1], path.Base(fitting)
	case !arm:
		family = strings.Replace(family, "-arm64", "", 1)
	case project == "cos-cloud":
		family = strings.Replace(family, "cos-", "cos-arm64-", 1)
	default:
		family += "-arm64"
	}
	return project + "/" + family
}

// checkShielded refuses bare metal, since every machine is asked for with a vTPM.
func checkShielded(d *draft, b *lang.Block) {
	if machineType := b.Text("machine_type"); strings.HasSuffix(machineType, "-metal") {
		d.failCheck(schemas.MachineType, b.At("machine_type"), "%s is bare metal, which cannot be a Shielded VM",
			machineType).Fix("choose a machine type without -metal")
	}
}

// StorageAddon is the label of the addon that makes the default StorageClass.
const StorageAddon = "pd_csi_driver"

// checkStorageClass refuses a written type for the default StorageClass that no pool can attach.
func checkStorageClass(d *draft) {
	for _, addon := range d.spec.Addons {
		at, written := addon.Places["disk_type"]
		asked, pools := addon.Settings["disk_type"], d.spec.NodePools
		if addon.Label != StorageAddon || !written || len(pools) == 0 || slices.ContainsFunc(pools,
			func(pool NodePool) bool { return kinds.SeriesOf(pool.MachineType).Attaches(asked) }) {
			continue
		}
		d.failCheck(schemas.MachineType, at, "no pool's machines can attach %s disks", asked).
			Fix("remove disk_type, or set it to %q", kinds.SeriesOf(pools[0].MachineType).DiskType(asked))
	}
}

// checkArchitectures refuses what is built for another architecture than that of the machines which need it.
func checkArchitectures(d *draft) {
	cp := d.spec.ControlPlane
	if cp == nil {
		return
	}
	own := kinds.SeriesOf(cmp.Or(cp.MachineType, defaultSeries)).Architecture
	if row := minors.Of(d.spec.Cluster.KubernetesVersion); own == kinds.Arm && row.X86Controller {
		d.failCheck(schemas.MachineType, cp.Range, "the cloud controller of Kubernetes 1.%d has no image for Arm",
			row.Number()).Fix("use Kubernetes 1.%d or newer, or another machine_type", row.Next().Number())
	}
	for _, pool := range d.spec.NodePools {
		other := kinds.SeriesOf(pool.MachineType).Architecture
		if len(cp.Downloads.Checksums) > 0 && own != other && own != "" && other != "" {
			d.failCheck(schemas.MachineType, pool.Range, "this pool is %s and the control plane %s, "+
				"but the checksums in downloads fit only one architecture", other, own).
				Fix("remove the checksums, or choose machine types of one architecture")
		}
	}
}
