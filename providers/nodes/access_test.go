package nodes

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// vault holds one version of each secret, under the secret's name.
type vault struct {
	pki.Secrets // for the methods that no credential needs
	payloads    map[string][]byte
	caErr       error
}

func (v vault) AddSecretVersion(_ context.Context, secret string, payload []byte) (string, error) {
	v.payloads[secret] = payload
	return secret, nil
}

func (v vault) AccessSecret(_ context.Context, version string) ([]byte, error) {
	if version == "ca" && v.caErr != nil {
		return nil, v.caErr
	}
	return v.payloads[version], nil
}

func TestTheReadersCredentialIsOnlyForARefusal(t *testing.T) {
	payloads := map[string][]byte{}
	yesterday := pki.New(vault{payloads: payloads}, func() time.Time { return time.Now().Add(-24 * time.Hour) })
	for _, c := range []kinds.Certificate{
		{CommonName: "ca", Validity: "100h"},
		{CommonName: "valid", Validity: "50h", Issuer: "ca", Usages: []string{"client"}},
		{CommonName: "expired", Validity: "1h", Issuer: "ca", Usages: []string{"client"}},
	} {
		c.Secret = c.CommonName
		step := schemas.Step{Address: schemas.Address{Type: kinds.CertificateKind.Type}, Action: schemas.Create, After: schemas.Encode(c)}
		if _, err := yesterday.Apply(t.Context(), step); err != nil {
			t.Fatal(err)
		}
	}
	refusal := &googleapi.Error{Code: http.StatusForbidden}
	for _, c := range []struct {
		caErr        error
		reader, want string
	}{
		{nil, "expired", ""},
		{refusal, "valid", ""},
		{refusal, "expired", "the reader's certificate expired on"},
		{refusal, "", "no reader's credential yet"},
		{errors.New("an outage"), "valid", "an outage"},
	} {
		access := &access{keys: pki.New(vault{payloads: payloads, caErr: c.caErr}, time.Now), readOnly: true}
		_, err := access.restConfig(t.Context(), kinds.ControlPlane{CAVersion: "ca", ReaderVersion: c.reader})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || err == nil && access.usesReader != (c.caErr != nil) {
			t.Errorf("with %v and the reader %q: reading is %v and the error is %v, want %q", c.caErr, c.reader, access.usesReader, err, c.want)
		}
	}
}
