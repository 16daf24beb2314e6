package checks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	localSSDGB = 375
	quotaPage  = "https://console.cloud.google.com/iam-admin/quotas"
	quotaFix   = "ask for less, or raise it at " + quotaPage
	surgeFix   = "; a rollout with max_surge = 0 and max_unavailable = 1 needs none to spare"
)

// Where Compute Engine's API has no metric, a description stands in its place. No region lists that.

func diskMetric(diskType string) string {
	return cmp.Or(map[string]string{
		kinds.PDStandard: "DISKS_TOTAL_GB", kinds.PDBalanced: "SSD_TOTAL_GB", kinds.PDSSD: "SSD_TOTAL_GB",
		kinds.HyperdiskBalanced: "HDB_TOTAL_GB",
	}[diskType], diskType+" disks")
}

var gpuWithMetric = regexp.MustCompile(`^nvidia-(tesla-((t4|p4|p100)(-vws)?|v100|a100)|a100-80gb|l4)$`)

func gpuMetric(gpuType string) string {
	if !gpuWithMetric.MatchString(gpuType) {
		return gpuType + " GPUs"
	}
	return strings.ToUpper(strings.NewReplacer("tesla-", "", "-", "_").Replace(gpuType)) + "_GPUS"
}

// countMetrics count the objects of a kind: in the zone's region if they have a zone, and otherwise in the project.
var countMetrics = map[*schemas.Kind]string{
	kinds.NetworkKind: "NETWORKS", kinds.SubnetworkKind: "SUBNETWORKS", kinds.FirewallKind: "FIREWALLS",
	kinds.RouterKind: "ROUTERS", kinds.HealthCheckKind: "HEALTH_CHECKS", kinds.InstanceGroupKind: "INSTANCE_GROUPS",
	kinds.InstanceTemplateKind: "INSTANCE_TEMPLATES", kinds.ManagedGroupKind: "INSTANCE_GROUP_MANAGERS",
}

type quotaKey struct{ region, metric string }

type need struct {
	quotaKey
	amount int64
}

// usageOf returns what one machine counts against each quota.
func usageOf(machine schemas.Attrs, zone string, capacity kinds.Capacity) map[quotaKey]int64 {
	if machine == nil {
		return nil
	}
	region := regionOf(zone)
	// A spot machine draws on its own quota only in a region that has been granted some.
	key := func(usual, spot string) quotaKey {
		if machine.Bool("spot") && capacity.Quotas[region][spot].Limit > 0 {
			return quotaKey{region, spot}
		}
		return quotaKey{region, usual}
	}
	usage := map[quotaKey]int64{
		{region, "INSTANCES"}: 1, {region, diskMetric(machine.Text("boot_disk_type"))}: machine.Int("boot_disk_gb"),
	}
	if machine.Bool("can_ip_forward") { // the cloud controller makes a route to its pods
		usage[quotaKey{kinds.WholeProject, "ROUTES"}] = 1
	}
	if machine.Bool("stopped") {
		return usage
	}
	name := machine.Text("machine_type")
	series, offered := kinds.SeriesOf(name), capacity.Offers[kinds.Offer{Zone: zone, Name: name}]
	if !offered.Shared {
		usage[key(cmp.Or(series.CPUQuota, series.Name+" CPUs"), "PREEMPTIBLE_CPUS")] = offered.CPUs
		usage[quotaKey{kinds.WholeProject, "CPUS_ALL_REGIONS"}] = offered.CPUs
	}
	// Some machine types come with GPUs, whatever the spec says.
	model := gpuMetric(cmp.Or(append([]string{machine.Text("gpu_type")}, series.GPUs...)...))
	gpus := max(machine.Int("gpus"), offered.GPUs)
	usage[key(model, "PREEMPTIBLE_"+model)], usage[quotaKey{kinds.WholeProject, "GPUS_ALL_REGIONS"}] = gpus, gpus
	usage[key("LOCAL_SSD_TOTAL_GB", "PREEMPTIBLE_LOCAL_SSD_GB")] = machine.Int("local_ssds") * localSSDGB
	if machine.Bool("public_ip") {
		usage[quotaKey{region, "IN_USE_ADDRESSES"}] = 1
	}
	return usage
}

// objectNeeds returns the quota that a plan needs of the cluster's project, for all but machines.
func objectNeeds(plan *planner.Plan) (needs []need) {
	for _, c := range plan.Changes {
		switch {
		case !writes(c), cmp.Or(projectOf(c.AfterID), plan.Project) != plan.Project:
		case c.Kind == kinds.DiskKind:
			metric, more := diskMetric(c.After.Text("type")), c.After.Int("size_gb")
			if diskMetric(c.Before.Text("type")) == metric {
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
		case countMetrics[c.Kind] != "" && (c.Action == schemas.Create || c.CreateFirst):
			region := cmp.Or(regionOf(c.After.Text("zone")), kinds.WholeProject)
			needs = append(needs, need{quotaKey{region, countMetrics[c.Kind]}, 1})
		}
	}
	return needs
}

// checkQuota fails if the plan needs more than is left, and warns if only autoscaling or a full surge would.
// It gives no credit for what the plan deletes, since that may go last.
func checkQuota(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
	adds, peaks, rolling := map[quotaKey]int64{}, map[quotaKey]int64{}, map[quotaKey]bool{}
	for _, n := range objectNeeds(plan) {
		adds[n.quotaKey] += n.amount
		peaks[n.quotaKey] += n.amount
	}
	for _, f := range fleetsAndRenewals(plan) {
		before, most := usageOf(f.before, f.zone, capacity), f.maxSize+max(f.surge, f.futureSurge)
		for key, each := range usageOf(f.after, f.zone, capacity) {
			add := max(f.planned*each-f.current*before[key], 0)
			if f.startsRollout { // it begins with one new machine more, and ends with one old one
				add, rolling[key] = max(f.planned*each-(f.current-1)*before[key], each), true
			}
			adds[key] += add
			peaks[key] += max(most*each-f.current*before[key], add)
		}
	}
	unlisted := map[string][]string{}
	for key, peak := range peaks {
		quotas, read := capacity.Quotas[key.region]
		q, listed := quotas[key.metric]
		left := max(q.Limit-q.Usage, 0)
		switch {
		case !read, peak <= left:
		case !listed:
			if key.region != kinds.WholeProject { // a project lists only the limits that it has
				unlisted[key.region] = append(unlisted[key.region], key.metric)
			}
		case adds[key] > left:
			findings = append(findings, failure(schemas.Quota,
				"the plan adds %d to %s in %s, where %d of %d are left: %s%s",
				adds[key], key.metric, key.region, left, q.Limit, quotaFix, when(rolling[key], surgeFix)))
		default:
			findings = append(findings, warning(schemas.Quota,
				"at their maximum size or in a rollout, the pools add %d to %s in %s, where %d of %d are left: %s",
				peak, key.metric, key.region, left, q.Limit, quotaFix+surgeFix))
		}
	}
	for region, metrics := range unlisted {
		slices.Sort(metrics)
		findings = append(findings, warning(schemas.Quota, "not checked: %s lists no quota for %s; look at %s",
			region, strings.Join(metrics, " or "), quotaPage))
	}
	return findings
}
