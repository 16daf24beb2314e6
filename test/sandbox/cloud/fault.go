package cloud

import "time"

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
	// operation with that code.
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
