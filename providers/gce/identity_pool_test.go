package gce_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"sync"
	"testing"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

var publicKeys = sync.OnceValue(func() (keys [2]string) {
	for i := range keys {
		key, _ := rsa.GenerateKey(rand.Reader, 2048)
		der, _ := x509.MarshalPKIXPublicKey(&key.PublicKey)
		keys[i] = string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	}
	return keys
})

func identityPool() kinds.IdentityPool {
	return kinds.IdentityPool{
		Name: "slipway-demo", Issuer: "https://issuer.test", PublicKeys: []string{publicKeys()[0]},
		Mapping: map[string]string{"google.subject": "assertion.sub"},
	}
}

func tamperWithPool(w *world, id string) {
	const theirs = `{"disabled": true, "attributeMapping": {"google.subject": "assertion.sub"},
		"oidc": {"issuerUri": "https://theirs.test", "jwksJson": "{\"keys\": [{\"kty\": \"EC\"}]}"}}`
	w.byHand("POST", id+"/providers?workloadIdentityPoolProviderId=theirs", theirs)
	w.byHand("PATCH", id+"/providers/kubernetes?updateMask=disabled,oidc.jwksJson", theirs)
}

func TestAPoolThatHasLostItsMarkIsStillDeleted(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	pool := w.create(identityPool())
	w.byHand("PATCH", pool.id+"?updateMask=description", "{}")
	w.must(w.tryDelete(w.refresh(pool)))
	w.equal("what is left", []string(nil), w.inventory())
}

func TestANewClusterRevivesThePoolWithOnlyItsOwnKey(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	old := w.create(identityPool())
	w.must(w.tryDelete(old))
	successor, err := gce.New(gce.Options{Owner: schemas.Owner{Cluster: "demo", UID: "new"}, Endpoint: w.sandbox.URL})
	w.must(err)
	w.Provider = successor
	w.equal("the name is predicted", old.attrs["full_name"], w.ask(old.query(false)).Predicted["full_name"])

	w.sandbox.Cloud.Inject(t, cloud.Fault{Method: "PATCH", Path: "/providers/", Times: 1, Before: func() {
		if seen := w.ask(old.query(true)).Attrs; !seen.Bool("disabled") ||
			!slices.Equal(seen.Texts("public_keys"), identityPool().PublicKeys) {
			t.Errorf("before it gets the new key, the pool is %v", seen)
		}
	}})
	renewed := with(identityPool(), func(p *kinds.IdentityPool) { p.PublicKeys = []string{publicKeys()[1]} })
	w.holds(w.create(renewed), renewed)
}
