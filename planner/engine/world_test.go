package engine_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/providers"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

const (
	project = "demo-project"
	demo    = `
cluster "demo" {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a"]
  kubernetes_version = "1.34.3"
}`
	webRule = `
firewall "web" {
  source_ranges = ["198.51.100.0/24"]
  allow { protocol = "tcp" }
}`
	sshRule = `
firewall "ssh" {
  source_ranges = ["203.0.113.0/24"]
  allow { protocol = "tcp" }
}`
	controlPlane = `
control_plane {
  api_access = ["203.0.113.0/24"]
  backup { bucket = "backups" }
}`
	// existing is a cluster that Slipway did not build. Only the fake API is behind it.
	existing    = `cluster "demo" { kubeconfig = "admin.conf" }`
	sharedState = `state "gcs" { bucket = "states" }`
	broken      = `firewall "broken" { colour = "red" }`
)

func manifest(kind, name string) string {
	return `
manifest "` + name + `" {
  object = { apiVersion = "v1", kind = "` + kind + `", metadata = { name = "` + name + `" } }
}`
}

var (
	approved = engine.ApplyOptions{AutoApprove: true}
	lossy    = engine.ApplyOptions{AutoApprove: true, AllowDataLoss: true}
	destroy  = engine.ApplyOptions{AutoApprove: true, Options: cluster.Options{Options: planner.Options{Destroy: true}}}
)

// world is a spec's folder, the sandbox cloud, and fakes for what would run on its machines.
type world struct {
	*testing.T
	sandbox *sandbox.Sandbox
	options spec.Options
	ui      *recorder
	api     *fakeAPI
	agents  *fakeAgents
	// endpoint says who runs the commands, and build which agent the CLI has, if any.
	endpoint, build string
}

func newWorld(t *testing.T, blocks ...string) *world {
	t.Parallel()
	return newFolder(t, sandboxtest.Start(t, sandboxtest.Options{Buckets: []string{"backups", "states"}}), blocks...)
}

func newFolder(t *testing.T, cloud *sandbox.Sandbox, blocks ...string) *world {
	w := &world{
		T: t, sandbox: cloud, options: spec.Options{Dir: t.TempDir()}, ui: &recorder{},
		api: &fakeAPI{objects: map[string]kinds.Marked{}}, agents: &fakeAgents{},
		endpoint: cloud.URL, build: "first",
	}
	w.write("admin.conf", "")
	w.spec(blocks...)
	return w
}

// session starts a command, and forgets what the last one printed.
func (w *world) session() *engine.Session {
	w.ui.text.Reset()
	google := providers.Options{Endpoint: w.endpoint, Agent: w.agent}
	return engine.New(engine.Config{
		Spec: w.options, Version: "test", UI: w.ui, Abort: w.Context(),
		Connect: func(access kinds.Access) (engine.Providers, error) {
			set, err := google.Connect(access)
			if err != nil {
				return engine.Providers{}, err
			}
			return engine.Providers{
				Cloud: set.Cloud, Keys: set.Keys,
				Objects: fakeObjects{w.api, access}, Nodes: fakeNodes{nil, w.agents, set.Cloud},
			}, nil
		},
		Shared: func(name, prefix, project, region string) (*state.Shared, error) {
			bucket, err := google.Bucket(name, project, region)
			return &state.Shared{Bucket: bucket, Prefix: prefix}, err
		},
	})
}

func (w *world) path(name string) string { return filepath.Join(w.options.Dir, name) }

func (w *world) stateDir() string { return w.path(".slipway/demo-project/demo") }

func (w *world) write(name, text string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.WriteFile(w.path(name), []byte(text), 0o600))
}

func (w *world) spec(blocks ...string) { w.write("cluster.hcl", strings.Join(blocks, "\n")+"\n") }

func (w *world) plan(options engine.PlanOptions) error {
	_, err := w.session().Plan(w.Context(), options)
	return err
}

// plans fails unless a plan has just these changes.
func (w *world) plans(want ...string) {
	w.Helper()
	planned, err := w.session().Plan(w.Context(), engine.PlanOptions{})
	w.must(err)
	var got []string
	for _, change := range planned.Plan.Changes {
		if change.Action != schemas.NoOp {
			got = append(got, string(change.Action)+" "+change.Address.String())
		}
	}
	w.equal(got, want)
}

func (w *world) apply(options engine.ApplyOptions) error { return w.applyIn(w.Context(), options) }

func (w *world) applyIn(ctx context.Context, options engine.ApplyOptions) error {
	options.Parallelism = 8
	_, err := w.session().Apply(ctx, "apply", options)
	return err
}

func (w *world) state() *state.Snapshot {
	w.Helper()
	snapshot, err := w.session().State(w.Context())
	w.must(err)
	return snapshot
}

// rules returns the names of the live firewall rules.
func (w *world) rules() (names []string) {
	for _, rule := range w.sandbox.Cloud.Firewalls() {
		names = append(names, rule.Name)
	}
	slices.Sort(names)
	return names
}

// byHand changes a global object of Compute Engine outside Slipway.
func (w *world) byHand(method, path, body string) {
	w.Helper()
	url := w.sandbox.URL + "/compute/v1/projects/" + project + "/global/" + path
	request, err := http.NewRequestWithContext(w.Context(), method, url, strings.NewReader(body))
	w.must(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	w.must(response.Body.Close())
	w.equal(response.StatusCode, http.StatusOK)
}

// lock holds the lock on a state, as another run would.
func (w *world) lock(backend state.Backend) *state.Store {
	w.Helper()
	store, err := backend.Open(w.Context(), "another apply")
	w.must(err)
	return store
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v\n%s", err, &w.ui.text)
	}
}

func (w *world) fails(err error, part string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		w.Fatalf("got the error %v, want one with %q\n%s", err, part, &w.ui.text)
	}
}

// invalid fails unless a command stopped at an error in the spec, and showed it.
func (w *world) invalid(err error, part string) {
	w.Helper()
	w.equal(errors.Is(err, engine.ErrInvalidSpec), true)
	w.says(part)
}

func (w *world) says(parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(w.ui.text.String(), part) {
			w.Fatalf("the output lacks %q:\n%s", part, &w.ui.text)
		}
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("got %#v, want %#v\n%s", got, want, &w.ui.text)
	}
}

// errorOf drops a call's result.
func errorOf[T any](_ T, err error) error { return err }

// agent stands for the CLI's build of slipway-node.
func (w *world) agent(_ context.Context, architecture string) ([]byte, error) {
	if w.build == "" {
		return nil, errors.New("there is no agent")
	}
	return []byte(w.build + architecture), nil
}
