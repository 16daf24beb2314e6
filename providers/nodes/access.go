package nodes

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// adminValidity outlasts any one run. The credential never leaves memory.
const adminValidity = 24 * time.Hour

// Access connects to a control plane as its administrator.
type Access struct {
	Keys *pki.Provider
	// Internal picks the balancer inside the VPC.
	Internal bool
	// Confine, if set, edits each new configuration.
	Confine func(*rest.Config)

	mu     sync.Mutex
	target [2]string
	config *rest.Config
}

// Endpoint returns the URL of the API.
func (a *Access) Endpoint(cp kinds.ControlPlane) string {
	if a.Internal {
		return cp.InternalEndpoint
	}
	return cp.Endpoint
}

// Config returns the same pointer for as long as the endpoint and the CA are the same.
func (a *Access) Config(ctx context.Context, cp kinds.ControlPlane) (*rest.Config, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	target := [2]string{a.Endpoint(cp), cp.CAVersion}
	if a.config != nil && a.target == target {
		return a.config, nil
	}
	admin, err := a.Keys.Admin(ctx, cp.CAVersion, adminValidity)
	if err != nil {
		return nil, fmt.Errorf("making a credential for the API: %w", err)
	}
	a.target, a.config = target, &rest.Config{
		Host: a.Endpoint(cp),
		// A running member's certificate lacks an address that was added since it booted, but always has this name.
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: "kubernetes", CAData: []byte(cp.CACertPEM), CertData: admin.CertPEM, KeyData: admin.KeyPEM,
		},
	}
	if a.Confine != nil {
		a.Confine(a.config)
	}
	return a.config, nil
}

// api reads single paths, which needs neither discovery nor the whole scheme of client-go.
type api struct {
	host   string
	client *http.Client
}

func (a *Access) api(ctx context.Context, cp kinds.ControlPlane) (api, error) {
	config, err := a.Config(ctx, cp)
	if err != nil {
		return api{}, err
	}
	client, err := rest.HTTPClientFor(config)
	return api{config.Host, client}, err
}

// get decodes the answer into a pointer, unless that is nil.
func (a api) get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.host+path, nil)
	if err != nil {
		return err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", a.host+path, response.Status)
	}
	if into == nil {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	return json.NewDecoder(response.Body).Decode(into)
}
