package kinds

import (
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// The kinds that are made at apply and kept as a version of a secret.
var (
	CertificateKind = declare[Certificate](schemas.Kind{Type: "pki_certificate", Provider: PKI, Versioned: true})
	KeyPairKind     = declare[KeyPair](schemas.Kind{Type: "pki_key_pair", Provider: PKI, Versioned: true})
	TokenKind       = declare[Token](schemas.Kind{Type: "pki_token", Provider: PKI, Versioned: true})
)

// Stored says where in Secret Manager a private key or token is. Old versions stay until the secret is deleted, since
// machines may still refer to them.
type Stored struct {
	Secret string `json:"secret" slipway:"replace"`
	// Generation tells apart the keys that share a secret. The first has none.
	Generation int64 `json:"generation,omitempty" slipway:"replace"`
	// Version is projects/P/secrets/S/versions/N, with the project's id and not its number.
	Version string `json:"version" slipway:"computed"`
}

// ID implements schemas.Config.
func (s Stored) ID(string) string {
	if s.Generation == 0 {
		return s.Secret
	}
	return s.Secret + "#" + strconv.FormatInt(s.Generation, 10)
}

// VersionNumber returns the N of projects/P/secrets/S/versions/N, or 0.
func VersionNumber(version string) int {
	_, number, _ := strings.Cut(version, "/versions/")
	n, _ := strconv.Atoi(number)
	return n
}

// Certificate is a private key and its certificate, stored together as PEM.
type Certificate struct {
	CommonName    string   `json:"common_name" slipway:"replace"`
	Organizations []string `json:"organizations" slipway:"set,replace"`
	DNSNames      []string `json:"dns_names" slipway:"set,replace"`
	IPAddresses   []string `json:"ip_addresses" slipway:"set,replace"`
	Usages        []string `json:"usages" slipway:"set,replace"` // "client", "server"
	Validity      string   `json:"validity" slipway:"replace"`   // as time.ParseDuration reads it
	// Release, if set, is a version of Kubernetes, so that each upgrade renews the certificate.
	Release string `json:"release" slipway:"replace"`
	// Issuer is the Version of the CA that signs it. Without one, this is a CA, signed by itself.
	Issuer string `json:"issuer" slipway:"replace"`
	Stored
	CertPEM  string `json:"cert_pem" slipway:"computed"`
	NotAfter string `json:"not_after" slipway:"computed"` // RFC 3339
}

// KeyPair signs service-account tokens. Both halves are stored as PEM.
type KeyPair struct {
	Stored
	PublicPEM string `json:"public_pem" slipway:"computed"`
}

// Token is a random secret: with a BootstrapID, the Kubernetes bootstrap token "ID.SECRET"; without, 32 bytes as
// base64 text.
type Token struct {
	BootstrapID string `json:"bootstrap_id" slipway:"replace"`
	Stored
}

// RotationKind records the progress of key rotations.
var RotationKind = declare[Rotation](schemas.Kind{Type: "pki_rotation", Provider: Nodes, Awaited: true})

// EncryptionKey is the name, in Rotation.Keys, of the key that encrypts Secrets in etcd.
const EncryptionKey = "encryption"

// The phases of a rotation.
const (
	TrustBoth int64 = iota + 1
	UseNew
	DropOld
)

// Rotation holds, for each key that has been rotated, the last phase that every machine has reached.
type Rotation struct {
	Keys map[string]Phase `json:"keys"`
}

// Phase is one phase of the rotation to a generation.
type Phase struct {
	Generation int64 `json:"generation"`
	Phase      int64 `json:"phase"`
}

// ID implements schemas.Config.
func (Rotation) ID(string) string { return "rotation" }
