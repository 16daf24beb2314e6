package blueprint

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// A default that Slipway computed for an object, such as a size or a zone, stays until the spec sets a value.

// markDiskSize records the size that the spec asks of a disk, which can only grow. A default never shrinks it.
func (r ref) markDiskSize(attribute string, byDefault bool) {
	r.RequestedSizes = map[string]int64{attribute: r.Attrs.Int(attribute)}
	if byDefault {
		r.GrowOnly = []string{attribute}
	}
}

// keepExistingSizes keeps the control plane's machine type and disk sizes as they are, where the spec leaves them to be
// computed from the size of the pools. It adds a note if the computed ones are larger.
func (b *builder) keepExistingSizes() {
	if b.ControlPlane == nil {
		return
	}
	computed, cp := *b.ControlPlane, new(*b.ControlPlane)
	b.ControlPlane = cp
	for _, record := range b.records {
		switch {
		case record.Block != cp.Path() || record.Address.Key != "0" || record.Creating():
		case record.Address.Type == kinds.InstanceKind.Type:
			if cp.MachineTypeComputed {
				cp.MachineType = record.Attrs.Text("machine_type")
			}
			if size := record.Attrs.Int("boot_disk_gb"); size > 0 && cp.DefaultDisk {
				cp.DiskSizeGB = size
			}
		case record.Address.Type == kinds.DiskKind.Type:
			if size := record.Attrs.Int("size_gb"); size > 0 && cp.EtcdDiskComputed {
				cp.EtcdDiskSizeGB = size
			}
		}
	}
	if has := cpusOf(cp.MachineType); has > 0 && has < cpusOf(computed.MachineType) {
		b.notes = append(b.notes, fmt.Sprintf("the control plane stays on %s; "+
			"for the most nodes that the pools now allow, set control_plane.machine_type to %s",
			cp.MachineType, computed.MachineType))
	}
	if cp.EtcdDiskSizeGB < computed.EtcdDiskSizeGB {
		b.notes = append(b.notes, fmt.Sprintf("etcd's disks stay at %d GB; "+
			"for the most nodes that the pools now allow, set control_plane.etcd_disk_size to %d",
			cp.EtcdDiskSizeGB, computed.EtcdDiskSizeGB))
	}
}

// cpusOf returns the CPUs of a machine type, or 0 if its name does not say.
func cpusOf(machineType string) int {
	cpus, _ := strconv.Atoi(append(strings.Split(machineType, "-"), "", "")[2])
	return cpus
}

// InstanceZones returns the zone of each instance that the records have, by its name.
func InstanceZones(records []schemas.Record) map[string]string {
	zones := map[string]string{}
	for _, record := range records {
		if record.Address.Type == kinds.InstanceKind.Type && !record.Creating() {
			zones[path.Base(record.ID)] = zoneOf(record.ID)
		}
	}
	return zones
}

// zoneOf reads projects/P/zones/Z/COLLECTION/NAME.
func zoneOf(id string) string { return path.Base(path.Dir(path.Dir(id))) }
