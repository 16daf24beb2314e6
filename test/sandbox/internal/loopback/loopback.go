// Package loopback gives a control plane a loopback address of its own, and keeps it from connecting to anything else.
package loopback

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// claimPort is held on an address to keep other sandboxes off it.
	claimPort   = "16442"
	kubeletPort = "10250"
)

// Site is a private 127.x.y.z address, with an egress proxy that refuses whatever an API server dials beyond loopback.
type Site struct {
	Address    string
	EgressFlag string // for kube-apiserver
	// Env points at the same proxy, for calls that an egress selector does not cover, such as those to an OIDC issuer.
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

// NewSite claims an address, and writes the egress configuration into dir.
func NewSite(dir string) (*Site, error) {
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
	s.egress = &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(s.tunnel)}
	go func() { _ = s.egress.Serve(listener) }() // both end with Close
	go func() { _ = s.egress.Serve(claim) }()
	return s, nil
}

// Kubelets is the address at which an API server's connections to any kubelet arrive. It avoids the kubelet's usual
// port, which a real kubelet on this host would hold on every address.
func (s *Site) Kubelets() string { return net.JoinHostPort(s.Address, "16443") }

// tunnel lets an API server reach a literal loopback address, such as a test's webhook, and nothing else. The proxy in
// Env applies the same rule.
func (s *Site) tunnel(w http.ResponseWriter, r *http.Request) {
	wanted := r.RequestURI
	if strings.HasSuffix(wanted, ":"+kubeletPort) {
		wanted = s.Kubelets()
	}
	target, err := netip.ParseAddrPort(wanted)
	if r.Method != http.MethodConnect || err != nil || !target.Addr().IsLoopback() {
		http.Error(w, "the sandbox runs no pods to connect to", http.StatusServiceUnavailable)
		return
	}
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", target.String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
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
