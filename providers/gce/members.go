package gce

import (
	"context"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
)

// membersPerCall is the most machines that Google takes in one call to a managed group.
const membersPerCall = 1000

// AddMembers has a managed group make more machines, of these names, from its present template.
func (p *Provider) AddMembers(ctx context.Context, groupID string, names []string) error {
	return p.inCalls(groupID, names, func(s *step, at ref, names []string) error {
		return mutate(ctx, s, at, "createInstances", p.managedGroups.CreateInstances, &pb.CreateInstancesInstanceGroupManagerRequest{
			InstanceGroupManagersCreateInstancesRequestResource: &pb.InstanceGroupManagersCreateInstancesRequest{
				Instances: each(names, func(name string) *pb.PerInstanceConfig { return &pb.PerInstanceConfig{Name: &name} }),
			},
		})
	})
}

// DeleteMembers has a managed group delete machines, and lower its size by as many.
func (p *Provider) DeleteMembers(ctx context.Context, groupID string, instanceIDs []string) error {
	return p.inCalls(groupID, instanceIDs, func(s *step, at ref, ids []string) error {
		return mutate(ctx, s, at, "deleteInstances", p.managedGroups.DeleteInstances, &pb.DeleteInstancesInstanceGroupManagerRequest{
			InstanceGroupManagersDeleteInstancesRequestResource: &pb.InstanceGroupManagersDeleteInstancesRequest{
				Instances: ids, SkipInstancesOnValidationError: new(true), // an autoscaler may have been first
			},
		})
	})
}

func (p *Provider) inCalls(groupID string, members []string, call func(s *step, at ref, members []string) error) error {
	at, err := refTo("instanceGroupManagers", groupID)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(members, membersPerCall) {
		if err := call(p.begin(schemas.Step{ID: groupID}), at, chunk); err != nil {
			return err
		}
	}
	return nil
}
