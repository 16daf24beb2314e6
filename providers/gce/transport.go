package gce

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"google.golang.org/api/option"
	googlehttp "google.golang.org/api/transport/http"
)

const cloudPlatformScope = "https://www.googleapis.com/auth/cloud-platform"

var (
	errNotLoopback   = errors.New("a loopback endpoint allows loopback addresses only")
	errNoCredentials = errors.New("no Google credentials were found")
)

// IsLoopback reports whether a URL names this machine.
func IsLoopback(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && len(loopbackAddresses(u.Hostname())) > 0
}

// DialLoopback dials a loopback address or localhost, and refuses anything else. It looks up no name.
func DialLoopback(ctx context.Context, network, addr string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	var failed error
	for _, ip := range loopbackAddresses(host) {
		conn, err := new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(ip, port))
		if err == nil {
			return conn, nil
		}
		if failed == nil {
			failed = err
		}
	}
	if failed == nil {
		failed = fmt.Errorf("refusing to dial %s: %w", addr, errNotLoopback)
	}
	return nil, failed
}

func loopbackAddresses(host string) []string {
	if strings.EqualFold(host, "localhost") {
		return []string{"127.0.0.1", "::1"}
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		return []string{host}
	}
	return nil
}

func newTransport(endpoint string) (http.RoundTripper, error) {
	if endpoint != "" {
		u, err := url.Parse(endpoint)
		// Anything but loopback is sent credentials, which must not travel in the clear.
		if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !IsLoopback(endpoint)) {
			return nil, fmt.Errorf("cannot use %q as Google's endpoint: set SLIPWAY_GOOGLE_ENDPOINT to an https URL, "+
				"or to a loopback one such as http://127.0.0.1:8080", endpoint)
		}
	}
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = base.MaxIdleConns
	if IsLoopback(endpoint) {
		base.Proxy, base.DialContext = nil, DialLoopback
		return base, nil
	}
	return lazyTransport(sync.OnceValues(func() (http.RoundTripper, error) {
		// The context outlives any one call, since it is used to refresh tokens.
		return googlehttp.NewTransport(context.Background(), base, option.WithScopes(cloudPlatformScope))
	})), nil
}

// lazyTransport looks for credentials when the first request is sent.
type lazyTransport func() (http.RoundTripper, error)

func (t lazyTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	transport, err := t()
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // as RoundTrip must
		}
		return nil, fmt.Errorf("%w: %w", errNoCredentials, err)
	}
	return transport.RoundTrip(r)
}
