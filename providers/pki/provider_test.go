package pki

import (
	"context"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

type vault struct {
	sync.Mutex
	versions map[string][]byte
	reads    int
	latency  time.Duration
	err      error
}

func (v *vault) AddSecretVersion(_ context.Context, secret string, payload []byte) (string, error) {
	v.Lock()
	defer v.Unlock()
	version := fmt.Sprintf("%s/versions/%d", secret, len(v.versions)+1)
	v.versions[version] = payload
	return version, v.err
}

func (v *vault) AccessSecret(_ context.Context, version string) ([]byte, error) {
	v.Lock()
	defer v.Unlock()
	v.reads++
	return v.versions[version], v.err
}

func (v *vault) SecretVersionExists(_ context.Context, version string) (bool, error) {
	time.Sleep(v.latency)
	return v.versions[version] != nil, v.err
}

func (v *vault) LatestSecretVersion(context.Context, string) (string, error) { return "", v.err }

type fixture struct {
	*testing.T
	*Provider
	vault *vault
	now   time.Time
}

var stored = kinds.Stored{Secret: "projects/p/secrets/s"}

func setUp(t *testing.T) *fixture {
	f := &fixture{T: t, vault: &vault{versions: map[string][]byte{}}, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.Provider = New(f.vault, func() time.Time { return f.now })
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) try(config schemas.Config) (schemas.Attrs, error) {
	kind := kinds.Of(config)
	after := schemas.Encode(config)
	for _, attribute := range kind.Attributes {
		if attribute.Computed {
			after[attribute.Name] = schemas.Unknown{}
		}
	}
	return f.Apply(f.Context(),
		schemas.Step{Address: schemas.Address{Type: kind.Type, Name: "x"}, Action: schemas.Create, After: after})
}

func (f *fixture) create(config schemas.Config) (attrs schemas.Attrs, payload []byte) {
	f.Helper()
	attrs, err := f.try(config)
	f.check(err)
	if text := fmt.Sprint(attrs); strings.Contains(text, "PRIVATE") || strings.Contains(text, schemas.UnknownText) {
		f.Errorf("attributes: %s", text)
	}
	return attrs, f.vault.versions[attrs.Text("version")]
}

func (f *fixture) ca() schemas.Attrs {
	attrs, _ := f.create(kinds.Certificate{CommonName: "ca", Validity: "8760h", Stored: stored})
	return attrs
}

func leaf(ca schemas.Attrs, validity string) kinds.Certificate {
	return kinds.Certificate{
		CommonName: "api", Organizations: []string{"ops"}, DNSNames: []string{"api.test"},
		IPAddresses: []string{"10.0.0.1"},
		Usages:      []string{"server"}, Validity: validity, Issuer: ca.Text("version"), Stored: stored,
	}
}

func (f *fixture) parse(credential Credential, err error) *x509.Certificate {
	f.Helper()
	f.check(err)
	parsed, err := tls.X509KeyPair(credential.CertPEM, credential.KeyPEM)
	f.check(err)
	return parsed.Leaf
}

func (f *fixture) verify(cert *x509.Certificate, ca schemas.Attrs, name string, usage x509.ExtKeyUsage) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.Text("cert_pem")))
	_, err := cert.Verify(x509.VerifyOptions{
		Roots: roots, DNSName: name, CurrentTime: f.now, KeyUsages: []x509.ExtKeyUsage{usage},
	})
	return err
}

func TestLeafIsGoodForItsNamesAndUsageOnly(t *testing.T) {
	f := setUp(t)
	ca := f.ca()
	attrs, payload := f.create(leaf(ca, "24h"))
	credential, err := f.Credential(t.Context(), attrs.Text("version"))
	cert := f.parse(credential, err)
	f.check(f.verify(cert, ca, "api.test", x509.ExtKeyUsageServerAuth))
	f.check(f.verify(cert, ca, "10.0.0.1", x509.ExtKeyUsageServerAuth))
	if f.verify(cert, ca, "", x509.ExtKeyUsageClientAuth) == nil ||
		f.verify(cert, f.ca(), "", x509.ExtKeyUsageServerAuth) == nil {
		t.Error("it is good as a client, or under another CA")
	}
	if string(payload) != string(credential.KeyPEM)+attrs.Text("cert_pem") ||
		!strings.HasPrefix(string(payload), "-----BEGIN PRIVATE KEY") {
		t.Error("the payload is not a PKCS#8 key and then the certificate")
	}
	got := fmt.Sprintf("%v, CA %v, %s, from %v ago to %v",
		cert.Subject, cert.IsCA, cert.PublicKey.(*ecdsa.PublicKey).Params().Name, f.now.Sub(cert.NotBefore),
		attrs["not_after"])
	const want = "CN=api,O=ops, CA false, P-256, from 5m0s ago to 2030-01-02T00:00:00Z"
	if got != want || cert.SerialNumber.BitLen() < 64 {
		t.Errorf("got %s with serial %v, want %s", got, cert.SerialNumber, want)
	}
}

func TestLeafNeverOutlivesItsCA(t *testing.T) {
	f := setUp(t)
	ca := f.ca()
	attrs, _ := f.create(leaf(ca, "87600h"))
	if attrs["not_after"] != ca["not_after"] || attrs["validity"] != schemas.String("87600h") {
		t.Errorf("got %v", attrs)
	}
	f.now = f.now.AddDate(2, 0, 0)
	if _, err := f.try(leaf(ca, "1h")); err == nil || !strings.Contains(err.Error(), "expired on 2031-01-01") {
		t.Errorf("an expired CA gave %v", err)
	}
}

func TestCAIsReadOnceButAFailureIsNotRemembered(t *testing.T) {
	f := setUp(t)
	ca := f.ca()
	f.vault.err = errors.New("unavailable")
	if _, err := f.try(leaf(ca, "1h")); !errors.Is(err, f.vault.err) {
		t.Fatal(err)
	}
	f.vault.err, f.vault.reads = nil, 0
	var creates sync.WaitGroup
	for range 10 {
		creates.Go(func() {
			if _, err := f.try(leaf(ca, "1h")); err != nil {
				t.Error(err)
			}
		})
	}
	creates.Wait()
	if f.vault.reads != 1 {
		t.Errorf("%d reads", f.vault.reads)
	}
}

func TestAdminIsStoredNowhere(t *testing.T) {
	f := setUp(t)
	ca := f.ca()
	cert := f.parse(f.Admin(t.Context(), ca.Text("version"), time.Hour))
	f.check(f.verify(cert, ca, "", x509.ExtKeyUsageClientAuth))
	if cert.Subject.String() != "CN=slipway-admin,O=system:masters" ||
		cert.NotAfter.Sub(f.now) != time.Hour || len(f.vault.versions) != 1 {
		t.Errorf("%v until %v; %d versions", cert.Subject, cert.NotAfter, len(f.vault.versions))
	}
	if _, err := f.Admin(t.Context(), "", time.Hour); err == nil {
		t.Error("an administrator was minted without a CA")
	}
}

func TestKeyPairIsRSAWithBothHalvesStored(t *testing.T) {
	f := setUp(t)
	attrs, payload := f.create(kinds.KeyPair{Stored: stored})
	privateBlock, rest := pem.Decode(payload)
	private, err := x509.ParsePKCS8PrivateKey(privateBlock.Bytes)
	f.check(err)
	publicBlock, _ := pem.Decode(rest)
	public, err := x509.ParsePKIXPublicKey(publicBlock.Bytes)
	f.check(err)
	key := private.(*rsa.PrivateKey)
	if key.N.BitLen() != 2048 || !key.PublicKey.Equal(public) ||
		publicBlock.Type != "PUBLIC KEY" || schemas.String(rest) != attrs["public_pem"] {
		t.Errorf("got %v", attrs)
	}
}

func TestTokensAreRandomAndWellFormed(t *testing.T) {
	f := setUp(t)
	_, first := f.create(kinds.Token{BootstrapID: "abc123", Stored: stored})
	_, second := f.create(kinds.Token{BootstrapID: "abc123", Stored: stored})
	if !regexp.MustCompile(`^abc123\.[a-z0-9]{16}$`).Match(first) || string(first) == string(second) {
		t.Errorf("got %s and %s", first, second)
	}
	_, text := f.create(kinds.Token{Stored: stored})
	key, err := base64.StdEncoding.DecodeString(string(text))
	if err != nil || len(key) != 32 || [32]byte(key) == [32]byte{} {
		t.Errorf("got %s", text)
	}
}

func TestBadConfigurationStoresNothing(t *testing.T) {
	f := setUp(t)
	ca := f.ca()
	notCA, _ := f.create(leaf(ca, "1h"))
	token, _ := f.create(kinds.Token{Stored: stored})
	for want, config := range map[string]schemas.Config{
		`validity "0s"`:               leaf(ca, "0s"),
		"is not a CA":                 leaf(notCA, "1h"),
		"does not hold a certificate": leaf(token, "1h"),
		"not an IP address":           kinds.Certificate{Validity: "1h", IPAddresses: []string{"10.0.0"}},
		`"peer" in usages`:            kinds.Certificate{Validity: "1h", Usages: []string{"peer"}},
		"usages is empty":             kinds.Certificate{Validity: "1h", Issuer: ca.Text("version")},
		"six lower-case":              kinds.Token{BootstrapID: "ABC"},
	} {
		if _, err := f.try(config); err == nil || !strings.Contains(err.Error(), want) || len(f.vault.versions) != 3 {
			t.Errorf("got %v and %d versions, want %q", err, len(f.vault.versions), want)
		}
	}
}

func TestObserveChecksVersionsInParallelAndReadsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		ca := f.ca()
		queries := []schemas.Query{
			{Recorded: true, Attrs: ca},
			{Attrs: ca},
			{Recorded: true, Attrs: kinds.CertificateKind.Config(ca)},
			{Recorded: true, Attrs: schemas.Attrs{"version": schemas.String("destroyed")}},
		}
		f.vault.latency = time.Second
		start := time.Now()
		got := f.Observe(t.Context(), queries)
		if time.Since(start) != time.Second || f.vault.reads != 0 || !got[0].Ours || !schemas.Equal(got[0].Attrs, ca) {
			t.Errorf("after %v and %d reads: %v", time.Since(start), f.vault.reads, got[0])
		}
		for i, observation := range got {
			if observation.Exists != (i == 0) || observation.Err != nil {
				t.Errorf("query %d: %v", i, observation)
			}
		}
		f.vault.err = errors.New("denied")
		if got := f.Observe(t.Context(), queries[:1]); !errors.Is(got[0].Err, f.vault.err) {
			t.Errorf("a failed check gave %v", got[0])
		}
	})
}

func TestExpiryIsNotedWithinTheRenewalWindow(t *testing.T) {
	const day = 24 * time.Hour
	for _, test := range []struct {
		validity, age time.Duration
		want          string
	}{
		{300 * day, 269 * day, ""},
		{300 * day, 271 * day, "expires on 2030-10-28 at 00:00 UTC"},
		{9 * day, 5 * day, ""},
		{9 * day, 7 * day, "expires on"},
		{9 * day, 10 * day, "expired on"},
	} {
		f := setUp(t)
		attrs, _ := f.create(leaf(f.ca(), test.validity.String()))
		f.now = f.now.Add(test.age)
		seen := f.Observe(t.Context(), []schemas.Query{{Recorded: true, Attrs: attrs}})[0]
		renewed := seen.Work != nil
		if !strings.Contains(seen.Note, test.want) || (seen.Note != "") != renewed || (test.want != "") != renewed {
			t.Errorf("%+v: got %q, and renewed is %t", test, seen.Note, renewed)
		}
	}
}

func TestDeleteLeavesTheVersion(t *testing.T) {
	f := setUp(t)
	attrs, err := f.Apply(t.Context(), schemas.Step{Action: schemas.Delete, Before: f.ca()})
	if attrs != nil || err != nil || len(f.vault.versions) != 1 {
		t.Errorf("got %v, %v", attrs, err)
	}
}
