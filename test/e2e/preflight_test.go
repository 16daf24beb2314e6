package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const (
	twoZoneCluster = `cluster "demo" {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a", "us-central1-b"]
  kubernetes_version = "1.34.3"
}`
	internalControlPlane = "control_plane {\napi_access = []\nmachine_type = \"n2-standard-2\"\n}"
	controlPlaneMachine  = "--target=gce_instance.cluster.control_plane"
	ignore               = "--ignore-preflight-errors="
)

func preflightProject(t *testing.T, blocks ...string) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(append([]string{twoZoneCluster}, blocks...)...)
	return p
}

// fails checks that an apply stops for a check before it writes, and that a plan which ignores the check warns of it.
func fails(t *testing.T, p *harness.Project, check string, texts ...string) {
	t.Helper()
	texts = append(texts, "preflight check "+check)
	p.WritesNothing(func() { p.Fails("apply", "--auto-approve").Says(texts...) })
	p.Run("plan", ignore+check).Says(texts...)
}

func passes(p *harness.Project) { p.Run("plan").Omits("preflight") }

func TestTheExamplesPassForAReader(t *testing.T) {
	for _, example := range []string{"small", "production"} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, harness.Options{Buckets: []string{"acme-prod-state", "acme-prod-etcd"}})
			p.Example(example)
			passes(p.As("user:reader@example.com", "roles/compute.viewer", "roles/secretmanager.viewer",
				"roles/iam.serviceAccountViewer", "roles/browser", "roles/storage.objectViewer",
				"roles/orgpolicy.policyViewer"))
		})
	}
}

func TestOnlyAPlanThatMakesMachinesAsks(t *testing.T) {
	p := preflightProject(t, `instance "a" {}`)
	asking := regexp.MustCompile(`/machineTypes/|/regions/us-central1$|IamPolicy`)
	asks := func(want int) {
		t.Helper()
		var asked []string
		for _, request := range p.Requests(func() { passes(p) }) {
			if asking.MatchString(request.Path) {
				asked = append(asked, request.Path)
			}
		}
		if len(asked) != want {
			t.Errorf("want %d requests, got %q", want, asked)
		}
	}
	asks(2)
	mend := p.Inject(cloud.Fault{Path: "/regions/us-central1$", Status: http.StatusForbidden})
	p.Apply().Says("preflight check quota warns: not checked")
	mend()
	asks(0)
	p.Edit(`{}`, `{ labels = { a = "b" } }`)
	asks(0)
}

func TestADisabledAPIIsNamed(t *testing.T) {
	p := preflightProject(t, internalControlPlane)
	for _, api := range []string{"compute", "iam", "secretmanager", "cloudresourcemanager"} {
		service := api + ".googleapis.com"
		p.Cloud.SetEnabled(harness.ProjectID, service, false)
		p.Fails("plan").Says("api-enabled", "gcloud services enable "+service+" --project demo-project")
		if api == "cloudresourcemanager" { // the others are needed to read, as this one is for an identity pool
			p.Edit("api_access", "addon_workload_identity = false\napi_access")
			fails(t, p, "api-enabled", service)
		}
		p.Cloud.SetEnabled(harness.ProjectID, service, true)
	}
}

func TestTypesMustBeOfferedInEachZone(t *testing.T) {
	p := preflightProject(t, internalControlPlane, `node_pool "ml" {
  size         = 2
  machine_type = "n1-standard-8"
  accelerator {
    type  = "nvidia-tesla-t4"
    count = 1
  }
}`)
	p.Cloud.SetOffered("us-central1-b", "nvidia-tesla-t4", false)
	fails(t, p, "gpu-type", "node_pool.ml wants nvidia-tesla-t4, which us-central1-b does not offer")
	p.Cloud.SetOffered("us-central1-b", "n1-standard-8", false)
	p.Fails("plan", ignore+"gpu-type").Says("machine-type failed", "n1-standard-8").Omits("gpu-type failed")
	p.Run("plan", ignore+"all").Says("machine-type warns", "gpu-type warns")
	p.Fails("plan", ignore+"gpu").Says(`no check is named "gpu"`, "gpu-type")
	p.Edit("size         = 2", "size = 2\nzones = [\"us-central1-a\"]")
	passes(p)

	p.Cloud.SetQuota(harness.ProjectID, "us-central1", "NVIDIA_T4_GPUS", 1)
	fails(t, p, "quota", "adds 2 to NVIDIA_T4_GPUS")
}

func TestQuotaCountsWhatThePlanAdds(t *testing.T) {
	p := preflightProject(t, internalControlPlane, "node_pool \"w\" {\nmachine_type = \"e2-standard-4\"\nsize = 2\n}")
	const groups = "--target=gce_instance_group_manager.w"
	limit := func(cpus int64) { p.Cloud.SetQuota(harness.ProjectID, "us-central1", "CPUS", cpus) }
	limit(7)
	fails(t, p, "quota", "adds 8 to CPUS in us-central1, where 7 of 7 are left")
	limit(8)
	p.Apply(groups).Omits("preflight check quota failed")
	p.Eventually("the workers exist", func() bool { return len(p.Cloud.Instances()) == 2 })
	passes(p)

	p.Edit("size = 2", "size = 3")
	fails(t, p, "quota", "adds 4 to CPUS in us-central1, where 0 of 8 are left")
	limit(12)
	p.Run("plan").Says("quota warns", "or in a rollout, the pools add 8 to CPUS")
	limit(16)
	passes(p)
	p.Edit("size = 3", "autoscaling {\nmin = 2\nmax = 10\n}")
	p.Run("plan").Says("quota warns: at their maximum size", "add 36 to CPUS")
}

func TestASavedPlanCarriesWhatItIgnores(t *testing.T) {
	p := preflightProject(t, `instance "a" { machine_type = "e2-standard-4" }`)
	p.Run("plan", "--out=strict.json")
	p.Cloud.SetQuota(harness.ProjectID, "us-central1", "CPUS", 3)
	p.Fails("apply", "strict.json").Says("preflight check quota failed")
	p.Run("plan", "--out=lenient.json", ignore+"quota")
	p.Fails("apply", "lenient.json").Says("QUOTA_EXCEEDED")
}

func TestRangesMustHoldThePoolsAtTheirLargest(t *testing.T) {
	const pool = "node_pool \"w\" {\nautoscaling {\nmin = 0\nmax = %d\n}\n}"
	p := preflightProject(t, internalControlPlane, `network { pod_cidr = "10.64.0.0/22" }`, fmt.Sprintf(pool, 4))
	fails(t, p, "range-room", "room for 1024 addresses")
	p.Fails("validate").Says("range-room")
	p.Run("validate", ignore+"range-room")
	p.Run("graph")

	// Someone else's machine has a quarter of this subnetwork's range for pods.
	p.REST(http.MethodPost, harness.Compute+"/global/networks", `{"name": "vpc", "autoCreateSubnetworks": false}`)
	p.REST(http.MethodPost, harness.Compute+"/regions/us-central1/subnetworks",
		`{"name": "team", "network": "global/networks/vpc",
		"ipCidrRange": "10.40.0.0/20", "secondaryIpRanges": [{"rangeName": "pods", "ipCidrRange": "10.64.0.0/22"}]}`)
	p.Spec(twoZoneCluster, internalControlPlane,
		"network {\nname = \"vpc\"\nsubnetwork = \"team\"\nnode_cidr = \"10.40.0.0/20\"\n"+
			"pod_cidr = \"10.64.0.0/22\"\n}", fmt.Sprintf(pool, 3))
	p.Run("plan").Says("range-room warns", "has 1024 free addresses, and a rollout may need 1280 more")
	p.Edit("autoscaling {", "rollout {\nmax_surge = 0\nmax_unavailable = 1\n}\nautoscaling {")
	passes(p)
	p.REST(http.MethodPost, harness.Compute+"/zones/us-central1-a/instances",
		`{"name": "theirs", "machineType": "zones/us-central1-a/machineTypes/e2-medium",
		"disks": [{"boot": true,
			"initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}],
		"networkInterfaces": [{"subnetwork": "regions/us-central1/subnetworks/team",
			"aliasIpRanges": [{"subnetworkRangeName": "pods", "ipCidrRange": "/24"}]}]}`)
	fails(t, p, "range-room", "has 768 free addresses, and the machines may need 1024 more")
}

func TestAnUpgradeIsJudgedByWhatTheMachinesRun(t *testing.T) {
	old, next := strings.Repeat("a", 64), strings.Repeat("b", 64)
	pinned := fmt.Sprintf("{\ndownloads { checksums = { kubelet = %q } }", old)
	p := preflightProject(t, strings.Replace(internalControlPlane, "{", pinned, 1))
	p.Apply(controlPlaneMachine)
	p.Edit("1.34.3", "1.35.0")
	fails(t, p, "version-skew", "the checksum of kubelet does not")
	p.Edit(old, next)
	passes(p)
	p.Edit("1.35.0", "1.36.0")
	fails(t, p, "version-skew", "at 1.34.3, and 1.36.0 skips a minor version: apply a 1.35 first")
}

func TestAPoolStaysWithinTheSkewPolicy(t *testing.T) {
	p := preflightProject(t, internalControlPlane, "node_pool \"w\" {\nsize = 1\nkubernetes_version = \"1.35.0\"\n}")
	fails(t, p, "version-skew", "1.35.0 is newer than the cluster's 1.34.3")
	p.Edit("1.34.3", "1.39.0")
	fails(t, p, "version-skew", "more than 3 minor versions behind")
}

func TestMetadataCountsWhatSlipwayAdds(t *testing.T) {
	p := preflightProject(t, internalControlPlane,
		"node_pool \"w\" {\nsize = 1\nmetadata = { a = file(\"big\"), b = file(\"big\") }\n}")
	p.Write("big", strings.Repeat("x", 200_000))
	passes(p)
	p.Write("big", strings.Repeat("x", 255_000))
	p.Run("validate")
	fails(t, p, "metadata-size", "gce_instance_template.w", "bytes in all, and Google allows 512000")
}
