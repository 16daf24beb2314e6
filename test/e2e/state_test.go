package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const sharedState = `state "gcs" { bucket = "team" }`

func rules(prefix string, count int) string {
	return fmt.Sprintf(`firewall %q {
  for_each      = toset([for i in range(%d) : "r${i}"])
  source_ranges = ["198.51.100.0/24"]
  allow {
    protocol = "tcp"
    ports    = ["443"]
  }
}`, prefix, count)
}

func bucketProject(t *testing.T, blocks ...string) *harness.Project {
	t.Helper()
	p := harness.New(t, harness.Options{Buckets: []string{"team"}})
	p.Spec(append([]string{harness.Cluster}, blocks...)...)
	return p
}

func serial(t *testing.T, p *harness.Project) string {
	t.Helper()
	var snapshot struct{ Serial json.Number }
	if err := json.Unmarshal([]byte(p.Run("state", "pull").Stdout), &snapshot); err != nil {
		t.Fatal(err)
	}
	return snapshot.Serial.String()
}

// startHeldApply starts an apply, and returns once it is waiting for the reply to its first change.
func startHeldApply(p *harness.Project) (*harness.Process, *harness.Gate) {
	gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/global/(networks|firewalls)$"})
	apply := p.Start("apply", "--auto-approve")
	gate.Await(apply)
	return apply, gate
}

func TestLocalStateMovesToABucketWithOneCommand(t *testing.T) {
	t.Parallel()
	p := bucketProject(t, rules("web", 2))
	p.Apply()
	p.Fails("state", "migrate").Says(`add state "gcs"`)

	p.Spec(harness.Cluster, rules("web", 2), `state "gcs" { bucket = "absent" }`)
	p.Fails("state", "migrate").
		Says("gcloud storage buckets create gs://absent --project demo-project --location us-central1")
	p.Edit("absent", "team")
	p.Fails("plan").Says("slipway state migrate")
	p.Fails("apply", "--auto-approve").Says("slipway state migrate")
	p.Run("state", "migrate").Says("gs://team/demo-project/demo")
	p.NoChanges()

	p.Edit(sharedState, "")
	p.Fails("apply", "--auto-approve").Says("was moved to gs://team/demo-project/demo")

	colleague := p.Neighbour()
	colleague.Spec(harness.Cluster, rules("web", 2), sharedState)
	colleague.NoChanges()
	colleague.Destroy()
}

func TestHistoryListsRunsAndRestoreGoesBackToOne(t *testing.T) {
	for name, backend := range map[string]string{"local": "", "gcs": sharedState} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := bucketProject(t, backend, rules("web", 1))
			p.Apply()
			first := serial(t, p)
			p.Edit("range(1)", "range(2)")
			p.Apply()
			second := serial(t, p)

			p.Fails("state", "restore", first).Says(`gce_firewall.web["r1"] is forgotten`, "--auto-approve")
			p.Fails("state", "restore", "999", "--auto-approve").Says("no serial 999")
			p.Run("state", "restore", first, "--auto-approve")
			p.Run("state", "list").Says("r0").Omits("r1")
			history := p.Run("state", "history").Stdout
			if !regexp.MustCompile(fmt.Sprintf(`\n%s +\S+Z +state restore %s +\S+@\S+\n%s .*apply.*\n%[2]s .*apply`,
				serial(t, p), first, second)).MatchString(history) {
				t.Errorf("the history is\n%s", history)
			}
			p.Run("state", "restore", second, "--auto-approve")
			p.NoChanges()
		})
	}
}

func TestAViewerReadsStateThatIsLockedAndWritesNothing(t *testing.T) {
	t.Parallel()
	p := bucketProject(t, sharedState, rules("web", 1))
	apply, gate := startHeldApply(p)
	viewer := p.As("user:reader@example.com", "roles/storage.objectViewer")
	p.WritesNothing(func() {
		viewer.Run("state", "list").Says("gce_network.main")
		viewer.Run("state", "history")
	})
	gate.Release()
	apply.Wait().Exits(0)
	viewer.Fails("apply", "--auto-approve").Says("cannot lock", "storage.objects.create")
}

func TestAThousandRulesApplyAboutAsFastAsWithLocalState(t *testing.T) {
	timed := func(backend string) (*harness.Project, time.Duration) {
		p := bucketProject(t, backend, rules("web", 1000))
		p.Run("validate")
		began := time.Now()
		p.Apply()
		return p, time.Since(began)
	}
	_, local := timed("")
	p, remote := timed(sharedState)
	// An upload that met a 429 would have been sent again, so each must have made a number of its own.
	uploads := 0
	for _, request := range p.Cloud.Requests() {
		if strings.HasPrefix(request.Path, "/upload/") {
			uploads++
		}
	}
	log := harness.Get[struct{ Items []struct{ Name string } }](p, "/storage/v1/b/team/o").Items
	t.Logf("local took %v, and gcs %v with %d uploads", local, remote, uploads)
	if last := log[len(log)-1].Name; !strings.HasSuffix(last, fmt.Sprintf("%012d", uploads)) || uploads > 1000 {
		t.Errorf("%d uploads ended at %s", uploads, last)
	}
	if remote > 3*local+5*time.Second {
		t.Errorf("gcs took %v, and local %v", remote, local)
	}
	p.NoChanges()
}

func TestPushLoadsWhatPullWrote(t *testing.T) {
	for name, backend := range map[string]string{"local": "", "in a bucket": sharedState} {
		t.Run(name, func(t *testing.T) {
			p := bucketProject(t, backend, rules("a", 1))
			p.Apply()
			p.Write("old.json", p.Run("state", "pull").Stdout)
			p.Edit("range(1)", "range(2)")
			p.Apply()
			current, list := p.Run("state", "pull").Stdout, p.Run("state", "list").Stdout

			other := p.Neighbour()
			other.Spec(cluster("other"))
			other.Apply()
			p.Write("other.json", other.Run("state", "pull").Stdout)
			p.Write("cut.json", current[:len(current)/2])
			p.Fails("state", "push", "old.json").Says("older than the current", "--force")
			p.Fails("state", "push", "other.json").Says(`of cluster "other"`, "--force")
			p.Fails("state", "push", "cut.json", "--force").Says("cut.json", "not what `slipway state pull` writes")
			equal(t, "the state after the refusals", p.Run("state", "pull").Stdout, current)

			p.Run("state", "push", "old.json", "--force")
			p.Run("state", "list").Omits(`"r1"`)
			p.Write("current.json", "\ufeff"+strings.ReplaceAll(current, "\n", "\r\n"))
			p.Run("state", "push", "current.json", "--force")
			equal(t, "the records", p.Run("state", "list").Stdout, list)
			if backend == "" {
				p.LoseState()
				p.Run("state", "push", "current.json")
			}
			p.NoChanges()
		})
	}
}
