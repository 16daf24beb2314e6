package pki

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// recover describes the version that the query names, or else the newest of its secret.
func (p *Provider) recover(ctx context.Context, query schemas.Query) (_ schemas.Attrs, err error) {
	version := query.Attrs.Text("version")
	if version == "" {
		if version, err = p.secrets.LatestSecretVersion(ctx, query.Attrs.Text("secret")); version == "" {
			return nil, err
		}
	}
	return p.describe(ctx, query.Type, query.Attrs, version)
}

// describe returns the attributes of a version, or nil if it holds a bootstrap token with another ID. A certificate's
// validity is taken from what is wanted.
func (p *Provider) describe(
	ctx context.Context, typ string, wanted schemas.Attrs, version string,
) (attrs schemas.Attrs, err error) {
	attrs = maps.Clone(wanted)
	switch typ {
	case kinds.TokenKind.Type:
		if id := wanted.Text("bootstrap_id"); id != "" {
			token, err := p.secrets.AccessSecret(ctx, version)
			if err != nil || !bytes.HasPrefix(token, []byte(id+".")) {
				return nil, err
			}
		}
	case kinds.CertificateKind.Type:
		attrs, err = p.recoverCertificate(ctx, attrs, version)
	case kinds.KeyPairKind.Type:
		var public string
		public, err = p.recoverPublicKey(ctx, version)
		attrs["public_pem"] = schemas.String(public)
	}
	if err != nil {
		return nil, err
	}
	attrs["version"] = schemas.String(version)
	return attrs, nil
}

func (p *Provider) recoverCertificate(
	ctx context.Context, wanted schemas.Attrs, version string,
) (schemas.Attrs, error) {
	config, err := schemas.Decode[kinds.Certificate](wanted)
	if err != nil {
		return nil, err
	}
	stored, err := p.read(ctx, version)
	if err != nil {
		return nil, err
	}
	cert := stored.cert
	config.CommonName, config.Organizations = cert.Subject.CommonName, cert.Subject.Organization
	config.DNSNames = cert.DNSNames
	config.CertPEM = string(encodePEM("CERTIFICATE", cert.Raw))
	config.NotAfter = cert.NotAfter.UTC().Format(time.RFC3339)
	if config.Issuer != "" {
		issuer, err := p.read(ctx, config.Issuer)
		if err != nil {
			return nil, err
		}
		if cert.CheckSignatureFrom(issuer.cert) != nil {
			config.Issuer = "" // so that it is issued again
		}
	}
	config.IPAddresses, config.Usages = nil, nil
	for _, address := range cert.IPAddresses {
		config.IPAddresses = append(config.IPAddresses, address.String())
	}
	for name, usage := range usages {
		if slices.Contains(cert.ExtKeyUsage, usage) {
			config.Usages = append(config.Usages, name)
		}
	}
	return schemas.Encode(config), nil
}

func (p *Provider) recoverPublicKey(ctx context.Context, version string) (string, error) {
	payload, err := p.secrets.AccessSecret(ctx, version)
	if err != nil {
		return "", err
	}
	for block, rest := pem.Decode(payload); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "PUBLIC KEY" {
			return string(pem.EncodeToMemory(block)), nil
		}
	}
	return "", fmt.Errorf("%s holds no public key", version)
}

// FindPublic returns the version of a secret whose certificate or public key is that PEM block, or "".
func (p *Provider) FindPublic(ctx context.Context, secret, public string) (string, error) {
	newest, err := p.secrets.LatestSecretVersion(ctx, secret)
	for number := kinds.VersionNumber(newest); number > 0 && err == nil; number-- {
		version := fmt.Sprint(secret, "/versions/", number)
		// A disabled version is not in use either.
		if exists, _ := p.secrets.SecretVersionExists(ctx, version); !exists {
			continue
		}
		var payload []byte
		if payload, err = p.secrets.AccessSecret(ctx, version); bytes.Contains(payload, []byte(public)) {
			return version, nil
		}
	}
	return "", err
}
