package gce

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	compute "cloud.google.com/go/compute/apiv1"
	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.InstanceTemplateKind, (*Provider).templateKind)
	register(kinds.ManagedGroupKind, (*Provider).managedGroupKind)
}

func (p *Provider) templateKind() handler {
	c := openCompute(p.clients, compute.NewInstanceTemplatesRESTClient)
	return computeKind[kinds.InstanceTemplate, *pb.InstanceTemplate]{
		collection: bind("instanceTemplates", c.List, c.Get, c.Insert, c.Delete),
		toAPI: func(_ ref, want kinds.InstanceTemplate) *pb.InstanceTemplate {
			return &pb.InstanceTemplate{Properties: machineToAPI(want.Machine)}
		},
		fromAPI: func(_ ref, live *pb.InstanceTemplate, known kinds.InstanceTemplate) kinds.InstanceTemplate {
			return kinds.InstanceTemplate{Machine: machineFromAPI(live.GetProperties(), known.Machine)}
		},
	}
}

type managedGroupEdit = edit[kinds.ManagedGroup, *pb.InstanceGroupManager]

func autohealing(want kinds.ManagedGroup) []*pb.InstanceGroupManagerAutoHealingPolicy {
	if want.HealthCheck == "" {
		return nil
	}
	return []*pb.InstanceGroupManagerAutoHealingPolicy{
		{HealthCheck: &want.HealthCheck, InitialDelaySec: int32Of(want.InitialDelaySeconds)},
	}
}

func (p *Provider) managedGroupKind() handler {
	c := p.managedGroups
	calls := bind("instanceGroupManagers", c.List, c.Get, c.Insert, c.Delete)
	opportunistic := func() *pb.InstanceGroupManagerUpdatePolicy {
		return &pb.InstanceGroupManagerUpdatePolicy{Type: new("OPPORTUNISTIC")}
	}
	return computeKind[kinds.ManagedGroup, *pb.InstanceGroupManager]{
		collection: calls,
		eventual:   []string{"size"},
		toAPI: func(_ ref, want kinds.ManagedGroup) *pb.InstanceGroupManager {
			return &pb.InstanceGroupManager{
				BaseInstanceName: &want.BaseInstanceName, InstanceTemplate: &want.Template,
				TargetSize:   int32Of(want.Size),
				UpdatePolicy: opportunistic(), AutoHealingPolicies: autohealing(want),
				ListManagedInstancesResults: new("PAGINATED"), // otherwise a group holds 1,000 machines at most
			}
		},
		fromAPI: func(at ref, live *pb.InstanceGroupManager, _ kinds.ManagedGroup) kinds.ManagedGroup {
			// Versions override the template, and there are two while someone tries a canary.
			templates := mapSlice(live.GetVersions(), func(v *pb.InstanceGroupManagerVersion) string {
				return idOf(v.GetInstanceTemplate())
			})
			healing := first(live.GetAutoHealingPolicies())
			return kinds.ManagedGroup{
				Name: at.name, Zone: at.zone, BaseInstanceName: live.GetBaseInstanceName(),
				Size:        int64(live.GetTargetSize()),
				Template:    cmp.Or(strings.Join(templates, ", "), idOf(live.GetInstanceTemplate())),
				Proactive:   live.GetUpdatePolicy().GetType() == "PROACTIVE",
				HealthCheck: idOf(healing.GetHealthCheck()), InitialDelaySeconds: int64(healing.GetInitialDelaySec()),
			}
		},
		// The template comes before the size, so that new machines start from the new one.
		changes: []change[kinds.ManagedGroup, *pb.InstanceGroupManager]{{
			attrs: []string{"template", "proactive"},
			apply: func(ctx context.Context, e *managedGroupEdit) error {
				return mutate(ctx, e.step, e.at, "patch", c.Patch, &pb.PatchInstanceGroupManagerRequest{
					InstanceGroupManagerResource: &pb.InstanceGroupManager{
						Fingerprint: e.live.Fingerprint, UpdatePolicy: opportunistic(),
						Versions: []*pb.InstanceGroupManagerVersion{{InstanceTemplate: &e.want.Template}},
					},
				})
			},
		}, {
			attrs: []string{"health_check", "initial_delay_seconds"},
			apply: func(ctx context.Context, e *managedGroupEdit) error {
				if e.want.HealthCheck == "" {
					return e.patchJSON(ctx, e.at,
						fmt.Appendf(nil, `{"fingerprint": %q, "autoHealingPolicies": []}`, e.live.GetFingerprint()))
				}
				return mutate(ctx, e.step, e.at, "patch", c.Patch, &pb.PatchInstanceGroupManagerRequest{
					InstanceGroupManagerResource: &pb.InstanceGroupManager{
						Fingerprint: e.live.Fingerprint, AutoHealingPolicies: autohealing(e.want),
					},
				})
			},
		}, {
			when: func(e *managedGroupEdit) bool {
				return int64(e.live.GetTargetSize()) < e.want.Size && e.planned("size")
			},
			apply: func(ctx context.Context, e *managedGroupEdit) error {
				return mutate(ctx, e.step, e.at, "resize", c.Resize,
					&pb.ResizeInstanceGroupManagerRequest{Size: *int32Of(e.want.Size)})
			},
		}},
		// Its template and subnetwork are in use until its last machine has gone.
		afterDelete: func(ctx context.Context, e *managedGroupEdit) error {
			return e.Wait(ctx, func(ctx context.Context) error {
				return poll(ctx, e.ID, func(ctx context.Context) (bool, error) {
					live, exists, err := calls.find(ctx, e.direct(), e.at)
					return !exists || live.GetId() != e.live.GetId(), err
				})
			})
		},
	}
}
