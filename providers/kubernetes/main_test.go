package kubernetes

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

// admin connects to the API server that the tests share. Under -short there is none, and rigFor skips its test.
var admin = &rest.Config{}

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		os.Exit(m.Run())
	}
	cluster, err := sandboxtest.StartAPIServer(sandboxtest.WithNode)
	if err != nil {
		log.Fatal(err)
	}
	code := 1
	if admin, err = clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig); err == nil {
		code = m.Run()
	} else {
		log.Print(err)
	}
	if err := cluster.Close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// rig drives a provider as the planner does. It can also edit the cluster as a person or a controller would.
type rig struct {
	*testing.T
	*Provider
	schemas.Unwatched

	mu       sync.Mutex
	warnings []string
}

func newRig(t *testing.T) *rig { return rigFor(t, admin) }

func rigFor(t *testing.T, config *rest.Config) *rig {
	if testing.Short() {
		t.Skip("needs an API server")
	}
	return &rig{T: t, Provider: New(Options{
		Owner:   schemas.Owner{Cluster: "demo", UID: "demo-1"},
		Connect: func(context.Context) (*rest.Config, error) { return config, nil },
	})}
}

func (r *rig) Warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, text)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) fails(err error, wants ...string) {
	r.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			r.Fatalf("got the error %v, want one with %q", err, want)
		}
	}
}

// parse reads a manifest, in which a string that starts with "secret:" is sensitive.
func parse(format string, args ...any) kinds.Object {
	var manifest schemas.Map
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &manifest); err != nil {
		panic(err)
	}
	return kinds.NewObject(schemas.MapLeaves(manifest, func(leaf schemas.Value) schemas.Value {
		if value := schemas.Text(leaf); strings.HasPrefix(value, "secret:") {
			return schemas.NewSecret(schemas.String(strings.TrimPrefix(value, "secret:")))
		}
		return leaf
	}).(schemas.Map), nil)
}

func within(timeout string, object kinds.Object) kinds.Object {
	object.Timeout = timeout
	return object
}

// try creates or updates, and returns the attributes as state would give them back.
func (r *rig) try(before schemas.Attrs, object kinds.Object) (record schemas.Attrs, err error) {
	r.Helper()
	step := schemas.Step{Action: schemas.Update, Before: before, After: schemas.Encode(object), Monitor: r}
	if before == nil {
		step.Action = schemas.Create
	}
	attrs, err := r.Apply(r.Context(), step)
	if attrs != nil {
		record = schemas.MapLeaves(attrs, func(leaf schemas.Value) schemas.Value {
			if schemas.Is[schemas.Secret](leaf) {
				return schemas.Secret{}
			}
			return leaf
		}).(schemas.Map)
	}
	return record, err
}

// apply also checks that a plan made straight afterwards would be empty.
func (r *rig) apply(before schemas.Attrs, object kinds.Object) schemas.Attrs {
	r.Helper()
	record, err := r.try(before, object)
	r.must(err)
	r.shows(record, object)
	return record
}

// adopt writes over an object that Slipway did not make, as an import does.
func (r *rig) adopt(object kinds.Object) schemas.Attrs {
	r.Helper()
	return r.apply(r.see(schemas.Encode(object)).Attrs, object)
}

// remove deletes as an apply does, with what a plan has just shown.
func (r *rig) remove(record schemas.Attrs) error {
	return r.removeAsPlanned(record, r.cascadeOf(record))
}

func (r *rig) removeAsPlanned(record schemas.Attrs, planned schemas.Cascade) error {
	_, err := r.Apply(r.Context(), schemas.Step{Action: schemas.Delete, Before: record, Cascade: planned, Monitor: r})
	return err
}

func (r *rig) cascadeOf(record schemas.Attrs) schemas.Cascade {
	return r.Cascades(r.Context(), []schemas.Attrs{record})[0]
}

func (r *rig) see(attrs schemas.Attrs) schemas.Observation {
	r.Helper()
	seen := r.Observe(r.Context(), []schemas.Query{{Attrs: attrs, Recorded: attrs["uid"] != nil}})[0]
	r.must(seen.Err)
	return seen
}

// losses names what a deletion would lose for good.
func (r *rig) losses(record schemas.Attrs) string {
	r.Helper()
	cascade := r.cascadeOf(record)
	if cascade.Unread != "" {
		r.Fatal(cascade.Unread)
	}
	var lost []string
	for _, casualty := range cascade.Casualties {
		if casualty.Lost() {
			lost = append(lost, casualty.ID)
		}
	}
	return strings.Join(lost, " ")
}

func (r *rig) shows(record schemas.Attrs, want kinds.Object) {
	r.Helper()
	seen := r.Observe(r.Context(),
		[]schemas.Query{{Attrs: record, Recorded: record["uid"] != nil, Wanted: schemas.Encode(want)}})[0]
	r.must(seen.Err)
	if !seen.Exists || !seen.Ours {
		r.Fatalf("%s: exists is %t and ours is %t", want.ID(""), seen.Exists, seen.Ours)
	}
	if got := seen.Attrs["manifest"]; !schemas.Equal(got, want.Manifest) {
		r.Fatalf("%s (-want +got):\n%s", want.ID(""), cmp.Diff(schemas.Reveal(want.Manifest), schemas.Reveal(got)))
	}
}

func (r *rig) json(v any) string {
	data, err := json.Marshal(v)
	r.must(err)
	return string(data)
}

func (r *rig) locate(object kinds.Object) (*client, location) {
	r.Helper()
	c, err := newClient(admin)
	r.must(err)
	at, err := (&discovery{client: c}).find(r.Context(), object)
	r.must(err)
	return c, at
}

func (r *rig) live(object kinds.Object) *liveObject {
	r.Helper()
	c, at := r.locate(object)
	live, err := c.get(r.Context(), at)
	r.must(err)
	return live
}

func (r *rig) createByHand(object kinds.Object) {
	r.Helper()
	r.createAs("kubectl-create", object)
}

func (r *rig) createAs(manager string, object kinds.Object) {
	r.Helper()
	c, at := r.locate(object)
	_, err := c.in(at).Create(r.Context(), (&liveObject{schemas.Reveal(object.Manifest).(schemas.Map)}).unstructured(),
		metav1.CreateOptions{FieldManager: manager})
	r.must(err)
}

func (r *rig) deleteByHand(object kinds.Object) {
	r.Helper()
	c, at := r.locate(object)
	r.must(c.in(at).Delete(r.Context(), at.name, metav1.DeleteOptions{}))
}

// patchByHand takes a JSON patch or a strategic merge patch, as YAML.
func (r *rig) patchByHand(object kinds.Object, patch string) {
	r.Helper()
	r.patchAs("kubectl-patch", object, patch)
}

func (r *rig) patchAs(manager string, object kinds.Object, patch string, subresource ...string) {
	r.Helper()
	c, at := r.locate(object)
	data, err := yaml.YAMLToJSON([]byte(patch))
	r.must(err)
	kind := types.StrategicMergePatchType
	if data[0] == '[' {
		kind = types.JSONPatchType
	}
	options := metav1.PatchOptions{FieldManager: manager}
	_, err = c.in(at).Patch(r.Context(), at.name, kind, data, options, subresource...)
	r.must(err)
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			r.Fatalf("never saw %s", what)
		}
	}
}

func configMap(name, data string) kinds.Object {
	return parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}`, name, data)
}

func namespace(name string) kinds.Object {
	return parse(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, name)
}

func workload(kind, name, pod string) kinds.Object {
	return parse(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}},
		template: {metadata: {creationTimestamp: null, labels: {app: %[2]s}}, spec: {%s}}}}`, kind, name, pod)
}

const group = "follow.example.com"

func definition(versions string) kinds.Object {
	var list []string
	for i, version := range strings.Fields(versions) {
		name, unserved := strings.CutPrefix(version, "-")
		list = append(list, fmt.Sprintf(`{name: %s, served: %t, storage: %t,
			schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, name,
			!unserved, i == 0))
	}
	return parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [%s]}}`, group,
		strings.Join(list, ","))
}

func widget(apiVersion, name string) kinds.Object {
	return parse(`{apiVersion: %s, kind: Widget, metadata: {name: %s}, spec: {size: 1.5, parts: [{a: 1}], off: null}}`,
		apiVersion, name)
}
