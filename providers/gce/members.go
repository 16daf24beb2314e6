package gce

import (
	"context"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
)

// AddMember has a managed group make one more machine, of that name, from its present template.
func (p *Provider) AddMember(ctx context.Context, groupID, name string) error {
	at, err := refTo("instanceGroupManagers", groupID)
	if err != nil {
		return err
	}
	return mutate(ctx, p.begin(schemas.Step{ID: groupID}), at, "createInstances", p.managedGroups.CreateInstances,
		&pb.CreateInstancesInstanceGroupManagerRequest{
			InstanceGroupManagersCreateInstancesRequestResource: &pb.InstanceGroupManagersCreateInstancesRequest{
				Instances: []*pb.PerInstanceConfig{{Name: &name}},
			},
		})
}

// DeleteMember has a managed group delete a machine, and lower its size by one.
func (p *Provider) DeleteMember(ctx context.Context, groupID, instanceID string) error {
	at, err := refTo("instanceGroupManagers", groupID)
	if err != nil {
		return err
	}
	return mutate(ctx, p.begin(schemas.Step{ID: groupID}), at, "deleteInstances", p.managedGroups.DeleteInstances,
		&pb.DeleteInstancesInstanceGroupManagerRequest{
			InstanceGroupManagersDeleteInstancesRequestResource: &pb.InstanceGroupManagersDeleteInstancesRequest{
				Instances: []string{instanceID}, SkipInstancesOnValidationError: new(true), // an autoscaler may have been first
			},
		})
}
