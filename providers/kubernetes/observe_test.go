package kubernetes

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestNothingExistsWithoutACluster(t *testing.T) {
	r := newRig(t)
	record := r.apply(nil, configMap("elsewhere", "a: b"))
	r.options.Connect = func(context.Context) (*rest.Config, error) {
		return nil, fmt.Errorf("demo: %w", kinds.ErrNoCluster)
	}
	if r.see(record).Exists {
		t.Error("it exists")
	}
	_, err := r.try(nil, configMap("elsewhere", "a: b"))
	r.fails(err, kinds.ErrNoCluster.Error())
}

func TestUnreachableIsNotDeleted(t *testing.T) {
	r := newRig(t)
	record := r.apply(nil, configMap("unreachable", "a: b"))
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	r.must(err)
	config := &rest.Config{Host: "https://" + silent.Addr().String()}
	r.options.Connect = func(context.Context) (*rest.Config, error) { return config, nil }
	r.limits.contact = time.Second
	check := func() {
		start := time.Now()
		queries := []schemas.Query{{Attrs: record}, {Attrs: schemas.Encode(namespace("a"))}}
		for _, seen := range r.Observe(t.Context(), queries) {
			r.fails(seen.Err, "cannot reach the Kubernetes API at "+config.Host)
		}
		if took := time.Since(start); took > 5*time.Second {
			t.Errorf("it took %s", took)
		}
	}
	check()
	r.must(silent.Close())
	check()
}

func TestForbiddenIsNotDeleted(t *testing.T) {
	record := newRig(t).apply(nil, configMap("forbidden", "a: b"))
	config := rest.CopyConfig(admin)
	config.Impersonate.UserName = "nobody"
	r := rigFor(t, config)
	r.fails(r.Observe(t.Context(), []schemas.Query{{Attrs: record, Recorded: true}})[0].Err, "forbidden")
}

func TestManyObjectsTakeAFewReads(t *testing.T) {
	hand := newRig(t)
	queries := make([]schemas.Query, pageSize+10)
	inParallel(len(queries), func(i int) {
		var err error
		if queries[i].Attrs, err = hand.try(nil, configMap(fmt.Sprint("many-", i), "a: b")); err != nil {
			t.Error(err)
		}
	})
	var requests atomic.Int32
	r := rigFor(t, intercepted(func(request *http.Request) error {
		if requests.Add(1); request.Method != http.MethodGet {
			t.Errorf("Observe sent a %s", request.Method)
		}
		return nil
	}))
	for i, seen := range r.Observe(t.Context(), queries) {
		if !seen.Ours || !schemas.Equal(seen.Attrs, queries[i].Attrs) {
			t.Fatalf("asked about %v, and saw %+v", queries[i].Attrs, seen)
		}
	}
	if requests.Load() != 3 {
		t.Errorf("it took %d requests, want discovery and two pages", requests.Load())
	}
}

func TestCustomObjectFollowsItsDefinition(t *testing.T) {
	r := newRig(t)
	wanted := widget(group+"/v1", "first")
	if r.see(schemas.Encode(wanted)).Exists {
		t.Fatal("it exists before its kind")
	}
	crd, err := r.try(nil, definition("v1"))
	r.must(err)
	record := r.apply(nil, wanted)
	if got := r.live(wanted).namespace(); got != "default" {
		t.Errorf("it went to the namespace %q", got)
	}

	if holds := r.losses(crd); holds != "" {
		t.Errorf("the definition holds %s", holds)
	}
	r.createByHand(widget(group+"/v1", "theirs"))
	if holds := r.losses(crd); holds != "Widget."+group+"/default/theirs" {
		t.Errorf("the definition holds %q", holds)
	}

	query := []schemas.Query{{Attrs: record, Recorded: true}}
	observe := func() schemas.Observation {
		seen := r.Observe(t.Context(), query)[0]
		if seen.Err == nil && !seen.Exists {
			t.Fatal("an object counts as deleted since its version is not served")
		}
		return seen
	}
	r.apply(crd, definition("-v1 v2"))
	r.eventually("a note on the version", func() bool { return strings.Contains(observe().Note, group+"/v2") })
	r.apply(crd, definition("-v1 -v2"))
	r.eventually("an error", func() bool { return strings.Contains(fmt.Sprint(observe().Err), "serves no version") })

	r.apply(crd, definition("v1 v2"))
	r.eventually("its objects to be served again", func() bool { return len(r.cascadeOf(crd).Casualties) == 2 })
	r.must(r.remove(crd))
	r.eventually("the object gone", func() bool {
		seen := r.Observe(t.Context(), query)[0]
		return seen.Err == nil && !seen.Exists
	})
	r.must(r.remove(record))
}

func TestNamespaceOfAClusterScopedObjectIsIgnored(t *testing.T) {
	object := namespace("scoped")
	object.Manifest.Map("metadata")["namespace"] = schemas.String("ignored")
	newRig(t).apply(nil, object)
}

func TestNamespaceHoldsOnlyWhatIsNotOurs(t *testing.T) {
	r := newRig(t)
	record := r.apply(nil, namespace("tenant"))
	app := within("1m", workload("Deployment", "app", `containers: [{name: main, image: web}]`))
	app.Manifest.Map("metadata")["namespace"] = schemas.String("tenant")
	r.apply(nil,
		parse(
			`{apiVersion: v1, kind: Service, metadata: {name: app, namespace: tenant},
				spec: {selector: {app: app}, ports: [{port: 80}]}}`))
	r.apply(nil, app)
	if holds := r.losses(record); holds != "" {
		t.Errorf("it holds %s", holds)
	}
	r.createByHand(parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: tenant}}`))
	if holds := r.losses(record); holds != "ConfigMap/tenant/theirs" {
		t.Errorf("it holds %q", holds)
	}
}

func TestDeadAggregatedAPIBreaksNothingElse(t *testing.T) {
	r := newRig(t)
	dead := within("5s",
		parse(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.example.com},
		spec: {group: dead.example.com, version: v1, service: {namespace: default, name: no-such-service},
		insecureSkipTLSVerify: true,
			groupPriorityMinimum: 100, versionPriority: 100}}`))
	service := r.apply(nil, dead)
	r.eventually("a warning", func() bool { r.apply(service, dead); return len(r.warnings) > 0 })

	space := r.apply(nil, within("1m", namespace("beside-dead")))
	seen := r.Observe(t.Context(),
		[]schemas.Query{{Attrs: schemas.Encode(widget("dead.example.com/v1", "a"))}, {Attrs: space}})
	r.fails(seen[0].Err, "dead.example.com/v1")
	if seen[1].Err != nil || !seen[1].Ours || r.losses(space) != "" {
		t.Errorf("the namespace shows as %+v", seen[1])
	}
	r.must(r.remove(space))
	r.must(r.remove(service))
}
