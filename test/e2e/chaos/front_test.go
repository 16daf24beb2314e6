//go:build e2e && linux

package chaos

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/process"
)

// frontAPI puts the trap between the external balancer and the real API server. To see the calls it terminates TLS,
// with the keys that the test's own cluster has in the sandbox.
func (v *victim) frontAPI(backend process.Dial) process.Dial {
	quiet := log.New(io.Discard, "", 0)
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: "kubernetes"}) },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     quiet,
		Transport: &http.Transport{
			MaxIdleConnsPerHost: 64, DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				config, err := v.administrator()
				if err != nil {
					return nil, err
				}
				conn, err := backend(ctx)
				if err != nil {
					return nil, err
				}
				return tls.Client(conn, config), nil
			},
		},
	}
	front := httptest.NewUnstartedServer(v.trapping(proxy, kubernetesCall))
	front.Config.ErrorLog, front.EnableHTTP2 = quiet, true
	front.TLS = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := v.keyPair("demo--apiserver-0")
		return &pair, err
	}}
	front.StartTLS()
	front.TLS.Certificates = nil // httptest's own, which a client that dials an address would get
	v.t.Cleanup(front.Close)
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", front.Listener.Addr().String())
	}
}

// keyPair reads a secret as one of the machines, since injected faults spare their requests.
func (v *victim) keyPair(secret string) (tls.Certificate, error) {
	for _, machine := range v.Cloud.Instances() {
		pair, err := v.Cloud.AccessSecret(machine, "projects/demo-project/secrets/"+secret+"/versions/latest")
		if err == nil {
			return tls.X509KeyPair(pair, pair)
		}
	}
	return tls.Certificate{}, errors.New("no machine may read " + secret)
}

func (v *victim) administrator() (*tls.Config, error) {
	ca, err := v.keyPair("demo--ca")
	if err != nil {
		return nil, err
	}
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "front", Organization: []string{"system:masters"}},
		NotAfter: time.Now().Add(time.Hour),
	}, ca.Leaf, ca.Leaf.PublicKey, ca.PrivateKey)
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &tls.Config{
		ServerName: "kubernetes", RootCAs: roots,
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: ca.PrivateKey}},
	}, err
}

func kubernetesCall(r *http.Request, body []byte) string {
	switch {
	case r.Method == http.MethodGet, strings.HasSuffix(r.URL.Path, "reviews"):
		return ""
	case strings.HasSuffix(r.URL.Path, "/eviction"): // of a pod whose name is left to chance
		return "kubernetes eviction"
	case r.Header.Get("Content-Type") == "application/merge-patch+json":
		return stableNames("kubernetes PATCH " + r.URL.Path + " " + string(body))
	}
	return stableNames("kubernetes " + r.Method + " " + r.URL.Path)
}
