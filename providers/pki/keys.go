package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

func encodePEM(typ string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: typ, Bytes: der})
}

func encodeKey(key crypto.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return encodePEM("PRIVATE KEY", der), err
}

// newKeyPair uses RSA, since external verifiers of service-account tokens expect RS256.
func newKeyPair(config *kinds.KeyPair) ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	config.PublicPEM = string(encodePEM("PUBLIC KEY", public))
	private, err := encodeKey(key)
	return append(private, config.PublicPEM...), err
}

var bootstrapID = regexp.MustCompile(`^[a-z0-9]{6}$`)

func newToken(config *kinds.Token) ([]byte, error) {
	if config.BootstrapID == "" {
		key := make([]byte, 32)
		_, err := rand.Read(key)
		return base64.StdEncoding.AppendEncode(nil, key), err
	}
	if !bootstrapID.MatchString(config.BootstrapID) {
		return nil, fmt.Errorf("bootstrap_id %q is not six lower-case letters or digits", config.BootstrapID)
	}
	return []byte(config.BootstrapID + "." + strings.ToLower(rand.Text()[:16])), nil
}
