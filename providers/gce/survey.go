package gce

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Survey lists what is on a network, whoever made it. It leaves out the machines of the given managed groups.
func (p *Provider) Survey(ctx context.Context, network string, groups []string) kinds.Survey {
	survey := kinds.Survey{Network: network}
	at, err := refTo("networks", network)
	if err != nil {
		survey.Errs = []error{err}
		return survey
	}
	var errs [3]error
	var lists sync.WaitGroup
	lists.Go(func() { survey.Rules, errs[0] = p.rulesOn(ctx, at) })
	lists.Go(func() { survey.Routes, errs[1] = p.routesOn(ctx, at) })
	lists.Go(func() { survey.Machines, errs[2] = p.machinesOn(ctx, at, groups) })
	lists.Wait()
	survey.Errs = slices.DeleteFunc(errs[:], func(err error) bool { return err == nil })
	return survey
}

func (p *Provider) rulesOn(ctx context.Context, network ref) (rules []kinds.Firewall, err error) {
	at := network.sibling("firewalls", "")
	all, err := listAll(ctx, p, at, "list", p.firewalls.List, &pb.ListFirewallsRequest{})
	for _, live := range all {
		if idOf(live.GetNetwork()) == network.String() {
			rule := firewallFromAPI(at.sibling("firewalls", live.GetName()), live, kinds.Firewall{})
			rule.UID = uidOf(live)
			rules = append(rules, rule)
		}
	}
	return rules, err
}

func (p *Provider) routesOn(ctx context.Context, network ref) (routes []kinds.SeenRoute, err error) {
	all, err := listAll(ctx, p, network.sibling("routes", ""), "list", p.routes.List, &pb.ListRoutesRequest{})
	for _, live := range all {
		// Only Google can make a route to a subnetwork, a peer or a hub.
		byGoogle := live.GetNextHopNetwork()+live.GetNextHopPeering()+live.GetNextHopHub() != ""
		if byGoogle || idOf(live.GetNetwork()) != network.String() {
			continue
		}
		routes = append(routes, kinds.SeenRoute{
			Name: live.GetName(), UID: uidOf(live), Description: live.GetDescription(),
			Destination: live.GetDestRange(), Tags: live.GetTags(),
			// A route has one next hop.
			NextHop: idOf(live.GetNextHopGateway() + live.GetNextHopInstance() + live.GetNextHopIp() +
				live.GetNextHopIlb() + live.GetNextHopVpnTunnel()),
		})
	}
	return routes, err
}

func (p *Provider) machinesOn(
	ctx context.Context, network ref, groups []string,
) (machines []kinds.SeenMachine, err error) {
	// A machine's own metadata does not prove its group, since a copy or an abandoned machine has the same metadata.
	instances, err := p.instancesOf(ctx, groups)
	if err != nil {
		return nil, err
	}
	pages, err := p.listMachinesWithoutMetadata(ctx, network)
	if err != nil {
		return nil, err
	}
	onNetwork := func(nic *pb.NetworkInterface) bool { return idOf(nic.GetNetwork()) == network.String() }
	var unreachable []string
	unmarkedIn := map[string]bool{}
	for _, page := range pages {
		unreachable = append(unreachable, mapSlice(page.GetUnreachables(), nameOf)...)
		for _, scope := range slices.Sorted(maps.Keys(page.GetItems())) {
			if page.GetItems()[scope].GetWarning().GetCode() == "UNREACHABLE" {
				unreachable = append(unreachable, nameOf(scope))
			}
			for _, live := range page.GetItems()[scope].GetInstances() {
				if instances[idOf(live.GetSelfLink())] || !slices.ContainsFunc(live.GetNetworkInterfaces(), onNetwork) {
					continue
				}
				machines = append(machines, seenMachine(live, nameOf(scope)))
				if markOf(live.GetDescription()) == (schemas.Owner{}) {
					unmarkedIn[nameOf(scope)] = true
				}
			}
		}
	}
	// An autoscaler may have added machines since the groups were read.
	grown := slices.DeleteFunc(slices.Clone(groups), func(id string) bool {
		group, _ := parseRef(id)
		return !unmarkedIn[group.zone]
	})
	if instances, err = p.instancesOf(ctx, grown); err != nil {
		return nil, err
	}
	if slices.Sort(unreachable); len(unreachable) > 0 {
		err = fmt.Errorf("the list of machines lacks %s, which Google could not reach",
			strings.Join(slices.Compact(unreachable), ", "))
	}
	return slices.DeleteFunc(machines, func(m kinds.SeenMachine) bool { return instances[m.ID] }), err
}

func seenMachine(live *pb.Instance, zone string) kinds.SeenMachine {
	nics, accounts := live.GetNetworkInterfaces(), mapSlice(live.GetServiceAccounts(), (*pb.ServiceAccount).GetEmail)
	return kinds.SeenMachine{
		Object:      schemas.Object{Type: kinds.InstanceKind.Type, ID: idOf(live.GetSelfLink())},
		Zone:        zone,
		MachineType: nameOf(live.GetMachineType()),
		PublicIP:    slices.ContainsFunc(nics, hasPublicIP),
		Subnetworks: mapSlice(nics, func(nic *pb.NetworkInterface) string { return idOf(nic.GetSubnetwork()) }),
		Selectors:   slices.Concat(live.GetTags().GetItems(), accounts),
	}
}

// listMachinesWithoutMetadata lists a project's machines without the field that makes up nine tenths of the answer. The
// compute client cannot send the "fields" parameter.
func (p *Provider) listMachinesWithoutMetadata(
	ctx context.Context, near ref,
) (pages []*pb.InstanceAggregatedList, err error) {
	const fields = "nextPageToken,unreachables,warning,items/*/warning," +
		"items/*/instances(selfLink,description,machineType," +
		"tags/items,serviceAccounts/email,networkInterfaces(network,subnetwork,accessConfigs))"
	list := near.sibling("instances", "").call("aggregatedList")
	target := "projects/" + near.project + "/aggregated/instances"
	err = p.eachPage(ctx, list, func(token string) (machines int, next string, err error) {
		page := new(pb.InstanceAggregatedList)
		query := url.Values{"fields": {fields}, "maxResults": {strconv.Itoa(pageSize)}}
		maps.Copy(query, pageQuery(token))
		if err := p.send(ctx, http.MethodGet, target, query, nil, page); err != nil {
			return 0, "", err
		}
		if err := checkComplete(page.GetWarning()); err != nil {
			return 0, "", err
		}
		for _, scope := range page.GetItems() {
			machines += len(scope.GetInstances())
		}
		pages = append(pages, page)
		return machines, page.GetNextPageToken(), nil
	})
	return pages, err
}

// instancesOf returns the IDs of the machines of some groups. A group that is gone has none.
func (p *Provider) instancesOf(ctx context.Context, groups []string) (map[string]bool, error) {
	lists, errs := make([]Group, len(groups)), make([]error, len(groups))
	var reads errgroup.Group
	reads.SetLimit(readsPerList)
	for i, id := range groups {
		reads.Go(func() error {
			lists[i], errs[i] = p.ManagedGroup(ctx, id)
			return nil
		})
	}
	_ = reads.Wait() // each error is in errs
	instances := map[string]bool{}
	for i, list := range lists {
		if errs[i] != nil && classify(errs[i]) != notFound {
			return nil, fmt.Errorf("telling the pools' machines from others: %w", errs[i])
		}
		for _, instance := range list.Instances {
			instances[instance.ID] = true
		}
	}
	return instances, nil
}
