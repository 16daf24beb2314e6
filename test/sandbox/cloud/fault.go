package cloud

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Fault changes how matching requests are answered.
type Fault struct {
	Method string // empty matches any
	Path   string // a regular expression, searched for in the URL's path
	Skip   int    // matching requests to let pass first
	Times  int    // how often to fire; 0 is for ever

	// Status answers with that HTTP error, in the API's own format, and handles nothing. With OperationError it
	// is the operation's httpErrorStatusCode instead.
	Status  int
	Reason  string // such as rateLimitExceeded
	Message string
	// OperationError, such as QUOTA_EXCEEDED, accepts a compute mutation, changes nothing, and ends its
	// operation with that code. If Path is set, it also fails a managed group's attempts to make a member,
	// which count as POST /compute/v1/projects/P/zones/Z/instances.
	OperationError string
	// Stall delays handling. A client that gives up meanwhile is not handled at all.
	Stall time.Duration
	// DropReply handles the request and then closes the connection without an answer.
	DropReply bool
	// Before and After run around handling, before any reply, with no lock held.
	Before, After func()
}

// Request is an entry of the request log.
type Request struct {
	Method, Path, Query string
	Mutating            bool // false for reads that are POSTs, such as listInstances and getIamPolicy
}

type armedFault struct {
	Fault
	pattern *regexp.Regexp
	seen    int
}

// Inject adds a fault, and returns a function that removes it. Of several that match, the oldest that is due fires.
func (c *Cloud) Inject(f Fault) (remove func()) {
	armed := &armedFault{Fault: f, pattern: regexp.MustCompile(f.Path)}
	c.locked(func() { c.faults = append(c.faults, armed) })
	return func() {
		c.locked(func() { c.faults = slices.DeleteFunc(c.faults, func(a *armedFault) bool { return a == armed }) })
	}
}

// SetUnreachable makes aggregated lists leave a zone out and say so.
func (c *Cloud) SetUnreachable(zone string, unreachable bool) {
	c.locked(func() { c.unreachable["zones/"+zone] = unreachable })
}

// Requests returns the requests received since the last reset.
func (c *Cloud) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

// ResetRequests empties the request log.
func (c *Cloud) ResetRequests() { c.locked(func() { c.requests = nil }) }

// receive logs a request and returns the fault that it meets, or the zero Fault.
func (c *Cloud) receive(req *http.Request) Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := Request{Method: req.Method, Path: req.URL.Path, Query: req.URL.RawQuery, Mutating: mutating(req)}
	c.requests = append(c.requests, entry)
	hasOperation := entry.Mutating && strings.HasPrefix(entry.Path, "/compute/")
	return c.fire(entry.Method, entry.Path, func(f Fault) bool { return f.OperationError == "" || hasOperation })
}

func (c *Cloud) fire(method, url string, applies func(Fault) bool) Fault {
	for _, f := range c.faults {
		if (f.Method != "" && f.Method != method) || !f.pattern.MatchString(url) || !applies(f.Fault) {
			continue
		}
		f.seen++
		if f.seen > f.Skip && (f.Times == 0 || f.seen <= f.Skip+f.Times) {
			return f.Fault
		}
	}
	return Fault{}
}

func mutating(req *http.Request) bool {
	if req.Method != http.MethodPost {
		return req.Method != http.MethodGet && req.Method != http.MethodHead
	}
	verb := req.URL.Path[strings.LastIndexAny(req.URL.Path, "/:")+1:]
	return !slices.Contains([]string{"wait", "listInstances", "listManagedInstances", "getHealth", "getIamPolicy"}, verb)
}

func (f Fault) refusal() *refusal {
	status := http.StatusBadRequest
	switch {
	case f.Status != 0:
		status = f.Status
	case f.OperationError == "QUOTA_EXCEEDED":
		status = http.StatusForbidden
	case strings.Contains(f.OperationError, "RESOURCE_POOL_EXHAUSTED"), f.OperationError == "INTERNAL_ERROR":
		status = http.StatusServiceUnavailable
	}
	message := cmp.Or(f.Message, f.OperationError, http.StatusText(status))
	return &refusal{status: status, reason: f.Reason, code: f.OperationError, message: message}
}
