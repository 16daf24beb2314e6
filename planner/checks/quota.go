package checks

import (
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	localSSDGB = 375
	quotaFix   = "ask for less, or raise it at https://console.cloud.google.com/iam-admin/quotas"
)

var diskMetrics = map[string]string{
	"pd-standard": "DISKS_TOTAL_GB", "pd-balanced": "SSD_TOTAL_GB", "pd-ssd": "SSD_TOTAL_GB",
}

type quotaKey struct{ region, metric string }

type need struct {
	quotaKey
	amount int64
}

// usageOf returns what one machine counts against each quota metric.
func usageOf(machine schemas.Attrs, zone string, capacity kinds.Capacity) map[string]int64 {
	if machine == nil {
		return nil
	}
	// A spot machine draws on its own quota only in a region that has been granted some.
	metric := func(usual, spot string) string {
		if machine.Bool("spot") && capacity.Quotas[regionOf(zone)][spot].Limit > 0 {
			return spot
		}
		return usual
	}
	usage := map[string]int64{"INSTANCES": 1}
	usage[diskMetrics[machine.Text("boot_disk_type")]] = machine.Int("boot_disk_gb")
	if machine.Bool("stopped") {
		return usage
	}
	name, cpus := machine.Text("machine_type"), "CPUS"
	if series, _, _ := strings.Cut(name, "-"); series != "e2" && series != "n1" && series != "custom" {
		cpus = strings.ToUpper(series) + "_CPUS"
	}
	usage[metric(cpus, "PREEMPTIBLE_CPUS")] = capacity.Offers[kinds.Offer{Zone: zone, Name: name}].CPUs
	gpuModel := strings.NewReplacer("tesla-", "", "-", "_").Replace(machine.Text("gpu_type"))
	gpus := strings.ToUpper(gpuModel) + "_GPUS"
	usage[metric(gpus, "PREEMPTIBLE_"+gpus)] = machine.Int("gpus")
	usage[metric("LOCAL_SSD_TOTAL_GB", "PREEMPTIBLE_LOCAL_SSD_GB")] = machine.Int("local_ssds") * localSSDGB
	if machine.Bool("public_ip") {
		usage["IN_USE_ADDRESSES"] = 1
	}
	return usage
}

// diskAndAddressNeeds returns the quota that a plan's disks and reserved addresses need.
func diskAndAddressNeeds(plan *planner.Plan) (needs []need) {
	for _, c := range plan.Changes {
		switch {
		case c.Kind == kinds.DiskKind && writes(c):
			metric, more := diskMetrics[c.After.Text("type")], c.After.Int("size_gb")
			if diskMetrics[c.Before.Text("type")] == metric {
				more -= c.Before.Int("size_gb")
			}
			if more > 0 {
				needs = append(needs, need{quotaKey{regionOf(c.After.Text("zone")), metric}, more})
			}
		case c.Kind == kinds.AddressKind && c.Action == schemas.Create && c.After["project"] == nil:
			metric := "STATIC_ADDRESSES"
			if c.After["subnetwork"] != nil {
				metric = "INTERNAL_ADDRESSES"
			}
			needs = append(needs, need{quotaKey{c.After.Text("region"), metric}, 1})
		}
	}
	return needs
}

// checkQuota fails if the plan needs more than is left, and warns if only autoscaling or a rollout would. It gives no
// credit for what the plan deletes, since that may go last. It skips a metric that the region does not list.
func checkQuota(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
	adds, peaks := map[quotaKey]int64{}, map[quotaKey]int64{}
	for _, n := range diskAndAddressNeeds(plan) {
		adds[n.quotaKey] += n.amount
		peaks[n.quotaKey] += n.amount
	}
	for _, f := range fleetsOf(plan) {
		before := usageOf(f.before, f.zone, capacity)
		for metric, each := range usageOf(f.after, f.zone, capacity) {
			adds[quotaKey{f.region(), metric}] += max(f.planned*each-f.current*before[metric], 0)
			peaks[quotaKey{f.region(), metric}] += max((f.maxSize+f.surge)*each-f.current*before[metric], 0)
		}
	}
	for key, peak := range peaks {
		q, listed := capacity.Quotas[key.region][key.metric]
		left := max(q.Limit-q.Usage, 0)
		switch {
		case !listed, peak <= left:
		case adds[key] > left:
			findings = append(findings, failure(schemas.Quota,
				"the plan adds %d to %s in %s, where %d of %d are left: %s",
				adds[key], key.metric, key.region, left, q.Limit, quotaFix))
		default:
			findings = append(findings, warning(schemas.Quota,
				"at their maximum size or in a rollout, the pools add %d to %s in %s, where %d of %d are left: %s",
				peak, key.metric, key.region, left, q.Limit, quotaFix))
		}
	}
	return findings
}
