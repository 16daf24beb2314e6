package gce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.LeftoverKind, func(*Provider) handler { return leftovers{} })
}

// Remains lists what the controllers of a cluster could have made. It returns all of that or an error. Without a
// network it lists no rules and no routes.
func (p *Provider) Remains(
	ctx context.Context, project, region, network string, groups []string,
) (kinds.Remains, error) {
	remains := kinds.Remains{Machines: map[string]string{}}
	var reads errgroup.Group
	if at, ok := parseRef(network); ok {
		reads.Go(func() (err error) {
			remains.Rules, err = p.rulesOn(ctx, at)
			return err
		})
		reads.Go(func() (err error) {
			remains.Routes, err = p.routesOn(ctx, at)
			return err
		})
	}
	collections := []string{
		"instances", "forwardingRules", "targetPools", "backendServices", "addresses", "healthChecks",
		"httpHealthChecks", "instanceGroups", "disks",
	}
	lists := make([][]summary, len(collections))
	for i, collection := range collections {
		reads.Go(func() (err error) {
			at, aggregated := ref{project: project, collection: collection}, collection != "httpHealthChecks"
			lists[i], err = p.listSummaries(ctx, at, region, aggregated, url.Values{})
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return remains, err
	}
	for _, machine := range lists[0] {
		remains.Machines[idOf(machine.SelfLink)] = ""
		for _, nic := range machine.NetworkInterfaces {
			if idOf(nic.Network) == network {
				remains.Machines[idOf(machine.SelfLink)] = network
			}
		}
	}
	remains.Objects = mapSlice(slices.Concat(lists[1:]...), summary.seen)
	reads.SetLimit(readsPerList)
	for i := range remains.Objects {
		group := &remains.Objects[i]
		at, _ := parseRef(group.ID)
		if at.collection == "instanceGroups" && at.zone != "" && strings.HasPrefix(at.name, "k8s-ig") {
			reads.Go(func() (err error) {
				if group.Behind, err = p.listInstances(ctx, at); classify(err) == notFound {
					return nil
				}
				return err
			})
		}
	}
	// Read the groups last, so that a machine that an autoscaler has just added is not mistaken for someone else's.
	err := reads.Wait()
	if err == nil {
		remains.Workers, err = p.instancesOf(ctx, groups)
	}
	return remains, err
}

// leftovers handles what a cluster's controllers made. These objects have no owner's mark, so one is ours only while it
// has the unique id that the plan recorded.
type leftovers struct{}

var errLeftover = errors.New("what a cluster's controllers made can only be deleted")

func (p *Provider) findLeftover(
	ctx context.Context, id string, known schemas.Attrs,
) (at ref, seen schemas.Observation, err error) {
	at, ok := parseRef(id)
	if !ok {
		return at, seen, fmt.Errorf("%q is not the ID of a Compute Engine object", id)
	}
	var live summary
	if err = p.getJSON(ctx, at.call("get"), id, nil, &live); classify(err) == notFound {
		return at, seen, nil
	}
	return at, schemas.Observation{Exists: true, Ours: live.ID == known.Text("uid"), Attrs: known}, err
}

func (leftovers) observe(ctx context.Context, v *view, q schemas.Query) (schemas.Observation, error) {
	_, seen, err := v.findLeftover(ctx, q.ID, q.Attrs)
	return seen, err
}

func (leftovers) create(context.Context, *step) (schemas.Attrs, error) { return nil, errLeftover }

func (leftovers) update(context.Context, *step) (schemas.Attrs, error) { return nil, errLeftover }

func (leftovers) delete(ctx context.Context, s *step) error {
	at, seen, err := s.findLeftover(ctx, s.ID, s.Before)
	if err != nil || !seen.Exists {
		return err
	}
	if !seen.Ours {
		s.Warn(s.ID + " has been made anew since the plan, so it is left alone")
		return nil
	}
	err = s.operate(ctx, at, "delete", func(requestID string) (*pb.Operation, error) {
		operation := new(pb.Operation)
		return operation, s.send(ctx, http.MethodDelete, s.ID, url.Values{"requestId": {requestID}}, nil, operation)
	})
	if classify(err) == notFound {
		return nil
	}
	return err
}
