package gce

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.DiskKind, (*Provider).diskKind)
}

type diskEdit = edit[kinds.Disk, *pb.Disk]

func (p *Provider) diskCalls() collection[*pb.Disk] {
	return bind("disks", p.disks.List, p.disks.Get, p.disks.Insert, p.disks.Delete)
}

func (p *Provider) diskKind() handler {
	return computeKind[kinds.Disk, *pb.Disk]{
		collection: p.diskCalls(),
		toAPI: func(at ref, want kinds.Disk) *pb.Disk {
			return &pb.Disk{
				Type: new(at.sibling("diskTypes", want.Type).String()), SizeGb: &want.SizeGB, Labels: want.Labels,
			}
		},
		fromAPI: func(at ref, live *pb.Disk, known kinds.Disk) kinds.Disk {
			return kinds.Disk{
				Name: at.name, Zone: at.zone, Type: nameOf(live.GetType()), SizeGB: live.GetSizeGb(),
				Labels: googleLabel.hide(live.GetLabels(), known.Labels),
			}
		},
		changes: []change[kinds.Disk, *pb.Disk]{{
			attrs: []string{"size_gb"},
			apply: func(ctx context.Context, e *diskEdit) error { return e.resizeDisk(ctx, e.at, e.want.SizeGB) },
		}, {
			attrs: []string{"labels"},
			when: func(e *diskEdit) bool {
				return googleLabel.dropped(e.live.GetLabels(), e.before.Labels, e.want.Labels)
			},
			apply: func(ctx context.Context, e *diskEdit) error {
				return mutate(ctx, e.step, e.at, "setLabels", p.disks.SetLabels, &pb.SetLabelsDiskRequest{
					ZoneSetLabelsRequestResource: &pb.ZoneSetLabelsRequest{
						Labels:           googleLabel.merge(e.live.GetLabels(), e.before.Labels, e.want.Labels),
						LabelFingerprint: e.live.LabelFingerprint,
					},
				})
			},
		}},
	}
}

func (s *step) resizeDisk(ctx context.Context, at ref, sizeGB int64) error {
	return mutate(ctx, s, at, "resize", s.disks.Resize,
		&pb.ResizeDiskRequest{DisksResizeRequestResource: &pb.DisksResizeRequest{SizeGb: &sizeGB}})
}

// ClaimVolumes labels the named disks with their owner, if they were made for a cluster of this name.
func (p *Provider) ClaimVolumes(ctx context.Context, project, region, owner string, names []string) error {
	disks, err := p.listSummaries(ctx, ref{project: project, collection: "disks"}, region, true, url.Values{})
	for _, disk := range disks {
		if err != nil || !slices.Contains(names, nameOf(disk.SelfLink)) ||
			disk.Labels[kinds.VolumeClusterLabel] != p.owner.Cluster || disk.Labels[kinds.VolumeOwnerLabel] == owner {
			continue
		}
		disk.Labels[kinds.VolumeOwnerLabel] = owner
		err = p.setDiskLabels(ctx, disk)
	}
	return err
}

// setDiskLabels does without the compute client, which has one method for zonal disks and another for regional ones.
func (p *Provider) setDiskLabels(ctx context.Context, disk summary) error {
	id := idOf(disk.SelfLink)
	at, err := refTo("disks", id)
	if err != nil {
		return err
	}
	body, err := protojson.Marshal(
		&pb.ZoneSetLabelsRequest{Labels: disk.Labels, LabelFingerprint: &disk.LabelFingerprint})
	if err != nil {
		return err
	}
	return p.begin(schemas.Step{ID: id}).operate(ctx, at, "setLabels", func(requestID string) (*pb.Operation, error) {
		operation := new(pb.Operation)
		query := url.Values{"requestId": {requestID}}
		return operation, p.send(ctx, http.MethodPost, id+"/setLabels", query, body, operation)
	})
}
