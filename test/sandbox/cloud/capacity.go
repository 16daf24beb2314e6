package cloud

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// defaultQuota is so large that only a quota which SetQuota has lowered is ever reached.
const defaultQuota = 10_000_000

var metrics = strings.Fields(
	`CPUS N2_CPUS N2D_CPUS C2_CPUS C2D_CPUS C3_CPUS T2D_CPUS T2A_CPUS M1_CPUS M2_CPUS M3_CPUS A2_CPUS INSTANCES
	DISKS_TOTAL_GB SSD_TOTAL_GB LOCAL_SSD_TOTAL_GB STATIC_ADDRESSES INTERNAL_ADDRESSES IN_USE_ADDRESSES
	NVIDIA_T4_GPUS NVIDIA_P4_GPUS NVIDIA_P100_GPUS NVIDIA_V100_GPUS NVIDIA_L4_GPUS
	NVIDIA_A100_GPUS NVIDIA_A100_80GB_GPUS HDB_TOTAL_GB INSTANCE_GROUPS INSTANCE_GROUP_MANAGERS`)

var projectMetrics = strings.Fields(
	`CPUS_ALL_REGIONS GPUS_ALL_REGIONS NETWORKS SUBNETWORKS FIREWALLS ROUTES ROUTERS HEALTH_CHECKS INSTANCE_TEMPLATES`)

// counted holds the metric that counts the objects of each collection.
var counted = map[string]string{
	"networks": "NETWORKS", "subnetworks": "SUBNETWORKS", "firewalls": "FIREWALLS", "routes": "ROUTES",
	"routers": "ROUTERS", "healthChecks": "HEALTH_CHECKS", "instanceTemplates": "INSTANCE_TEMPLATES",
	"instanceGroups": "INSTANCE_GROUPS", "instanceGroupManagers": "INSTANCE_GROUP_MANAGERS", "instances": "INSTANCES",
}

type regionalMetric struct{ project, scope, metric string }

// limits are the quotas, types and APIs that a test has restricted.
type limits struct {
	quotas    map[regionalMetric]int64
	withdrawn map[[2]string]bool       // a zonal scope and a type's name
	disabled  map[[2]string]bool       // a project and a service
	policies  map[[2]string]*OrgPolicy // a project and a constraint
}

// SetQuota sets the limit of a metric, such as CPUS, in a region or, with none, in the whole project. An insert that
// passes it fails.
func (c *Cloud) SetQuota(project, region, metric string, limit int64) {
	scope := "regions/" + region
	if region == "" {
		scope = "global"
	}
	c.locked(func() { c.limits.quotas[regionalMetric{project, scope, metric}] = limit })
}

// SetProjectMetadata sets a key of a project's metadata. Constraints see it, and machines do not.
func (c *Cloud) SetProjectMetadata(project, key, value string) {
	c.locked(func() { c.projectNamed(project).metadata[key] = value })
}

// SetOffered withdraws a machine type or an accelerator type from a zone, or brings it back.
func (c *Cloud) SetOffered(zone, name string, offered bool) {
	c.locked(func() { c.limits.withdrawn[[2]string{"zones/" + zone, name}] = !offered })
}

// SetEnabled disables a service, such as iam.googleapis.com, or enables it again. Cloud Storage is always enabled.
func (c *Cloud) SetEnabled(project, service string, enabled bool) {
	c.locked(func() { c.limits.disabled[[2]string{project, service}] = !enabled })
}

var servicePattern = regexp.MustCompile(
	`^(/compute)?/v1/projects/([^-/:][^/:]*)(/serviceAccounts|/roles|/secrets|` + poolsPath + `|/locations)?`)

// requireEnabled is false if the call's API is disabled in the project that it names.
func (r *call) requireEnabled() bool {
	match := servicePattern.FindStringSubmatch(r.url)
	if match == nil {
		return true
	}
	service := map[string]string{
		"/compute": "compute", "/serviceAccounts": "iam", "/secrets": "secretmanager", "/locations": "cloudkms",
		poolsPath: "iam", "/roles": "iam", "": "cloudresourcemanager",
	}[match[1]+match[3]] + ".googleapis.com"
	return r.requireService(r.projectNamed(match[2]), service)
}

func (r *call) requireService(p *project, service string) bool {
	if !r.limits.disabled[[2]string{p.id, service}] {
		return true
	}
	r.fail(http.StatusForbidden, "accessNotConfigured", "%s has not been used in project %s before or it is disabled.",
		service, p.id)
	r.err.details = []errorInfo{{
		Type: "type.googleapis.com/google.rpc.ErrorInfo", Reason: "SERVICE_DISABLED", Domain: "googleapis.com",
		Metadata: map[string]string{"service": service, "consumer": "projects/" + p.id},
	}}
	return false
}

type errorInfo struct {
	Type     string            `json:"@type"`
	Reason   string            `json:"reason,omitempty"`
	Domain   string            `json:"domain,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Violations are for a PreconditionFailure.
	Violations []map[string]string `json:"violations,omitempty"`
}

func (r *call) offers(collection, name string) bool {
	return catalogue[collection].MatchString(name) && !r.limits.withdrawn[[2]string{r.scope, name}]
}

var cpuCount = regexp.MustCompile(`-(\d+)(g?)(-|$)`)

// cpusOf takes the number of CPUs from a machine type's name. A type with no number in its name shares a core.
func cpusOf(machineType string) (cpus int64, shared bool) {
	match := cpuCount.FindStringSubmatch(machineType)
	if match == nil {
		return map[bool]int64{true: 2, false: 1}[strings.HasPrefix(machineType, "e2-")], true
	}
	cpus, _ = strconv.ParseInt(match[1], 10, 64)
	if match[2] != "" { // it counts GPUs
		cpus *= 12
	}
	return cpus, false
}

// memoryOf is right for custom types and for the E2 and N2 series, and near for others.
func memoryOf(machineType string, cpus int64) int64 {
	words := strings.Split(strings.TrimSuffix(machineType, "-ext"), "-")
	if slices.Contains(words, "custom") {
		megabytes, _ := strconv.ParseInt(words[len(words)-1], 10, 64)
		return megabytes
	}
	perCPU := map[string]int64{"micro": 512, "small": 1024, "medium": 2048, "highcpu": 1024, "highmem": 8192}
	return cpus * cmp.Or(perCPU[words[min(1, len(words)-1)]], 4096)
}

func (r *call) getType(collection, name string) any {
	r.accept()
	r.authorizeCompute(collection, "get")
	p := r.pathIn(r.scope, collection, name)
	if !r.offers(collection, name) {
		r.notFound(p)
	}
	out := struct {
		Kind         string `json:"kind"`
		Name         string `json:"name"`
		Zone         string `json:"zone"`
		SelfLink     string `json:"selfLink"`
		GuestCPUs    int64  `json:"guestCpus,omitempty"`
		MemoryMB     int64  `json:"memoryMb,omitempty"`
		IsSharedCPU  bool   `json:"isSharedCpu,omitempty"`
		Architecture string `json:"architecture,omitempty"`
	}{Kind: "compute#" + strings.TrimSuffix(collection, "s"), Name: name, Zone: path.Base(r.scope), SelfLink: link(p)}
	if collection == "machineTypes" {
		out.GuestCPUs, out.IsSharedCPU = cpusOf(name)
		out.MemoryMB = memoryOf(name, out.GuestCPUs)
		out.Architecture = map[bool]string{false: "X86_64", true: "ARM64"}[armSeries.MatchString(name)]
	}
	return out
}

func (r *call) getRegion(name string) any {
	r.accept()
	r.authorize("compute.regions.get", nil)
	p := "projects/" + r.project.id + "/regions/" + name
	if zoneLetters[name] == "" {
		r.notFound(p)
	}
	return struct {
		Kind     string  `json:"kind"`
		Name     string  `json:"name"`
		Status   string  `json:"status"`
		SelfLink string  `json:"selfLink"`
		Quotas   []quota `json:"quotas"`
	}{"compute#region", name, "UP", link(p), r.quotas("regions/"+name, metrics)}
}

func (r *call) getProject() any {
	r.accept()
	r.authorize("compute.projects.get", nil)
	var shared metadata
	for _, key := range slices.Sorted(maps.Keys(r.project.metadata)) {
		shared.Items = append(shared.Items, metadataItem{key, r.project.metadata[key]})
	}
	shared.prepare(r)
	return struct {
		Kind     string   `json:"kind"`
		Name     string   `json:"name"`
		SelfLink string   `json:"selfLink"`
		Metadata metadata `json:"commonInstanceMetadata"`
		Quotas   []quota  `json:"quotas"`
	}{"compute#project", r.project.id, link("projects/" + r.project.id), shared, r.quotas("global", projectMetrics)}
}

type quota struct {
	Metric string `json:"metric"`
	Limit  int64  `json:"limit"`
	Usage  int64  `json:"usage"`
}

func (r *call) quotas(scope string, metrics []string) (quotas []quota) {
	usage := r.usage(scope)
	for _, metric := range metrics {
		limit, set := r.limits.quotas[regionalMetric{r.project.id, scope, metric}]
		if !set {
			limit = defaultQuota
		}
		quotas = append(quotas, quota{metric, limit, usage[metric]})
	}
	return quotas
}

// usage sums what the project has in a region or, for the scope global, anywhere.
func (r *call) usage(scope string) map[string]int64 {
	usage := map[string]int64{}
	for _, objects := range r.collections {
		for _, o := range objects {
			if o.head().project == r.project.id && (scope == "global" || regionOf(o.head().scope) == scope) {
				charge(usage, o)
			}
		}
	}
	return usage
}

func charge(usage map[string]int64, o object) {
	if metric, ok := counted[path.Base(path.Dir(o.head().path))]; ok {
		usage[metric]++
	}
	switch o := o.(type) {
	case *address:
		usage[map[string]string{internal: "INTERNAL_ADDRESSES", external: "STATIC_ADDRESSES"}[o.AddressType]]++
	case *disk:
		switch path.Base(o.Type) {
		case "pd-standard":
			usage["DISKS_TOTAL_GB"] += int64(o.SizeGB)
		case "pd-balanced", "pd-ssd":
			usage["SSD_TOTAL_GB"] += int64(o.SizeGB)
		case "hyperdisk-balanced":
			usage["HDB_TOTAL_GB"] += int64(o.SizeGB)
		}
	case *instance:
		if o.Status == terminated {
			return
		}
		name := path.Base(o.MachineType)
		metric := strings.ToUpper(strings.Split(name, "-")[0]) + "_CPUS"
		if slices.Contains([]string{"E2_CPUS", "N1_CPUS", "CUSTOM_CPUS"}, metric) {
			metric = "CPUS"
		} else if !slices.Contains(metrics, metric) { // no region lists this one
			metric = "CPUS_PER_VM_FAMILY"
		}
		if cpus, shared := cpusOf(name); !shared {
			usage[metric] += cpus
			usage["CPUS_ALL_REGIONS"] += cpus
		}
		for _, gpu := range o.GuestAccelerators {
			model := strings.TrimPrefix(strings.TrimPrefix(path.Base(gpu.Type), "nvidia-"), "tesla-")
			usage["NVIDIA_"+strings.ToUpper(strings.ReplaceAll(model, "-", "_"))+"_GPUS"] += int64(gpu.Count)
			usage["GPUS_ALL_REGIONS"] += int64(gpu.Count)
		}
		for _, attached := range o.Disks {
			if attached.Source == "" {
				usage["LOCAL_SSD_TOTAL_GB"] += int64(attached.DiskSizeGB)
			}
		}
		usage["IN_USE_ADDRESSES"] += int64(len(o.nic().AccessConfigs))
	}
}

// checkQuota fails if a quota is exceeded. Call it after the new object is stored.
func (r *call) checkQuota(o object) {
	if r.err != nil || len(r.limits.quotas) == 0 {
		return
	}
	own := map[string]int64{}
	charge(own, o)
	for _, metric := range slices.Sorted(maps.Keys(own)) {
		scope := regionOf(o.head().scope)
		where := "in region " + path.Base(scope)
		if slices.Contains(projectMetrics, metric) {
			scope, where = "global", "globally"
		}
		limit, set := r.limits.quotas[regionalMetric{r.project.id, scope, metric}]
		if set && own[metric] > 0 && r.usage(scope)[metric] > limit {
			r.failInOperation("QUOTA_EXCEEDED", "Quota '%s' exceeded.  Limit: %d.0 %s.", metric, limit, where)
		}
	}
}

// utilization answers a get of a subnetwork that has the parameter views.
func (s *subnetwork) utilization(r *call) any {
	r.require(r.query.Get("views") == "WITH_UTILIZATION", "Invalid value for field 'views': '%s'.",
		r.query.Get("views"))
	const keptByGoogle = 4
	held, used := map[string]bool{}, map[string]int64{}
	for _, user := range r.users[s.path] {
		switch user := user.(type) {
		case *address:
			held[user.Address] = true
		case *forwardingRule:
			held[user.IPAddress] = true
		case *instance:
			held[user.nic().NetworkIP] = true
			for _, alias := range user.nic().AliasIPRanges {
				block := prefixOf(alias.IPCidrRange)
				for name, within := range s.ranges() {
					if within.Overlaps(block) {
						used[name] += 1 << (32 - block.Bits())
					}
				}
			}
		}
	}
	used[""] += int64(len(held)) + keptByGoogle
	type use struct {
		RangeName string `json:"rangeName,omitempty"`
		Allocated long   `json:"totalAllocatedIp"`
		Free      long   `json:"totalFreeIp"`
	}
	var uses []use
	for _, name := range slices.Sorted(maps.Keys(s.ranges())) {
		uses = append(uses, use{name, long(used[name]), long(1<<(32-s.ranges()[name].Bits()) - used[name])})
	}
	fields := fieldsOf(encode(r.viewOf(s)))
	fields["utilizationDetails"] = encode(map[string][]use{"ipv4Utilizations": uses})
	return fields
}
