package checks

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	localSSDGB = 375
	quotaFix   = "ask for less, or raise it at https://console.cloud.google.com/iam-admin/quotas"
)

var diskMetrics = map[string]string{"pd-standard": "DISKS_TOTAL_GB", "pd-balanced": "SSD_TOTAL_GB", "pd-ssd": "SSD_TOTAL_GB"}

type meter struct{ region, metric string }

type need struct {
	meter
	amount int64
}

// usage is what one machine counts against each metric.
func usageOf(m schemas.Attrs, zone string, capacity kinds.Capacity) map[string]int64 {
	if m == nil {
		return nil
	}
	// A spot machine draws on its own quota only in a region that has been granted some.
	metric := func(usual, spot string) string {
		if m["spot"] == schemas.Bool(true) && capacity.Quotas[regionOf(zone)][spot].Limit > 0 {
			return spot
		}
		return usual
	}
	usage := map[string]int64{"INSTANCES": 1, diskMetrics[m.Text("boot_disk_type")]: m.Int("boot_disk_gb")}
	if m["stopped"] == schemas.Bool(true) {
		return usage
	}
	name, cpus := m.Text("machine_type"), "CPUS"
	if series, _, _ := strings.Cut(name, "-"); series != "e2" && series != "n1" && series != "custom" {
		cpus = strings.ToUpper(series) + "_CPUS"
	}
	usage[metric(cpus, "PREEMPTIBLE_CPUS")] = capacity.Offers[kinds.Offer{Zone: zone, Name: name}].CPUs
	gpus := strings.ToUpper(strings.NewReplacer("tesla-", "", "-", "_").Replace(m.Text("gpu_type"))) + "_GPUS"
	usage[metric(gpus, "PREEMPTIBLE_"+gpus)] = m.Int("gpus")
	usage[metric("LOCAL_SSD_TOTAL_GB", "PREEMPTIBLE_LOCAL_SSD_GB")] = m.Int("local_ssds") * localSSDGB
	if m["public_ip"] == schemas.Bool(true) {
		usage["IN_USE_ADDRESSES"] = 1
	}
	return usage
}

// otherNeeds are those of disks and addresses.
func otherNeeds(plan *planner.Plan) (needs []need) {
	for _, c := range plan.Changes {
		switch {
		case c.Kind == kinds.DiskKind && makes(c):
			metric, more := diskMetrics[c.After.Text("type")], c.After.Int("size_gb")
			if diskMetrics[c.Before.Text("type")] == metric {
				more -= c.Before.Int("size_gb")
			}
			if more > 0 {
				needs = append(needs, need{meter{regionOf(c.After.Text("zone")), metric}, more})
			}
		case c.Kind == kinds.AddressKind && c.Action == schemas.Create && c.After["project"] == nil:
			metric := "STATIC_ADDRESSES"
			if c.After["subnetwork"] != nil {
				metric = "INTERNAL_ADDRESSES"
			}
			needs = append(needs, need{meter{c.After.Text("region"), metric}, 1})
		}
	}
	return needs
}

// quota gives no credit for what the plan deletes, since that may go last. A metric that the region does not list
// is not checked.
func quota(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
	adds, peaks := map[meter]int64{}, map[meter]int64{}
	for _, n := range otherNeeds(plan) {
		adds[n.meter] += n.amount
		peaks[n.meter] += n.amount
	}
	for _, f := range fleetsOf(plan) {
		before := usageOf(f.before, f.zone, capacity)
		for metric, each := range usageOf(f.after, f.zone, capacity) {
			adds[meter{f.region(), metric}] += max(f.wants*each-f.has*before[metric], 0)
			peaks[meter{f.region(), metric}] += max((f.most+f.surge)*each-f.has*before[metric], 0)
		}
	}
	for m, peak := range peaks {
		q, listed := capacity.Quotas[m.region][m.metric]
		left := max(q.Limit-q.Usage, 0)
		switch {
		case !listed, peak <= left:
		case adds[m] > left:
			findings = append(findings, failure(schemas.Quota, "the plan adds %d to %s in %s, where %d of %d are left: %s",
				adds[m], m.metric, m.region, left, q.Limit, quotaFix))
		default:
			findings = append(findings, Finding{Check: schemas.Quota, Warning: true, Text: fmt.Sprintf(
				"at their maximum size or in a rollout, the pools add %d to %s in %s, where %d of %d are left: %s",
				peak, m.metric, m.region, left, q.Limit, quotaFix)})
		}
	}
	return findings
}

// span is a range of a subnetwork. The primary one has no name.
type span struct{ subnetwork, name string }

func addressesOf(m schemas.Attrs) map[span]int64 {
	id := m.Text("subnetwork")
	taken := map[span]int64{}
	if m["fixed_ip"] == nil { // which is reserved, and counted as such
		taken[span{id, ""}] = 1
	}
	if bits, err := strconv.Atoi(strings.TrimPrefix(m.Text("alias_range"), "/")); err == nil && bits <= 32 {
		taken[span{id, m.Text("alias_range_name")}] = 1 << (32 - bits)
	}
	return taken
}

// addressNeeds counts what the plan's machines, at their most, add to subnetworks that others own and may use too.
// The spec alone says whether they fit a subnetwork that Slipway makes.
func addressNeeds(plan *planner.Plan, rolling bool) map[span]int64 {
	needs, existing := map[span]int64{}, map[string]bool{}
	for _, c := range plan.Changes {
		if c.Kind == kinds.ExistingSubnetworkKind {
			existing[c.AfterID] = true
		}
	}
	add := func(s span, n int64) {
		if n > 0 && s.subnetwork != "" && existing[s.subnetwork] {
			needs[s] += n
		}
	}
	for _, c := range plan.Changes {
		if c.Kind == kinds.AddressKind && c.Action == schemas.Create {
			add(span{c.After.Text("subnetwork"), ""}, 1)
		}
	}
	for _, f := range fleetsOf(plan) {
		before := addressesOf(f.before)
		if rolling {
			f.most += f.spare
		}
		for s, each := range addressesOf(f.after) {
			add(s, f.most*each-f.has*before[s])
		}
	}
	return needs
}

func room(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
	needs := addressNeeds(plan, false)
	for s, peak := range addressNeeds(plan, true) {
		switch free, read := capacity.Free[s.subnetwork][s.name]; {
		case !read, peak <= free:
		case needs[s] > free:
			findings = append(findings, failure(schemas.RangeRoom,
				"the range %q of %s has %d free addresses, and the machines may need %d more: use a larger range, or lower the pools' sizes or max_pods",
				cmp.Or(s.name, "primary"), s.subnetwork, free, needs[s]))
		default:
			findings = append(findings, Finding{Check: schemas.RangeRoom, Warning: true, Text: fmt.Sprintf(
				"the range %q of %s has %d free addresses, and a rollout may need %d more: "+
					"use a larger range, or give the pools a rollout with max_surge = 0 and max_unavailable = 1",
				cmp.Or(s.name, "primary"), s.subnetwork, free, peak)})
		}
	}
	return findings
}
