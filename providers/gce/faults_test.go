package gce_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func TestALostReplyIsSentAgainWithTheSameRequestID(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	w.sandbox.Cloud.Inject(t, cloud.Fault{Method: "POST", Path: "/networks$", Times: 2, DropReply: true})
	r := wanted(network)
	step := r.step(schemas.Create, nil, r.attrs)
	_, err := w.Apply(t.Context(), step)
	w.must(err)
	w.equal("inserts with the step's id", 3, len(w.requests("POST .*/networks.*"+step.RequestID)))
	w.equal("objects", []string{r.id}, w.inventory())
}

func TestAnErrorInsideAFinishedOperationFailsTheStepAndSaysWhatToDo(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{OperationTime: time.Millisecond}).withNetwork()
	for code, c := range map[string]struct {
		status int
		fix    string
	}{
		"QUOTA_EXCEEDED":               {http.StatusForbidden, "raise the quota"},
		"ZONE_RESOURCE_POOL_EXHAUSTED": {http.StatusServiceUnavailable, "another zone"},
	} {
		w.sandbox.Cloud.Inject(t,
			cloud.Fault{Method: "POST", Path: "/instances$", Times: 1, OperationError: code, Status: c.status})
		_, err := w.tryCreate(instance)
		w.fails(err, "compute.instances.insert", code, c.fix)
	}
}

func TestAnOperationThatFailsInPassingIsStartedAgainWithANewRequestID(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	w.sandbox.Cloud.Inject(t,
		cloud.Fault{Method: "POST", Path: "/networks$", Times: 1, OperationError: "INTERNAL_ERROR", Status: 503})
	w.holds(w.create(network), network)
	w.equal("different inserts", 2, len(slices.Compact(w.requests("POST .*/networks"))))
}

func TestAnOperationIsFollowedThroughFailingPolls(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{OperationTime: 100 * time.Millisecond})
	w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/operations/", Times: 4, Status: 403, Reason: "rateLimitExceeded"})
	w.holds(w.create(network), network)
	w.equal("inserts", 1, len(w.requests("POST .*/networks")))
}

func TestAFailedListFailsOnlyItsOwnQueries(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	net, rule := w.create(network), w.create(firewall)
	w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/firewalls$", Status: 403, Reason: "forbidden"})
	w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/networks$", Times: 2, Status: 429})
	seen := w.Observe(t.Context(), []schemas.Query{rule.query(true), net.query(true)})
	w.fails(seen[0].Err, "compute.firewalls.list", "403")
	w.must(seen[1].Err)
	w.equal("the network", net.attrs, seen[1].Attrs)
	w.equal("refused lists", 1, len(w.requests("GET .*/firewalls[?]")))
}

func TestAPartialListIsNotTakenForADeletion(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"warning":{"code":"UNREACHABLE","message":"A zone is down."}}`)
	}))
	defer server.Close()
	p, err := gce.New(gce.Options{Endpoint: server.URL, Patience: 10 * time.Second})
	w := &world{T: t, Provider: p}
	w.must(err)
	w.fails(w.Observe(t.Context(), []schemas.Query{wanted(instance).query(true)})[0].Err, "incomplete",
		"A zone is down.")
}

func TestAStalledListEndsWithItsTimeoutOrItsContext(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t, sandboxtest.Options{}).as("demo", 300*time.Millisecond)
	w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/networks$", Stall: time.Hour})
	queries := []schemas.Query{wanted(network).query(true)}
	w.fails(w.Observe(t.Context(), queries)[0].Err, "compute.networks.list", "still failing")

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	began := time.Now()
	w.fails(w.as("demo", time.Hour).Observe(ctx, queries)[0].Err, "deadline exceeded")
	if took := time.Since(began); took > 10*time.Second {
		t.Errorf("a cancelled list took %s", took)
	}
}

func TestALasting403FailsInBoundedTimeAndNamesTheCall(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t, sandboxtest.Options{}).as("demo", time.Second)
	w.sandbox.Cloud.Inject(t, cloud.Fault{Method: "POST", Path: "/networks$", Status: 403, Reason: "forbidden"})
	_, err := w.tryCreate(network)
	w.fails(err, "compute.networks.insert", id(network), "403")
	w.equal("attempts", 1, len(w.requests("POST .*/networks")))

	w.create(account)
	_, err = w.tryCreate(network)
	w.fails(err, "compute.networks.insert", "403")
	if attempts := len(w.requests("POST .*/networks")); attempts < 3 {
		t.Errorf("a 403 just after a new account was not retried: %d attempts in all", attempts)
	}
}

func TestDeletingWhatIsInUseFailsSoonAndNamesTheUser(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{}).as("demo", 2*time.Second)
	net := w.create(network)
	w.create(firewall)
	w.fails(w.tryDelete(net), "compute.networks.delete", id(firewall), "remove what uses it")
}

func TestAPendingStepIsWaitedForBeforeItsObjectIsRead(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t, sandboxtest.Options{OperationTime: 300 * time.Millisecond}).withNetwork()
	vm := w.create(instance)
	want := with(instance, func(i *kinds.Instance) { i.Tags, i.Labels = []string{"a"}, map[string]string{"a": "b"} })
	step := vm.step(schemas.Update, vm.attrs, wanted(want).attrs)

	// The run dies once its second call has been accepted.
	ctx, die := context.WithCancel(t.Context())
	w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/setLabels$", Times: 1, After: die})
	_, err := w.Apply(ctx, step)
	w.fails(err, "canceled")
	w.sandbox.Cloud.ResetRequests()

	q := vm.query(true)
	q.Pending = &schemas.Intent{Action: schemas.Update, RequestID: step.RequestID}
	w.equal("the instance", wanted(want).attrs, vm.kind.Config(w.ask(q).Attrs))
}

func TestAThousandRulesAreReadInTwoRequests(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t, sandboxtest.Options{})
	w.create(network)
	var queries []schemas.Query
	for i := range 1000 {
		queries = append(queries,
			w.create(with(firewall, func(f *kinds.Firewall) { f.Name = fmt.Sprint("rule-", i) })).query(true))
	}
	w.sandbox.Cloud.ResetRequests()
	for i, seen := range w.Observe(t.Context(), queries) {
		if seen.Err != nil || !schemas.Equal(seen.Attrs, queries[i].Attrs) {
			t.Fatalf("%s: %+v", queries[i].ID, seen)
		}
	}
	w.equal("requests", 2, len(w.requests("")))

	w.sandbox.Cloud.Inject(t, cloud.Fault{Path: "/firewalls$", Skip: 1, Status: 403, Reason: "forbidden"})
	for _, seen := range w.Observe(t.Context(), queries) {
		w.fails(seen.Err, "403") // half a list says nothing
	}
}

func TestALostReplyAddsNoSecondSecretVersion(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	secret := w.create(kinds.Secret{Name: "ca"})
	for i, fault := range []cloud.Fault{{Status: 503}, {Status: 503}, {DropReply: true}} {
		fault.Path, fault.Times = ":addVersion$", 1
		w.sandbox.Cloud.Inject(t, fault)
		version, err := w.AddSecretVersion(t.Context(), secret.id, fmt.Append(nil, "key ", i))
		w.must(err)
		w.equal("the version", fmt.Sprint(secret.id, "/versions/", i+1), version)
	}
}

func TestCallsOfOneMethodWaitAnOutageOutOnlyOnce(t *testing.T) {
	skipIfShort(t)
	const patience = 1500 * time.Millisecond
	w := newWorld(t, sandboxtest.Options{}).as("demo", patience)
	remove := w.sandbox.Cloud.Inject(t, cloud.Fault{Method: "POST", Path: "/networks$", Status: 503})
	_, err := w.tryCreate(network)
	w.fails(err, "still failing", "status.cloud.google.com")
	began := time.Now()
	_, err = w.tryCreate(network)
	w.fails(err, "still failing")
	if took := time.Since(began); took >= patience {
		t.Errorf("the second call took %s", took)
	}
	remove()
	w.holds(w.create(network), network)
}
