package gce

import (
	"context"
	"fmt"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// instanceChanges come in this order: the stop for a planned restart, changes that work on a running machine, changes
// that need it stopped, and the start.
func instanceChanges() []change[kinds.Instance, *pb.Instance] {
	return []change[kinds.Instance, *pb.Instance]{
		{when: mustStop, apply: stopInstance},
		{attrs: []string{"tags"}, apply: setTags},
		{attrs: []string{"labels"}, apply: setInstanceLabels, when: func(e *instanceEdit) bool {
			return googleLabel.dropped(e.live.GetLabels(), e.before.Labels, e.want.Labels)
		}},
		{attrs: []string{"metadata"}, apply: mergeMetadata, when: func(e *instanceEdit) bool {
			return foreignMetadata.dropped(metadataOf(e.live.GetMetadata()), e.before.Metadata, e.want.Metadata)
		}},
		{attrs: []string{"boot_disk_gb"}, apply: growBootDisk},
		{attrs: []string{"public_ip"}, apply: setPublicIP},

		{when: restartsFor("machine_type"), apply: setMachineType},
		{when: restartsFor("secure_boot"), apply: setSecureBoot},
		{when: restartsFor("service_account"), apply: setServiceAccount},

		{when: func(e *instanceEdit) bool { return stopped(e.live) && !e.want.Stopped }, apply: startInstance},
	}
}

// restartsFor matches a difference in the attribute only if the plan showed it, so no machine stops unannounced.
func restartsFor(attr string) func(*instanceEdit) bool {
	return func(e *instanceEdit) bool { return e.differs(attr) && e.planned(attr) }
}

func mustStop(e *instanceEdit) bool {
	needsStop := func(a schemas.Attribute) bool { return a.Restart && restartsFor(a.Name)(e) }
	restarts := e.Restart || slices.ContainsFunc(kinds.InstanceKind.Attributes, needsStop)
	return restarts && e.live.GetStatus() != "TERMINATED"
}

func setTags(ctx context.Context, e *instanceEdit) error {
	return mutate(ctx, e.step, e.at, "setTags", e.instances.SetTags,
		&pb.SetTagsInstanceRequest{
			TagsResource: &pb.Tags{Items: e.want.Tags, Fingerprint: new(e.live.GetTags().GetFingerprint())},
		})
}

func setInstanceLabels(ctx context.Context, e *instanceEdit) error {
	return mutate(ctx, e.step, e.at, "setLabels", e.instances.SetLabels, &pb.SetLabelsInstanceRequest{
		InstancesSetLabelsRequestResource: &pb.InstancesSetLabelsRequest{
			Labels:           googleLabel.merge(e.live.GetLabels(), e.before.Labels, e.want.Labels),
			LabelFingerprint: e.live.LabelFingerprint,
		},
	})
}

func mergeMetadata(ctx context.Context, e *instanceEdit) error {
	return e.setMetadata(ctx, e.at, e.live,
		foreignMetadata.merge(metadataOf(e.live.GetMetadata()), e.before.Metadata, e.want.Metadata))
}

func (s *step) setMetadata(ctx context.Context, at ref, live *pb.Instance, values map[string]string) error {
	return mutate(ctx, s, at, "setMetadata", s.instances.SetMetadata, &pb.SetMetadataInstanceRequest{
		MetadataResource: &pb.Metadata{
			Items: metadataItems(values), Fingerprint: new(live.GetMetadata().GetFingerprint()),
		},
	})
}

func growBootDisk(ctx context.Context, e *instanceEdit) error {
	return e.resizeDisk(ctx, e.at.sibling("disks", nameOf(bootDisk(e.live).GetSource())), e.want.BootDiskGB)
}

func setPublicIP(ctx context.Context, e *instanceEdit) error {
	if e.want.PublicIP {
		return mutate(ctx, e.step, e.at, "addAccessConfig", e.instances.AddAccessConfig,
			&pb.AddAccessConfigInstanceRequest{
				NetworkInterface:     first(e.live.GetNetworkInterfaces()).GetName(),
				AccessConfigResource: ephemeralAddress(),
			})
	}
	for _, nic := range e.live.GetNetworkInterfaces() {
		for _, access := range nic.GetAccessConfigs() {
			err := mutate(ctx, e.step, e.at, "deleteAccessConfig", e.instances.DeleteAccessConfig,
				&pb.DeleteAccessConfigInstanceRequest{NetworkInterface: nic.GetName(), AccessConfig: access.GetName()})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func setMachineType(ctx context.Context, e *instanceEdit) error {
	return mutate(ctx, e.step, e.at, "setMachineType", e.instances.SetMachineType, &pb.SetMachineTypeInstanceRequest{
		InstancesSetMachineTypeRequestResource: &pb.InstancesSetMachineTypeRequest{
			MachineType: new(e.at.sibling("machineTypes", e.want.MachineType).String()),
		},
	})
}

func setSecureBoot(ctx context.Context, e *instanceEdit) error {
	return mutate(ctx, e.step, e.at, "updateShieldedInstanceConfig", e.instances.UpdateShieldedInstanceConfig,
		&pb.UpdateShieldedInstanceConfigInstanceRequest{ShieldedInstanceConfigResource: shieldedConfig(e.want.Machine)})
}

func setServiceAccount(ctx context.Context, e *instanceEdit) error {
	account := &pb.InstancesSetServiceAccountRequest{}
	if e.want.ServiceAccount != "" {
		account.Email, account.Scopes = &e.want.ServiceAccount, []string{cloudPlatformScope}
	}
	return mutate(ctx, e.step, e.at, "setServiceAccount", e.instances.SetServiceAccount,
		&pb.SetServiceAccountInstanceRequest{InstancesSetServiceAccountRequestResource: account})
}

func stopInstance(ctx context.Context, e *instanceEdit) error {
	e.Progress("stopping the machine")
	return mutate(ctx, e.step, e.at, "stop", e.instances.Stop, &pb.StopInstanceRequest{})
}

func startInstance(ctx context.Context, e *instanceEdit) error {
	e.Progress("starting the machine")
	live := e.live
	if stopping(live) {
		err := poll(ctx, e.ID, func(ctx context.Context) (_ bool, err error) {
			live, err = e.instanceCalls().get(ctx, e.Provider, e.at)
			return !stopping(live), err
		})
		if err != nil {
			return err
		}
	}
	if live.GetStatus() == "SUSPENDED" {
		return mutate(ctx, e.step, e.at, "resume", e.instances.Resume, &pb.ResumeInstanceRequest{})
	}
	return mutate(ctx, e.step, e.at, "start", e.instances.Start, &pb.StartInstanceRequest{})
}

// startIfStoppedByUs keeps a refused change, such as a misspelt machine type, from leaving the machine down.
func startIfStoppedByUs(ctx context.Context, e *instanceEdit) error {
	if stopped(e.found) || !stopped(e.live) {
		return nil
	}
	if err := startInstance(ctx, e); err != nil {
		return fmt.Errorf("the machine is left stopped: %w", err)
	}
	return nil
}
