package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const operationTime = 2 * time.Second

// createProduction applies the Google objects of examples/production, with the keys that they need.
func createProduction(b *bench) ([]line, error) {
	spec, err := os.ReadFile("examples/production/cluster.hcl")
	if err != nil {
		return nil, fmt.Errorf("%w: run this in the repository's top folder", err)
	}
	var resources, operations int
	options := sandbox.Options{OperationTime: operationTime, Buckets: []string{"acme-prod-state", "acme-prod-etcd"}}
	samples, err := alternate(b, func() (sample, error) {
		return withSandbox(options, func(s *sandbox.Sandbox) (cost sample, err error) {
			p, err := b.project(s, string(spec))
			if err != nil {
				return cost, err
			}
			targets, err := p.googleTargets()
			if err != nil {
				return cost, err
			}
			if cost, err = p.apply(targets...); err != nil {
				return cost, err
			}
			requests := s.Cloud.Requests()
			text, err := p.output("state", "pull")
			if err != nil {
				return cost, err
			}
			var snapshot state.Snapshot
			err = json.Unmarshal(text, &snapshot)
			resources, operations = len(snapshot.Records), criticalPath(snapshot.Records, requests)
			return cost, err
		})
	})
	if err != nil {
		return nil, err
	}
	ours, least := medians(samples[0]), time.Duration(operations)*operationTime
	return []line{within(line{
		work:   fmt.Sprintf("Create the Google part of `examples/production`, %d resources; 2 s operations", resources),
		ours:   ours.time(),
		theirs: fmt.Sprintf("Its critical path, %d operations: %s", operations, seconds(least)),
		runs:   fmt.Sprint(ours.runs),
	}, ours.Wall, least, 1.2)}, nil
}

func (p *project) googleTargets() (targets []string, err error) {
	text, err := p.output("plan", "--format=json")
	if err != nil {
		return nil, err
	}
	var plan struct {
		Changes []struct{ Address, Type string } `json:"resource_changes"`
	}
	err = json.Unmarshal(text, &plan)
	for _, change := range plan.Changes {
		if kinds.Lookup(change.Type).Provider == kinds.GCE {
			targets = append(targets, "--target="+change.Address)
		}
	}
	return targets, err
}

// criticalPath counts the operations along the longest chain of dependencies. A Compute Engine object takes one to
// be made, and one for each call that then changes it. All else counts as taking no time.
func criticalPath(records []schemas.Record, requests []cloud.Request) (operations int) {
	changes := map[string]int{}
	for _, request := range requests {
		if object, isCompute := strings.CutPrefix(request.Path, "/compute/v1/"); isCompute && request.Mutating {
			changes[object]++           // a patch, or an insert into this collection
			changes[path.Dir(object)]++ // a method, such as addInstances
		}
	}
	own, needs := map[schemas.Address]int{}, map[schemas.Address][]schemas.Address{}
	for _, record := range records {
		if changes[path.Dir(record.ID)] > 0 {
			own[record.Address] = 1 + changes[record.ID]
		}
		needs[record.Address] = record.DependsOn
		for _, group := range append(record.Groups, schemas.Group(record.Block)) {
			needs[group] = append(needs[group], record.Address)
		}
	}
	lengths := map[schemas.Address]int{}
	var length func(schemas.Address) int
	length = func(address schemas.Address) int {
		if _, known := lengths[address]; !known {
			before := 0
			for _, needed := range needs[address] {
				before = max(before, length(needed))
			}
			lengths[address] = before + own[address]
		}
		return lengths[address]
	}
	for _, record := range records {
		operations = max(operations, length(record.Address))
	}
	return operations
}
