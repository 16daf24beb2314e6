package blueprint_test

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// cluster returns a spec with a control plane. The zones are given by their letters.
func cluster(name, zones, controlPlane string) string {
	return fmt.Sprintf(`cluster %q {
  project            = "a-project-with-the-longest-id0"
  region             = "us-central1"
  zones              = [for letter in split("", %q) : "us-central1-${letter}"]
  kubernetes_version = "1.34.3"
}
control_plane {
  api_access = ["203.0.113.0/24"]
  %s
}
`, name, zones, controlPlane)
}

func load(t *testing.T, text string, vars ...spec.Var) (*spec.Spec, spec.Diagnostics) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "cluster.hcl"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return spec.Load(t.Context(), spec.Options{Dir: dir, Vars: vars})
}

func mustLoad(t *testing.T, text string, vars ...spec.Var) *spec.Spec {
	t.Helper()
	loaded, diags := load(t, text, vars...)
	if diags.HasErrors() {
		t.Fatal(diags.List)
	}
	return loaded
}

func build(t *testing.T, text string, records []schemas.Record, vars ...spec.Var) *schemas.Desired {
	t.Helper()
	desired, problems := blueprint.Build(mustLoad(t, text, vars...), records)
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	return desired
}

// applied returns a resource's attributes as after an apply, with made-up values for what Google decides.
// The PEM of a key holds its secret version.
func applied(t *testing.T, desired *schemas.Desired, r schemas.Resource) schemas.Attrs {
	t.Helper()
	lookup := func(ref schemas.Ref) schemas.Value {
		a, attr := ref.Address, ref.Attr
		if attr == "address" || attr == "internal_ip" {
			return schemas.String(fmt.Sprint("10.40.0.",
				slices.IndexFunc(desired.Resources, func(r schemas.Resource) bool { return r.Address == a })))
		}
		version := "projects/p/secrets/" + a.Name + "/versions/" + cmp.Or(a.Key, "1")
		switch attr {
		case "version":
			return schemas.String(version)
		case "cert_pem", "public_pem":
			return schemas.String(pem.EncodeToMemory(&pem.Block{Type: "KEY", Bytes: []byte(version)}))
		}
		return schemas.String(a.String() + "/" + attr)
	}
	attrs := schemas.Attrs{}
	for name, value := range r.Attrs {
		var err error
		if attrs[name], err = schemas.Resolve(value, lookup); err != nil {
			t.Fatalf("%s: %v", r.Address, err)
		}
	}
	return attrs
}

// recordsOf returns the state after an apply, without the Kubernetes objects.
func recordsOf(t *testing.T, desired *schemas.Desired) (records []schemas.Record) {
	t.Helper()
	for _, r := range desired.Resources {
		if r.Address.Type != kinds.ObjectKind.Type {
			records = append(records, schemas.Record{Address: r.Address, Place: r.Place, Attrs: applied(t, desired, r)})
		}
	}
	return records
}

// resource returns the resource with an address.
func resource(t *testing.T, desired *schemas.Desired, address string) schemas.Resource {
	t.Helper()
	i := slices.IndexFunc(desired.Resources, func(r schemas.Resource) bool { return r.Address.String() == address })
	if i < 0 {
		t.Fatalf("there is no %s", address)
	}
	return desired.Resources[i]
}

// all returns the resources of one kind, in the blueprint's order.
func all[T schemas.Config](t *testing.T, desired *schemas.Desired) (configs []T) {
	t.Helper()
	for _, r := range desired.Resources {
		if r.Address.Type == kinds.Of(*new(T)).Type {
			config, err := schemas.Decode[T](applied(t, desired, r))
			if err != nil {
				t.Fatal(err)
			}
			configs = append(configs, config)
		}
	}
	return configs
}

var googleName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// googleObjects returns the id of each Google object, once it has checked that its names are valid and its own.
func googleObjects(t *testing.T, desired *schemas.Desired) map[string]schemas.Address {
	t.Helper()
	objects := map[string]schemas.Address{}
	for _, r := range desired.Resources {
		kind, attrs := kinds.Lookup(r.Address.Type), applied(t, desired, r)
		if kind.Provider != kinds.GCE || kind == kinds.ImageKind || kind == kinds.AgentKind ||
			kind == kinds.GrantKind || kind == kinds.BucketGrantKind || kind == kinds.RoleKind {
			continue
		}
		id, err := kind.ID(desired.Project, attrs)
		if other, taken := objects[id]; err != nil || taken {
			t.Errorf("%s is %s, and so is %s (%v)", r.Address, id, other, err)
		}
		objects[id] = r.Address

		name, _, _ := strings.Cut(id[strings.LastIndex(id, "/")+1:], "@")
		names := []string{name}
		switch kind {
		case kinds.ServiceAccountKind:
			if len(name) < 6 || len(name) > 30 {
				t.Errorf("the account id %s does not have 6 to 30 characters", name)
			}
		case kinds.ManagedGroupKind:
			names = append(names, attrs.Text("base_instance_name")+"-x7k2")
		}
		for _, attr := range []string{"tags", "source_tags", "target_tags"} {
			names = append(names, attrs.Texts(attr)...)
		}
		for _, name := range names {
			if !googleName.MatchString(name) {
				t.Errorf("%s: Google refuses the name %s", r.Address, name)
			}
		}
	}
	return objects
}

func TestTheLongestNamesAreValidAndDistinct(t *testing.T) {
	t.Parallel()
	owners := map[string]string{}
	stem := strings.Repeat("c", 31) // one less than the longest name
	for _, name := range []string{
		stem + "a", stem + "b", stem[:14] + "-" + stem[:17], stem[:7] + "-" + stem[:24], stem[:16], "c",
	} {
		pool := strings.Repeat("p", 52-len(name))
		objects := googleObjects(t, build(t, cluster(name, "abc", "replicas = 5")+fmt.Sprintf(`
node_pool "%[1]sa" { size = 3 }
node_pool "%[1]sb" { size = 3 }
instance %[2]q {}
certificate %[2]q {}`, pool, strings.Repeat("i", 62-len(name))), nil))
		for id := range objects {
			if other, taken := owners[id]; taken {
				t.Errorf("the clusters %s and %s both have %s", other, name, id)
			}
			owners[id] = name
		}
	}
}

func TestNoBlockCollidesWithWhatIsGenerated(t *testing.T) {
	t.Parallel()
	base := cluster("demo", "a", "")
	generated := build(t, base, nil)
	blocks := func(label, more string) []string {
		return []string{
			fmt.Sprintf("firewall %q {\n%s\nsource_ranges = [\"192.0.2.0/24\"]\nallow { protocol = \"tcp\" }\n}\n",
				label, more),
			fmt.Sprintf("instance %q {\n%s\n}\n", label, more),
			fmt.Sprintf("node_pool %q {\n%s\nsize = 0\n}\n", label, more),
		}
	}

	labels := map[string]bool{"cluster": true, "worker": true, "control_plane_0": true}
	for _, r := range generated.Resources {
		labels[strings.TrimPrefix(r.Address.Name, "cluster.")] = true
	}
	text := base
	for label := range labels {
		text += strings.Join(blocks(label, ""), "") + fmt.Sprintf(`certificate %[1]q {}
manifest %[1]q { yaml = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %[2]s}}" }
`, label, strings.ReplaceAll(label, "_", "-"))
	}
	desired := build(t, text, nil)
	googleObjects(t, desired)
	for _, pool := range all[kinds.InstanceTemplate](t, desired) {
		if slices.Contains(pool.Tags, "demo--control-plane") {
			t.Errorf("the pool %s has the control plane's tag", pool.NamePrefix)
		}
	}

	for _, block := range slices.Concat(blocks("x", `name = "demo--control-plane-0"`), blocks("_etcd", ""),
		blocks("-etcd", "")) {
		if _, diags := load(t, base+block); !diags.HasErrors() {
			t.Errorf("a generated name is accepted in:\n%s", block)
		}
	}
}

func TestControlPlaneMachinesKeepTheirZones(t *testing.T) {
	t.Parallel()
	var records []schemas.Record
	for _, step := range []struct {
		zones    string
		replicas int
		want     string
	}{{"b", 1, "b"}, {"abc", 1, "b"}, {"abc", 3, "bac"}, {"fcba", 3, "bac"}, {"fcba", 5, "bacff"}, {"fcb", 3, "bfc"}} {
		desired := build(t, cluster("demo", step.zones, fmt.Sprint("replicas = ", step.replicas)), records)
		var machines, disks string
		for _, instance := range all[kinds.Instance](t, desired) {
			machines += strings.TrimPrefix(instance.Zone, "us-central1-")
		}
		for _, disk := range all[kinds.Disk](t, desired) {
			disks += strings.TrimPrefix(disk.Zone, "us-central1-")
		}
		if machines != step.want || disks != step.want {
			t.Fatalf("%d machines over %s have machines in %s and disks in %s, want %s", step.replicas, step.zones,
				machines, disks, step.want)
		}
		records = recordsOf(t, desired)
	}
}

func TestGroupsWaitForAControlPlaneThatIsUpgraded(t *testing.T) {
	t.Parallel()
	for recorded, want := range map[string]bool{"1.34.3": false, "1.33.4": true} {
		records := []schemas.Record{
			{Address: blueprint.ControlPlane, Attrs: schemas.Attrs{"version": schemas.String(recorded)}},
		}
		resources := build(t, cluster("demo", "a", "")+`node_pool "w" { size = 1 }`, records).Resources
		group := resources[slices.IndexFunc(resources, func(r schemas.Resource) bool {
			return r.Address.Type == kinds.ManagedGroupKind.Type
		})]
		if waits := slices.Contains(group.DependsOn, blueprint.ControlPlane); waits != want {
			t.Errorf("with the control plane at %s, waiting is %v", recorded, waits)
		}
	}
}

func TestEtcdIsPinnedUnlessAMirrorMayLackThatTag(t *testing.T) {
	t.Parallel()
	const mirror = `image_repository = "mirror.test/k8s"`
	for _, c := range []struct{ settings, version, tag, want string }{
		{"", "1.34.3", "", "3.6.16-0"},
		{`etcd_image_tag = "3.6.5-1"`, "1.34.3", "", "3.6.5-1"},
		{mirror, "1.34.3", "", ""},
		{mirror, "1.34.3", "3.6.5-1", "3.6.16-0"},
		{mirror, "1.34.2", "", "3.6.16-0"},
	} {
		records := []schemas.Record{{
			Address: blueprint.ControlPlane,
			Attrs:   schemas.Attrs{"version": schemas.String(c.version), "etcd_image_tag": schemas.String(c.tag)},
		}}
		if got := all[kinds.ControlPlane](t,
			build(t, cluster("demo", "a", c.settings), records))[0].EtcdTag; got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestAPoolIsSpreadEvenlyWhateverTheOrderOfItsZones(t *testing.T) {
	t.Parallel()
	for size, want := range map[int][]int64{
		0: {0, 0, 0}, 1: {1, 0, 0}, 2: {1, 1, 0}, 3: {1, 1, 1}, 7: {3, 2, 2}, 101: {34, 34, 33},
	} {
		for _, zones := range []string{"abc", "cab"} {
			var got, least, most []int64
			for _, group := range all[kinds.ManagedGroup](t, build(t, cluster("demo", zones, "")+fmt.Sprintf(`
node_pool "fixed" { size = %[1]d }
node_pool "scaled" {
  autoscaling {
    min = %[1]d
    max = 200
  }
}`, size), nil)) {
				if group.Autoscaled {
					least, most = append(least, group.MinSize), append(most, group.MaxSize)
				} else {
					got = append(got, group.Size)
				}
			}
			if !slices.Equal(got, want) || !slices.Equal(least, want) || !slices.Equal(most, []int64{67, 67, 66}) {
				t.Errorf("%d over %s gives the sizes %v and the bounds %v to %v, want %v", size, zones, got,
					least, most, want)
			}
		}
	}
}

func TestLifecycleReachesEveryResourceOfABlock(t *testing.T) {
	t.Parallel()
	desired := build(t, cluster("demo", "a", "")+`
node_pool "p" {
  for_each = toset(["k"])
  size     = 1
}
addon "metrics_server" { mode = "ensure_exists" }
instance "box" {
  lifecycle { ignore_changes = all }
}`, nil)
	for _, r := range desired.Resources {
		if r.Block == "node_pool.p" && !r.Named(`node_pool.p["k"]`, r.Address) {
			t.Errorf("%s does not answer to its block's key", r.Address)
		}
		if r.Address.Type == kinds.ObjectKind.Type && r.CreateOnly != (r.Block == "addon.metrics_server") {
			t.Errorf("%s: seeded is %t", r.Address, r.CreateOnly)
		}
		for _, name := range []string{"secure_boot", "spot"} {
			if r.Block == "instance.box" &&
				!slices.ContainsFunc(r.Ignore, func(path []string) bool { return path[0] == name }) {
				t.Errorf("all leaves out %s", name)
			}
		}
	}
}

func TestEveryClusterNameGivesABucketNameThatGoogleTakes(t *testing.T) {
	t.Parallel()
	refused := regexp.MustCompile(`g[o0]{2}g|-$|.{43}`) // the provider adds 21 characters
	for _, name := range []string{"google", "my-g00gle", strings.Repeat("c", 32)} {
		for _, bucket := range all[kinds.Bucket](t, build(t, cluster(name, "a", ""), nil)) {
			if refused.MatchString(bucket.NamePrefix) {
				t.Errorf("the cluster %s gets the bucket %s", name, bucket.NamePrefix)
			}
		}
	}
}
