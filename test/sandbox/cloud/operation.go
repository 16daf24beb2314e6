package cloud

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"
)

type operation struct {
	Kind                string     `json:"kind"`
	ID                  uint64     `json:"id,string"`
	Name                string     `json:"name"`
	SelfLink            string     `json:"selfLink"`
	Region              string     `json:"region,omitempty"`
	Zone                string     `json:"zone,omitempty"`
	ClientOperationID   string     `json:"clientOperationId,omitempty"`
	OperationType       string     `json:"operationType"`
	TargetLink          string     `json:"targetLink"`
	TargetID            uint64     `json:"targetId,string,omitempty"`
	User                string     `json:"user"`
	Status              string     `json:"status"`
	Progress            int        `json:"progress"`
	InsertTime          string     `json:"insertTime"`
	StartTime           string     `json:"startTime"`
	EndTime             string     `json:"endTime,omitempty"`
	Error               *errorList `json:"error,omitempty"`
	HTTPErrorStatusCode int        `json:"httpErrorStatusCode,omitempty"`
	HTTPErrorMessage    string     `json:"httpErrorMessage,omitempty"`

	done chan struct{}
}

type errorList struct {
	Errors []codedMessage `json:"errors"`
}

type codedMessage struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

var uuidPattern = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// operate runs a mutation and answers with its operation. Writes show at once, but an object that is being made or
// deleted is not ready for use until the operation ends.
func (r *call) operate(verb, target string, mutate func()) any {
	id := r.query.Get("requestId")
	r.require(id == "" || (uuidPattern.MatchString(id) && strings.Trim(id, "0-") != ""),
		"Invalid value for field 'requestId': '%s'. Must be a valid UUID that is not zero.", id)
	if r.err != nil {
		return nil
	}
	if first := r.replays[r.project.id+"/"+id]; first != nil {
		return first
	}
	subject := r.at(target)
	r.atomically(func() {
		mutate()
		if r.err == nil && r.fault.OperationError != "" {
			r.err = r.fault.refusal()
		}
	})
	if r.err != nil && r.err.code == "" {
		return nil
	}
	failure := r.err
	r.err = nil
	op := r.newOperation(verb, target, id)
	if subject == nil {
		subject = r.at(target)
	}
	if subject != nil {
		op.TargetID = subject.head().ID
	}
	holds := failure == nil && (verb == "insert" || verb == "delete")
	if holds {
		r.busy[target] = true
	}
	end := func() {
		if holds {
			delete(r.busy, target)
		}
		if failure == nil && r.atEnd != nil {
			r.atEnd()
		}
		op.end(failure)
	}
	// Google's first answer is seldom DONE, so a client has to ask again even when operations take no time.
	first := *op
	if r.options.OperationTime > 0 {
		r.later(r.options.OperationTime, end)
	} else {
		end()
	}
	return &first
}

func (r *call) newOperation(verb, target, requestID string) *operation {
	id, now := newID(), computeTime()
	name := fmt.Sprintf("operation-%d-%x", time.Now().UnixMilli(), id)
	p := r.pathIn(r.scope, "operations", name)
	op := &operation{
		Kind: "compute#operation", ID: id, Name: name, SelfLink: link(p), ClientOperationID: requestID,
		OperationType: r.operationType(verb, target),
		TargetLink:    link(target), User: ownerEmail, Status: "RUNNING", InsertTime: now, StartTime: now,
		done: make(chan struct{}),
	}
	if r.caller != nil {
		op.User = r.caller.Email
	}
	switch place := link(path.Dir(path.Dir(p))); level(r.scope) {
	case "regions":
		op.Region = place
	case "zones":
		op.Zone = place
	}
	addEntry(r.operations, path.Dir(p), name, op)
	if requestID != "" {
		r.replays[r.project.id+"/"+requestID] = op
	}
	return op
}

// operationType is as inconsistent as Google's, so that no client comes to rely on it.
func (r *call) operationType(verb, target string) string {
	switch collection := path.Base(path.Dir(target)); {
	case verb == "update" && r.method == http.MethodPatch:
		return "patch"
	case collection == "instances" && verb == "setLabels":
		return "compute.instance.setLabels"
	case strings.HasPrefix(collection, "instanceGroup"), collection == "instanceTemplates" && verb == "insert":
		return "compute." + collection + "." + verb
	}
	return verb
}

func (op *operation) end(failure *refusal) {
	op.Status, op.Progress, op.EndTime = "DONE", 100, computeTime()
	if failure != nil {
		op.Error = &errorList{[]codedMessage{{failure.code, failure.message}}}
		op.HTTPErrorStatusCode, op.HTTPErrorMessage = failure.status, strings.ToUpper(http.StatusText(failure.status))
	}
	close(op.done)
}

func (r *call) serveOperations(parts []string) any {
	wait := len(parts) == 2 && parts[1] == "wait" && r.method == http.MethodPost
	switch {
	case len(parts) == 0 && r.method == http.MethodGet:
		return r.list("operations")
	case !wait && (len(parts) != 1 || r.method != http.MethodGet):
		return r.unknown()
	}
	r.accept()
	r.authorizeCompute("operations", "get")
	p := r.pathIn(r.scope, "operations", parts[0])
	op := r.operations[path.Dir(p)][parts[0]]
	if op == nil {
		r.notFound(p)
	} else if wait {
		r.awaited = op
	}
	return op
}
