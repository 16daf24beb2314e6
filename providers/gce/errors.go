package gce

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"cloud.google.com/go/auth"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// class is what an error means for the caller.
type class int

const (
	fatal class = iota
	transient
	throttled
	incomplete  // a list lacks a zone
	unreachable // nothing listens there, or the name does not resolve
	notFound
	alreadyExists
	stale // a fingerprint or an etag is out of date
	inUse
	denied
	forbidden      // by an organisation's policy
	unknownAccount // an account, role or pool that the call names cannot be seen, or not yet
	overQuota
	stockOut
	unauthenticated
)

// refusal is an error from Google: an HTTP error, or the errors of a finished operation or of a group's instance.
type refusal struct {
	status   int
	reasons  []string
	message  string
	body     string // of an HTTP error
	disabled kinds.DisabledAPI
	// means is the class, where the caller knows better than the wording.
	means class
}

func (r *refusal) Error() string {
	var codes []string
	if r.status != 0 {
		codes = append(codes, fmt.Sprint(r.status))
	}
	codes = slices.Compact(append(codes, r.reasons...))
	return fmt.Sprintf("%s (%s)", cmp.Or(r.message, http.StatusText(r.status)), strings.Join(codes, " "))
}

type codedError interface {
	GetCode() string
	GetMessage() string
}

func refusalOf[E codedError](status int, errs []E) *refusal {
	r := &refusal{status: status}
	var messages []string
	for _, e := range errs {
		r.reasons, messages = append(r.reasons, e.GetCode()), append(messages, e.GetMessage())
	}
	r.message = strings.Join(messages, "; ")
	return r
}

// toRefusal turns an HTTP error of any of Google's clients into a refusal. Other errors pass unchanged.
func toRefusal(err error) error {
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	r := &refusal{status: answer.Code, message: answer.Message, body: answer.Body}
	// The client hides that it could not read all of an error, whose status alone does not say whether it will pass.
	if strings.HasPrefix(answer.Body, "{") && !json.Valid([]byte(answer.Body)) {
		r.message, r.means = "the answer was cut short", transient
	}
	for _, item := range answer.Errors {
		r.reasons = append(r.reasons, item.Reason)
	}
	for _, detail := range answer.Details {
		info, _ := detail.(map[string]any)
		if reason, ok := info["reason"].(string); ok {
			r.reasons = append(r.reasons, reason)
		}
		if info["reason"] == "SERVICE_DISABLED" {
			r.disabled = disabledIn(info)
		}
	}
	// Only this tells a policy's 409 ABORTED from a 409 ALREADY_EXISTS, and the client does not decode it.
	var body struct{ Error struct{ Status string } }
	if json.Unmarshal([]byte(answer.Body), &body) == nil && body.Error.Status != "" {
		r.reasons = append(r.reasons, body.Error.Status)
	}
	return r
}

// hasReason matches a reason in either spelling: camelCase from a call, UPPER_SNAKE from an operation.
func (r *refusal) hasReason(parts ...string) bool {
	reasons := strings.ToLower(strings.ReplaceAll(strings.Join(r.reasons, " "), "_", ""))
	return slices.ContainsFunc(parts, func(part string) bool {
		return strings.Contains(reasons, strings.ToLower(part))
	})
}

var missingAccount = regexp.MustCompile(
	`(?i)(service account|gserviceaccount\.com).*(does not exist|not found)|not have access to service account` +
		`|(role \(|identity pool).*does not exist`)

func (r *refusal) class() class {
	switch {
	case r.means != fatal:
		return r.means
	case len(r.constraints()) > 0:
		return forbidden
	case r.hasReason("rateLimitExceeded", "operationRateExceeded", "concurrentOperationsQuota"):
		return throttled
	case r.hasReason("resourceNotReady", "internalError"):
		return transient
	case r.hasReason("resourcePoolExhausted"): // arrives with a 503
		return stockOut
	case r.hasReason("quotaExceeded"):
		return overQuota
	case r.hasReason("resourceInUse"):
		return inUse
	case r.hasReason("serviceDisabled", "accessNotConfigured", "billing"):
		return fatal
	case r.status == http.StatusPreconditionFailed, r.hasReason("conditionNotMet", "aborted"):
		return stale
	case r.status == http.StatusConflict, r.hasReason("alreadyExists"):
		return alreadyExists
	case r.status == http.StatusUnauthorized:
		return unauthenticated
	case r.status == http.StatusForbidden:
		return denied
	case missingAccount.MatchString(r.message):
		return unknownAccount
	case r.status == http.StatusNotFound, r.hasReason("notFound"):
		return notFound
	case r.status == http.StatusTooManyRequests:
		return throttled
	case r.status == http.StatusRequestTimeout,
		r.status >= http.StatusInternalServerError && r.status != http.StatusNotImplemented:
		return transient
	}
	return fatal
}

// retryable marks an error that the caller knows to be temporary, whatever its class.
type retryable struct{ error }

func (e retryable) Unwrap() error { return e.error }

var errIncomplete = errors.New("the list is incomplete")

// IsDenied reports whether an error says that a permission is missing.
func IsDenied(err error) bool { return classify(err) == denied }

// disabledAPI returns the API that an error blames for not being enabled.
func disabledAPI(err error) (kinds.DisabledAPI, bool) {
	r, ok := errors.AsType[*refusal](err)
	if !ok || r.disabled.Service == "" {
		return kinds.DisabledAPI{}, false
	}
	return r.disabled, true
}

// IsTransient reports whether an error is likely to go away by itself.
func IsTransient(err error) bool {
	class := classify(err)
	return class == transient || class == throttled
}

// MayPass reports whether a managed group's next attempt could get past an error.
func MayPass(err error) bool { return IsTransient(err) || classify(err) == unknownAccount }

func hasStatus(err error, status int) bool {
	r, ok := errors.AsType[*refusal](toRefusal(err))
	return ok && r.status == status
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func classify(err error) class {
	if has[retryable](err) {
		return transient
	}
	if r, ok := errors.AsType[*refusal](toRefusal(err)); ok {
		return r.class()
	}
	if token, ok := errors.AsType[*auth.Error](err); ok && token.Response != nil && !token.Temporary() {
		return unauthenticated
	}
	token, ok := errors.AsType[*oauth2.RetrieveError](err)
	if ok && token.Response.StatusCode < http.StatusInternalServerError {
		return unauthenticated
	}
	switch {
	case errors.Is(err, errIncomplete):
		return incomplete
	case errors.Is(err, errNoCredentials):
		return unauthenticated
	case err == nil, errors.Is(err, errNotLoopback), has[*tls.CertificateVerificationError](err):
		return fatal
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENETUNREACH), has[*net.DNSError](err):
		return unreachable
	case has[net.Error](err), errors.Is(err, io.ErrUnexpectedEOF), strings.Contains(err.Error(), "stream error"),
		strings.Contains(err.Error(), "http2:"): // net/http exports no type for a broken HTTP/2 body
		return transient
	}
	return fatal
}

var advice = map[class]string{
	transient: "check the network and https://status.cloud.google.com, then run it again",
	throttled: "run it again later or with a lower --parallelism, " +
		"or raise the rate limit at https://console.cloud.google.com/iam-admin/quotas",
	incomplete:     "check https://status.cloud.google.com, and run it again once the zone is back",
	stale:          "something else keeps changing it: stop that, then apply again",
	unknownAccount: "a new account or role can take minutes to work: check its name, then apply again",
	unreachable:    "check the network, and SLIPWAY_GOOGLE_ENDPOINT if it is set",
	inUse:          "remove what uses it, then apply again",
	denied:         "grant that permission to the identity that runs Slipway",
	overQuota: "raise the quota at https://console.cloud.google.com/iam-admin/quotas, or ask for less, " +
		"then apply again",
	stockOut: "Google has no room for it in that zone now: try again later, " +
		"or choose another zone or machine type",
	unauthenticated: "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS",
}

// explain adds what to do about an error, where that is known.
func explain(err error) error {
	if classify(err) == forbidden {
		return explainConstraints(toRefusal(err))
	}
	if fix, ok := advice[classify(err)]; ok {
		return fmt.Errorf("%w; %s", toRefusal(err), fix)
	}
	return toRefusal(err)
}

// callError is a call that has failed, and is not retried any more.
type callError struct {
	call
	err error
}

func (e *callError) Error() string { return fmt.Sprintf("%s on %s: %v", e.method, e.target, e.err) }

func (e *callError) Unwrap() error { return e.err }
