package providers

import (
	"fmt"
	"net/http"
	"time"
)

// logged adds logging to a transport, if Log is set.
func (o Options) logged(next http.RoundTripper) http.RoundTripper {
	if o.Log == nil {
		return next
	}
	return logger{next, o.Log}
}

// logger logs each request. Secrets travel in headers and bodies, so it logs neither.
type logger struct {
	next http.RoundTripper
	log  func(line string)
}

func (l logger) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := l.next.RoundTrip(request)
	outcome := "no reply"
	if err == nil {
		outcome = response.Status
	}
	address := *request.URL
	address.User = nil
	l.log(fmt.Sprintf("%s %s %s: %s in %s", began.Format("15:04:05.000"), request.Method, &address, outcome,
		time.Since(began).Round(time.Millisecond)))
	return response, err
}
