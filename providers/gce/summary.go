package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// summary holds the few fields that tell who owns a Compute Engine object of any type. It is read without the compute
// library, which lacks legacy health checks and would need a client for each other type.
type summary struct {
	CreationTimestamp, LastStartTimestamp string
	ID, SelfLink, Description             string
	LabelFingerprint                      string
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
		ID: idOf(s.SelfLink), UID: s.ID, Description: s.Description, Labels: s.Labels,
		Checks: mapSlice(s.HealthChecks, idOf), Users: mapSlice(s.Users, idOf),
		Behind: mapSlice(slices.DeleteFunc(behind, func(link string) bool { return link == "" }), idOf),
	}
}

// listSummaries lists the collection at or, if aggregated, that collection in every zone and region. An unreachable
// scope is an error unless it lies outside the given region.
func (p *Provider) listSummaries(
	ctx context.Context, at ref, region string, aggregated bool, query url.Values,
) (all []summary, err error) {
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
		fields := scopes[scope]
		err := cmp.Or(decodeIfSet(fields["warning"], &warning), decodeIfSet(fields[collection], &items))
		if err != nil {
			return nil, err
		}
		place := nameOf(scope)
		if warning.Code == "UNREACHABLE" && (place == "global" || strings.HasPrefix(place+"-", region+"-")) {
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
