package gce

import (
	"context"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
)

// maxInstancesPerCall is the most machines that Google takes in one call to a managed group.
const maxInstancesPerCall = 1000

// CreateInstances has a managed group make more machines, of these names, from its current template.
func (p *Provider) CreateInstances(ctx context.Context, groupID string, names []string) error {
	return p.inBatches(groupID, names, func(s *step, at ref, names []string) error {
		return mutate(ctx, s, at, "createInstances", p.managedGroups.CreateInstances, &pb.CreateInstancesInstanceGroupManagerRequest{
			InstanceGroupManagersCreateInstancesRequestResource: &pb.InstanceGroupManagersCreateInstancesRequest{
				Instances: mapSlice(names, func(name string) *pb.PerInstanceConfig { return &pb.PerInstanceConfig{Name: &name} }),
			},
		})
	})
}

// DeleteInstances has a managed group delete machines, and lower its size by as many.
func (p *Provider) DeleteInstances(ctx context.Context, groupID string, instanceIDs []string) error {
	return p.inBatches(groupID, instanceIDs, func(s *step, at ref, ids []string) error {
		return mutate(ctx, s, at, "deleteInstances", p.managedGroups.DeleteInstances, &pb.DeleteInstancesInstanceGroupManagerRequest{
			InstanceGroupManagersDeleteInstancesRequestResource: &pb.InstanceGroupManagersDeleteInstancesRequest{
				Instances: ids, SkipInstancesOnValidationError: new(true), // an autoscaler may have deleted one
			},
		})
	})
}

func (p *Provider) inBatches(groupID string, instances []string, call func(s *step, at ref, instances []string) error) error {
	at, err := refTo("instanceGroupManagers", groupID)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(instances, maxInstancesPerCall) {
		if err := call(p.begin(schemas.Step{ID: groupID}), at, chunk); err != nil {
			return err
		}
	}
	return nil
}
