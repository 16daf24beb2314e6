package gce

import (
	"cmp"
	"context"
	"slices"
	"strings"

	compute "cloud.google.com/go/compute/apiv1"
	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.InstanceGroupKind, (*Provider).instanceGroupKind)
	register(kinds.HealthCheckKind, (*Provider).healthCheckKind)
	register(kinds.BackendServiceKind, (*Provider).backendServiceKind)
	register(kinds.ForwardingRuleKind, (*Provider).forwardingRuleKind)
}

type instanceGroupEdit = edit[kinds.InstanceGroup, *pb.InstanceGroup]

func (p *Provider) instanceGroupKind() handler {
	c := p.instanceGroups
	instances := func(e *instanceGroupEdit) []string {
		have, _ := decodeKnown[kinds.InstanceGroup](e.have) // it was encoded from this type
		return have.Instances
	}
	references := func(ids []string) []*pb.InstanceReference {
		return mapSlice(ids, func(id string) *pb.InstanceReference { return &pb.InstanceReference{Instance: &id} })
	}
	return computeKind[kinds.InstanceGroup, *pb.InstanceGroup]{
		collection: bind("instanceGroups", c.List, c.Get, c.Insert, c.Delete),
		toAPI: func(_ ref, want kinds.InstanceGroup) *pb.InstanceGroup {
			return &pb.InstanceGroup{Network: &want.Network}
		},
		fromAPI: func(at ref, live *pb.InstanceGroup, known kinds.InstanceGroup) kinds.InstanceGroup {
			// An empty group may show no network, since it takes that of its first instance.
			return kinds.InstanceGroup{
				Name: at.name, Zone: at.zone, Network: cmp.Or(idOf(live.GetNetwork()), known.Network),
			}
		},
		complete: func(
			ctx context.Context, v *view, at ref, _ *pb.InstanceGroup, group *kinds.InstanceGroup,
		) (err error) {
			group.Instances, err = v.listInstances(ctx, at)
			return err
		},
		afterInsert: true,
		changes: []change[kinds.InstanceGroup, *pb.InstanceGroup]{{
			when: func(e *instanceGroupEdit) bool { return len(without(e.want.Instances, instances(e))) > 0 },
			apply: func(ctx context.Context, e *instanceGroupEdit) error {
				return e.addInstances(ctx, e.at, without(e.want.Instances, instances(e))...)
			},
		}, {
			when: func(e *instanceGroupEdit) bool { return len(without(instances(e), e.want.Instances)) > 0 },
			apply: func(ctx context.Context, e *instanceGroupEdit) error {
				return mutate(ctx, e.step, e.at, "removeInstances", c.RemoveInstances,
					&pb.RemoveInstancesInstanceGroupRequest{
						InstanceGroupsRemoveInstancesRequestResource: &pb.InstanceGroupsRemoveInstancesRequest{
							Instances: references(without(instances(e), e.want.Instances)),
						},
					})
			},
		}},
	}
}

// addInstances makes a call for each instance. JoinBalancers may have added one already, and Google would then refuse
// a whole batch.
func (s *step) addInstances(ctx context.Context, group ref, ids ...string) error {
	for _, id := range ids {
		err := mutate(ctx, s, group, "addInstances", s.instanceGroups.AddInstances,
			&pb.AddInstancesInstanceGroupRequest{
				InstanceGroupsAddInstancesRequestResource: &pb.InstanceGroupsAddInstancesRequest{
					Instances: []*pb.InstanceReference{{Instance: &id}},
				},
			})
		if err != nil && classify(err) != alreadyExists {
			return err
		}
	}
	return nil
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

func (p *Provider) healthCheckKind() handler {
	c := openCompute(p.clients, compute.NewRegionHealthChecksRESTClient)
	toAPI := func(_ ref, want kinds.HealthCheck) *pb.HealthCheck {
		body := &pb.HealthCheck{
			Type:             new("HTTPS"),
			HttpsHealthCheck: &pb.HTTPSHealthCheck{Port: int32Of(want.Port), RequestPath: optional(want.Path)},
			CheckIntervalSec: int32Of(want.IntervalSeconds), TimeoutSec: int32Of(want.TimeoutSeconds),
			HealthyThreshold: int32Of(want.HealthyThreshold), UnhealthyThreshold: int32Of(want.UnhealthyThreshold),
		}
		if want.Path == "" {
			body.Type, body.HttpsHealthCheck = new("SSL"), nil
			body.SslHealthCheck = &pb.SSLHealthCheck{Port: int32Of(want.Port)}
		}
		return body
	}
	return computeKind[kinds.HealthCheck, *pb.HealthCheck]{
		collection: bind("healthChecks", c.List, c.Get, c.Insert, c.Delete),
		toAPI:      toAPI,
		fromAPI: func(at ref, live *pb.HealthCheck, _ kinds.HealthCheck) kinds.HealthCheck {
			https, ssl := live.GetHttpsHealthCheck(), live.GetSslHealthCheck()
			return kinds.HealthCheck{
				Name: at.name, Region: at.region,
				Port: int64(cmp.Or(https.GetPort(), ssl.GetPort())), Path: https.GetRequestPath(),
				IntervalSeconds: int64(live.GetCheckIntervalSec()), TimeoutSeconds: int64(live.GetTimeoutSec()),
				HealthyThreshold:   int64(live.GetHealthyThreshold()),
				UnhealthyThreshold: int64(live.GetUnhealthyThreshold()),
			}
		},
		changes: []change[kinds.HealthCheck, *pb.HealthCheck]{{
			attrs: []string{
				"port", "path", "interval_seconds", "timeout_seconds", "healthy_threshold", "unhealthy_threshold",
			},
			apply: func(ctx context.Context, e *edit[kinds.HealthCheck, *pb.HealthCheck]) error {
				body := toAPI(e.at, e.want)
				body.Name, body.Description, body.LogConfig = e.live.Name, e.live.Description, e.live.GetLogConfig()
				return mutate(ctx, e.step, e.at, "update", c.Update,
					&pb.UpdateRegionHealthCheckRequest{HealthCheckResource: body})
			},
		}},
	}
}

func (p *Provider) backendServiceKind() handler {
	c := p.backendServices
	backends := func(groups []string, present []*pb.Backend) []*pb.Backend {
		return mapSlice(groups, func(id string) *pb.Backend {
			if i := slices.IndexFunc(present, func(b *pb.Backend) bool { return idOf(b.GetGroup()) == id }); i >= 0 {
				return present[i]
			}
			return &pb.Backend{Group: &id, BalancingMode: new("CONNECTION")}
		})
	}
	return computeKind[kinds.BackendService, *pb.BackendService]{
		collection: bind("backendServices", c.List, c.Get, c.Insert, c.Delete),
		toAPI: func(_ ref, want kinds.BackendService) *pb.BackendService {
			body := &pb.BackendService{
				LoadBalancingScheme: &want.Scheme, Protocol: new("TCP"),
				HealthChecks: []string{want.HealthCheck}, Backends: backends(want.Groups, nil),
			}
			if want.Scheme == "INTERNAL" {
				body.Network = optional(want.Network)
			}
			return body
		},
		fromAPI: func(at ref, live *pb.BackendService, _ kinds.BackendService) kinds.BackendService {
			return kinds.BackendService{
				Name: at.name, Region: at.region, Scheme: live.GetLoadBalancingScheme(),
				HealthCheck: strings.Join(mapSlice(live.GetHealthChecks(), idOf), ", "),
				Groups:      mapSlice(live.GetBackends(), func(b *pb.Backend) string { return idOf(b.GetGroup()) }),
			}
		},
		changes: []change[kinds.BackendService, *pb.BackendService]{{
			attrs: []string{"health_check", "groups"},
			apply: func(ctx context.Context, e *edit[kinds.BackendService, *pb.BackendService]) error {
				// A patch could not remove the last backend.
				body := proto.CloneOf(e.live)
				body.HealthChecks = []string{e.want.HealthCheck}
				body.Backends = backends(e.want.Groups, body.GetBackends())
				return mutate(ctx, e.step, e.at, "update", c.Update,
					&pb.UpdateRegionBackendServiceRequest{BackendServiceResource: body})
			},
		}},
	}
}

func (p *Provider) forwardingRuleKind() handler {
	c := openCompute(p.clients, compute.NewForwardingRulesRESTClient)
	return computeKind[kinds.ForwardingRule, *pb.ForwardingRule]{
		collection: bind("forwardingRules", c.List, c.Get, c.Insert, c.Delete),
		toAPI: func(_ ref, want kinds.ForwardingRule) *pb.ForwardingRule {
			return &pb.ForwardingRule{
				LoadBalancingScheme: scheme(want.Subnetwork), Subnetwork: optional(want.Subnetwork),
				IPAddress: optional(want.Address), IPProtocol: new("TCP"), Ports: want.Ports,
				BackendService: &want.BackendService,
			}
		},
		fromAPI: func(at ref, live *pb.ForwardingRule, _ kinds.ForwardingRule) kinds.ForwardingRule {
			ports := live.GetPorts()
			switch low, high, _ := strings.Cut(live.GetPortRange(), "-"); {
			case live.GetAllPorts():
				ports = []string{"all"}
			case low != "" && low == high:
				ports = []string{low}
			case low != "":
				ports = []string{live.GetPortRange()}
			}
			return kinds.ForwardingRule{
				Name: at.name, Region: at.region, Subnetwork: idOf(live.GetSubnetwork()), Address: live.GetIPAddress(),
				Ports: ports, BackendService: idOf(live.GetBackendService()),
			}
		},
		note: func(live *pb.ForwardingRule, _ kinds.ForwardingRule) []string {
			if live.GetAllowGlobalAccess() {
				return []string{"it has been opened to the network's other regions"}
			}
			return nil
		},
	}
}
