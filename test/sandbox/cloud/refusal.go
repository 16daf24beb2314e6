package cloud

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// refusal is an error as Google gives it.
type refusal struct {
	status  int
	reason  string // camelCase; if empty, the usual one for the status
	code    string // UPPER_SNAKE; if set, the error arrives inside an operation
	message string
	details []errorInfo
}

func (e *refusal) Error() string { return fmt.Sprintf("error %d: %s", e.status, e.message) }

var statusWords = map[int]struct{ reason, status string }{
	400: {"invalid", "INVALID_ARGUMENT"}, 401: {"authError", "UNAUTHENTICATED"},
	403: {"forbidden", "PERMISSION_DENIED"},
	404: {"notFound", "NOT_FOUND"}, 409: {"alreadyExists", "ALREADY_EXISTS"},
	412: {"conditionNotMet", "FAILED_PRECONDITION"},
	429: {"rateLimitExceeded", "RESOURCE_EXHAUSTED"}, 500: {"backendError", "INTERNAL"},
	502: {"backendError", "UNAVAILABLE"},
	503: {"backendError", "UNAVAILABLE"}, 504: {"backendError", "DEADLINE_EXCEEDED"},
}

var reasonStatus = map[string]string{"aborted": "ABORTED", "failedPrecondition": "FAILED_PRECONDITION"}

// render writes the error in the format of the API that the URL belongs to.
func (e *refusal) render(url string) []byte {
	type item struct {
		Domain  string `json:"domain"`
		Reason  string `json:"reason"`
		Message string `json:"message"`
	}
	type body struct {
		Code    int         `json:"code"`
		Message string      `json:"message"`
		Errors  []item      `json:"errors,omitempty"`
		Status  string      `json:"status,omitempty"`
		Details []errorInfo `json:"details,omitempty"`
	}
	words := statusWords[e.status]
	out := body{Code: e.status, Message: e.message, Details: e.details}
	classic := strings.HasPrefix(url, "/compute/") || isStorage(url) || strings.HasPrefix(url, dnsPath)
	if classic || strings.Contains(url, "/serviceAccounts") {
		out.Errors = []item{{"global", cmp.Or(e.reason, words.reason, "unknown"), e.message}}
	}
	if !classic {
		out.Status = cmp.Or(reasonStatus[e.reason], words.status, "UNKNOWN")
	}
	return encode(map[string]body{"error": out})
}

func (r *call) fail(status int, reason, format string, args ...any) {
	if r.err == nil {
		r.err = &refusal{status: status, reason: reason, message: fmt.Sprintf(format, args...)}
	}
}

// failInOperation is for what Google finds out only after it has accepted a request.
func (r *call) failInOperation(code, format string, args ...any) {
	if r.err == nil {
		r.err = &refusal{status: http.StatusBadRequest, code: code, message: fmt.Sprintf(format, args...)}
	}
}

func (r *call) require(ok bool, format string, args ...any) {
	if !ok {
		r.fail(http.StatusBadRequest, "", format, args...)
	}
}

func (r *call) check(ok bool, field string, value any, why string) {
	r.require(ok, "Invalid value for field 'resource.%s': '%v'. %s", field, value, why)
}

func (r *call) unknown() any {
	r.fail(http.StatusNotFound, "", "The sandbox does not serve %s %s.", r.method, r.url)
	return nil
}

func (r *call) notFound(path string) {
	r.fail(http.StatusNotFound, "", "The resource '%s' was not found", path)
}

func (r *call) inUse(o object, user string) {
	r.fail(http.StatusBadRequest, "resourceInUseByAnotherResource",
		"The %s resource '%s' is already being used by '%s'",
		strings.TrimPrefix(o.head().Kind, "compute#"), o.head().path, user)
}

func (r *call) requireReady(path string) {
	if r.busy[path] {
		r.fail(http.StatusBadRequest, "resourceNotReady", "The resource '%s' is not ready", path)
	}
}

func (r *call) requireFingerprint(sent, current, message string) {
	if sent != current {
		r.fail(http.StatusPreconditionFailed, "", "%s", message)
	}
}
