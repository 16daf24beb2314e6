package nodes

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// adminValidity is longer than any one run. The credential never leaves memory.
const adminValidity = 24 * time.Hour

// access connects to a control plane as its administrator or, where that is allowed, as its reader.
type access struct {
	keys               *pki.Provider
	internal, readOnly bool
	confine            func(*rest.Config)

	mu sync.Mutex
	// config is cached for the endpoint, CA version and CA certificates in cacheKey.
	config     *rest.Config
	cacheKey   [3]string
	usesReader bool
}

// RESTConfig connects to the recorded control plane. It returns the same pointer until the endpoint or the CA changes.
func (p *Provider) RESTConfig(ctx context.Context) (*rest.Config, error) {
	cp, err := p.Current()
	if err != nil {
		return nil, err
	}
	return p.access.restConfig(ctx, cp)
}

// UsesReader reports whether the API is reached with the reader's credential instead of the administrator's.
func (p *Provider) UsesReader() bool {
	p.access.mu.Lock()
	defer p.access.mu.Unlock()
	return p.access.usesReader
}

// Endpoint returns the URL of the API.
func (p *Provider) Endpoint(cp kinds.ControlPlane) string { return p.access.endpoint(cp) }

func (a *access) credential(ctx context.Context, cp kinds.ControlPlane) (pki.Credential, error) {
	admin, err := a.keys.Admin(ctx, cp.CAVersion, adminValidity)
	a.usesReader = gce.IsDenied(err) && a.readOnly
	switch {
	case err == nil:
		return admin, nil
	case !gce.IsDenied(err):
		return admin, fmt.Errorf("making a credential for the API: %w", err)
	case !a.readOnly:
		return admin, fmt.Errorf("this identity may not read the CA's key, so it can at most run plan and drift; "+
			"a change needs the operator's roles, which docs/permissions.md lists: %w", err)
	case cp.ReaderVersion == "":
		return admin, errors.New("this identity may not read the CA's key, " +
			"and the cluster has no reader's credential yet: have an operator apply")
	}
	return a.readerCredential(ctx, cp.ReaderVersion)
}

func (a *access) readerCredential(ctx context.Context, version string) (pki.Credential, error) {
	credential, err := a.keys.Credential(ctx, version)
	if gce.IsDenied(err) {
		return credential, errors.New("this identity may read neither the CA's key nor the reader's credential: " +
			"add it to control_plane.readers, and have an operator apply")
	}
	var pair tls.Certificate
	if err == nil {
		pair, err = tls.X509KeyPair(credential.CertPEM, credential.KeyPEM)
	}
	if err != nil {
		return credential, fmt.Errorf("the reader's credential: %w", err)
	}
	// Check the expiry here, because the API would only say "Unauthorized".
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		return credential, fmt.Errorf("the reader's certificate expired on %s: an operator's apply renews it",
			end.UTC().Format(time.DateOnly))
	}
	return credential, nil
}

func (a *access) endpoint(cp kinds.ControlPlane) string {
	if a.internal {
		return cp.InternalEndpoint
	}
	return cp.Endpoint
}

func (a *access) restConfig(ctx context.Context, cp kinds.ControlPlane) (*rest.Config, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := [3]string{a.endpoint(cp), cp.CAVersion, cp.CACertPEM}
	if a.config != nil && a.cacheKey == key {
		return a.config, nil
	}
	credential, err := a.credential(ctx, cp)
	if err != nil {
		return nil, err
	}
	a.cacheKey, a.config = key, &rest.Config{
		Host: a.endpoint(cp),
		// An API server's certificate lacks any address that was added since it booted, but always has this name.
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: "kubernetes", CAData: []byte(cp.CACertPEM),
			CertData: credential.CertPEM, KeyData: credential.KeyPEM,
		},
	}
	if a.confine != nil {
		a.confine(a.config)
	}
	return a.config, nil
}
