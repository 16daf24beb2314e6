package gce_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

// withRoles returns a world whose requests are made by a user with just these roles.
func (w *world) withRoles(roles ...string) *world {
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		ctx, err := cloud.AsPrincipal(r.Context(), "user:ann@example.com", roles)
		if err != nil {
			w.Error(err)
			return
		}
		w.sandbox.Cloud.ServeHTTP(reply, r.WithContext(ctx))
	}))
	w.Cleanup(server.Close)
	p, err := gce.New(gce.Options{Endpoint: server.URL, Patience: time.Second})
	w.must(err)
	return &world{w.T, p, w.sandbox}
}

func (w *world) tryRead(r record) error {
	return w.Observe(w.Context(), []schemas.Query{r.query(true)})[0].Err
}

func TestEachAdvisedRoleLetsTheDeniedReadThrough(t *testing.T) {
	const ring = "projects/" + project + "/locations/us-central1/keyRings"
	w := newWorld(t, sandboxtest.Options{})
	w.byHand("POST", ring+"?keyRingId=r", "{}")
	w.byHand("POST", ring+"/r/cryptoKeys?cryptoKeyId=k", `{"purpose": "ENCRYPT_DECRYPT"}`)
	for _, r := range []record{
		w.create(account), w.create(kinds.Secret{Name: "ca"}), w.create(kinds.Network{Name: "vpc"}),
		w.create(kinds.Grant{Role: role, Principal: principal}),
		w.create(kinds.Grant{
			Role: "roles/cloudkms.cryptoKeyEncrypterDecrypter", Principal: principal, On: ring + "/r/cryptoKeys/k",
		}),
	} {
		denied := w.withRoles().tryRead(r)
		w.fails(denied, "--role=")
		advised := regexp.MustCompile("--role=([^`]+)").FindStringSubmatch(denied.Error())[1]
		w.must(w.withRoles(advised).tryRead(r))
	}
}

func TestAQuotaProjectsRefusalNamesItsOwnRole(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	w.sandbox.Cloud.Inject(t, cloud.Fault{
		Status: http.StatusForbidden, Message: "The caller lacks serviceusage.services.use on the project other.",
	})
	w.fails(w.tryRead(wanted(kinds.Network{Name: "vpc"})), "--role=roles/serviceusage.serviceUsageConsumer")
}
