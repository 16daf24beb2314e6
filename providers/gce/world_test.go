package gce_test

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

const (
	project = "demo-project"
	region  = "us-central1"
	zone    = "us-central1-a"
	family  = "projects/debian-cloud/global/images/family/debian-12"
	image   = "projects/debian-cloud/global/images/debian-12-test"
)

// world is one cluster's provider, and the sandbox that it talks to.
type world struct {
	*testing.T
	*gce.Provider
	sandbox *sandbox.Sandbox
}

// record is what state would hold.
type record struct {
	kind  *schemas.Kind
	id    string
	attrs schemas.Attrs
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits in real time, or makes many requests")
	}
}

func newWorld(t *testing.T, o sandboxtest.Options) *world {
	t.Helper()
	t.Parallel()
	w := &world{T: t, sandbox: sandboxtest.Start(t, o)}
	w.sandbox.Cloud.PublishImage("debian-cloud", "debian-12", "debian-12-test")
	w.must(w.sandbox.Cloud.CreateBucket(project, bucketGrant.Bucket))
	w.byHand("POST", "projects/"+project+"/managedZones", `{"name": "example", "dnsName": "example.com."}`)
	return w.as("demo", 30*time.Second)
}

func (w *world) as(cluster string, patience time.Duration) *world {
	w.Helper()
	p, err := gce.New(gce.Options{
		Owner: schemas.Owner{Cluster: cluster, UID: "uid-of-" + cluster}, Endpoint: w.sandbox.URL, Patience: patience,
		Agent: build("first"),
	})
	w.must(err)
	return &world{w.T, p, w.sandbox}
}

// build stands for one build of the agent.
func build(name string) gce.AgentSource {
	return func(_ context.Context, architecture string) ([]byte, error) { return []byte(name + architecture), nil }
}

func (w *world) in(t *testing.T) *world { return &world{t, w.Provider, w.sandbox} }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) fails(err error, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			w.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func (w *world) equal(what string, want, got any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wanted(config schemas.Config) record {
	kind := kinds.Of(config)
	attrs := kind.Normalize(schemas.Encode(config))
	id, err := kind.ID(project, attrs)
	if err != nil {
		panic(err)
	}
	return record{kind, id, attrs}
}

func id(config schemas.Config) string { return wanted(config).id }

func (r record) step(action schemas.Action, before, after schemas.Attrs) schemas.Step {
	return schemas.Step{
		Address: schemas.Address{Type: r.kind.Type, Name: "test"}, Action: action, ID: r.id,
		Before: before, After: after,
		RequestID: uuid.NewString(), Monitor: schemas.Unwatched{},
	}
}

func (r record) query(recorded bool) schemas.Query {
	return schemas.Query{Object: schemas.Object{Type: r.kind.Type, ID: r.id}, Attrs: r.attrs, Recorded: recorded}
}

func (w *world) tryCreate(config schemas.Config) (r record, err error) {
	r = wanted(config)
	r.attrs, err = w.Apply(w.Context(), r.step(schemas.Create, nil, r.attrs))
	return r, err
}

func (w *world) create(config schemas.Config) record {
	w.Helper()
	r, err := w.tryCreate(config)
	w.must(err)
	return r
}

func (w *world) tryUpdate(r record, config schemas.Config) (_ record, err error) {
	r.attrs, err = w.Apply(w.Context(), r.step(schemas.Update, r.attrs, wanted(config).attrs))
	return r, err
}

func (w *world) update(r record, config schemas.Config) record {
	w.Helper()
	r, err := w.tryUpdate(r, config)
	w.must(err)
	return r
}

func (w *world) tryDelete(r record) error {
	_, err := w.Apply(w.Context(), r.step(schemas.Delete, r.attrs, nil))
	return err
}

func (w *world) ask(q schemas.Query) schemas.Observation {
	w.Helper()
	seen := w.Observe(w.Context(), []schemas.Query{q})[0]
	w.must(seen.Err)
	return seen
}

// refresh returns a record as a plan would see it.
func (w *world) refresh(r record) record {
	w.Helper()
	seen := w.ask(r.query(true))
	if !seen.Exists || !seen.Ours {
		w.Fatalf("%s: exists %t, ours %t", r.id, seen.Exists, seen.Ours)
	}
	attrs := maps.Clone(seen.Attrs)
	for _, attribute := range r.kind.Attributes {
		if attribute.Local {
			attrs.Copy(attribute.Name, r.attrs)
		}
	}
	return record{r.kind, r.id, attrs}
}

// holds checks that a step's result and a fresh read agree, and are what was asked for.
func (w *world) holds(r record, config schemas.Config) {
	w.Helper()
	w.equal("the step's result", wanted(config).attrs, r.kind.Config(r.attrs))
	w.equal("the next read", r.attrs, w.refresh(r).attrs)
}

// byHand makes a request as a person would, and returns the answer. The sandbox's operations take no time by default.
func (w *world) byHand(method, path, body string) string {
	w.Helper()
	prefix := "/v1/"
	if regexp.MustCompile(`/(global|regions|zones)/`).MatchString(path) {
		prefix = "/compute/v1/"
	}
	if strings.Contains(path, "/managedZones") {
		prefix = "/dns/v1/"
	} else if strings.Contains(path, "/workloadIdentityPools") {
		prefix = "/v1/"
	}
	request, err := http.NewRequestWithContext(w.Context(), method, w.sandbox.URL+prefix+path, strings.NewReader(body))
	w.must(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	w.must(err)
	if response.StatusCode != http.StatusOK || strings.Contains(string(answer), `"httpErrorStatusCode"`) {
		w.Fatalf("%s %s: %s", method, path, answer)
	}
	return string(answer)
}

type liveObject struct {
	Fingerprint, Description string
	Metadata                 struct {
		Fingerprint string
		Items       []struct{ Key, Value string }
	}
}

func (w *world) live(id string) (object liveObject) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.byHand("GET", id, "")), &object))
	return object
}

// requests returns the logged requests whose "METHOD path?query" matches.
func (w *world) requests(pattern string) (lines []string) {
	matcher := regexp.MustCompile(pattern)
	for _, r := range w.sandbox.Cloud.Requests() {
		if line := r.Method + " " + r.Path + "?" + r.Query; matcher.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (w *world) inventory() []string { return w.sandbox.Cloud.Inventory(project) }

func with[C schemas.Config](config C, edit func(*C)) C {
	edit(&config)
	return config
}

var (
	network    = kinds.Network{Name: "net", RoutingMode: "REGIONAL"}
	subnetwork = kinds.Subnetwork{
		Name: "nodes", Region: region, Network: id(network), Range: "10.0.0.0/24",
		SecondaryRanges: map[string]string{"pods": "10.4.0.0/16"},
	}
	firewall = kinds.Firewall{
		Name: "web", Network: id(network), Direction: "INGRESS", Priority: 1000,
		SourceRanges: []string{"10.9.0.0/16", "10.1.0.0/16"},
		Allow:        []kinds.Traffic{{Protocol: "udp"}, {Protocol: "tcp", Ports: []string{"80", "443"}}},
	}
	account   = kinds.ServiceAccount{AccountID: "demo-nodes", DisplayName: "Nodes"}
	principal = "serviceAccount:" + account.Address(project)
	machine   = kinds.Machine{
		MachineType: "e2-medium", Image: image, BootDiskType: "pd-balanced", BootDiskGB: 20, Subnetwork: id(subnetwork),
		Metadata: map[string]string{"enable-guest-attributes": "TRUE"},
	}
	bucketGrant = kinds.BucketGrant{
		Bucket: "demo-snapshots", Role: "roles/storage.objectUser", Principal: principal, Region: region,
	}

	dnsRecord = kinds.DNSRecord{
		Zone: "projects/" + project + "/managedZones/example", Name: "api.example.com",
		Addresses: []string{"192.0.2.1"}, TTL: 300,
	}

	ownBucket = kinds.Bucket{
		NamePrefix: "slipway-demo", Region: region, UniformAccess: true, PreventPublicAccess: true,
		ExpiryDays: map[string]int64{"status/": 30},
		Grants:     []kinds.FolderGrant{{Role: "roles/storage.objectUser", Principal: principal, Prefix: "status/"}},
	}
	agent = kinds.Agent{Bucket: id(ownBucket), Version: "1"}

	instance = kinds.Instance{Name: "vm", Zone: zone, Machine: machine}
	template = kinds.InstanceTemplate{NamePrefix: "pool", Machine: machine}
	pool     = kinds.ManagedGroup{
		Name: "pool", Zone: zone, BaseInstanceName: "pool", Subnetwork: id(subnetwork), Template: id(template), Size: 2,
	}
)

func (w *world) withNetwork() *world {
	w.Helper()
	w.create(network)
	w.create(subnetwork)
	return w
}
