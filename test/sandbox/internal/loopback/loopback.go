// Package loopback gives a machine a loopback address of its own, and keeps it from connecting to anything else.
package loopback

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

const (
	// claimPort is held on an address to keep other sandboxes off it.
	claimPort = "16442"
	// KubeletPort is where an API server calls a kubelet.
	KubeletPort = 10250
)

// Dial opens a TCP connection to HOST:PORT.
type Dial = func(ctx context.Context, address string) (net.Conn, error)

// Site is a private 127.x.y.z address, with an egress proxy for the programs that run there.
type Site struct {
	Address    string
	EgressFlag string // for kube-apiserver
	// Env points at the same proxy, for etcd's peers and for calls that an egress selector does not cover, such as
	// those to an OIDC issuer.
	Env []string

	egress *http.Server
}

const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
`

// NewSite claims an address, and writes the egress configuration into dir. The proxy connects to a literal loopback
// address, such as a test's webhook, and leaves any other to beyond.
func NewSite(dir string, beyond Dial) (*Site, error) {
	claim, err := claimAddress()
	if err != nil {
		return nil, err
	}
	// An abstract socket, since the path of a file in dir may be too long for one.
	socket := "@slipway-sandbox-" + rand.Text()
	config := filepath.Join(dir, "egress.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, egressConfig, socket), 0o600); err != nil {
		return nil, errors.Join(err, claim.Close())
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, errors.Join(err, claim.Close())
	}
	env := []string{"HTTP_PROXY=http://" + claim.Addr().String(), "HTTPS_PROXY=http://" + claim.Addr().String()}
	address, _, _ := net.SplitHostPort(claim.Addr().String())
	s := &Site{Address: address, EgressFlag: "--egress-selector-config-file=" + config, Env: env}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		if to, err := netip.ParseAddrPort(address); err == nil && to.Addr().IsLoopback() {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
		return beyond(ctx, address)
	}
	s.egress = &http.Server{ReadHeaderTimeout: time.Minute, Handler: Tunnel(dial)}
	go func() { _ = s.egress.Serve(listener) }() // both end with Close
	go func() { _ = s.egress.Serve(claim) }()
	return s, nil
}

// At returns where a port of the machine is on this host. The kubelet's is moved, since a real kubelet on this host
// would hold it on every address.
func (s *Site) At(port uint16) string {
	if port == KubeletPort {
		port = 16443
	}
	return net.JoinHostPort(s.Address, strconv.Itoa(int(port)))
}

// Listen opens a port of the machine. One that was just closed may still be taken for a moment, since a process that
// this one is starting has a copy of each socket until its exec.
func (s *Site) Listen(ctx context.Context, port uint16) (listener net.Listener, err error) {
	err = program.Retry(ctx, 5*time.Second, func() error {
		listener, err = net.Listen("tcp", s.At(port))
		return err
	})
	return listener, err
}

// Dial connects to a port of the machine.
func (s *Site) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", s.At(port))
}

// Tunnel is a proxy that takes CONNECT alone.
func Tunnel(dial Dial) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			http.Error(w, "the sandbox runs no pods to connect to", http.StatusServiceUnavailable)
			return
		}
		server, err := dial(r.Context(), r.RequestURI)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		defer func() { _ = server.Close() }()
		client, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // the copies notice a failure
		go func() {
			_, _ = io.Copy(server, buffered)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
	}
}

// Close gives the address up.
func (s *Site) Close() { _ = s.egress.Close() }

func claimAddress() (listener net.Listener, err error) {
	for range 20 {
		var b [3]byte
		_, _ = rand.Read(b[:]) // it never fails
		address := net.IPv4(127, 1+b[0]%254, b[1], 1+b[2]%254)
		if listener, err = net.Listen("tcp", net.JoinHostPort(address.String(), claimPort)); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("no free loopback address: %w", err)
}

// Forward joins each connection of the listener to one that dial makes, until ctx ends. Then it closes them all.
func Forward(ctx context.Context, listener net.Listener, dial func(context.Context) (net.Conn, error)) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = client.Close() }()
			defer context.AfterFunc(ctx, func() { _ = client.Close() })()
			server, err := dial(ctx)
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(server, client)
				_ = server.Close()
			}()
			_, _ = io.Copy(client, server)
		}()
	}
}

// Serve answers requests until ctx ends, which ends theirs too.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(listener) // it fails only once it is closed
}

// NoProxy makes a client ignore any proxy that the environment names.
func NoProxy(*http.Request) (*url.URL, error) { return nil, nil }

// Get returns an error unless the URL answers 200 within a few seconds.
func Get(ctx context.Context, client *http.Client, url string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return nil
}
