package gce

import (
	"context"
	"maps"
	"slices"
	"strconv"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

func (p *Provider) newHandlers() map[string]handler { return nil }

func uidOf(live object) string { return strconv.FormatUint(live.GetId(), 10) }

func (p *Provider) instanceCalls() collection[*pb.Instance] {
	return bind("instances", p.instances.List, p.instances.Get, p.instances.Insert, p.instances.Delete)
}

func metadataOf(metadata *pb.Metadata) map[string]string {
	items := map[string]string{}
	for _, item := range metadata.GetItems() {
		items[item.GetKey()] = item.GetValue()
	}
	return items
}

func (s *step) setMetadata(ctx context.Context, at ref, live *pb.Instance, items map[string]string) error {
	metadata := &pb.Metadata{Fingerprint: new(live.GetMetadata().GetFingerprint())}
	for _, key := range slices.Sorted(maps.Keys(items)) {
		metadata.Items = append(metadata.Items, &pb.Items{Key: &key, Value: new(items[key])})
	}
	return mutate(ctx, s, at, "setMetadata", s.instances.SetMetadata, &pb.SetMetadataInstanceRequest{MetadataResource: metadata})
}
