package checks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	region = "us-central1"
	zone   = "us-central1-a"
	inZone = "zone: " + zone + ", "
)

// wantFindings checks that there is one finding for each text, and that it holds that text. A finding reads
// "CHECK fails: TEXT" or "CHECK warns: TEXT".
func wantFindings(t *testing.T, findings []Finding, want ...string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got,
			fmt.Sprintf("%s %s: %s", f.Check, map[bool]string{false: "fails", true: "warns"}[f.Warning], f.Text))
	}
	slices.Sort(got)
	want = slices.DeleteFunc(want, func(text string) bool { return text == "" })
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func planOf(changes ...*planner.Change) *planner.Plan { return &planner.Plan{Changes: changes} }

// pool describes a node pool with one group. Its templates and groups are in the form that changeOf reads.
type pool struct {
	oldTemplate, template string
	oldGroup, group       string
	surge                 int
}

func (p pool) changes(t *testing.T) []*planner.Change {
	t.Helper()
	if p.oldGroup != "" && p.oldTemplate == "" {
		p.oldTemplate = p.template
	}
	template := changeOf(t, kinds.InstanceTemplateKind, p.oldTemplate, p.template)
	template.BeforeID = "old"
	group, surge := inZone+"template: old, "+p.group, fmt.Sprint("max_surge: ", p.surge)
	if p.template != p.oldTemplate {
		group = inZone + "template: new, " + p.group
	}
	oldGroup, oldPool := "", ""
	if p.oldGroup != "" {
		oldGroup, oldPool = inZone+"template: old, "+p.oldGroup, surge
	}
	changes := []*planner.Change{
		template, changeOf(t, kinds.ManagedGroupKind, oldGroup, group), changeOf(t, kinds.NodePoolKind, oldPool, surge),
	}
	for _, c := range changes {
		c.Resource = &schemas.Resource{Place: schemas.Place{DependsOn: []schemas.Address{template.Address}}}
	}
	return changes
}

func TestQuotaCountsWhatThePlanAdds(t *testing.T) {
	const four, eight = "machine_type: e2-standard-4", "machine_type: e2-standard-8"
	one := func(kind *schemas.Kind, before, after string) []*planner.Change {
		return []*planner.Change{changeOf(t, kind, before, after)}
	}
	machine := func(attrs string) []*planner.Change { return one(kinds.InstanceKind, "", inZone+attrs) }
	disk := func(before, after string) []*planner.Change { return one(kinds.DiskKind, before, inZone+after) }
	rolled := func(template string, surge int, unfinished bool) []*planner.Change {
		changes := pool{four, template, "size: 5", "size: 5", surge}.changes(t)
		changes[2].Risks, changes[2].Unfinished = []schemas.Risk{{Code: "rollout"}}, unfinished
		if template == four {
			changes[1].Action = schemas.NoOp
		}
		return changes
	}
	// Each plan needs exactly so much of the metric. If it only warns, it needs that only at its peak.
	for name, test := range map[string]struct {
		changes []*planner.Change
		metric  string
		needs   int64
		warns   bool
	}{
		"a machine":      {machine(four), "INSTANCES", 1, false},
		"its cores":      {machine(four), "CPUS", 4, false},
		"another series": {machine("machine_type: n2-standard-2"), "N2_CPUS", 2, false},
		"spot, no quota": {machine(four + ", spot: true"), "CPUS", 4, false},
		"spot":           {machine(four + ", spot: true"), "PREEMPTIBLE_CPUS", 4, false},
		"GPUs":           {machine("gpu_type: nvidia-tesla-t4, gpus: 2"), "NVIDIA_T4_GPUS", 2, false},
		"local SSDs":     {machine("local_ssds: 2"), "LOCAL_SSD_TOTAL_GB", 750, false},
		"a boot disk":    {machine("boot_disk_type: pd-balanced, boot_disk_gb: 50"), "SSD_TOTAL_GB", 50, false},
		"a public IP":    {machine("public_ip: true"), "IN_USE_ADDRESSES", 1, false},
		"resized":        {one(kinds.InstanceKind, inZone+four, inZone+eight), "CPUS", 4, false},
		"relabelled":     {one(kinds.InstanceKind, inZone+four, inZone+four+", labels: {a: b}"), "CPUS", 0, false},
		"started":        {one(kinds.InstanceKind, inZone+four+", stopped: true", inZone+four), "CPUS", 4, false},
		"no credit for a deletion": {
			append(machine(four), one(kinds.InstanceKind, inZone+eight, "")...), "CPUS", 4, false,
		},
		"a disk":       {disk("", "type: pd-standard, size_gb: 20"), "DISKS_TOTAL_GB", 20, false},
		"a disk grows": {disk("type: pd-ssd, size_gb: 20", "type: pd-ssd, size_gb: 30"), "SSD_TOTAL_GB", 10, false},
		"a disk's type": {
			disk("type: pd-standard, size_gb: 9", "type: pd-ssd, size_gb: 9"), "SSD_TOTAL_GB", 9, false,
		},
		"an address": {one(kinds.AddressKind, "", "region: "+region), "STATIC_ADDRESSES", 1, false},
		"an internal one": {
			one(kinds.AddressKind, "", "subnetwork: s, region: "+region), "INTERNAL_ADDRESSES", 1, false,
		},
		"in a host":      {one(kinds.AddressKind, "", "project: host, region: "+region), "STATIC_ADDRESSES", 0, false},
		"a pool":         {pool{template: four, group: "size: 2"}.changes(t), "CPUS", 8, false},
		"its rollouts":   {pool{template: four, group: "size: 2", surge: 1}.changes(t), "CPUS", 12, true},
		"Hyperdisk":      {disk("", "type: hyperdisk-balanced, size_gb: 20"), "HDB_TOTAL_GB", 20, false},
		"all cores":      {machine("machine_type: n2-standard-2"), "CPUS_ALL_REGIONS", 2, false},
		"all GPUs":       {machine("gpu_type: nvidia-b200, gpus: 8"), "GPUS_ALL_REGIONS", 8, false},
		"a rule":         {one(kinds.FirewallKind, "", "name: a"), "FIREWALLS", 1, false},
		"a route":        {machine("can_ip_forward: true"), "ROUTES", 1, false},
		"a pool grows":   {pool{template: four, oldGroup: "size: 2", group: "size: 3"}.changes(t), "CPUS", 4, false},
		"a pool shrinks": {pool{template: four, oldGroup: "size: 3", group: "size: 2"}.changes(t), "CPUS", 0, false},
		"autoscaling": {
			pool{template: four, oldGroup: "size: 2", group: "size: 2, max_size: 10"}.changes(t), "CPUS", 32, true,
		},
		"GPUs that come with the type": {machine("machine_type: g2-standard-24"), "NVIDIA_L4_GPUS", 2, false},
		"a renewal's canary":           {rolled(four, 1, false), "CPUS", 4, false},
		"a renewal's surge":            {rolled(four, 2, false), "CPUS", 8, true},
		"a renewal with no surge":      {rolled(four, 0, false), "CPUS", 0, false},
		"a renewal that goes on":       {rolled(four, 1, true), "CPUS", 4, true},
		"a rollout to a larger type":   {rolled(eight, 0, false), "CPUS", 20, false},
		"a rollout": {
			pool{four, four + ", tags: [a]", "size: 5", "size: 5", 2}.changes(t), "CPUS", 8, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			where := region
			if strings.HasSuffix(test.metric, "_ALL_REGIONS") || test.metric == "FIREWALLS" || test.metric == "ROUTES" {
				where = kinds.WholeProject
			}
			run := func(left int64) []Finding {
				findings := Run(planOf(test.changes...), nil, kinds.Capacity{
					Offers: map[kinds.Offer]kinds.Offered{
						{Zone: zone, Name: "e2-standard-4"}:  {Exists: true, CPUs: 4},
						{Zone: zone, Name: "e2-standard-8"}:  {Exists: true, CPUs: 8},
						{Zone: zone, Name: "n2-standard-2"}:  {Exists: true, CPUs: 2},
						{Zone: zone, Name: "g2-standard-24"}: {Exists: true, CPUs: 24, GPUs: 2},
					},
					Quotas: map[string]map[string]kinds.Quota{where: {test.metric: {Limit: 100 + left, Usage: 100}}},
				})
				return slices.DeleteFunc(findings, func(f Finding) bool {
					return strings.HasPrefix(f.Text, "not checked")
				})
			}
			if wantFindings(t, run(test.needs)); test.needs == 0 {
				return
			}
			want := "quota fails: the plan adds"
			if test.warns {
				want = "quota warns: at their maximum size or in a rollout, the pools add"
			}
			wantFindings(t, run(test.needs-1), fmt.Sprintf("%s %d to %s in %s, where %d of %d are left",
				want, test.needs, test.metric, where, test.needs-1, test.needs+99))
		})
	}
}

func TestTypesMustBeOfferedInTheZone(t *testing.T) {
	plan := planOf(pool{template: "machine_type: n1-standard-8, gpu_type: t4", group: "size: 1"}.changes(t)...)
	machine, gpu := kinds.Offer{Zone: zone, Name: "n1-standard-8"}, kinds.Offer{Zone: zone, Name: "t4", GPU: true}
	run := func(offers map[kinds.Offer]kinds.Offered) []Finding {
		return Run(plan, nil, kinds.Capacity{Offers: offers})
	}
	wantFindings(t, run(nil))
	wantFindings(t, run(map[kinds.Offer]kinds.Offered{machine: {Exists: true}, gpu: {Exists: true}}))
	wantFindings(t, run(map[kinds.Offer]kinds.Offered{machine: {}, gpu: {}}),
		"gpu-type fails: user.x wants t4, which us-central1-a does not offer: "+
			"choose another type, or a zone from `gcloud compute accelerator-types list --filter name=t4`",
		"machine-type fails: user.x wants n1-standard-8, which us-central1-a does not offer")
}

func existingSubnetwork(id string) *planner.Change {
	return &planner.Change{Kind: kinds.ExistingSubnetworkKind, Action: schemas.NoOp, AfterID: id}
}

func TestAnExistingSubnetworkMustHoldThePoolsAtTheirLargest(t *testing.T) {
	const template = "subnetwork: team, alias_range: /24, alias_range_name: pods"
	newPool := pool{template: template, group: "size: 0, max_size: 4", surge: 1}.changes(t)
	fixed := []*planner.Change{
		changeOf(t, kinds.AddressKind, "", "subnetwork: team"),
		changeOf(t, kinds.InstanceKind, "", inZone+"subnetwork: team, fixed_ip: 10.0.0.2"),
	}
	for name, test := range map[string]struct {
		changes  []*planner.Change
		existing string
		free     map[string]int64
		want     string
	}{
		"room for a rollout": {newPool, "team", map[string]int64{"": 5, "pods": 1280}, ""},
		"not read":           {newPool, "team", nil, ""},
		"Slipway's own":      {newPool, "other", map[string]int64{"": 0}, ""},
		"no room for a rollout": {
			newPool, "team", map[string]int64{"pods": 1024},
			`range-room warns: the range "pods" of team has 1024 free addresses, and a rollout may need 1280 more`,
		},
		"no room for pods": {
			newPool, "team", map[string]int64{"pods": 768},
			`range-room fails: the range "pods" of team has 768 free addresses, and the machines may need 1024 more`,
		},
		"running machines have theirs": {
			pool{template: template, oldGroup: "size: 3", group: "size: 4"}.changes(t), "team",
			map[string]int64{"": 1, "pods": 256}, "",
		},
		"a fixed address counts once": {
			fixed, "team", map[string]int64{"": 0},
			`fails: the range "primary" of team has 0 free addresses, and the machines may need 1 more`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := planOf(append(slices.Clip(test.changes), existingSubnetwork(test.existing))...)
			capacity := kinds.Capacity{Free: map[string]map[string]int64{"team": test.free}}
			wantFindings(t, Run(plan, nil, capacity), test.want)
		})
	}
}

func TestTheControlPlaneNeitherSkipsAMinorVersionNorGoesBack(t *testing.T) {
	// The kube-env of a machine that is still to be made has gaps. A version may be followed by the kubelet's checksum.
	machine := func(text, gap string) schemas.Attrs {
		version, checksum, pinned := strings.Cut(text, " ")
		env := "API: '" + gap + "'\nKUBERNETES_VERSION: 'v" + version + "'\n"
		if pinned {
			env += "SHA256_KUBELET: '" + checksum + "'\n"
		}
		var value schemas.Value = schemas.String(env)
		if gap == schemas.Gap {
			value = schemas.WithGaps(env)
		}
		return schemas.Attrs{"metadata": schemas.Map{"kube-env": value}}
	}
	for _, test := range []struct{ uid, settled, from, to, want string }{
		{"1", "1.34.3", "1.34.3", "1.34.10", ""},
		{"1", "1.34.3", "1.34.3", "1.35.0", ""},
		{"1", "1.34.3", "1.34.3", "1.36.0", "1.34.3, and 1.36.0 skips a minor version: apply a 1.35 first"},
		{"1", "1.34.3", "1.34.3", "1.33.4", "fails: the control plane is at 1.34.3, and 1.33.4 goes back"},
		{"1", "1.34.10", "1.34.10", "1.34.9", "1.34.9 goes back"},
		{"", "", "1.34.3", "1.33.4", ""},
		{"1", "1.34.3", "1.35.0 a", "1.34.3 a", "version-skew warns: this undoes an unfinished upgrade to 1.35.0"},
		{
			"1", "1.34.3", "1.34.3 a", "1.35.0 a",
			"fails: kubernetes_version changes, and the checksum of kubelet does not",
		},
		{"1", "1.34.3", "1.34.3 a", "1.35.0 b", ""},
	} {
		t.Run(test.from+" to "+test.to, func(t *testing.T) {
			c := changeOf(t, kinds.InstanceKind, "", "name: a")
			c.Block, c.After = "control_plane", machine(test.to, schemas.Gap)
			recorded := machine(test.from, "10.0.0.2")
			recorded["uid"] = schemas.String(test.uid)
			records := []schemas.Record{
				{Address: c.Address, Place: schemas.Place{Block: c.Block}, Attrs: recorded},
				{
					Address: schemas.Address{Type: kinds.ControlPlaneKind.Type},
					Attrs:   schemas.Attrs{"version": schemas.String(test.settled)},
				},
			}
			wantFindings(t, Run(planOf(c), records, kinds.Capacity{}), test.want)
			c.Block = "instance.a"
			wantFindings(t, Run(planOf(c), records, kinds.Capacity{}))
		})
	}
}

func TestMetadataMustFitGooglesLimits(t *testing.T) {
	of := func(size int) schemas.Value { return schemas.String(strings.Repeat("x", size)) }
	for _, test := range []struct {
		metadata schemas.Map
		want     string
	}{
		{schemas.Map{"a": of(262_144), "b": of(249_854)}, ""},
		{schemas.Map{"a": of(262_144), "b": of(249_855)}, "has 512001 bytes in all, and Google allows 512000"},
		{schemas.Map{"a": of(262_145)}, `metadata-size fails: the metadata "a" of gce_instance_template.x has 262145`},
		{schemas.Map{"a": schemas.WithGaps(strings.Repeat("x", 262_145) + schemas.Gap)}, "Google allows 262144"},
		{schemas.Map{"a": schemas.Unknown{}}, ""},
	} {
		c := changeOf(t, kinds.InstanceTemplateKind, "", "name_prefix: a")
		c.After["metadata"] = test.metadata
		wantFindings(t, Run(planOf(c), nil, kinds.Capacity{}), test.want)
	}
}

func TestWhatTheProviderCouldNotFindIsReported(t *testing.T) {
	wantFindings(t, Run(planOf(), nil, kinds.Capacity{
		Disabled:  []kinds.DisabledAPI{{Service: "iam.googleapis.com", Project: "p"}},
		NoBuckets: []error{errors.New("gs://etcd is missing")},
		Unread: []kinds.Unread{
			{Check: schemas.Quota, Err: errors.New("503")}, {Check: schemas.Quota, Err: errors.New("403")},
		},
	}),
		"api-enabled fails: iam.googleapis.com is not enabled: "+
			"run `gcloud services enable iam.googleapis.com --project p`",
		"bucket-exists fails: gs://etcd is missing",
		"quota warns: not checked: 403")
}

func TestOnlyWhatThePlanWritesIsAskedAbout(t *testing.T) {
	plan := planOf(
		existingSubnetwork("team"),
		changeOf(t, kinds.InstanceKind, inZone+"machine_type: old", inZone+"machine_type: new, subnetwork: team"),
		changeOf(t, kinds.InstanceKind, "", inZone+"machine_type: new"),
		changeOf(t, kinds.DiskKind, "", "zone: europe-west1-b, type: pd-ssd, size_gb: 10"),
		changeOf(t, kinds.BucketGrantKind, "", "bucket: etcd, region: "+region),
		changeOf(t, kinds.GrantKind, "", "role: viewer"),
		changeOf(t, kinds.GrantKind, "", "'on': projects/p/secrets/a"),
	)
	want := kinds.Inquiry{
		Offers:  []kinds.Offer{{Zone: zone, Name: "new"}, {Zone: zone, Name: "old"}},
		Regions: []string{region, kinds.WholeProject, "europe-west1"}, Subnetworks: []string{"team"},
		Policies: []string{""}, Buckets: []kinds.BucketGrant{{Bucket: "etcd", Region: region}},
	}
	if diff := cmp.Diff(want, Inquire(plan), cmpopts.IgnoreFields(want, "Constraints")); diff != "" {
		t.Error(diff)
	}
	for _, c := range plan.Changes {
		c.Action = schemas.NoOp
	}
	if diff := cmp.Diff(kinds.Inquiry{}, Inquire(plan)); diff != "" {
		t.Error(diff)
	}
}

func TestAnIgnoredCheckOnlyWarns(t *testing.T) {
	for ignored, want := range map[string]string{
		"":               "quota warns: c; gpu-type failed: a; quota failed: b",
		"gpu-type":       "gpu-type warns: a; quota warns: c; quota failed: b",
		"gpu-type,quota": "gpu-type warns: a; quota warns: b; quota warns: c",
		"all":            "gpu-type warns: a; quota warns: b; quota warns: c",
	} {
		notes, err := Judge([]Finding{
			warning(schemas.Quota, "c"), failure(schemas.Quota, "b"), failure(schemas.GPUType, "a"),
			failure(schemas.Quota, "b"),
		}, strings.Split(ignored, ","))
		var got []string
		for _, note := range notes {
			got = append(got, strings.TrimPrefix(note.Text, "preflight check "))
		}
		for line := range strings.Lines(fmt.Sprint(err)) {
			if _, text, found := strings.Cut(line, "preflight check "); found {
				got = append(got, strings.TrimSpace(text))
			}
		}
		if strings.Join(got, "; ") != want || (err != nil) != strings.Contains(want, "failed") {
			t.Errorf("ignoring %q: got %q and %v", ignored, got, err)
		}
	}
}
