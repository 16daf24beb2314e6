package pki

import (
	"context"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// recover describes the newest version of a secret. A certificate's validity and issuer are taken from the query.
func (p *Provider) recover(ctx context.Context, query schemas.Query) (schemas.Attrs, error) {
	version, err := p.secrets.LatestSecretVersion(ctx, query.Attrs.Text("secret"))
	if version == "" {
		return nil, err
	}
	attrs := maps.Clone(query.Attrs)
	switch query.Type {
	case kinds.CertificateKind.Type:
		attrs, err = p.recoverCertificate(ctx, attrs, version)
	case kinds.KeyPairKind.Type:
		attrs["public_pem"], err = p.recoverPublicKey(ctx, version)
	}
	if err != nil {
		return nil, err
	}
	attrs["version"] = version
	return attrs, nil
}

func (p *Provider) recoverCertificate(ctx context.Context, wanted schemas.Attrs, version string) (schemas.Attrs, error) {
	config, err := schemas.Decode[kinds.Certificate](wanted)
	if err != nil {
		return nil, err
	}
	stored, err := p.read(ctx, version)
	if err != nil {
		return nil, err
	}
	cert := stored.cert
	config.CommonName, config.Organizations, config.DNSNames = cert.Subject.CommonName, cert.Subject.Organization, cert.DNSNames
	config.CertPEM, config.NotAfter = string(encodePEM("CERTIFICATE", cert.Raw)), cert.NotAfter.UTC().Format(time.RFC3339)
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
