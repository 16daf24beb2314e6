// Package pki makes certificates, key pairs and tokens. Private keys and tokens go straight to a secret store, and
// never into an attribute.
package pki

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Secrets is the store for private keys and tokens.
type Secrets interface {
	AddSecretVersion(ctx context.Context, secretID string, payload []byte) (version string, err error)
	AccessSecret(ctx context.Context, version string) ([]byte, error)
	// LatestSecretVersion returns "" if the secret has none.
	LatestSecretVersion(ctx context.Context, secretID string) (version string, err error)
	SecretVersionExists(ctx context.Context, version string) (bool, error)
}

// Provider is the schemas.Provider for kinds.Certificate, kinds.KeyPair and kinds.Token.
type Provider struct {
	secrets Secrets
	now     func() time.Time
	issuers sync.Map // a CA's version to its *issuerSlot
}

var _ schemas.Provider = (*Provider)(nil)

// New returns a provider for one run: it remembers the CAs that it has read.
func New(secrets Secrets, now func() time.Time) *Provider {
	return &Provider{secrets: secrets, now: now}
}

const (
	parallelChecks = 32
	renewalWindow  = 30 * 24 * time.Hour
)

// Observe implements schemas.Provider. A secret version never changes, so it only checks that the version exists.
// An identity that may not read the keys can therefore plan.
func (p *Provider) Observe(ctx context.Context, queries []schemas.Query) []schemas.Observation {
	observations := make([]schemas.Observation, len(queries))
	var checks errgroup.Group
	checks.SetLimit(parallelChecks)
	for i, query := range queries {
		checks.Go(func() error {
			observations[i] = p.observe(ctx, query)
			return nil
		})
	}
	_ = checks.Wait() // each error is in its observation
	return observations
}

func (p *Provider) observe(ctx context.Context, query schemas.Query) schemas.Observation {
	if query.Recover {
		attrs, err := p.recover(ctx, query)
		return schemas.Observation{Err: err, Exists: attrs != nil, Ours: true, Attrs: attrs}
	}
	version := query.Attrs.Text("version")
	if !query.Recorded || version == "" {
		return schemas.Observation{}
	}
	exists, err := p.secrets.SecretVersionExists(ctx, version)
	if err != nil {
		return schemas.Observation{Err: fmt.Errorf("checking %s: %w", version, err)}
	}
	if !exists {
		return schemas.Observation{}
	}
	observation := schemas.Observation{
		Exists: true, Ours: true, Attrs: query.Attrs, Note: expiryNote(query.Attrs, p.now()), Topic: schemas.Expiring,
	}
	if note := observation.Note; note != "" && renewable(query.Attrs) {
		observation.Work = func(wanted schemas.Attrs) []schemas.Risk {
			if wanted == nil {
				return nil
			}
			return []schemas.Risk{{Code: "renewal", Text: note}}
		}
	} else if note != "" {
		observation.Note += ", with its CA: raise that CA's number in control_plane.generation"
	}
	return observation
}

func expiryNote(attrs schemas.Attrs, now time.Time) string {
	notAfter, err := time.Parse(time.RFC3339, attrs.Text("not_after"))
	if err != nil {
		return "" // only a certificate expires
	}
	window := renewalWindow
	if validity, err := time.ParseDuration(attrs.Text("validity")); err == nil {
		window = min(window, validity/3)
	}
	verb := "expires"
	switch {
	case notAfter.Sub(now) > window:
		return ""
	case now.After(notAfter):
		verb = "expired"
	}
	return fmt.Sprintf("the certificate %s on %s", verb, notAfter.UTC().Format("2006-01-02 at 15:04 UTC"))
}

// renewable reports whether a new certificate would last longer. That is false for a CA, and for a certificate that
// ends early because its CA does.
func renewable(attrs schemas.Attrs) bool {
	block, _ := pem.Decode([]byte(attrs.Text("cert_pem")))
	if block == nil {
		return false
	}
	validity, _ := time.ParseDuration(attrs.Text("validity"))
	cert, err := x509.ParseCertificate(block.Bytes)
	return err == nil && !cert.IsCA && cert.NotAfter.Sub(cert.NotBefore) >= validity
}

// Apply implements schemas.Provider. A create that is given a version adopts it, and generates nothing.
func (p *Provider) Apply(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	if step.Action == schemas.Delete {
		return nil, nil // a version is deleted only with its secret
	}
	if step.Action != schemas.Create {
		return nil, fmt.Errorf("a %s can only be created or deleted", step.Address.Type)
	}
	if version := step.After.Text("version"); version != "" {
		return p.describe(ctx, step.Address.Type, step.After, version) // an interrupted step made it
	}
	payload, attrs, err := p.generate(ctx, step)
	if err != nil {
		return nil, err
	}
	secret := attrs.Text("secret")
	version, err := p.secrets.AddSecretVersion(ctx, secret, payload)
	if err != nil {
		return nil, fmt.Errorf("adding a version to %s: %w", secret, err)
	}
	attrs["version"] = schemas.String(version)
	return attrs, nil
}

// generate returns what to store, and the attributes apart from the version.
func (p *Provider) generate(ctx context.Context, step schemas.Step) ([]byte, schemas.Attrs, error) {
	switch step.Address.Type {
	case kinds.CertificateKind.Type:
		return generateFrom(step.After, func(config *kinds.Certificate) ([]byte, error) {
			return p.newCertificate(ctx, config)
		})
	case kinds.KeyPairKind.Type:
		return generateFrom(step.After, newKeyPair)
	case kinds.TokenKind.Type:
		return generateFrom(step.After, newToken)
	}
	return nil, nil, fmt.Errorf("%s is not a certificate, key pair or token", step.Address.Type)
}

func generateFrom[T schemas.Config](
	attrs schemas.Attrs, generate func(*T) ([]byte, error),
) ([]byte, schemas.Attrs, error) {
	config, err := schemas.Decode[T](attrs)
	if err != nil {
		return nil, nil, err
	}
	payload, err := generate(&config)
	return payload, schemas.Encode(config), err
}
