package blueprint

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// A default that was chosen once stays until the spec sets it.

// sized notes that an attribute is the size of a disk, which can only grow.
func (r ref) sized(attribute string, byDefault bool) {
	if r.Asked = map[string]int64{attribute: r.Attrs.Int(attribute)}; byDefault {
		r.GrowOnly = []string{attribute}
	}
}

// keepChosenSizes gives the control plane the sizes that it has, where the spec leaves them to the pools.
func (b *builder) keepChosenSizes() {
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
			if size, ok := record.Attrs["boot_disk_gb"].(schemas.Int); ok && cp.DefaultDisk {
				cp.DiskSizeGB = int64(size)
			}
		case record.Address.Type == kinds.DiskKind.Type:
			if size, ok := record.Attrs["size_gb"].(schemas.Int); ok && cp.EtcdDiskComputed {
				cp.EtcdDiskSizeGB = int64(size)
			}
		}
	}
	if has := cpusOf(cp.MachineType); has > 0 && has < cpusOf(computed.MachineType) {
		b.notes = append(b.notes, fmt.Sprintf("the control plane stays on %s; for the most nodes that the pools now allow, set control_plane.machine_type to %s",
			cp.MachineType, computed.MachineType))
	}
	if cp.EtcdDiskSizeGB < computed.EtcdDiskSizeGB {
		b.notes = append(b.notes, fmt.Sprintf("etcd's disks stay at %d GB; for the most nodes that the pools now allow, set control_plane.etcd_disk_size to %d",
			cp.EtcdDiskSizeGB, computed.EtcdDiskSizeGB))
	}
}

// cpusOf returns 0 for a machine type whose name does not tell.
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

// Sighted returns as much of the records of some live objects as tells which zones were chosen, and which names
// were kept through a move.
func Sighted(s *spec.Spec, marked []kinds.Marked) (records []schemas.Record) {
	live := map[string]bool{}
	for _, m := range marked {
		live[path.Base(m.ID)] = true
		index, ofEtcd := strings.CutPrefix(path.Base(m.ID), s.Cluster.Generated(etcdDisk)+"-")
		if m.Type == kinds.InstanceKind.Type || m.Type == kinds.DiskKind.Type && ofEtcd {
			records = append(records, schemas.Record{
				Address: schemas.Address{Type: m.Type, Name: etcdDisk, Key: index}, ID: m.ID, Attrs: schemas.Attrs{"zone": schemas.String(zoneOf(m.ID))},
			})
		}
	}
	var moved []spec.Target
	for _, instance := range s.Instances {
		moved = append(moved, instance.Formerly...)
	}
	for _, rule := range s.Firewalls {
		moved = append(moved, rule.Formerly...)
	}
	for _, pool := range s.NodePools {
		moved = append(moved, pool.Formerly...)
	}
	for _, certificate := range s.Certificates {
		moved = append(moved, certificate.Formerly...)
	}
	for _, former := range moved {
		if naming := s.Cluster.DefaultNaming(former); live[naming.Name] {
			records = append(records, schemas.Record{Place: schemas.Place{Naming: naming}})
		}
	}
	return records
}
