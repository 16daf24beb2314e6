package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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

// summary holds the few fields that tell who owns a Compute Engine object of any type. It is read without the compute
// library, which lacks legacy health checks and would need a client for each other type.
type summary struct {
	CreationTimestamp, LastStartTimestamp string
	ID, SelfLink, Description             string
	Target, BackendService                string
	Instances, HealthChecks, Users        []string
	Backends                              []struct{ Group string }
	NetworkInterfaces                     []struct{ Network string }
	Labels                                map[string]string
}

func (s summary) seen() kinds.SeenObject {
	behind := append([]string{s.Target, s.BackendService}, s.Instances...)
	for _, backend := range s.Backends {
		behind = append(behind, backend.Group)
	}
	return kinds.SeenObject{
		ID: idOf(s.SelfLink), UID: s.ID, Description: s.Description, Labels: s.Labels, Checks: mapSlice(s.HealthChecks, idOf), Users: mapSlice(s.Users, idOf),
		Behind: mapSlice(slices.DeleteFunc(behind, func(link string) bool { return link == "" }), idOf),
	}
}

// Remains lists what the controllers of a cluster could have made. It returns all of that or an error. Without a
// network it lists no rules and no routes.
func (p *Provider) Remains(ctx context.Context, project, region, network string, groups []string) (kinds.Remains, error) {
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
		"instances", "forwardingRules", "targetPools", "backendServices", "addresses", "healthChecks", "httpHealthChecks", "instanceGroups", "disks",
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
		if at, _ := parseRef(group.ID); at.collection == "instanceGroups" && at.zone != "" && strings.HasPrefix(at.name, "k8s-ig") {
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
		remains.Members, err = p.instancesOf(ctx, groups)
	}
	return remains, err
}

// listSummaries lists the collection at or, if aggregated, that collection in every zone and region. An unreachable
// scope is an error unless it lies outside the given region.
func (p *Provider) listSummaries(ctx context.Context, at ref, region string, aggregated bool, query url.Values) (all []summary, err error) {
	target := at.String()
	if aggregated {
		target = "projects/" + at.project + "/aggregated/" + at.collection
	}
	err = p.eachPage(ctx, at.call("list"), func(token string) (int, string, error) {
		var page struct {
			Items         json.RawMessage
			NextPageToken string
		}
		maps.Copy(query, pageQuery(token))
		data, err := p.sendRaw(ctx, http.MethodGet, target, query, nil)
		if err == nil {
			err = json.Unmarshal(data, &page)
		}
		var items []summary
		switch {
		case err != nil, page.Items == nil:
		case aggregated:
			items, err = flattenScopes(page.Items, at.collection, region)
		default:
			err = json.Unmarshal(page.Items, &items)
		}
		all = append(all, items...)
		return len(items), page.NextPageToken, err
	})
	return all, err
}

func flattenScopes(data json.RawMessage, collection, region string) (all []summary, err error) {
	var scopes map[string]map[string]json.RawMessage
	if err := json.Unmarshal(data, &scopes); err != nil {
		return nil, err
	}
	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		var warning struct{ Code string }
		var items []summary
		if err := cmp.Or(decodeIfSet(scopes[scope]["warning"], &warning), decodeIfSet(scopes[scope][collection], &items)); err != nil {
			return nil, err
		}
		if place := nameOf(scope); warning.Code == "UNREACHABLE" && (place == "global" || strings.HasPrefix(place+"-", region+"-")) {
			return nil, fmt.Errorf("%w: it lacks %s, which Google could not reach", errIncomplete, place)
		}
		all = append(all, items...)
	}
	return all, nil
}

func decodeIfSet[T any](data json.RawMessage, into *T) error {
	if data == nil {
		return nil
	}
	return json.Unmarshal(data, into)
}

func (p *Provider) getJSON(ctx context.Context, c call, path string, query url.Values, into any) error {
	return p.retry(ctx, c, func() error {
		data, err := p.sendRaw(ctx, http.MethodGet, path, query, nil)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, into)
	})
}

// leftovers handles what a cluster's controllers made. These objects have no owner's mark, so one is ours only while it
// has the unique id that the plan recorded.
type leftovers struct{}

var errLeftover = errors.New("what a cluster's controllers made can only be deleted")

func (p *Provider) findLeftover(ctx context.Context, id string, known schemas.Attrs) (at ref, seen schemas.Observation, err error) {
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
