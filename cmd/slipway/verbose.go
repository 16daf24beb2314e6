package main

import (
	"net/http"
	"time"

	"github.com/slipway-dev/slipway/planner/report"
)

// logged prints a line for each request. Secrets travel in headers and bodies, of which it prints none.
type logged struct{ next http.RoundTripper }

func (l logged) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := l.next.RoundTrip(request)
	outcome := "no reply"
	if err == nil {
		outcome = response.Status
	}
	address := *request.URL
	address.User = nil
	say("%s %s %s: %s in %s", began.Format("15:04:05.000"), request.Method, report.Clean(address.String()), report.Clean(outcome),
		time.Since(began).Round(time.Millisecond))
	return response, err
}

// traced wraps the transport to Google or to a cluster.
func (a *app) traced(next http.RoundTripper) http.RoundTripper {
	if a.verbose {
		return logged{next}
	}
	return next
}
