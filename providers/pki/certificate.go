package pki

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// clockSkew is how far behind a machine's clock may be and still accept a new certificate.
const clockSkew = 5 * time.Minute

var usages = map[string]x509.ExtKeyUsage{"client": x509.ExtKeyUsageClientAuth, "server": x509.ExtKeyUsageServerAuth}

// Credential is a certificate and its private key.
type Credential struct{ CertPEM, KeyPEM []byte }

// Admin issues an administrator's credential in memory. It is stored nowhere.
func (p *Provider) Admin(ctx context.Context, caVersion string, validity time.Duration) (Credential, error) {
	if caVersion == "" {
		return Credential{}, errors.New("the cluster has no CA yet: apply the spec first")
	}
	return p.issue(ctx, &kinds.Certificate{
		CommonName: "slipway-admin", Organizations: []string{"system:masters"}, Usages: []string{"client"},
		Validity: validity.String(), Issuer: caVersion,
	})
}

// Credential reads a stored certificate and its key.
func (p *Provider) Credential(ctx context.Context, version string) (Credential, error) {
	stored, err := p.read(ctx, version)
	if err != nil {
		return Credential{}, err
	}
	return stored.credential()
}

func (p *Provider) newCertificate(ctx context.Context, config *kinds.Certificate) ([]byte, error) {
	credential, err := p.issue(ctx, config)
	return append(credential.KeyPEM, credential.CertPEM...), err
}

// issue makes a key and its certificate, and fills in config's computed attributes.
func (p *Provider) issue(ctx context.Context, config *kinds.Certificate) (Credential, error) {
	now := p.now()
	template, err := templateOf(config, now)
	if err != nil {
		return Credential{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Credential{}, err
	}
	issuer := &parsedCredential{template, key}
	if config.Issuer != "" {
		if issuer, err = p.issuer(ctx, config.Issuer); err != nil {
			return Credential{}, err
		}
		end := issuer.cert.NotAfter
		if !end.After(now) {
			return Credential{}, fmt.Errorf("the CA in %s expired on %s and can sign nothing: replace it first",
				config.Issuer, end.Format(time.DateOnly))
		}
		if template.NotAfter.After(end) {
			template.NotAfter = end
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return Credential{}, fmt.Errorf("signing the certificate: %w", err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Credential{}, err
	}
	credential, err := (&parsedCredential{cert, key}).credential()
	config.CertPEM, config.NotAfter = string(credential.CertPEM), cert.NotAfter.UTC().Format(time.RFC3339)
	return credential, err
}

// templateOf leaves the serial number out, so that crypto/x509 draws a random one.
func templateOf(config *kinds.Certificate, now time.Time) (*x509.Certificate, error) {
	validity, err := time.ParseDuration(config.Validity)
	if err != nil || validity <= 0 {
		return nil, fmt.Errorf("validity %q is not a positive duration, such as 24h", config.Validity)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: config.CommonName, Organization: config.Organizations},
		DNSNames:  config.DNSNames,
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(validity),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
	for _, text := range config.IPAddresses {
		ip := net.ParseIP(text)
		if ip == nil {
			return nil, fmt.Errorf("%q in ip_addresses is not an IP address", text)
		}
		template.IPAddresses = append(template.IPAddresses, ip)
	}
	for _, name := range config.Usages {
		usage, ok := usages[name]
		if !ok {
			return nil, fmt.Errorf(`%q in usages is neither "client" nor "server"`, name)
		}
		template.ExtKeyUsage = append(template.ExtKeyUsage, usage)
	}
	if config.Issuer == "" {
		template.IsCA = true
		template.KeyUsage |= x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	} else if len(config.Usages) == 0 {
		// In X.509, a certificate with no usage is valid for every usage.
		return nil, errors.New(`usages is empty: give "client", "server" or both`)
	}
	return template, nil
}

// parsedCredential is a certificate and its private key.
type parsedCredential struct {
	cert *x509.Certificate
	key  crypto.PrivateKey
}

func (p *parsedCredential) credential() (Credential, error) {
	key, err := encodeKey(p.key)
	return Credential{CertPEM: encodePEM("CERTIFICATE", p.cert.Raw), KeyPEM: key}, err
}

func (p *Provider) read(ctx context.Context, version string) (*parsedCredential, error) {
	payload, err := p.secrets.AccessSecret(ctx, version)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", version, err)
	}
	parsed, err := tls.X509KeyPair(payload, payload)
	if err != nil {
		return nil, fmt.Errorf("%s does not hold a certificate and its key: %w", version, err)
	}
	cert, err := x509.ParseCertificate(parsed.Certificate[0])
	return &parsedCredential{cert, parsed.PrivateKey}, err
}

// cachedIssuer lets all callers that need the same CA share one read. A failed read is not cached.
type cachedIssuer struct {
	sync.Mutex
	ca *parsedCredential
}

func (p *Provider) issuer(ctx context.Context, version string) (*parsedCredential, error) {
	stored, _ := p.issuers.LoadOrStore(version, new(cachedIssuer))
	cached := stored.(*cachedIssuer)
	cached.Lock()
	defer cached.Unlock()
	if cached.ca == nil {
		ca, err := p.read(ctx, version)
		if err != nil {
			return nil, err
		}
		if !ca.cert.IsCA {
			return nil, fmt.Errorf("the certificate in %s is not a CA", version)
		}
		cached.ca = ca
	}
	return cached.ca, nil
}
