package gce

import (
	"cmp"
	"context"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
)

// Group is a managed group's size and instances.
type Group struct {
	TargetSize int
	Instances  []GroupInstance // ordered by name
}

// GroupInstance is a machine of a managed group. It has its name before it exists.
type GroupInstance struct {
	ID, Name string
	// Template is the ID of the template that the group wants it to have.
	Template string
	Running  bool
	// Action is what the group is doing to it, such as NONE, CREATING or DELETING.
	Action string
	// Err is why the group's last attempt at that action failed.
	Err error
}

// ManagedGroup reads a managed group and its machines. A group that does not exist is empty.
func (p *Provider) ManagedGroup(ctx context.Context, groupID string) (Group, error) {
	at, err := refTo("instanceGroupManagers", groupID)
	if err != nil {
		return Group{}, err
	}
	live, err := read(ctx, p, at, "get", p.managedGroups.Get, &pb.GetInstanceGroupManagerRequest{})
	if classify(err) == notFound {
		return Group{}, nil
	} else if err != nil {
		return Group{}, err
	}
	managed, err := listAll(ctx, p, at, "listManagedInstances", p.managedGroups.ListManagedInstances,
		&pb.ListManagedInstancesInstanceGroupManagersRequest{})
	if err != nil {
		return Group{}, err
	}
	group := Group{TargetSize: int(live.GetTargetSize())}
	for _, m := range managed {
		name := cmp.Or(m.GetName(), nameOf(m.GetInstance()))
		instance := GroupInstance{
			ID: at.sibling("instances", name).String(), Name: name,
			Template: idOf(m.GetVersion().GetInstanceTemplate()),
			Running:  m.GetInstanceStatus() == "RUNNING", Action: m.GetCurrentAction(),
		}
		if errs := m.GetLastAttempt().GetErrors().GetErrors(); len(errs) > 0 {
			instance.Err = explain(refusalOf(0, errs))
		}
		group.Instances = append(group.Instances, instance)
	}
	slices.SortFunc(group.Instances, func(a, b GroupInstance) int { return strings.Compare(a.Name, b.Name) })
	return group, nil
}

// maxInstancesPerCall is the most machines that Google takes in one call to a managed group.
const maxInstancesPerCall = 1000

// CreateInstances has a managed group make more machines, of these names, from its current template.
func (p *Provider) CreateInstances(ctx context.Context, groupID string, names []string) error {
	return p.inBatches(groupID, names, func(s *step, at ref, names []string) error {
		return mutate(ctx, s, at, "createInstances", p.managedGroups.CreateInstances,
			&pb.CreateInstancesInstanceGroupManagerRequest{
				InstanceGroupManagersCreateInstancesRequestResource: &pb.InstanceGroupManagersCreateInstancesRequest{
					Instances: mapSlice(names, func(name string) *pb.PerInstanceConfig {
						return &pb.PerInstanceConfig{Name: &name}
					}),
				},
			})
	})
}

// RefreshInstances gives running machines the metadata, labels and tags of their group's template. Google refuses if
// that would take a restart.
func (p *Provider) RefreshInstances(ctx context.Context, groupID string, instanceIDs []string) error {
	return p.inBatches(groupID, instanceIDs, func(s *step, at ref, ids []string) error {
		return mutate(ctx, s, at, "applyUpdatesToInstances", p.managedGroups.ApplyUpdatesToInstances,
			&pb.ApplyUpdatesToInstancesInstanceGroupManagerRequest{
				InstanceGroupManagersApplyUpdatesRequestResource: &pb.InstanceGroupManagersApplyUpdatesRequest{
					Instances: ids, MinimalAction: new("NONE"), MostDisruptiveAllowedAction: new("REFRESH"),
				},
			})
	})
}

// DeleteInstances has a managed group delete machines, and lower its size by as many.
func (p *Provider) DeleteInstances(ctx context.Context, groupID string, instanceIDs []string) error {
	return p.inBatches(groupID, instanceIDs, func(s *step, at ref, ids []string) error {
		return mutate(ctx, s, at, "deleteInstances", p.managedGroups.DeleteInstances,
			&pb.DeleteInstancesInstanceGroupManagerRequest{
				InstanceGroupManagersDeleteInstancesRequestResource: &pb.InstanceGroupManagersDeleteInstancesRequest{
					Instances: ids, SkipInstancesOnValidationError: new(true), // an autoscaler may have deleted one
				},
			})
	})
}

func (p *Provider) inBatches(
	groupID string, instances []string, call func(s *step, at ref, instances []string) error,
) error {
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
