// Package cloud stands in for the REST APIs of Compute Engine, IAM, Resource Manager, Secret Manager, Cloud DNS
// and Cloud Storage. It accepts any project id, keeps everything in memory, and refuses whatever it does not implement.
package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
)

// Options configure a Cloud.
type Options struct {
	Latency       time.Duration // added to every request
	OperationTime time.Duration // how long a compute operation is RUNNING
	Host          Host          // nil means that no instance boots
	Faults        []Fault       // are active from the start, and need not fire
	// HideNewAccounts is how many requests get "not found" for a new service account, as they may at Google.
	HideNewAccounts int
	// OnExchange, if set, is called with each request to an API and its reply, before the client gets the reply.
	OnExchange func(Exchange)
}

// Exchange is a request and its reply.
type Exchange struct {
	Method         string
	URL            *url.URL
	Status         int
	Request, Reply []byte
}

// Cloud is an http.Handler for all the APIs, under their usual paths.
type Cloud struct {
	options    Options
	kinds      map[string]*kind
	wake       chan struct{}
	closed     chan struct{}
	dispatched chan struct{}

	mu sync.Mutex
	store
	projects    map[string]*project // by id and by number
	operations  map[string]map[string]*operation
	replays     map[string]*operation       // by project and request id
	busy        map[string]bool             // objects that are being made or deleted
	members     map[string]*managedInstance // of managed groups, by instance path
	buckets     map[string]*bucket
	tokens      map[string]principal
	conditions  map[string]cel.Program // by expression
	unreachable map[string]bool
	limits      limits
	faults      []*armedFault
	requests    []Request
	events      []func(Host)
	changed     bool
	// namesMissingAccounts picks the second of IAM's two wordings of a 404.
	namesMissingAccounts bool
}

const (
	maxBody = 4 << 20
	maxWait = 2 * time.Minute
)

// New returns an empty cloud.
func New(options Options) *Cloud {
	c := &Cloud{
		options: options, kinds: computeKinds(), store: newStore(),
		wake: make(chan struct{}, 1), closed: make(chan struct{}), dispatched: make(chan struct{}),
		projects: map[string]*project{}, operations: map[string]map[string]*operation{},
		replays: map[string]*operation{}, busy: map[string]bool{}, members: map[string]*managedInstance{},
		tokens: map[string]principal{}, unreachable: map[string]bool{}, buckets: map[string]*bucket{},
		conditions: map[string]cel.Program{},
		limits: limits{
			map[regionalMetric]int64{}, map[[2]string]bool{}, map[[2]string]bool{}, map[[2]string]*OrgPolicy{},
		},
	}
	for _, fault := range options.Faults {
		c.faults = append(c.faults, arm(fault))
	}
	c.PublishImage("debian-cloud", "debian-12", "debian-12-bookworm-v20260609")
	c.PublishImage("debian-cloud", "debian-13", "debian-13-trixie-v20260609")
	c.PublishImage("debian-cloud", "debian-12-arm64", "debian-12-bookworm-arm64-v20260609")
	c.PublishImage("debian-cloud", "debian-13-arm64", "debian-13-trixie-arm64-v20260609")
	c.PublishImage("ubuntu-os-cloud", "ubuntu-2404-lts-amd64", "ubuntu-2404-noble-amd64-v20260609")
	c.PublishImage("cos-cloud", "cos-stable", "cos-stable-121-18867-90-97")
	for _, milestone := range []string{"121", "125", "129", "133"} {
		for _, system := range []string{"cos-", "cos-arm64-"} {
			c.PublishImage("cos-cloud", system+milestone+"-lts", system+milestone+"-10000-0-1")
		}
	}
	go c.dispatch()
	return c
}

// Close ends background work. No Host method is called once it returns.
func (c *Cloud) Close() {
	c.mu.Lock()
	if !c.isClosed() {
		close(c.closed)
	}
	c.mu.Unlock()
	<-c.dispatched
}

func (c *Cloud) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.Method == http.MethodGet && req.URL.Path == "/sandbox/inventory" {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		for _, line := range c.Inventory(req.URL.Query().Get("project")) {
			_, _ = fmt.Fprintln(w, line)
		}
		return
	}
	if req.Method == http.MethodGet && req.URL.Path == identityKeysPath {
		serveIdentityKeys(w)
		return
	}
	// The server notices that a client has left only once the body is read.
	body, err := io.ReadAll(io.LimitReader(req.Body, int64(bodyLimit(req))+1))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	fault := c.receive(req, body)
	if !c.pause(req.Context(), c.options.Latency+fault.Stall, nil) {
		panic(http.ErrAbortHandler)
	}
	if fault.reset {
		resetConnection(w)
		return
	}
	if fault.Before != nil {
		fault.Before()
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	status, reply := c.answer(req, body, fault, w.Header())
	if c.options.OnExchange != nil {
		c.options.OnExchange(Exchange{req.Method, req.URL, status, body, reply})
	}
	if fault.After != nil {
		fault.After()
	}
	if fault.DropReply {
		panic(http.ErrAbortHandler)
	}
	if fault.cutReply {
		sendHalf(w, status, reply)
	}
	w.WriteHeader(status)
	_, _ = w.Write(reply)
}

func (c *Cloud) answer(req *http.Request, body []byte, fault Fault, header http.Header) (status int, reply []byte) {
	if fault.Status != 0 && fault.OperationError == "" {
		return fault.Status, fault.refusal().render(req.URL.Path)
	}
	if req.URL.Path == TokenPath && req.Method == http.MethodPost {
		return c.exchangeToken(req, body)
	}
	if isStorage(req.URL.Path) {
		return c.answerStorage(req, body, fault, header)
	}
	r := &call{
		Cloud: c, method: req.Method, url: req.URL.Path, query: req.URL.Query(), body: bytes.TrimSpace(body),
		fault: fault, caller: principalOf(req),
	}
	if betaDisks.MatchString(r.url) {
		r.url = strings.Replace(r.url, "/beta/", "/v1/", 1)
		defer func() { reply = withBetaLinks(reply) }()
	}
	c.locked(func() {
		r.require(len(body) <= maxBody, "Request payload size exceeds the limit: %d bytes.", maxBody)
		r.authenticate(req.Header.Get("Authorization"))
		if r.err == nil && r.requireEnabled() {
			reply = encode(r.route())
		}
		if r.err == nil && mutating(req) {
			c.notifyChanged()
		}
	})
	if r.err != nil {
		return r.err.status, r.err.render(r.url)
	}
	if r.awaited != nil {
		c.pause(req.Context(), maxWait, r.awaited.done)
		c.locked(func() { reply = encode(r.awaited) })
	}
	return http.StatusOK, reply
}

// route picks the API, and returns its answer unless the call fails.
func (r *call) route() any {
	if rest, ok := strings.CutPrefix(r.url, "/compute/v1/projects/"); ok {
		return r.serveCompute(strings.Split(rest, "/"))
	}
	if rest, ok := strings.CutPrefix(r.url, dnsPath); ok {
		return r.serveDNS(strings.Split(rest, "/"))
	}
	if rest, ok := strings.CutPrefix(r.url, "/v2/projects/"); ok {
		return r.servePolicy(rest)
	}
	rest, ok := strings.CutPrefix(r.url, "/v1/projects/")
	if !ok {
		return r.unknown()
	}
	rest, verb, _ := strings.Cut(rest, ":")
	parts := strings.Split(rest, "/")
	if parts[0] == "" {
		return r.unknown()
	} else if parts[0] == "-" && verb == "generateAccessToken" && len(parts) == 3 {
		return r.impersonate(parts[2])
	}
	r.project = r.projectNamed(parts[0])
	switch {
	case len(parts) == 1:
		return r.serveProject(verb)
	case parts[1] == "serviceAccounts" && verb == "":
		return r.serveAccounts(parts[2:])
	case parts[1] == "serviceAccounts" && len(parts) == 3:
		return r.serveAccountPolicy(parts[2], verb)
	case strings.HasPrefix(rest, parts[0]+poolsPath):
		return r.servePools(parts[4:], verb)
	case parts[1] == "locations":
		return r.serveKMS(strings.Join(parts[1:], "/"), verb)
	case parts[1] == "roles":
		return r.serveRoles(parts[2:], verb)
	case parts[1] == "secrets":
		return r.serveSecrets(parts[2:], verb)
	}
	return r.unknown()
}

// pause waits for the time to pass or for early to close. It is false if the client or the cloud went away.
func (c *Cloud) pause(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	if d <= 0 {
		return true
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-early:
	case <-ctx.Done():
		return false
	case <-c.closed:
		return false
	}
	return true
}

func (c *Cloud) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// later runs f with the lock held, unless the cloud is closed by then.
func (c *Cloud) later(d time.Duration, f func()) {
	time.AfterFunc(d, func() {
		c.locked(func() {
			if !c.isClosed() {
				f()
			}
		})
	})
}

// notifyChanged schedules a call of Host.Changed.
func (c *Cloud) notifyChanged() {
	c.changed = true
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Cloud) dispatch() {
	defer close(c.dispatched)
	for {
		select {
		case <-c.closed:
			return
		case <-c.wake:
		}
		var events []func(Host)
		c.locked(func() {
			if c.changed {
				events = append(c.events, Host.Changed) //nolint:gocritic // the queue is handed over
			}
			c.events, c.changed = nil, false
		})
		for _, event := range events {
			if c.options.Host != nil && !c.isClosed() {
				event(c.options.Host)
			}
		}
	}
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // only this package's own types are encoded
	}
	return data
}
