package gce

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.FirewallKind, (*Provider).firewallKind)
}

func (p *Provider) firewallKind() handler {
	c := p.firewalls
	return computeKind[kinds.Firewall, *pb.Firewall]{
		collection: bind("firewalls", c.List, c.Get, c.Insert, c.Delete),
		toAPI:      firewallToAPI,
		fromAPI:    firewallFromAPI,
		check: func(want kinds.Firewall) error {
			if want.Direction != "EGRESS" && !want.Disabled && !hasSource(want) {
				return errors.New("an ingress rule with no source would be open to the whole internet: " +
					"give it a source, or disable it")
			}
			return nil
		},
		changes: []change[kinds.Firewall, *pb.Firewall]{{
			attrs: []string{
				"description", "priority", "source_ranges", "source_tags", "source_service_accounts",
				"destination_ranges", "target_tags", "target_service_accounts", "allow", "deny", "disabled", "logging",
			},
			apply: func(ctx context.Context, e *edit[kinds.Firewall, *pb.Firewall]) error {
				body := firewallToAPI(e.at, e.want)
				body.Name, body.Description = &e.at.name, new(e.owner.describe(e.want.Description))
				// A patch could not empty a list.
				return mutate(ctx, e.step, e.at, "update", c.Update, &pb.UpdateFirewallRequest{FirewallResource: body})
			},
		}},
	}
}

func hasSource(f kinds.Firewall) bool {
	return len(f.SourceRanges)+len(f.SourceTags)+len(f.SourceServiceAccounts) > 0
}

func firewallToAPI(_ ref, want kinds.Firewall) *pb.Firewall {
	return &pb.Firewall{
		Description: &want.Description, Network: &want.Network,
		Direction: optional(want.Direction), Priority: int32Of(want.Priority),
		SourceRanges: want.SourceRanges, DestinationRanges: want.DestinationRanges,
		SourceTags: want.SourceTags, SourceServiceAccounts: want.SourceServiceAccounts,
		TargetTags: want.TargetTags, TargetServiceAccounts: want.TargetServiceAccounts,
		Allowed: mapSlice(want.Allow, func(t kinds.Traffic) *pb.Allowed {
			return &pb.Allowed{IPProtocol: &t.Protocol, Ports: t.Ports}
		}),
		Denied: mapSlice(want.Deny, func(t kinds.Traffic) *pb.Denied {
			return &pb.Denied{IPProtocol: &t.Protocol, Ports: t.Ports}
		}),
		Disabled: &want.Disabled, LogConfig: &pb.FirewallLogConfig{Enable: &want.Logging},
	}
}

func firewallFromAPI(at ref, live *pb.Firewall, known kinds.Firewall) kinds.Firewall {
	description, _ := splitMark(live.GetDescription())
	f := kinds.Firewall{
		Name: at.name, Description: description, Network: idOf(live.GetNetwork()),
		Direction: live.GetDirection(), Priority: int64(live.GetPriority()),
		SourceRanges:      rangesOf(live.GetSourceRanges(), known.SourceRanges),
		DestinationRanges: rangesOf(live.GetDestinationRanges(), known.DestinationRanges),
		SourceTags:        live.GetSourceTags(), SourceServiceAccounts: live.GetSourceServiceAccounts(),
		TargetTags: live.GetTargetTags(), TargetServiceAccounts: live.GetTargetServiceAccounts(),
		Allow: mapSlice(live.GetAllowed(), trafficOf), Deny: mapSlice(live.GetDenied(), trafficOf),
		Disabled: live.GetDisabled(), Logging: live.GetLogConfig().GetEnable(),
	}
	// Google fills in 0.0.0.0/0 as the destination of an egress rule, or the source of an ingress rule, that has none.
	everywhere := []string{"0.0.0.0/0"}
	if f.Direction == "EGRESS" && len(known.DestinationRanges) == 0 && slices.Equal(f.DestinationRanges, everywhere) {
		f.DestinationRanges = nil
	}
	if f.Direction == "INGRESS" && f.Disabled && !hasSource(known) && slices.Equal(f.SourceRanges, everywhere) {
		f.SourceRanges = nil
	}
	return f
}

// rangesOf writes ranges as a spec does. Google may return a single address with or without its prefix length, so it
// gets the form that it has in known.
func rangesOf(live, known []string) []string {
	isKnown := make(map[string]bool, len(known))
	for _, text := range known {
		isKnown[text] = true
	}
	return mapSlice(live, func(text string) string {
		text = kinds.SpellRange(text)
		var other string
		if address, err := netip.ParseAddr(text); err == nil {
			other = netip.PrefixFrom(address, address.BitLen()).String()
		} else if prefix, _ := netip.ParsePrefix(text); prefix.IsSingleIP() {
			other = prefix.Addr().String()
		}
		if isKnown[other] && !isKnown[text] {
			return other
		}
		return text
	})
}

func trafficOf[T interface {
	GetIPProtocol() string
	GetPorts() []string
}](entry T) kinds.Traffic {
	return kinds.Traffic{
		Protocol: kinds.SpellProtocol(entry.GetIPProtocol()), Ports: mapSlice(entry.GetPorts(), kinds.SpellPorts),
	}
}
