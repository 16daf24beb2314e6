package gce

import (
	"context"
	"fmt"
	"maps"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.InstanceKind, (*Provider).instanceKind)
}

type instanceEdit = edit[kinds.Instance, *pb.Instance]

func (p *Provider) instanceCalls() collection[*pb.Instance] {
	return bind("instances", p.instances.List, p.instances.Get, p.instances.Insert, p.instances.Delete)
}

func (p *Provider) instanceKind() handler {
	return computeKind[kinds.Instance, *pb.Instance]{
		collection:   p.instanceCalls(),
		toAPI:        instanceToAPI,
		fromAPI:      instanceFromAPI,
		complete:     readBootDisk,
		note:         instanceNotes,
		changes:      instanceChanges(),
		beforeInsert: refuseExistingBootDisk,
		beforeDelete: keepAttachedDisks,
		afterFailure: startIfStoppedByUs,
	}
}

func instanceToAPI(at ref, want kinds.Instance) *pb.Instance {
	m := machineToAPI(want.Machine)
	m.NetworkInterfaces[0].NetworkIP = optional(want.FixedIP)
	for _, disk := range m.GetDisks() {
		if params := disk.GetInitializeParams(); params.DiskType != nil {
			params.DiskType = new(at.sibling("diskTypes", params.GetDiskType()).String())
		}
	}
	for _, gpu := range m.GetGuestAccelerators() {
		gpu.AcceleratorType = new(at.sibling("acceleratorTypes", want.GPUType).String())
	}
	for _, device := range slices.Sorted(maps.Keys(want.Disks)) {
		m.Disks = append(m.Disks,
			&pb.AttachedDisk{DeviceName: &device, Source: new(want.Disks[device]), AutoDelete: new(false)})
	}
	return &pb.Instance{
		MachineType: new(at.sibling("machineTypes", want.MachineType).String()), CanIpForward: m.CanIpForward,
		NetworkInterfaces: m.NetworkInterfaces, Disks: m.Disks, ShieldedInstanceConfig: m.ShieldedInstanceConfig,
		ServiceAccounts: m.ServiceAccounts, Tags: m.Tags, Labels: m.Labels, Metadata: m.Metadata,
		Scheduling: m.Scheduling, GuestAccelerators: m.GuestAccelerators,
	}
}

func instanceFromAPI(at ref, live *pb.Instance, known kinds.Instance) kinds.Instance {
	nic := first(live.GetNetworkInterfaces())
	instance := kinds.Instance{
		Name: at.name, Zone: at.zone, Machine: machineFromAPI(live, known.Machine), Disks: map[string]string{},
		Stopped: stopped(live), InternalIP: nic.GetNetworkIP(), ExternalIP: first(nic.GetAccessConfigs()).GetNatIP(),
	}
	// A disk that someone else attached, such as a pod's volume, is no reason to replace the machine.
	for _, disk := range live.GetDisks() {
		if _, ours := known.Disks[disk.GetDeviceName()]; ours && !disk.GetBoot() {
			instance.Disks[disk.GetDeviceName()] = idOf(disk.GetSource())
		}
	}
	return instance
}

func stopped(live *pb.Instance) bool {
	return stopping(live) || slices.Contains([]string{"TERMINATED", "STOPPED", "SUSPENDED"}, live.GetStatus())
}

func stopping(live *pb.Instance) bool {
	return slices.Contains([]string{"PENDING_STOP", "STOPPING", "SUSPENDING"}, live.GetStatus())
}

func readBootDisk(ctx context.Context, v *view, at ref, live *pb.Instance, instance *kinds.Instance) error {
	if bootDisk(live) == nil {
		return nil // it was detached while the machine was stopped
	}
	source := at.sibling("disks", nameOf(bootDisk(live).GetSource()))
	disk, exists, err := v.diskCalls().find(ctx, v, source)
	if err == nil && !exists { // the list of disks may be older than the instance
		disk, err = v.diskCalls().get(ctx, v.Provider, source)
	}
	instance.Image = idOf(disk.GetSourceImage())
	instance.BootDiskType, instance.BootDiskGB = nameOf(disk.GetType()), disk.GetSizeGb()
	return err
}

// instanceNotes describes edits that are only noted, because showing them in an attribute would replace the machine.
func instanceNotes(live *pb.Instance, _ kinds.Instance) (notes []string) {
	nics := live.GetNetworkInterfaces()
	if len(nics) > 1 {
		notes = append(notes, "it has been given another network interface")
	}
	if len(first(nics).GetAliasIpRanges()) > 1 {
		notes = append(notes, "it has been given another alias range")
	}
	if len(first(nics).GetIpv6AccessConfigs()) > 0 {
		notes = append(notes, "it has been given a public IPv6 address")
	}
	if shield := live.GetShieldedInstanceConfig(); !shield.GetEnableVtpm() || !shield.GetEnableIntegrityMonitoring() {
		notes = append(notes, "its vTPM or integrity monitoring is off")
	}
	if s := live.GetScheduling(); s.GetPreemptible() && s.GetProvisioningModel() != "SPOT" {
		notes = append(notes, "it is preemptible, so Google stops it within a day")
	}
	if live.GetDeletionProtection() {
		notes = append(notes, "it has deletion protection, so it cannot be replaced or destroyed")
	}
	return notes
}

// refuseExistingBootDisk keeps Google from booting a disk that has the instance's name, and later deleting it.
func refuseExistingBootDisk(ctx context.Context, e *instanceEdit) error {
	disk := e.at.sibling("disks", e.at.name)
	if _, exists, err := e.diskCalls().find(ctx, e.direct(), disk); !exists {
		return err
	}
	if _, exists, err := e.instanceCalls().find(ctx, e.direct(), e.at); exists || err != nil {
		return err // the insert will fail on that instance, and then check its owner
	}
	return fmt.Errorf("%s exists, and Google would boot the new instance from it instead of from the image: "+
		"delete that disk, or give the instance another name", disk)
}

// keepAttachedDisks turns auto-delete off again if someone set it on our disks, so that they outlive the instance.
func keepAttachedDisks(ctx context.Context, e *instanceEdit) error {
	for _, disk := range e.live.GetDisks() {
		if _, ours := e.before.Disks[disk.GetDeviceName()]; ours && disk.GetAutoDelete() && !disk.GetBoot() {
			err := mutate(ctx, e.step, e.at, "setDiskAutoDelete", e.instances.SetDiskAutoDelete,
				&pb.SetDiskAutoDeleteInstanceRequest{DeviceName: disk.GetDeviceName(), AutoDelete: false})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
