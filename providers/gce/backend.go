package gce

import (
	"context"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
)

// JoinBalancers adds an instance to the named instance group of its zone, since a recreated instance does not rejoin
// by itself. It returns the name of one of the group's backend services that does not find it healthy yet, or "".
func (p *Provider) JoinBalancers(ctx context.Context, instanceID, groupName string) (waiting string, err error) {
	instance, err := refTo("instances", instanceID)
	if err != nil {
		return "", err
	}
	group := instance.sibling("instanceGroups", groupName)
	region := ref{project: group.project, region: group.zone[:strings.LastIndex(group.zone, "-")]}
	services, err := listAll(ctx, p, region.sibling("backendServices", ""), "list", p.backendServices.List,
		&pb.ListRegionBackendServicesRequest{})
	if err != nil {
		return "", err
	}
	usesGroup := func(b *pb.Backend) bool { return idOf(b.GetGroup()) == group.String() }
	for _, service := range services {
		ours := p.owner.owns(service.GetDescription(), uidOf(service), nil)
		if !ours || !slices.ContainsFunc(service.GetBackends(), usesGroup) {
			continue
		}
		at := region.sibling("backendServices", service.GetName())
		health, err := read(ctx, p, at, "getHealth", p.backendServices.GetHealth,
			&pb.GetHealthRegionBackendServiceRequest{
				ResourceGroupReferenceResource: &pb.ResourceGroupReference{Group: new(group.String())},
			})
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(health.GetHealthStatus(), func(h *pb.HealthStatus) bool {
			return idOf(h.GetInstance()) == instanceID
		})
		if i < 0 {
			return service.GetName(), p.begin(schemas.Step{ID: group.String()}).addInstances(ctx, group, instanceID)
		}
		if health.GetHealthStatus()[i].GetHealthState() != "HEALTHY" {
			return service.GetName(), nil
		}
	}
	return "", nil
}
