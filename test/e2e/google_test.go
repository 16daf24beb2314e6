package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestWhatCannotBeReadIsNotTakenForDeleted(t *testing.T) {
	p := unbooted(t, webRule, bastion)
	p.Converge()
	state := p.StateFiles()
	p.Edit(`"443"`, `"8443"`)

	mend := p.Inject(cloud.Fault{
		Method: http.MethodGet, Path: "/instances", Status: http.StatusForbidden, Reason: "forbidden",
	})
	p.WritesNothing(func() {
		for _, command := range []string{"plan --detailed-exitcode", "apply --auto-approve", "destroy --auto-approve"} {
			p.Fails(strings.Fields(command)...).Says("could not read gce_instance.bastion", "--target")
		}
	})
	equal(t, "state", p.StateFiles(), state)

	p.Apply("--target", "firewall.web")
	mend()
	p.NoChanges()
}

func TestANewImageIsTakenOnlyWhenAskedFor(t *testing.T) {
	p := unbooted(t, controlPlane, workers, bastion, webRule)
	// Nothing boots here, so this keeps to what waits for no cluster.
	targets := []string{
		"--target=gce_instance_group_manager.workers", "--target=instance.bastion", "--target=firewall.web",
	}
	p.Apply(targets...)

	p.Cloud.PublishImage("debian-cloud", "debian-13", "debian-13-newer")
	p.Edit(`"443"`, `"8443"`)
	p.Plan(targets...).Only("update gce_firewall.web")
	p.Apply(targets...)

	update := append([]string{"--update-images"}, targets...)
	p.Plan(update...).Only(
		`create,delete gce_image.pinned["debian-cloud/family/debian-13"]`,
		"create,delete gce_instance_template.workers",
		`update gce_instance_group_manager.workers["us-central1-a"]`,
		"delete,create gce_instance.bastion",
	)
	p.Fails(append([]string{"apply", "--auto-approve"}, update...)...).
		Says("gce_instance.bastion: the data on its boot disk")
	p.Apply(append(update, "--allow-data-loss")...)
	p.NoChanges(update...)
	disk := harness.Get[struct{ SourceImage string }](p, harness.Compute+"/zones/us-central1-a/disks/demo-bastion")
	if !strings.HasSuffix(disk.SourceImage, "/debian-13-newer") {
		t.Errorf("the bastion boots from %s", disk.SourceImage)
	}
}

func TestGooglesDefaultsAndSpellingsAreNoChange(t *testing.T) {
	p := unbooted(t, `
instance "bastion" {
  public_ip = true
  tags      = ["zulu", "alpha", "mike"]
  metadata  = { z = "last", a = "first", empty = "" }
}

firewall "mixed" {
  source_ranges = ["203.0.113.7", "198.51.100.0/24", "192.0.2.0/24", instance.bastion.external_ip]
  target_tags   = ["zulu", "alpha"]
  allow {
    protocol = "UDP"
    ports    = [53, "1000-2000", 7]
  }
  allow { protocol = "6" }
}`)
	p.Converge()
	live := harness.Get[struct {
		MachineType string
		Disks       []struct{ DeviceName string }
	}](p, harness.Compute+"/zones/us-central1-a/instances/demo-bastion")
	if !strings.HasPrefix(live.MachineType, "https://") || live.Disks[0].DeviceName == "" {
		t.Fatalf("the cloud filled nothing in, so this shows nothing: %+v", live)
	}
	p.REST(http.MethodPatch, harness.Compute+"/global/firewalls/demo-mixed", `{"targetTags": ["alpha", "zulu"]}`)
	p.Edit(`["zulu", "alpha", "mike"]`, `["mike", "zulu", "alpha"]`)
	equal(t, "drift", len(p.Plan().Only().Drift), 0)
}

const (
	projectPolicy = "/v1/projects/" + harness.ProjectID
	sharedRole    = "roles/artifactregistry.reader"
	grants        = "--target=gce_iam_member.cloud_controller_manager"
)

type policy struct {
	Etag     string    `json:"etag"`
	Bindings []binding `json:"bindings"`
}

type binding struct {
	Role    string   `json:"role"`
	Members []string `json:"members"`
}

func readPolicy(t *testing.T, p *harness.Project) (current policy) {
	t.Helper()
	harness.Must(t, json.Unmarshal(p.REST(http.MethodPost, projectPolicy+":getIamPolicy", "{}"), &current))
	return current
}

func holders(t *testing.T, p *harness.Project) (members []string) {
	t.Helper()
	for _, b := range readPolicy(t, p).Bindings {
		if b.Role == sharedRole {
			members = append(members, b.Members...)
		}
	}
	return slices.Sorted(slices.Values(members))
}

func TestAGrantLeavesTheRolesOtherMembersAlone(t *testing.T) {
	const (
		ours   = "serviceAccount:demo--control-plane@demo-project.iam.gserviceaccount.com"
		theirs = "serviceAccount:other--control-plane@demo-project.iam.gserviceaccount.com"
		person = "user:pat@example.com"
		images = `nodes { artifact_registry_projects = ["demo-project"] }`
		grants = "--target=gce_iam_member.cluster.control_plane_images"
	)
	p := unbooted(t, controlPlane, images)
	other := p.Neighbour()
	other.Spec(cluster("other"), controlPlane, images)
	other.Apply(grants)

	// A person joins the role after the apply has read the policy, and before it writes.
	gate := p.Hold(cloud.Fault{Path: projectPolicy + ":getIamPolicy", Skip: 1})
	writes := p.Writes(func() {
		apply := p.Start("apply", "--auto-approve", grants)
		gate.Await(apply)
		edited := readPolicy(t, p)
		edited.Bindings = append(edited.Bindings, binding{sharedRole, []string{person}})
		body, err := json.Marshal(map[string]policy{"policy": edited})
		harness.Must(t, err)
		p.REST(http.MethodPost, projectPolicy+":setIamPolicy", string(body))
		gate.Release()
		apply.Wait().Exits(0)
	})
	made := len(matching(strings.Fields(p.Run("state", "list").Stdout), "^gce_iam_member"))
	equal(t, "writes besides the person's and one for each grant", len(matching(writes, ":setIamPolicy"))-1-made, 1)
	equal(t, "members", holders(t, p), []string{ours, theirs, person})

	p.Run("destroy", "--auto-approve")
	equal(t, "members after destroy", holders(t, p), []string{theirs, person})
	other.NoChanges(grants)
}

func TestALastingDenialNamesTheCallAndSparesOtherBranches(t *testing.T) {
	p := unbooted(t, controlPlane, webRule)
	mend := p.Inject(cloud.Fault{Method: http.MethodPost, Path: "/serviceAccounts$", Status: http.StatusForbidden})
	p.Inject(cloud.Fault{Method: http.MethodPost, Path: "/routers$", OperationError: "QUOTA_EXCEEDED", Times: 1})
	targets := []string{grants, "--target=firewall.web", "--target=gce_router.nat"}
	p.Fails(append([]string{"apply", "--auto-approve"}, targets...)...).
		Says("iam.serviceAccounts.create", "403", "QUOTA_EXCEEDED", "2 failed")
	equal(t, "rules", len(p.Cloud.Firewalls()), 1)
	mend()
	p.Apply(targets...)
	p.NoChanges(targets...)
}
