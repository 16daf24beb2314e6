package gce

import (
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"math/big"
)

// webKey is an RSA key as Kubernetes serves it at /openid/v1/jwks.
type webKey struct {
	Use       string `json:"use"`
	Type      string `json:"kty"`
	ID        string `json:"kid"`
	Algorithm string `json:"alg"`
	Modulus   string `json:"n"`
	Exponent  string `json:"e"`
}

func webKeyOf(key *rsa.PublicKey) (_ webKey, pemText string) {
	der, _ := x509.MarshalPKIXPublicKey(key) // it fails only for an unknown type
	id, encode := sha256.Sum256(der), base64.RawURLEncoding.EncodeToString
	exponent := big.NewInt(int64(key.E))
	return webKey{"sig", "RSA", encode(id[:]), "RS256", encode(key.N.Bytes()), encode(exponent.Bytes())},
		string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func encodeKeySet(pems []string) (string, error) {
	var keys []webKey
	for _, text := range pems {
		block, _ := pem.Decode([]byte(text))
		if block == nil {
			return "", errors.New("a public key is not PEM")
		}
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		key, isRSA := parsed.(*rsa.PublicKey)
		if !isRSA {
			return "", errors.New("a public key is not RSA")
		}
		web, _ := webKeyOf(key)
		keys = append(keys, web)
	}
	data, err := json.Marshal(map[string][]webKey{"keys": keys})
	return string(data), err
}

// decodeKeySet gives PEM for each key that encodeKeySet could have written, and the JSON of any other.
func decodeKeySet(text string) (keys []string) {
	var set struct{ Keys []json.RawMessage }
	_ = json.Unmarshal([]byte(text), &set) // without a set there are no keys
	number := func(text string) *big.Int {
		data, _ := base64.RawURLEncoding.DecodeString(text)
		return new(big.Int).SetBytes(data)
	}
	for _, raw := range set.Keys {
		var found webKey
		_ = json.Unmarshal(raw, &found)
		own, pemText := webKeyOf(&rsa.PublicKey{N: number(found.Modulus), E: int(number(found.Exponent).Int64())})
		if own != found {
			pemText = string(raw)
		}
		keys = append(keys, pemText)
	}
	return keys
}
