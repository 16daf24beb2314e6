package settings

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

const webhookToken = "webhook-token-7f3a9c"

// peers is an audit webhook and an OIDC issuer, on one loopback server.
type peers struct {
	*httptest.Server
	key *rsa.PrivateKey

	mu     sync.Mutex
	events strings.Builder
}

var urlSafe = base64.RawURLEncoding.EncodeToString

func startPeers(t *testing.T) *peers {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	harness.Must(t, err)
	s, mux := &peers{key: key}, http.NewServeMux()
	mux.HandleFunc("POST /audit", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+webhookToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		_, _ = io.Copy(&s.events, r.Body)
	})
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"issuer": "https://%[1]s", "jwks_uri": "https://%[1]s/keys"}`, r.Host)
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`,
			urlSafe(key.N.Bytes()))
	})
	s.Server = httptest.NewTLSServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *peers) authority() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

func (s *peers) received() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.events.String()
}

func (s *peers) token(t *testing.T, team string) string {
	t.Helper()
	claims := fmt.Appendf(nil,
		`{"iss": %q, "aud": "kubernetes", "exp": %d, "sub": "ana", "groups": ["dev"], "team": %q, "site": "lisbon"}`,
		s.URL, time.Now().Add(time.Hour).Unix(), team)
	signed := urlSafe([]byte(`{"alg": "RS256"}`)) + "." + urlSafe(claims)
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, s.key, crypto.SHA256, sum[:])
	harness.Must(t, err)
	return signed + "." + urlSafe(signature)
}
