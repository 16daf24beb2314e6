package gce_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

const role = "roles/logging.logWriter"

func (w *world) policy() string {
	return w.byHand("POST", "projects/"+project+":getIamPolicy", `{"options":{"requestedPolicyVersion":3}}`)
}

func TestTwoClustersAndAPersonShareARoleThroughAnEtagConflict(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	other := w.as("other", time.Minute)
	w.byHand("POST", "projects/"+project+":setIamPolicy", fmt.Sprintf(`{"policy":{"version":3,"bindings":[
		{"role":%[1]q,"members":["user:ann@example.com"]},
		{"role":%[1]q,"members":["user:bob@example.com"],"condition":{"title":"for-now","expression":"true"}}]}}`,
		role))
	w.create(account)
	email := other.create(kinds.ServiceAccount{AccountID: "other-nodes"}).attrs.Text("email")
	theirs := kinds.Grant{Role: role, Principal: "serviceAccount:" + email}

	var raced error
	w.sandbox.Cloud.ResetRequests()
	w.sandbox.Cloud.Inject(t,
		cloud.Fault{Path: ":setIamPolicy$", Times: 1, Before: func() { _, raced = other.tryCreate(theirs) }})
	ours := w.create(kinds.Grant{Role: role, Principal: principal})
	w.must(raced)
	w.equal("writes, one of them refused", 3, len(w.requests("setIamPolicy")))
	w.refresh(ours)

	w.must(w.tryDelete(ours))
	policy := w.policy()
	for text, want := range map[string]bool{
		"ann@": true, "bob@": true, "for-now": true, theirs.Principal: true, principal: false,
	} {
		w.equal("the policy has "+text, want, strings.Contains(policy, text))
	}
	conditional := wanted(kinds.Grant{Role: role, Principal: "user:bob@example.com"})
	w.equal("a conditional grant counts", false, w.ask(conditional.query(false)).Exists)
}

func TestGrantsMadeTogetherDoNotConflictAndAreReadTogether(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{Latency: time.Millisecond})
	var (
		steps   sync.WaitGroup
		queries []schemas.Query
	)
	for i := range 20 {
		grant := kinds.Grant{Role: role, Principal: fmt.Sprintf("user:u%d@example.com", i)}
		queries = append(queries, wanted(grant).query(true))
		steps.Go(func() {
			if _, err := w.tryCreate(grant); err != nil {
				t.Error(err)
			}
		})
	}
	steps.Wait()
	w.equal("writes", 20, len(w.requests("setIamPolicy")))
	w.sandbox.Cloud.ResetRequests()
	w.equal("one is missing", false,
		slices.ContainsFunc(w.Observe(t.Context(), queries), func(o schemas.Observation) bool { return !o.Exists }))
	w.equal("reads", 1, len(w.requests("")))
}

func TestAGrantClearsWhatItsDeletedAccountLeft(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	w.create(account)
	grant := w.create(kinds.Grant{Role: role, Principal: principal})
	w.byHand("DELETE", id(account), "")
	w.equal("a leftover", true, strings.Contains(w.policy(), "deleted:"))
	w.equal("the grant exists", false, w.ask(grant.query(true)).Exists)
	w.create(account)
	w.refresh(w.create(kinds.Grant{Role: role, Principal: principal}))
	w.equal("a leftover", false, strings.Contains(w.policy(), "deleted:"))
}

func TestANewAccountIsHiddenForItsFirstFiveUses(t *testing.T) {
	for name, use := range map[string]func(w *world, made record){
		"a read":   func(w *world, made record) { w.holds(made, account) },
		"a create": func(w *world, made record) { w.equal("the account", made.attrs, w.create(account).attrs) },
		"a grant":  func(w *world, _ record) { w.create(kinds.Grant{Role: role, Principal: principal}) },
		"a secret": func(w *world, _ record) { w.create(kinds.Secret{Name: "ca", Readers: []string{principal}}) },
		"an instance": func(w *world, _ record) {
			w.withNetwork()
			w.create(with(instance, func(i *kinds.Instance) { i.ServiceAccount = account.Address(project) }))
		},
		"a delete": func(w *world, made record) {
			w.must(w.tryDelete(made))
			w.equal("what is left", []string(nil), w.inventory())
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, sandboxtest.Options{HideNewAccounts: 5})
			w.equal("foreseen", account.Address(project), w.ask(wanted(account).query(false)).Predicted.Text("email"))
			use(w, w.create(account))
		})
	}
}

func TestASecretKeepsTheReadersOfOthers(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	secret := kinds.Secret{Name: "ca", Readers: []string{"user:me@example.com"}}
	r := w.create(secret)
	w.byHand("POST", r.id+":setIamPolicy",
		`{"policy":{"bindings":[{"role":"roles/secretmanager.secretAccessor",
			"members":["user:me@example.com","user:ann@example.com"]}]}}`)
	w.holds(r, secret)
	w.update(r, kinds.Secret{Name: "ca"})
	policy := w.byHand("GET", r.id+":getIamPolicy", "")
	w.equal("ann and me", []bool{true, false},
		[]bool{strings.Contains(policy, "ann@"), strings.Contains(policy, "me@")})
}

func TestSecretVersions(t *testing.T) {
	w := newWorld(t, sandboxtest.Options{})
	secret := w.create(kinds.Secret{Name: "ca"})
	version, err := w.AddSecretVersion(t.Context(), secret.id, []byte("key\x00\xff"))
	w.must(err)
	w.equal("the version", "projects/"+project+"/secrets/ca/versions/1", version)
	exists := func(version string) bool {
		exists, err := w.SecretVersionExists(t.Context(), version)
		w.must(err)
		return exists
	}
	w.equal("versions 1 and 2 exist", []bool{true, false}, []bool{exists(version), exists(secret.id + "/versions/2")})
	w.equal("reads of the payload", 0, len(w.requests(":access")))
	payload, err := w.AccessSecret(t.Context(), version)
	w.must(err)
	w.equal("the payload", "key\x00\xff", string(payload))

	w.byHand("POST", version+":disable", "{}")
	_, err = w.SecretVersionExists(t.Context(), version)
	w.fails(err, "gcloud secrets versions enable 1 --secret ca --project "+project)
	w.byHand("POST", version+":destroy", "{}")
	w.equal("a destroyed version exists", false, exists(version))
}
