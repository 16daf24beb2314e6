package gce_test

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
)

func TestOnlyThisMachineIsLoopback(t *testing.T) {
	for endpoint, want := range map[string]bool{
		"http://127.0.0.1:1": true, "https://127.3.2.1": true, "http://[::1]:1": true, "http://localhost:1/": true,
		"": false, "127.0.0.1:1": false, "http://0.0.0.0:1": false, "http://localhost.invalid": false,
		"http://127.0.0.1@host.invalid": false,
	} {
		if got := gce.IsLoopback(endpoint); got != want {
			t.Errorf("IsLoopback(%q) = %t", endpoint, got)
		}
	}
}

func TestDialLoopbackRefusesEveryOtherAddress(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	// Without the guard, the last two would reach this listener too.
	for host, allowed := range map[string]bool{"127.0.0.1": true, "localhost": true, "0.0.0.0": false, "": false} {
		conn, err := gce.DialLoopback(t.Context(), "tcp", net.JoinHostPort(host, port))
		if err == nil {
			_ = conn.Close()
		}
		if allowed != (err == nil) || err != nil && !strings.Contains(err.Error(), "refusing to dial") {
			t.Errorf("dialling %q: %v", host, err)
		}
	}
}

func TestCredentialsAreNeverSentInTheClear(t *testing.T) {
	_, err := gce.New(gce.Options{Endpoint: "http://host.invalid"})
	if err == nil || !strings.Contains(err.Error(), "https") {
		t.Errorf("got %v", err)
	}
}

func TestMissingCredentialsGiveTheCommandThatFixesThem(t *testing.T) {
	// The search ends at a named file that is missing, before anything is dialled.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:0")
	p, err := gce.New(gce.Options{Endpoint: "https://0.0.0.0:0"})
	if err != nil {
		t.Fatal(err)
	}
	err = p.Observe(t.Context(), []schemas.Query{wanted(network).query(true)})[0].Err
	if err == nil || !strings.Contains(err.Error(), "gcloud auth application-default login") {
		t.Errorf("got %v", err)
	}
}
