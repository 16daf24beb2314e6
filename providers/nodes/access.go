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

// adminValidity outlasts any one run. The credential never leaves memory.
const adminValidity = 24 * time.Hour

// Access connects to a control plane as its administrator or, where that is allowed, as its reader.
type Access struct {
	Keys *pki.Provider
	// Internal picks the balancer inside the VPC.
	Internal bool
	// Confine, if set, edits each new configuration.
	Confine func(*rest.Config)
	// ReadOnly says that nothing will be changed, so the reader's credential will do if the CA's key is refused.
	ReadOnly bool

	mu      sync.Mutex
	target  [3]string
	config  *rest.Config
	reading bool
}

// Reading reports whether Config gave the reader's credential.
func (a *Access) Reading() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reading
}

func (a *Access) credential(ctx context.Context, cp kinds.ControlPlane) (pki.Credential, error) {
	admin, err := a.Keys.Admin(ctx, cp.CAVersion, adminValidity)
	a.reading = gce.IsDenied(err) && a.ReadOnly
	switch {
	case err == nil:
		return admin, nil
	case !gce.IsDenied(err):
		return admin, fmt.Errorf("making a credential for the API: %w", err)
	case !a.ReadOnly:
		return admin, fmt.Errorf("this identity may not read the CA's key, so it can at most run plan and drift; "+
			"a change needs the operator's roles, which docs/drift.md lists: %w", err)
	case cp.ReaderVersion == "":
		return admin, errors.New("this identity may not read the CA's key, and the cluster has no reader's credential yet: have an operator apply")
	}
	return a.reader(ctx, cp.ReaderVersion)
}

func (a *Access) reader(ctx context.Context, version string) (pki.Credential, error) {
	credential, err := a.Keys.Credential(ctx, version)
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
	// The API would only say "Unauthorized".
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		return credential, fmt.Errorf("the reader's certificate expired on %s: an operator's apply renews it", end.UTC().Format(time.DateOnly))
	}
	return credential, nil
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
	target := [3]string{a.Endpoint(cp), cp.CAVersion, cp.CACertPEM}
	if a.config != nil && a.target == target {
		return a.config, nil
	}
	credential, err := a.credential(ctx, cp)
	if err != nil {
		return nil, err
	}
	a.target, a.config = target, &rest.Config{
		Host: a.Endpoint(cp),
		// A running member's certificate lacks an address that was added since it booted, but always has this name.
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: "kubernetes", CAData: []byte(cp.CACertPEM), CertData: credential.CertPEM, KeyData: credential.KeyPEM,
		},
	}
	if a.Confine != nil {
		a.Confine(a.config)
	}
	return a.config, nil
}
