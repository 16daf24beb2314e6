package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestInitWritesASpecThatPlansAndLosesNothing(t *testing.T) {
	p := unbooted(t)
	p.Remove(harness.SpecFile)
	p.Write(".gitignore", "*.tfvars")
	p.Fails("init").Says("--project", "--api-access")
	p.Fails("init", "--project", `"${file("x")}`, "--api-access", "none").
		Says("is not a project ID", "nothing was written")
	p.Run("init", "--project", harness.ProjectID, "--api-access", "203.0.113.10, 192.0.2.0/24", "--region",
		"europe-west1")
	equal(t, ".gitignore", p.Read(".gitignore"), "*.tfvars\n.slipway/\n")
	p.Run("fmt", "--check")
	p.Run("plan").Says("europe-west1-b", "192.0.2.0/24", "node_pool.workers")

	before := p.Read(harness.SpecFile)
	p.Run("init").Says("needs no init")
	p.Fails("init", "--project", "another-project", "--api-access", "none").Says("this folder has a spec")
	equal(t, "the spec", p.Read(harness.SpecFile), before)
}

func TestFmtChangesOnlyTheLayout(t *testing.T) {
	p := unbooted(t)
	const broken = "locals {\nkey = \"hunter2\n"
	p.Write("real/a.txt", "locals {\r\na=1 # é\r\nlong = <<E\r\n x\r\nE\r\n}\r\n")
	harness.Must(t, os.Symlink("real/a.txt", filepath.Join(p.Dir, "a.hcl")))
	equal(t, "the files to change", p.Try("fmt", "-check").Exits(2).Stdout, "a.hcl\n")
	p.Write("0.hcl", broken)
	p.Fails("fmt").Says("0.hcl:2:").Omits("hunter2")
	equal(t, "a broken file", p.Read("0.hcl"), broken)
	equal(t, "the linked file", p.Read("real/a.txt"), "locals {\r\n  a    = 1 # é\r\n  long = <<E\r\n x\r\nE\r\n}\r\n")
	p.Run("fmt", "--check", "a.hcl")
	p.Write("deep.hcl", "a = "+strings.Repeat("[", 1_000_000))
	p.Fails("fmt", "deep.hcl").Says("deep.hcl:1:", "100")
	p.Fails("fmt", "nowhere").Says("nowhere does not exist")
}

func TestVerboseLogsEachRequestAndNoKey(t *testing.T) {
	p := unbooted(t, controlPlane)
	var log harness.Result
	requests := p.Requests(func() { log = p.Apply("--verbose", "--target=pki_certificate.cluster.ca") })
	log.Says(http.MethodPost+" "+p.Sandbox.URL, "demo--ca:addVersion", ": 200 OK in ").
		Omits("PRIVATE KEY", "LS0tLS1CRUdJTi")
	equal(t, "lines", strings.Count(log.Stderr, " "+p.Sandbox.URL), len(requests))
}

func TestAMissingPermissionComesWithTheCommandThatGrantsIt(t *testing.T) {
	p := unbooted(t, webRule)
	for role, missing := range map[string]string{"browser": "compute.viewer", "compute.viewer": "compute.admin"} {
		p.As("user:ann@example.com", "roles/"+role).Fails("apply", "--auto-approve").Says(
			"`gcloud projects add-iam-policy-binding demo-project --member=user:EMAIL --role=roles/" + missing + "`")
	}
}

func TestVersionNamesTheBuild(t *testing.T) {
	unbooted(t).Run("version").Says("slipway ", "linux/", "go1.")
}
