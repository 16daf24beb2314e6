package main

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox"
)

const (
	pools, poolSize = 5, 1000
	fleetProject    = "/compute/v1/projects/bench-project"
)

// The control plane and the pool "system" boot. The machines of the other pools stay records.
var fleet = cluster("bench-project") + fmt.Sprintf(`
network {
  node_cidr = "10.40.0.0/18"
  pod_cidr  = "10.64.0.0/11"
}

control_plane { api_access = ["203.0.113.0/24"] }

node_pool "system" { size = 1 }

node_pool "fleet" {
  for_each = toset([for i in range(%d) : "p${i}"])
  autoscaling {
    min = 0
    max = %d
  }
}
`, pools, poolSize)

func driftOfFleet(b *bench) ([]line, error) {
	options := sandbox.Options{Boot: sandbox.BootProcess, UnbootedPrefix: "bench-fleet-"}
	return withSandbox(options, func(s *sandbox.Sandbox) ([]line, error) {
		p, err := b.project(s, fleet)
		if err != nil {
			return nil, err
		}
		if _, err := p.apply(); err != nil {
			return nil, err
		}
		machines := len(s.Cloud.Instances()) + pools*poolSize
		if err := p.grow(machines); err != nil {
			return nil, err
		}
		samples, err := alternate(b, func() (sample, error) { return p.run("drift") },
			func() (sample, error) { return p.list(machines, "") },
			func() (sample, error) { return p.list(machines, "&fields=nextPageToken,items/*/instances(kind,name)") })
		if err != nil {
			return nil, err
		}
		ours, whole, names := medians(samples[0]), medians(samples[1]), medians(samples[2])
		return []line{within(line{
			work: "`drift`, 5,000 machines", ours: ours.time() + ", " + size(ours.Memory),
			theirs: "Listing them: " + seconds(whole.Wall), runs: runs(ours, whole),
		}, ours.Wall, whole.Wall, 3), {
			work: "The same", theirs: "Listing only their names: " + seconds(names.Wall),
			ratio: times(float64(ours.Wall) / float64(names.Wall)), runs: runs(ours, names),
		}}, nil
	})
}

// grow fills the pools, as their autoscaler would.
func (p *project) grow(machines int) error {
	for i := range pools {
		resize := fmt.Sprintf("/zones/us-central1-a/instanceGroupManagers/bench-fleet-p%d/resize?size=%d", i, poolSize)
		if err := p.request(http.MethodPost, resize, new(bytes.Buffer)); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(10 * time.Minute)
	for ; len(p.sandbox.Cloud.Instances()) < machines; time.Sleep(time.Second) {
		if time.Now().After(deadline) || p.ctx.Err() != nil {
			return fmt.Errorf("gave up waiting for %d machines", machines)
		}
	}
	return nil
}

// list reads every page of the machines. It starts no process, and decodes nothing.
func (p *project) list(machines int, query string) (sample, error) {
	began, found := time.Now(), 0
	var page bytes.Buffer
	for token, more := []byte(nil), true; more; {
		err := p.request(http.MethodGet, "/aggregated/instances?maxResults=500&pageToken="+string(token)+query, &page)
		if err != nil {
			return sample{}, err
		}
		found += bytes.Count(page.Bytes(), []byte(`"compute#instance"`))
		_, token, more = bytes.Cut(page.Bytes(), []byte(`"nextPageToken":"`))
		token, _, _ = bytes.Cut(token, []byte(`"`))
	}
	if found != machines {
		return sample{}, fmt.Errorf("the list has %d machines, not %d", found, machines)
	}
	return sample{Wall: time.Since(began)}, nil
}

func (p *project) request(method, path string, reply *bytes.Buffer) error {
	request, err := http.NewRequestWithContext(p.ctx, method, p.sandbox.URL+fleetProject+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	reply.Reset()
	if _, err = reply.ReadFrom(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return err
}
