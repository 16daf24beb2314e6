package drift_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

type policy struct {
	Etag     string            `json:"etag"`
	Bindings []json.RawMessage `json:"bindings"`
}

func (old policy) granting(role string) []byte {
	old.Bindings = append(old.Bindings, fmt.Appendf(nil, `{"role": %q, "members": ["user:intern@example.com"]}`, role))
	text, _ := json.Marshal(old) // it is all JSON already
	return text
}

func TestANewReaderOfAKeyOrOfTheStateIsDrift(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	harness.Must(t, p.Cloud.CreateBucket(harness.ProjectID, "states"))
	p.Spec(harness.Cluster, `state "gcs" { bucket = "states" }`, `control_plane { api_access = [] }`)
	const target = "--target=gce_secret.cluster.etcd_ca"
	p.Apply(target)
	p.Run("drift")

	const project = "/v1/projects/demo-project"
	const secret, bucket = project + "/secrets/demo--etcd-ca", "/storage/v1/b/states/iam"
	p.REST(http.MethodPut, bucket, string(harness.Get[policy](p, bucket).granting("roles/storage.objectViewer")))
	var onProject policy
	harness.Must(t, json.Unmarshal(p.REST(http.MethodPost, project+":getIamPolicy", "{}"), &onProject))
	p.REST(http.MethodPost, project+":setIamPolicy",
		fmt.Sprintf(`{"policy": %s}`, onProject.granting("roles/secretmanager.secretAccessor")))
	p.Try("drift").Exits(2).Says("gs://states", "projects/demo-project", "readers.intern@example.com")
	p.Apply(target).Says("gs://states has a new reader", "projects/demo-project has a new reader")
	p.Run("drift")

	// An apply does not accept a new reader of a key. Only naming the reader in the spec does.
	p.REST(http.MethodPost, secret+":setIamPolicy", fmt.Sprintf(`{"policy": %s}`,
		harness.Get[policy](p, secret+":getIamPolicy").granting("roles/secretmanager.admin")))
	p.Apply(target)
	p.Try("drift").Exits(2).Says("demo--etcd-ca", "roles/secretmanager.admin")
	p.Run("drift", "--ignore=demo--*:readers.intern@example.com")
}

func TestAFailedChangeHidesNoEditAndNoDeletion(t *testing.T) {
	p := googleOnly(t)
	p.Edit(`instance "build" {}`, `instance "build" { labels = { team = "a" } }`)
	p.Inject(cloud.Fault{Method: http.MethodPost, Path: "/setLabels", Status: http.StatusBadRequest})
	p.Fails("apply", "--auto-approve")
	check(t, p, 0, []string{"low unapplied demo-build"})
	live := harness.Get[struct{ Tags struct{ Fingerprint string } }](p, zone+"/instances/demo-build")
	p.REST(http.MethodPost, zone+"/instances/demo-build/setTags",
		fmt.Sprintf(`{"items": ["open"], "fingerprint": %q}`, live.Tags.Fingerprint))
	check(t, p, 2, []string{"medium changed demo-build", "low unapplied demo-build"})
	p.REST(http.MethodDelete, zone+"/instances/demo-build", "")
	check(t, p, 2, []string{"high deleted demo-build", "low unapplied demo-build"})
}

func TestARuleThatWasLetGoIsUnmanaged(t *testing.T) {
	p := googleOnly(t)
	p.Spec(harness.Cluster, `instance "build" {}`, "removed {\nfrom = firewall.web\nlifecycle { destroy = false }\n}")
	p.Apply()
	openWebRule(p)
	check(t, p, 2, []string{"critical unmanaged demo-web"})
}
