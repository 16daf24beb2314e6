package kinds_test

import (
	"maps"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// State is keyed by these IDs, so they must never change.
func TestIDs(t *testing.T) {
	const (
		own, shared = "projects/p/", "projects/host/global/networks/n"
		secret      = own + "secrets/s"
	)
	for want, config := range map[string]schemas.Config{
		own + "global/networks/a":               kinds.Network{Name: "a"},
		own + "global/firewalls/a":              kinds.Firewall{Name: "a"},
		own + "global/instanceTemplates/a":      kinds.InstanceTemplate{NamePrefix: "a"},
		own + "regions/r/addresses/a":           kinds.Address{Name: "a", Region: "r"},
		own + "regions/r/healthChecks/a":        kinds.HealthCheck{Name: "a", Region: "r"},
		own + "regions/r/backendServices/a":     kinds.BackendService{Name: "a", Region: "r", Network: shared},
		own + "regions/r/forwardingRules/a":     kinds.ForwardingRule{Name: "a", Region: "r"},
		own + "zones/z/disks/a":                 kinds.Disk{Name: "a", Zone: "z"},
		own + "zones/z/instances/a":             kinds.Instance{Name: "a", Zone: "z"},
		own + "zones/z/instanceGroups/a":        kinds.InstanceGroup{Name: "a", Zone: "z"},
		own + "zones/z/instanceGroupManagers/a": kinds.ManagedGroup{Name: "a", Zone: "z"},

		shared:                                  kinds.ExistingNetwork{Project: "host", Name: "n"},
		"projects/host/global/firewalls/a":      kinds.Firewall{Name: "a", Network: shared},
		"projects/host/regions/r/routers/a":     kinds.Router{Name: "a", Region: "r", Network: shared},
		"projects/host/regions/r/subnetworks/a": kinds.Subnetwork{Name: "a", Region: "r", Network: shared},
		"projects/host/regions/r/subnetworks/b": kinds.ExistingSubnetwork{Name: "b", Region: "r", Network: shared},
		"projects/host/regions/r/addresses/a":   kinds.Address{Name: "a", Region: "r", Project: "host"},

		own + "serviceAccounts/a@p.iam.gserviceaccount.com": kinds.ServiceAccount{AccountID: "a"},

		own + "roles/r/user:a":           kinds.Grant{Role: "roles/r", Principal: "user:a"},
		secret + "/roles/r/user:a":       kinds.Grant{Role: "roles/r", Principal: "user:a", On: secret},
		own + "buckets/b/roles/r/user:a": kinds.BucketGrant{Bucket: "b", Role: "roles/r", Principal: "user:a"},
		secret:                           kinds.Secret{Name: "s"},
		"s":                              kinds.KeyPair{Stored: kinds.Stored{Secret: "s"}},
		"s#2":                            kinds.Token{Stored: kinds.Stored{Secret: "s", Generation: 2}},
		"gs://b/etcd":                    kinds.Backups{Bucket: "b", Prefix: "etcd"},
		"control-plane":                  kinds.ControlPlane{},
		"web":                            kinds.NodePool{Name: "web"},
	} {
		if got := config.ID("p"); got != want {
			t.Errorf("%T has the ID %s, want %s", config, got, want)
		}
	}
	const want = "a@name.example.com.iam.gserviceaccount.com"
	if got := (kinds.ServiceAccount{AccountID: "a"}).Address("example.com:name"); got != want {
		t.Errorf("in a domain-scoped project the address is %s, want %s", got, want)
	}
}

func TestWhatGoogleCannotChangeInPlaceForcesAReplacement(t *testing.T) {
	for _, c := range []struct {
		kind                *schemas.Kind
		before, after, want string
	}{
		{kinds.DiskKind, `{size_gb: 20}`, `{size_gb: 30}`, ""},
		{kinds.DiskKind, `{size_gb: 20}`, `{size_gb: 10}`, "size_gb"},
		{kinds.InstanceKind, `{boot_disk_gb: 20}`, `{boot_disk_gb: 10}`, "boot_disk_gb"},
		{kinds.InstanceTemplateKind, `{uid: "1", tags: [a]}`, `{tags: [a]}`, ""},
		{kinds.InstanceTemplateKind, `{tags: [a]}`, `{tags: [b], spot: true}`, "spot tags"},
		{kinds.SubnetworkKind, `{range: 10.0.1.0/24}`, `{range: 10.0.0.0/20}`, ""},
		{kinds.SubnetworkKind, `{range: 10.0.0.0/20}`, `{range: 10.0.0.0/24}`, "range"},
		{kinds.SubnetworkKind, `{range: 10.0.0.0/24}`, `{range: 10.1.0.0/20}`, "range"},
		{
			kinds.SubnetworkKind, `{range: 10.0.0.0/24, secondary_ranges: {a: 10.1.0.0/24}}`,
			`{range: 10.0.0.0/24, secondary_ranges: {b: 10.2.0.0/24}}`, "",
		},
		{
			kinds.SubnetworkKind, `{range: 10.0.0.0/24, secondary_ranges: {a: 10.1.0.0/24}}`,
			`{range: 10.0.0.0/24, secondary_ranges: {a: 10.1.0.0/20}}`, "secondary_ranges",
		},
	} {
		if got := dotted(c.kind.Forces(parse(t, c.before), parse(t, c.after))); got != c.want {
			t.Errorf("%s from %s to %s forces %q, want %q", c.kind.Type, c.before, c.after, got, c.want)
		}
	}
}

func TestAdjust(t *testing.T) {
	const (
		public = `public_ip: true, external_ip: a`
		scaled = `autoscaled: true, min_size: 2, max_size: 5, `
	)
	for _, c := range []struct {
		kind                *schemas.Kind
		before, after, want string
	}{
		{kinds.InstanceKind, public, public + `, tags: [a]`, public + `, tags: [a]`},
		{kinds.InstanceKind, public, `external_ip: a`, ``},
		{kinds.InstanceKind, public + `, stopped: true`, public, `public_ip: true, external_ip: unknown`},
		{kinds.ManagedGroupKind, `size: 4`, `size: 2`, `size: 2`},
		{kinds.ManagedGroupKind, `size: 4`, scaled + `size: 2`, scaled + `size: 4`},
		{kinds.ManagedGroupKind, `size: 9`, scaled + `size: 2`, scaled + `size: 5`},
		{kinds.ManagedGroupKind, `size: 0`, scaled + `size: 3`, scaled + `size: 2`},
		{kinds.ObjectKind, ``, `uid: unknown, outcome: unknown, cluster_uid: a`, `uid: unknown, cluster_uid: a`},
	} {
		after := parse(t, "{"+c.after+"}")
		c.kind.MergeLive(parse(t, "{"+c.before+"}"), after)
		wantValue(t, after, "{"+c.want+"}")
	}
}

func TestOnlySomeMetadataNeedsAReboot(t *testing.T) {
	before := parse(t, `{kube-env: "A: a\nETCD_PEERS: one\n", ssh-keys: ann}`)
	for change, want := range map[string]bool{
		`{kube-env: "A: a\nETCD_PEERS: one,two\n"}`: false,
		`{ssh-keys: bob}`:                       false,
		`{kube-env: "A: b\nETCD_PEERS: one\n"}`: true,
		`{kube-env: unknown}`:                   true,
		`{startup-script: new}`:                 true,
	} {
		after := maps.Clone(before)
		maps.Copy(after, parse(t, change))
		if got := kinds.Reboots(schemas.Attrs{"metadata": before}, schemas.Attrs{"metadata": after}); got != want {
			t.Errorf("%s reboots: %t", change, got)
		}
	}
}

func TestTheFirstZonesTakeWhatDoesNotDivide(t *testing.T) {
	for total, want := range map[int64][3]int64{0: {}, 1: {1, 0, 0}, 5: {2, 2, 1}, 6: {2, 2, 2}} {
		if got := [3]int64{kinds.Share(total, 0, 3), kinds.Share(total, 1, 3), kinds.Share(total, 2, 3)}; got != want {
			t.Errorf("%d is shared as %v, want %v", total, got, want)
		}
	}
}
