package engine_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
	"github.com/slipway-dev/slipway/state"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const (
	listedReader = "user:listed@example.com"
	withReader   = `
control_plane {
  api_access = []
  readers    = ["` + listedReader + `"]
}`
	workers = `node_pool "workers" { size = 1 }`
)

var (
	agentKey    = schemas.RecordKey{Address: schemas.Address{Type: kinds.AgentKind.Type, Name: "main"}}
	readerRoles = []string{
		"roles/compute.viewer", "roles/secretmanager.viewer", "roles/iam.serviceAccountViewer", "roles/browser",
	}
)

// newCluster applies a control plane and a pool.
func newCluster(t *testing.T) *world {
	if testing.Short() {
		t.Skip("it makes the keys of a whole cluster")
	}
	w := newWorld(t, demo, withReader, workers)
	w.must(w.apply(approved))
	return w
}

func (w *world) bucket() string {
	record, _ := w.state().Lookup()(schemas.RecordKey{Address: blueprint.Bucket})
	return record.Attrs.Text("name")
}

func (w *world) as(principal string, roles ...string) string {
	w.Helper()
	endpoint, err := w.sandbox.As(principal, roles...)
	w.must(err)
	return endpoint
}

func (w *world) request(method, address, body string) (status int, reply string) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), method, address, strings.NewReader(body))
	w.must(err)
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	data, err := io.ReadAll(response.Body)
	w.must(err)
	w.must(response.Body.Close())
	return response.StatusCode, string(data)
}

func (w *world) objects() (*gce.Bucket, []schemas.Blob) {
	w.Helper()
	bucket, err := gce.NewBucket(w.bucket(), "", gce.Options{Endpoint: w.sandbox.URL})
	w.must(err)
	blobs, _, err := bucket.List(w.Context(), "")
	w.must(err)
	return bucket, blobs
}

// hasBuilds fails unless the bucket has just the programs of these builds.
func (w *world) hasBuilds(builds ...string) {
	w.Helper()
	var got, want []string
	_, blobs := w.objects()
	for _, blob := range blobs {
		got = append(got, blob.Name)
	}
	for _, build := range builds {
		for _, architecture := range node.Architectures {
			want = append(want, fmt.Sprintf("agent/%x", sha256.Sum256([]byte(build+architecture))))
		}
	}
	slices.Sort(want)
	w.equal(got, want)
}

// ageAgent makes the cluster look as if an earlier release, with another agent, had applied it.
func (w *world) ageAgent() {
	w.Helper()
	bucket, blobs := w.objects()
	for _, blob := range blobs {
		data, err := bucket.Get(w.Context(), blob.Name, 0)
		w.must(err)
		blob.Metadata["slipway-node-version"] = "0"
		w.must(errorOf(bucket.Put(w.Context(), blob.Name, data, blob.Metadata, blob.Generation)))
	}
	store := w.lock(state.Folder(w.stateDir()))
	record, _ := store.Get(agentKey)
	record.Attrs["version"] = schemas.String("0")
	record.ID = kinds.Agent{Bucket: record.Attrs.Text("bucket"), Version: "0"}.ID(project)
	w.must(store.Write([]schemas.Record{record}, nil))
	w.must(store.Close())
}

func TestEachIdentityReachesOnlyItsFoldersOfTheBucket(t *testing.T) {
	w := newCluster(t)
	name, folders := w.bucket(), []string{"agent/", "status/worker/", "status/control-plane/", "snapshots/"}
	upload := "/upload/storage/v1/b/" + name + "/o?uploadType=media&name="
	for _, folder := range folders {
		w.request(http.MethodPost, w.sandbox.URL+upload+folder+"there", "")
	}
	account := func(id string) string {
		return "serviceAccount:demo--" + id + "@" + project + ".iam.gserviceaccount.com"
	}
	for i, c := range []struct{ endpoint, want string }{
		{w.as(account("worker")), "reads agent/, reads status/worker/, writes status/worker/"},
		{w.as(account("control-plane")), "lists, reads agent/, reads status/worker/, reads status/control-plane/, " +
			"writes status/control-plane/, reads snapshots/, writes snapshots/"},
		{w.as(listedReader, readerRoles...), "lists, reads status/worker/, reads status/control-plane/"},
		{w.as("user:other@example.com", readerRoles...), ""},
		{w.as("user:viewer@example.com", "roles/viewer"), "lists"},
	} {
		var can []string
		try := func(what, method, path string) {
			if status, reply := w.request(method, c.endpoint+path, ""); status == http.StatusOK {
				can = append(can, what)
			} else if status != http.StatusForbidden {
				t.Fatalf("%s: %s", what, reply)
			}
		}
		try("lists", http.MethodGet, "/storage/v1/b/"+name+"/o?prefix=agent/")
		for _, folder := range folders {
			try("reads "+folder, http.MethodGet,
				"/storage/v1/b/"+name+"/o/"+url.PathEscape(folder+"there")+"?alt=media")
			try("writes "+folder, http.MethodPost, upload+folder+fmt.Sprint(i))
		}
		w.equal(strings.Join(can, ", "), c.want)
	}

	w.fails(w.apply(replacing(blueprint.Bucket)), "the snapshots of etcd in gs://"+name)
	w.must(w.apply(destroy))
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))
}

func replacing(address schemas.Address) engine.ApplyOptions {
	options := approved
	options.Replace = []string{address.String()}
	return options
}

func TestReadersPlanAndCheckDriftWithNoAgentAndNoRightToStorage(t *testing.T) {
	w := newCluster(t)
	w.build = ""
	for _, reader := range []string{listedReader, "user:other@example.com"} {
		w.endpoint = w.as(reader, readerRoles...)
		w.plans()
		report := w.session().Drift(w.Context(), engine.DriftOptions{})
		w.equal(report.ExitCode(), 0)
		w.equal(slices.ContainsFunc(report.Findings, func(f drift.Finding) bool {
			return f.Kind == drift.Skipped && f.Address == blueprint.Bucket
		}), true)
	}
}

func TestAnotherBuildOfTheSameAgentChangesNothing(t *testing.T) {
	w := newCluster(t)
	w.build = "second"
	w.plans()
	w.must(w.apply(approved))
	w.must(os.RemoveAll(w.stateDir()))
	w.build = ""
	w.must(w.session().Recover(w.Context(), ""))
	w.plans()
	w.hasBuilds("first")
}

func TestAnOldAgentStaysUntilNothingNamesIt(t *testing.T) {
	w := newCluster(t)
	w.ageAgent()
	w.build = "second"
	for _, fault := range []cloud.Fault{
		{Method: http.MethodPost, Path: "/setMetadata", Status: http.StatusBadRequest},
		{Method: http.MethodDelete, Path: "/instanceTemplates/", Status: http.StatusBadRequest},
	} {
		remove := w.sandbox.Cloud.Inject(t, fault)
		w.fails(w.apply(approved), "400")
		w.hasBuilds("first", "second")
		remove()
	}
	w.must(w.apply(approved))
	w.hasBuilds("second")
	w.plans()
}

func TestAPoolThatWasLetGoKeepsItsAgentAndMayStillJoin(t *testing.T) {
	w := newCluster(t)
	w.spec(demo, withReader, `removed {
  from = node_pool.workers
  lifecycle { destroy = false }
}`)
	w.must(w.apply(approved))
	w.spec(demo, withReader)
	w.plans()
	if policy := fmt.Sprint(w.api.objects["ConfigMap/kube-system/"+node.JoinPolicyName]); !strings.Contains(policy,
		"demo-workers") {
		t.Errorf("the pool's group is not in %s", policy)
	}
	w.ageAgent()
	w.build = "second"
	w.must(w.apply(approved))
	w.says("kept: version 0 of the agent")
	w.hasBuilds("first", "second")
	w.plans()
}

func TestApplyMendsTheBucketAndLeavesOtherPeoplesGrants(t *testing.T) {
	w := newCluster(t)
	name, before := w.bucket(), w.sandbox.Cloud.Inventory(project)
	address := w.sandbox.URL + "/storage/v1/b/" + name
	mended := func(want ...string) {
		t.Helper()
		w.drifts(engine.DriftOptions{}, 2, want...)
		w.must(w.apply(approved))
		w.drifts(engine.DriftOptions{}, 0)
		w.hasBuilds("first")
	}
	empty := func(count int) {
		bucket, blobs := w.objects()
		for _, blob := range blobs[:count] {
			w.must(bucket.Delete(t.Context(), blob.Name, blob.Generation))
		}
	}

	empty(1)
	mended("deleted slipway-node-" + node.Version)
	empty(len(node.Architectures))
	w.request(http.MethodDelete, address, "")
	mended("deleted slipway-demo", "deleted slipway-node-"+node.Version)
	w.equal(w.sandbox.Cloud.Inventory(project), before)

	const guest = "user:guest@example.com"
	w.request(http.MethodPut, address+"/iam",
		`{"version": 3, "bindings": [{"role": "roles/storage.objectViewer", "members": ["`+guest+`"]}]}`)
	w.request(http.MethodPatch, address, `{"iamConfiguration": {"publicAccessPrevention": "inherited"},
		"lifecycle": {"rule": [{"action": {"type": "Delete"},
		"condition": {"age": 7, "matchesPrefix": ["theirs/"]}}]}}`)
	mended("changed gs://"+name, "changed slipway-demo")
	_, policy := w.request(http.MethodGet, address+"/iam?optionsRequestedPolicyVersion=3", "")
	_, settings := w.request(http.MethodGet, address, "")
	for _, part := range []string{guest, "objects/agent/", "enforced", "theirs/", `"age":30`} {
		if !strings.Contains(policy+settings, part) {
			t.Errorf("no %s in %s %s", part, policy, settings)
		}
	}
}

func TestApplyChangesNothingUnlessItCanFillTheBucket(t *testing.T) {
	w := newWorld(t, demo, withReader)
	w.endpoint = w.as("user:operator@example.com", "roles/compute.admin", "roles/secretmanager.admin",
		"roles/iam.serviceAccountAdmin", "roles/iam.serviceAccountUser", "roles/resourcemanager.projectIamAdmin")
	w.fails(w.apply(approved), "--role=roles/iam.roleAdmin")
	w.fails(w.apply(approved), "--role=roles/iam.workloadIdentityPoolAdmin")
	w.fails(w.apply(approved), "lacks storage.buckets.create; grant it, as with `gcloud projects "+
		"add-iam-policy-binding demo-project --member=user:EMAIL --role=roles/storage.admin`")

	w.endpoint, w.build = w.sandbox.URL, ""
	w.fails(w.apply(approved), "nothing was changed, because there is no agent")

	w.sandbox.Cloud.SetEnabled(project, "storage.googleapis.com", false)
	w.fails(w.apply(approved), "gcloud services enable storage.googleapis.com")
	w.equal(w.sandbox.Cloud.Inventory(project), []string(nil))
}
