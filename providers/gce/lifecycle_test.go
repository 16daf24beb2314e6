package gce_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

// fixture is one object's lifecycle.
type fixture struct {
	// states are what it is created as, and then updated to in turn.
	states []schemas.Config
	// editByHand edits it by hand after the last state, which must then be restored.
	editByHand func(w *world, id string)
}

// lifecycle starts from a configuration and applies each edit to the one before.
func lifecycle[C schemas.Config](config C, edits ...func(*C)) fixture {
	f := fixture{states: []schemas.Config{config}}
	for _, edit := range edits {
		edit(&config)
		f.states = append(f.states, config)
	}
	return f
}

func (f fixture) editedByHand(editByHand func(w *world, id string)) fixture {
	f.editByHand = editByHand
	return f
}

// fixtures are in the order of their dependencies. Each is made only once those before it exist.
func fixtures(made map[string]record) func(yield func(fixture) bool) {
	other := kinds.ServiceAccount{AccountID: "demo-other"}
	disk := kinds.Disk{Name: "data", Zone: zone, Type: "pd-ssd", SizeGB: 10}
	full := with(instance, func(i *kinds.Instance) {
		i.Name, i.FixedIP, i.Disks = "full", "10.0.0.50", map[string]string{"data": id(disk)}
		i.AliasRange, i.AliasRangeName, i.CanIPForward, i.PublicIP, i.SecureBoot = "/24", "pods", true, true, true
		i.ServiceAccount, i.Tags, i.Labels = account.Address(project), []string{"b", "a"}, map[string]string{"a": "b"}
	})
	gpu := with(instance, func(i *kinds.Instance) {
		i.Name, i.MachineType, i.GPUType, i.GPUs, i.LocalSSDs = "gpu", "n1-standard-8", "nvidia-tesla-t4", 2, 2
	})
	spot := with(gpu, func(i *kinds.Instance) { i.Name, i.Spot = "spot", true })
	spotTemplate := kinds.InstanceTemplate{NamePrefix: "pool", Machine: spot.Machine}
	router := kinds.Router{Name: "nat", Region: region, Network: id(network), NATSubnetworks: []string{id(subnetwork)}}
	egress := kinds.Address{Name: "egress", Region: region, Project: project}
	fullTemplate := kinds.InstanceTemplate{NamePrefix: "pool", Machine: full.Machine}
	group := kinds.InstanceGroup{Name: "group", Zone: zone, Network: id(network), Instances: []string{id(instance)}}
	check := kinds.HealthCheck{
		Name: "check", Region: region, Port: 443, Path: "/", IntervalSeconds: 5, TimeoutSeconds: 5, HealthyThreshold: 2,
		UnhealthyThreshold: 2,
	}
	handshake := with(check, func(c *kinds.HealthCheck) { c.Name, c.Path = "handshake", "" })
	otherCheck := with(check, func(c *kinds.HealthCheck) { c.Name = "other" })
	internal := kinds.BackendService{
		Name: "internal", Region: region, Scheme: "INTERNAL", Network: id(network), HealthCheck: id(check),
	}
	external := with(internal, func(b *kinds.BackendService) {
		b.Name, b.Scheme, b.Groups = "external", "EXTERNAL", []string{id(group)}
	})
	private := kinds.Address{Name: "private", Region: region, Subnetwork: id(subnetwork)}
	public := kinds.Address{Name: "public", Region: region}
	rule := func(address kinds.Address, service kinds.BackendService) fixture {
		return lifecycle(kinds.ForwardingRule{
			Name: address.Name, Region: region, Subnetwork: address.Subnetwork,
			Address: made[id(address)].attrs.Text("address"),
			Ports:   []string{"443", "8132"}, BackendService: id(service),
		})
	}
	all := []fixture{
		lifecycle(kinds.Image{Source: family}),
		lifecycle(account,
			func(a *kinds.ServiceAccount) { a.DisplayName = "Workers" },
			func(a *kinds.ServiceAccount) { a.DisplayName = "" }),
		lifecycle(other),
		lifecycle(kinds.Grant{
			On: "projects/other-project", Role: "roles/artifactregistry.reader", Principal: principal,
		}),
		lifecycle(kinds.Grant{Role: "roles/logging.logWriter", Principal: principal}),
		lifecycle(kinds.Grant{
			Role: "roles/compute.admin", Principal: principal, Only: []string{"disks/a", "disks/b*"},
		}),
		lifecycle(kinds.Role{Name: "slipway_disks", Permissions: kinds.Permissions("disks: get list")},
			func(r *kinds.Role) { r.Permissions, r.Disabled = kinds.Permissions("zones: list"), true },
			func(r *kinds.Role) { r.Disabled = false }),
		lifecycle(bucketGrant),
		lifecycle(ownBucket,
			func(b *kinds.Bucket) { b.Grants, b.ExpiryDays = nil, map[string]int64{"other/": 1} },
			func(b *kinds.Bucket) { b.UniformAccess, b.PreventPublicAccess, b.ExpiryDays = false, false, nil },
			func(b *kinds.Bucket) { *b = ownBucket }),
		lifecycle(agent),
		lifecycle(kinds.Secret{Name: "demo-ca", Region: region, Readers: []string{principal}},
			func(s *kinds.Secret) { s.Readers = []string{"serviceAccount:" + other.Address(project)} },
			func(s *kinds.Secret) { s.Readers = nil }),
		lifecycle(network, func(n *kinds.Network) { n.RoutingMode = "GLOBAL" }),
		lifecycle(subnetwork,
			func(s *kinds.Subnetwork) { s.Range, s.PrivateGoogleAccess = "10.0.0.0/20", true },
			func(s *kinds.Subnetwork) { s.SecondaryRanges = map[string]string{"renamed": "10.4.0.0/16"} },
			func(s *kinds.Subnetwork) { s.SecondaryRanges, s.PrivateGoogleAccess = nil, false },
			func(s *kinds.Subnetwork) { s.FlowLogPercent = 10 },
			func(s *kinds.Subnetwork) { s.FlowLogPercent = 0 },
			func(s *kinds.Subnetwork) { s.SecondaryRanges = subnetwork.SecondaryRanges }),
		lifecycle(egress),
		lifecycle(router,
			func(r *kinds.Router) { r.NATAddresses = []string{id(egress)} },
			func(r *kinds.Router) { r.NATMinPorts, r.NATMaxPorts = 256, 8192 },
			func(r *kinds.Router) { r.NATAddresses = nil }),
		lifecycle(firewall,
			func(f *kinds.Firewall) { f.Description, f.Priority, f.Logging = "two\nlines", 0, true },
			func(f *kinds.Firewall) {
				f.SourceRanges, f.SourceTags, f.TargetTags = nil, []string{"a"}, []string{"c", "b"}
			},
			func(f *kinds.Firewall) {
				f.SourceTags, f.TargetTags, f.DestinationRanges = nil, nil, []string{"10.0.0.0/24"}
				f.SourceServiceAccounts = []string{account.Address(project)}
				f.TargetServiceAccounts = []string{other.Address(project)}
			},
			func(f *kinds.Firewall) { f.Allow, f.Deny = nil, []kinds.Traffic{{Protocol: "all"}} },
			func(f *kinds.Firewall) { f.SourceServiceAccounts, f.Disabled, f.Description = nil, true, "" }),
		lifecycle(kinds.Firewall{
			Name: "out", Network: id(network), Direction: "EGRESS", Priority: 10,
			Deny: []kinds.Traffic{{Protocol: "icmp"}},
		}),
		lifecycle(disk,
			func(d *kinds.Disk) { d.SizeGB, d.Labels = 20, map[string]string{"a": "b"} },
			func(d *kinds.Disk) { d.Labels = nil }),
		lifecycle(instance,
			func(i *kinds.Instance) {
				i.Tags, i.Labels, i.BootDiskGB, i.PublicIP = []string{"a"}, map[string]string{"a": "b"}, 30, true
			},
			func(i *kinds.Instance) { i.Metadata = map[string]string{"ssh-keys": "me:key", "empty": ""} },
			func(i *kinds.Instance) { i.Metadata = map[string]string{"empty": ""} },
			func(i *kinds.Instance) {
				i.MachineType, i.SecureBoot, i.ServiceAccount = "e2-standard-2", true, account.Address(project)
			},
			func(i *kinds.Instance) {
				i.Tags, i.Labels, i.Metadata, i.PublicIP, i.ServiceAccount = nil, nil, nil, false, ""
			},
		).editedByHand(func(w *world, id string) { w.byHand("POST", id+"/stop", "") }),
		lifecycle(full),
		lifecycle(gpu),
		lifecycle(spot),
		lifecycle(spotTemplate),
		lifecycle(handshake,
			func(c *kinds.HealthCheck) { c.Path = "/" },
			func(c *kinds.HealthCheck) { c.Path, c.Port = "", 10250 }),
		lifecycle(with(pool, func(g *kinds.ManagedGroup) {
			g.Name, g.Template, g.HealthCheck, g.InitialDelaySeconds = "healed", id(spotTemplate), id(handshake), 60
		})).editedByHand(func(w *world, id string) {
			w.byHand("PATCH", id,
				fmt.Sprintf(`{"updatePolicy":{"type":"PROACTIVE"},"fingerprint":%q}`, w.live(id).Fingerprint))
		}),
		lifecycle(template),
		lifecycle(fullTemplate),
		lifecycle(pool,
			func(g *kinds.ManagedGroup) { g.Template, g.Size = id(fullTemplate), 3 },
			func(g *kinds.ManagedGroup) { g.HealthCheck, g.InitialDelaySeconds = id(handshake), 600 },
			func(g *kinds.ManagedGroup) { g.HealthCheck, g.InitialDelaySeconds = "", 0 },
			func(g *kinds.ManagedGroup) { g.Autoscaled, g.MinSize, g.MaxSize, g.Size = true, 4, 5, 4 },
		),
		lifecycle(group,
			func(g *kinds.InstanceGroup) { g.Instances = nil },
			func(g *kinds.InstanceGroup) { g.Instances = []string{id(full)} }),
		lifecycle(check, func(c *kinds.HealthCheck) {
			c.Port, c.Path, c.IntervalSeconds, c.TimeoutSeconds = 6443, "/readyz", 10, 3
			c.HealthyThreshold, c.UnhealthyThreshold = 1, 4
		}),
		lifecycle(otherCheck),
		lifecycle(internal,
			func(b *kinds.BackendService) { b.Groups, b.HealthCheck = []string{id(group)}, id(otherCheck) },
			func(b *kinds.BackendService) { b.Groups = nil }),
		lifecycle(external),
		lifecycle(dnsRecord,
			func(r *kinds.DNSRecord) { r.Addresses, r.TTL = []string{"192.0.2.3", "192.0.2.2"}, 60 },
		).editedByHand(deleteDNSMark),
		lifecycle(identityPool(),
			func(p *kinds.IdentityPool) { p.PublicKeys = append(p.PublicKeys, publicKeys()[1]) },
			func(p *kinds.IdentityPool) {
				p.Issuer, p.Condition, p.Audiences = "https://other.test", "true", []string{"a"}
				p.Mapping = map[string]string{"google.subject": "assertion.iss"}
			},
		).editedByHand(tamperWithPool),
		lifecycle(private),
		lifecycle(public),
	}
	return func(yield func(fixture) bool) {
		for _, f := range all {
			if !yield(f) {
				return
			}
		}
		_ = yield(rule(private, internal)) && yield(rule(public, external))
	}
}

// runFixtures takes every fixture through its lifecycle, and returns the attributes of each kind that were changed in
// place.
func runFixtures(w *world, editByHand bool) map[*schemas.Kind][]string {
	made, changed := map[string]record{}, map[*schemas.Kind][]string{}
	var order []string
	change := func(w *world, before record, config schemas.Config) record {
		after := w.update(before, config)
		w.holds(after, config)
		w.equal("the uid", before.attrs["uid"], after.attrs["uid"])
		for _, a := range before.kind.Attributes {
			if !schemas.Equal(before.attrs[a.Name], after.attrs[a.Name]) {
				changed[before.kind] = append(changed[before.kind], a.Name)
			}
		}
		return after
	}
	for f := range fixtures(made) {
		r := wanted(f.states[0])
		passed := w.Run(r.kind.Type, func(t *testing.T) {
			w := w.in(t)
			w.equal("exists before it is made", false, w.ask(r.query(false)).Exists)
			r = w.create(f.states[0])
			w.holds(r, f.states[0])
			changed[r.kind] = append(changed[r.kind], "")
			for _, a := range r.kind.Attributes {
				if a.Computed && a.Name != "external_ip" && r.attrs.Text(a.Name) == "" {
					t.Errorf("%s was not computed", a.Name)
				}
			}
			w.equal("a repeated create", r.attrs, w.create(f.states[0]).attrs)
			for _, config := range f.states[1:] {
				r = change(w, r, config)
			}
			if f.editByHand != nil && editByHand {
				f.editByHand(w, r.id)
				r = change(w, w.refresh(r), f.states[len(f.states)-1])
			}
		})
		if !passed {
			w.FailNow()
		}
		made[r.id], order = r, append(order, r.id)
	}
	for _, id := range slices.Backward(order) {
		w.must(w.tryDelete(made[id]))
		w.equal(id+" exists after its delete", false, w.ask(made[id].query(false)).Exists)
		if made[id].kind != kinds.ServiceAccountKind { // a missing account takes seconds to confirm
			w.must(w.tryDelete(made[id]))
		}
	}
	w.equal("what is left", []string(nil), w.inventory())
	return changed
}

func TestEveryKindIsCreatedUpdatedAndDeleted(t *testing.T) {
	changed := runFixtures(newWorld(t, sandboxtest.Options{}), true)
	for _, kind := range kinds.All() {
		if kind.Provider != kinds.GCE || kind.External || kind == kinds.LeftoverKind {
			continue
		}
		if changed[kind] == nil {
			t.Errorf("%s has no fixture", kind.Type)
		}
		for _, a := range kind.Attributes {
			inPlace := !a.Computed && !a.Replace && !kind.Hashed
			if inPlace && !slices.Contains(changed[kind], a.Name) {
				t.Errorf("no fixture changes %s of %s", a.Name, kind.Type)
			}
		}
	}
}

func TestEveryKindWaitsForItsOperations(t *testing.T) {
	skipIfShort(t)
	runFixtures(newWorld(t, sandboxtest.Options{OperationTime: 15 * time.Millisecond}), false)
}

func TestEveryKindSurvivesLostReplies(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t, sandboxtest.Options{})
	var lost atomic.Int64
	// Two of every three writes are carried out and not answered.
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		var lose func(again bool)
		lose = func(again bool) {
			fired := 0
			// The fault that is added last has no write left to meet.
			fault := cloud.Fault{Method: method, Skip: 1, Times: 2, DropReply: true, MayNotFire: again}
			fault.After = func() {
				lost.Add(1)
				if fired++; fired == 2 {
					lose(true)
				}
			}
			w.sandbox.Cloud.Inject(t, fault)
		}
		lose(false)
	}
	runFixtures(w, false)
	if lost.Load() < 100 {
		t.Errorf("only %d replies were lost", lost.Load())
	}
}

func TestAStrangersObjectIsNeverAdoptedChangedOrDeleted(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	stranger, made := w.as("other", time.Minute), map[string]record{}
	for f := range fixtures(made) {
		theirs := stranger.create(f.states[0])
		made[theirs.id] = theirs
		if theirs.kind == kinds.ImageKind || theirs.kind == kinds.GrantKind || theirs.kind == kinds.BucketGrantKind {
			continue // these cannot carry an owner's mark
		}
		if theirs.kind == kinds.BucketKind || theirs.kind == kinds.AgentKind || theirs.kind == kinds.RoleKind {
			continue // another owner's bucket or role has another name
		}
		ours := wanted(f.states[0])
		if seen := w.ask(ours.query(false)); !seen.Exists || seen.Ours {
			t.Errorf("%s: exists %t, ours %t", ours.id, seen.Exists, seen.Ours)
		}
		_, err := w.tryCreate(f.states[0])
		w.fails(err, ours.id, "does not bear the mark")

		ours.attrs["uid"] = schemas.String("1") // as if our record were of an earlier object of that name
		_, err = w.tryUpdate(ours, f.states[len(f.states)-1])
		w.fails(err, "is now another object")
		w.must(w.tryDelete(ours))
		stranger.holds(theirs, f.states[0])
	}
}

func TestTheInventoryHasEveryMarkedObjectOfTheClusterAndNoOther(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	made, want := map[string]record{}, map[string]string{}
	for f := range fixtures(made) {
		r := w.create(f.states[0])
		if made[r.id] = r; w.ask(r.query(true)).Mark.Cluster != "" {
			want[r.id] = r.kind.Type
		}
	}
	w.as("other", time.Minute).create(kinds.Network{Name: "theirs"})
	w.as("other", time.Minute).create(kinds.Secret{Name: "theirs"})
	inventory, err := w.Inventory(t.Context(), project, region)
	w.must(err)
	got := map[string]string{}
	for _, object := range inventory.Marked {
		got[object.ID] = object.Type
	}
	w.equal("the inventory", want, got)
	w.equal("the network", kinds.NetworkKind.Type, got[id(network)])
}

func TestAGrantOnAMissingBucketSaysHowToMakeIt(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	_, err := w.tryCreate(with(bucketGrant, func(g *kinds.BucketGrant) { g.Bucket = "missing" }))
	w.fails(err, "gcloud storage buckets create gs://missing --project "+project+" --location "+region)
}
