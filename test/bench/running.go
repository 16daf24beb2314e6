package main

import (
	"fmt"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const roundTrip = 50 * time.Millisecond

// depth counts the longest series of replies that came a round trip or more apart. Each may have waited for the last.
type depth struct {
	mu   sync.Mutex
	last time.Time
	n    int
}

func (d *depth) add(cloud.Exchange) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.last) >= roundTrip {
		d.last, d.n = time.Now(), d.n+1
	}
}

func (d *depth) take() (n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, d.n, d.last = d.n, 0, time.Time{}
	return n
}

// planOfRunningCluster boots examples/production, at the version whose programs are prebuilt.
func planOfRunningCluster(b *bench) ([]line, error) {
	example, err := os.ReadFile("examples/production/cluster.hcl")
	if err != nil {
		return nil, fmt.Errorf("%w: run this in the repository's top folder", err)
	}
	spec := regexp.MustCompile(`(kubernetes_version\s*= )".*"`).ReplaceAllString(string(example), `$1"1.34.3"`)
	var d depth
	options := sandbox.Options{
		Boot: sandbox.BootProcess, Latency: roundTrip, OnExchange: d.add,
		Buckets: []string{"acme-prod-state", "acme-prod-etcd"},
	}
	return withSandbox(options, func(s *sandbox.Sandbox) ([]line, error) {
		p, err := b.project(s, spec)
		if err != nil {
			return nil, err
		}
		if _, err := p.apply(); err != nil {
			return nil, err
		}
		var depths []int
		ours, start, err := b.compare(func() (sample, error) {
			d.take()
			defer func() { depths = append(depths, d.take()) }()
			return p.noChanges()
		}, func() (sample, error) { return p.run("version") })
		if err != nil {
			return nil, err
		}
		const mostTrips = 6
		trips := median(depths, func(n int) int { return n })
		least := time.Duration(trips)*roundTrip + start.Wall
		return []line{within(line{
			work: "No-change plan of `examples/production` with its cluster running; 50 ms latency", ours: ours.time(),
			theirs: "Its round trips and start-up: " + seconds(least), runs: runs(ours, start),
		}, ours.Wall, least, 1.5), line{work: "Its round trips to Google, one after another", ours: fmt.Sprint(trips)}.
			judged(fmt.Sprint("at most ", mostTrips), trips <= mostTrips)}, nil
	})
}
