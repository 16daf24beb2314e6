package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// Compute is the start of the URL path of every Compute Engine object of ProjectID.
const Compute = "/compute/v1/projects/" + ProjectID

// TryREST calls a Google API of the sandbox, as somebody other than Slipway. It does not wait for an operation.
func (p *Project) TryREST(method, path, body string) (status int, reply []byte) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.Sandbox.URL+path, strings.NewReader(body))
	Must(p.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	Must(p.t, err)
	defer func() { _ = response.Body.Close() }()
	reply, err = io.ReadAll(response.Body)
	Must(p.t, err)
	return response.StatusCode, reply
}

// REST makes a call that must succeed, waits for its operation if it has one, and returns the last reply.
func (p *Project) REST(method, path, body string) []byte {
	p.t.Helper()
	status, reply := p.TryREST(method, path, body)
	var operation struct {
		Kind, Status, SelfLink string
		Error                  json.RawMessage
	}
	_ = json.Unmarshal(reply, &operation) // a reply that does not decode is not an operation
	if status >= http.StatusMultipleChoices || operation.Error != nil {
		p.t.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	if operation.Kind == "compute#operation" && operation.Status != "DONE" {
		_, link, _ := strings.Cut(operation.SelfLink, "/compute/")
		return p.REST(http.MethodPost, "/compute/"+link+"/wait", "")
	}
	return reply
}

// Get reads a Google object.
func Get[T any](p *Project, path string) (object T) {
	p.t.Helper()
	Must(p.t, json.Unmarshal(p.REST(http.MethodGet, path, ""), &object))
	return object
}

// Inject adds a fault until the test ends, or until remove is called. The test fails if it never fires.
func (p *Project) Inject(fault cloud.Fault) (remove func()) {
	p.t.Helper()
	return p.Cloud.Inject(p.t, fault)
}

// Gate holds a request that the sandbox has carried out but not yet answered.
type Gate struct {
	// Release sends the held reply.
	Release func()

	p       *Project
	reached chan struct{}
}

// Hold delays the reply to the first request that matches the fault's Method, Path and Skip, until Release.
func (p *Project) Hold(match cloud.Fault) *Gate {
	p.t.Helper()
	released := make(chan struct{})
	gate := &Gate{Release: sync.OnceFunc(func() { close(released) }), p: p, reached: make(chan struct{})}
	match.Times, match.After = 1, func() {
		close(gate.reached)
		<-released
	}
	p.Inject(match)
	p.t.Cleanup(gate.Release)
	return gate
}

// Await returns once a request is held. It ends the test if the command ends first.
func (g *Gate) Await(command *Process) {
	g.p.t.Helper()
	select {
	case <-g.reached:
	case <-command.done:
		g.p.t.Fatalf("the request never came:\n%s", command.result)
	case <-time.After(g.p.Timeout):
		g.p.t.Fatal("the request never came")
	}
}

// Kill waits until a request is held, kills the command, and then releases the reply.
func (g *Gate) Kill(command *Process) {
	g.p.t.Helper()
	g.Await(command)
	command.Signal(os.Kill)
	command.Wait().Exits(-1)
	g.Release()
}

// KillAt runs slipway, and kills it once the sandbox has carried out a matching request, before the reply.
func (p *Project) KillAt(match cloud.Fault, args ...string) {
	p.t.Helper()
	gate := p.Hold(match)
	gate.Kill(p.Start(args...))
}

// Requests returns what the sandbox was asked while do ran.
func (p *Project) Requests(do func()) []cloud.Request {
	before := len(p.Cloud.Requests())
	do()
	return p.Cloud.Requests()[before:]
}

// Writes returns the mutating requests made while do ran, in order, as "METHOD PATH" without the Compute prefix.
func (p *Project) Writes(do func()) (writes []string) {
	for _, request := range p.Requests(do) {
		if request.Mutating {
			writes = append(writes, request.Method+" "+strings.TrimPrefix(request.Path, Compute))
		}
	}
	return writes
}

// WritesNothing ends the test if a mutating request is made while do runs.
func (p *Project) WritesNothing(do func()) {
	p.t.Helper()
	if writes := p.Writes(do); len(writes) > 0 {
		p.t.Fatalf("want no writes, got %q", writes)
	}
}
