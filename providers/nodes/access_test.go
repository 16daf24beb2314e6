package nodes

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"google.golang.org/api/googleapi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// vault holds one version of each secret, under the secret's name.
type vault struct {
	pki.Secrets // for the methods that no credential needs
	payloads    map[string][]byte
	errs        map[string]error
}

func (v vault) AddSecretVersion(_ context.Context, secret string, payload []byte) (string, error) {
	v.payloads[secret] = payload
	return secret, nil
}

func (v vault) AccessSecret(_ context.Context, version string) ([]byte, error) {
	return v.payloads[version], v.errs[version]
}

// newVault returns a vault with a CA and certificates that it signed yesterday, and a control plane of that CA.
func newVault(t *testing.T) (vault, kinds.ControlPlane) {
	v, cp := vault{payloads: map[string][]byte{}}, kinds.ControlPlane{CAVersion: "ca"}
	yesterday := pki.New(v, func() time.Time { return time.Now().Add(-24 * time.Hour) })
	for _, c := range []kinds.Certificate{
		{CommonName: "ca", Validity: "100h"},
		{CommonName: "valid", Validity: "50h", Issuer: "ca", Usages: []string{"client"}},
		{CommonName: "expired", Validity: "1h", Issuer: "ca", Usages: []string{"client"}},
		{
			CommonName: "server", Validity: "50h", Issuer: "ca", Usages: []string{"server"},
			DNSNames: []string{"kubernetes"},
		},
	} {
		c.Secret = c.CommonName
		address := schemas.Address{Type: kinds.CertificateKind.Type}
		step := schemas.Step{Address: address, Action: schemas.Create, After: schemas.Encode(c)}
		attrs, err := yesterday.Apply(t.Context(), step)
		if err != nil {
			t.Fatal(err)
		}
		if c.Issuer == "" {
			cp.CACertPEM = attrs.Text("cert_pem")
		}
	}
	return v, cp
}

func newProvider(v vault, cp *kinds.ControlPlane, o Options) *Provider {
	o.Keys, o.Current = pki.New(v, time.Now), func() (kinds.ControlPlane, error) { return *cp, nil }
	return New(o)
}

func (v vault) keyPair(t *testing.T, name string) tls.Certificate {
	pair, err := tls.X509KeyPair(v.payloads[name], v.payloads[name])
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

func TestTheReadersCredentialIsUsedOnlyWhenTheCAsKeyIsDenied(t *testing.T) {
	v, cp := newVault(t)
	denied := &googleapi.Error{Code: http.StatusForbidden}
	for _, tc := range []struct {
		name        string
		caErr       error
		readOnly    bool
		reader, err string
	}{
		{"an operator", nil, true, "expired", ""},
		{"a reader", denied, true, "valid", ""},
		{"a reader who applies", denied, false, "valid", "it can at most run plan and drift"},
		{"an expired credential", denied, true, "expired", "the reader's certificate expired on"},
		{"no credential", denied, true, "", "no reader's credential yet"},
		{"a stranger", denied, true, "denied", "add it to control_plane.readers"},
		{"an outage", errors.New("an outage"), true, "valid", "an outage"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v.errs, cp.ReaderVersion = map[string]error{"ca": tc.caErr, "denied": denied}, tc.reader
			p := newProvider(v, &cp, Options{ReadOnly: tc.readOnly})
			_, err := p.RESTConfig(t.Context())
			if wantErr(t, err, tc.err); err == nil {
				wantEqual(t, "UsesReader", p.UsesReader(), tc.caErr != nil)
			}
		})
	}
}

func TestTheConfigIsKeptUntilItsEndpointOrCAChanges(t *testing.T) {
	v, cp := newVault(t)
	cp.Endpoint, cp.InternalEndpoint = "https://outside", "https://inside"
	made := 0
	p := newProvider(v, &cp, Options{Internal: true, Confine: func(*rest.Config) { made++ }})
	for i, tc := range []struct {
		change func()
		made   int
	}{
		{func() {}, 1},
		{func() { cp.Endpoint, cp.Version = "https://elsewhere", "1.35.0" }, 1},
		{func() { cp.InternalEndpoint = "https://moved" }, 2},
		{func() { cp.CACertPEM += cp.CACertPEM }, 3},
	} {
		tc.change()
		config, err := p.RESTConfig(t.Context())
		if err != nil || made != tc.made || config.Host != cp.InternalEndpoint || p.Endpoint(cp) != config.Host {
			t.Errorf("after change %d: %d were made, and the last is %v, %v", i, made, config, err)
		}
	}
}

func TestTheAPIIsTrustedByTheNameKubernetesAndNotItsAddress(t *testing.T) {
	v, cp := newVault(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		wantEqual(t, "the path", r.URL.Path, "/readyz")
	}))
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{v.keyPair(t, "server")}, ClientAuth: tls.RequireAnyClientCert,
	}
	server.StartTLS()
	defer server.Close()
	cp.Endpoint = server.URL
	api, err := newProvider(v, &cp, Options{}).currentAPI(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	wantErr(t, api.ready(t.Context()), "")
}

func TestJoinCommandMakesAnExpiringTokenAndPinsTheCA(t *testing.T) {
	v, cp := newVault(t)
	cp.InternalEndpoint = "https://10.0.0.2:6443"
	pin := sha256.Sum256(v.keyPair(t, "ca").Leaf.RawSubjectPublicKeyInfo)
	simulate(t, func(c *cluster) {
		command, err := c.JoinCommand(c.Context(), cp, time.Now().Add(time.Hour))
		c.must(err)
		tokens, err := c.api.CoreV1().Secrets("kube-system").List(c.Context(), metav1.ListOptions{})
		c.must(err)
		token := tokens.Items[0].StringData
		wantEqual(c, "the Secret", tokens.Items[0].Name, "bootstrap-token-"+token["token-id"])
		wantEqual(c, "the expiry", token["expiration"], "2000-01-01T01:00:00Z")
		wantEqual(c, "the command", command, fmt.Sprintf(
			"kubeadm join 10.0.0.2:6443 --token %6.6s.%16.16s --discovery-token-ca-cert-hash sha256:%x",
			token["token-id"], token["token-secret"], pin))

		_, err = c.JoinCommand(c.Context(), kinds.ControlPlane{}, time.Now())
		wantErr(c, err, "state holds no CA certificate")
	})
}
