package nodes

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// JoinCommand makes a bootstrap token, which the cluster deletes when it expires, and returns the line that uses it.
// The line names the internal balancer, as cluster-info does: a node must be in the VPC.
func (p *Provider) JoinCommand(ctx context.Context, cp kinds.ControlPlane, expires time.Time) (string, error) {
	block, _ := pem.Decode([]byte(cp.CACertPEM))
	if block == nil {
		return "", errors.New("state holds no CA certificate")
	}
	ca, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "", err
	}
	random := strings.ToLower(rand.Text())
	id, secret := random[:6], random[6:22]
	body, err := json.Marshal(schemas.Attrs{
		"metadata": map[string]string{"name": "bootstrap-token-" + id},
		"type":     "bootstrap.kubernetes.io/token",
		"stringData": map[string]string{
			"description": "Made by slipway join-command", "token-id": id, "token-secret": secret,
			"expiration":                     expires.UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
			"auth-extra-groups": kinds.Bootstrappers,
		},
	})
	if err != nil {
		return "", err
	}
	server, err := p.Access.api(ctx, cp)
	if err != nil {
		return "", err
	}
	if err := server.call(ctx, http.MethodPost, "/api/v1/namespaces/kube-system/secrets", body, nil); err != nil {
		return "", fmt.Errorf("making a token: %w", err)
	}
	return fmt.Sprintf("kubeadm join %s --token %s.%s --discovery-token-ca-cert-hash sha256:%x",
		strings.TrimPrefix(cp.InternalEndpoint, "https://"), id, secret, sha256.Sum256(ca.RawSubjectPublicKeyInfo)), nil
}
