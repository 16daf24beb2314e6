package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
)

// graph maps a resource to what it depends on, and a group to its members.
type graph map[schemas.Address][]schemas.Address

func groupsOf(place schemas.Place) []schemas.Address {
	return append([]schemas.Address{schemas.Group(place.Block)}, place.Groups...)
}

func (g graph) add(address schemas.Address, place schemas.Place) {
	g[address] = append(g[address], place.DependsOn...)
	for _, group := range groupsOf(place) {
		g[group] = append(g[group], address)
	}
}

// reach adds to a set every address that can be reached from it.
func (g graph) reach(set map[schemas.Address]bool) {
	queue := make([]schemas.Address, 0, len(set))
	for address := range set {
		queue = append(queue, address)
	}
	for i := 0; i < len(queue); i++ {
		for _, next := range g[queue[i]] {
			if !set[next] {
				set[next] = true
				queue = append(queue, next)
			}
		}
	}
}

func (g graph) reversed() graph {
	out := graph{}
	for from, targets := range g {
		for _, to := range targets {
			out[to] = append(out[to], from)
		}
	}
	return out
}

// Order returns copies of the resources, each after those that it depends on, with DependsOn completed from their
// references. Its error is an hcl.Diagnostics.
func Order(desired *schemas.Desired) ([]*schemas.Resource, error) {
	resources := slices.Clone(desired.Resources)
	byAddress := make(map[schemas.Address]*schemas.Resource, len(resources))
	edges := graph{}
	for i := range resources {
		resource := &resources[i]
		needs := slices.Clone(resource.DependsOn)
		schemas.References(resource.Attrs, func(ref schemas.Ref) { needs = append(needs, ref.Address) })
		if resource.Within != (schemas.Address{}) {
			needs = append(needs, resource.Within)
		}
		slices.SortFunc(needs, schemas.Address.Compare)
		resource.DependsOn = slices.Compact(needs)
		byAddress[resource.Address] = resource
		edges.add(resource.Address, resource.Place)
	}

	ordered := make([]*schemas.Resource, 0, len(resources))
	done := make(map[schemas.Address]bool, len(edges)) // false while on the path
	var path []schemas.Address
	var visit func(schemas.Address) error
	visit = func(address schemas.Address) error {
		if finished, seen := done[address]; finished {
			return nil
		} else if seen {
			return cycle(path[slices.Index(path, address):], byAddress)
		}
		done[address], path = false, append(path, address)
		for _, next := range edges[address] {
			if err := visit(next); err != nil {
				return err
			}
		}
		done[address], path = true, path[:len(path)-1]
		if resource := byAddress[address]; resource != nil {
			ordered = append(ordered, resource)
		}
		return nil
	}
	for _, resource := range resources {
		if err := visit(resource.Address); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

func cycle(path []schemas.Address, byAddress map[schemas.Address]*schemas.Resource) hcl.Diagnostics {
	path = slices.DeleteFunc(slices.Clone(path), schemas.Address.IsGroup)
	var names []string
	for _, address := range append(path, path[0]) {
		names = append(names, fmt.Sprintf("%s (%s)", address, byAddress[address].Block))
	}
	return hcl.Diagnostics{{
		Severity: hcl.DiagError,
		Summary:  "these resources wait for each other: " + strings.Join(names, " -> "),
		Detail:   "remove a depends_on or a reference from one of these blocks",
		Subject:  &byAddress[path[0]].Range,
	}}
}
