//go:build e2e

package identity

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const (
	zonal      = harness.Compute + "/zones/us-central1-a"
	autoscaled = `
control_plane { api_access = ["203.0.113.0/24"] }

node_pool "workers" {
  autoscaling {
    min = 1
    max = 2
  }
}

addon "cluster_autoscaler" {}`
)

// memberOf returns the one member of the project's policy whose name has a text.
func memberOf(t *testing.T, p *harness.Project, text string) string {
	member := regexp.MustCompile(`to (\S*` + text + `\S*)`).
		FindStringSubmatch(strings.Join(p.Cloud.Inventory(""), "\n"))
	if member == nil {
		t.Fatalf("%s has no grant", text)
	}
	return member[1]
}

// may reports whether Google lets a member make a call, which may then fail for another reason.
func may(t *testing.T, p *harness.Project, member, method, path, body string) bool {
	url, err := p.Sandbox.As(member)
	harness.Must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, url+path, strings.NewReader(body))
	harness.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	harness.Must(t, response.Body.Close())
	if response.StatusCode == http.StatusUnauthorized {
		t.Fatalf("%s is not known", member)
	}
	return response.StatusCode != http.StatusForbidden
}

func TestTheClustersAccountsReachOnlyWhatIsItsOwn(t *testing.T) {
	p := newProject(t, sandbox.BootProcess)
	before := p.Cloud.Inventory("")
	p.Spec(harness.Cluster, autoscaled)
	p.Converge()
	worker := p.Kubectl("get", "nodes", "-l=!node-role.kubernetes.io/control-plane",
		"-o=jsonpath={.items[0].metadata.name}")
	for _, name := range []string{"pvc-1", "theirs", "brought", "declared"} {
		p.REST(http.MethodPost, zonal+"/disks", fmt.Sprintf(`{"name": %q, "sizeGb": 10}`, name))
	}
	attaches := func(t *testing.T, member, disk, machine string) bool {
		return may(t, p, member, "POST", zonal+"/instances/"+machine+"/attachDisk",
			fmt.Sprintf(`{"source": "zones/us-central1-a/disks/%s"}`, disk))
	}
	driver := memberOf(t, p, "pd-csi-controller")
	volume := func(disk string) string {
		return `{apiVersion: v1, kind: PersistentVolume, metadata: {name: ` + disk + `}, ` +
			`spec: {capacity: {storage: 10Gi}, ` +
			`accessModes: [ReadWriteOnce], csi: {driver: pd.csi.storage.gke.io, ` +
			`volumeHandle: projects/demo-project/zones/us-central1-a/disks/` + disk + `}}}`
	}

	p.Step("none can take a machine or etcd's data", func(t *testing.T, p *harness.Project) {
		for _, member := range []string{
			driver, memberOf(t, p, "cluster-autoscaler"), memberOf(t, p, "demo--control-plane@"),
			"serviceAccount:demo--worker@demo-project.iam.gserviceaccount.com",
		} {
			for _, call := range []string{
				"POST instances/" + worker + "/setMetadata", "POST instances/demo--control-plane-0/setMetadata",
				"DELETE instances/demo-stranger", "POST instances/demo-stranger/detachDisk?deviceName=a",
				"DELETE disks/demo--etcd-0",
				"DELETE disks/pvc--etcd-0", "DELETE disks/theirs", "POST disks/theirs/resize",
			} {
				if method, path, _ := strings.Cut(call, " "); may(t, p, member, method, zonal+"/"+path, "") {
					t.Errorf("%s may %s", member, call)
				}
			}
			if attaches(t, member, "demo--etcd-0", worker) || attaches(t, member, "theirs", worker) ||
				attaches(t, member, "pvc-1", "demo-stranger") ||
				attaches(t, member, "pvc-1", worker) != (member == driver) {
				t.Errorf("%s may attach too much, or too little", member)
			}
		}
		if !may(t, p, memberOf(t, p, "cluster-autoscaler"), "POST",
			zonal+"/instanceGroupManagers/demo-workers/resize?size=1", "") {
			t.Error("the autoscaler may not resize its group")
		}
	})
	p.Step("a declared volume is covered, and another must be listed", func(t *testing.T, p *harness.Project) {
		p.Write("brought.yaml", volume("brought"))
		p.Kubectl("create", "-f=brought.yaml")
		p.Write("more.hcl", fmt.Sprintf(`manifest "data" { yaml = %q }`, volume("declared")))
		p.Fails("plan").Says("outside-use", "which are volumes: brought;", "control_plane.outside_disks")
		p.Edit(`control_plane { api_access = ["203.0.113.0/24"] }`,
			"control_plane {\napi_access = [\"203.0.113.0/24\"]\noutside_disks = [\"brou*\"]\n}")
		p.Converge()
		if !attaches(t, driver, "brought", worker) || !attaches(t, driver, "declared", worker) {
			t.Error("the driver may not attach them")
		}
	})
	p.Step("an edited or deleted role is drift, and an apply mends it", func(t *testing.T, p *harness.Project) {
		role := "/v1/" + regexp.MustCompile(`projects/\S*slipway_pd_csi_driver_own\w*`).
			FindString(strings.Join(p.Cloud.Inventory(""), "\n"))
		p.REST(http.MethodPatch, role+"?updateMask=includedPermissions",
			`{"includedPermissions": ["compute.instances.delete"]}`)
		p.Try("drift").Exits(2).Says("high", "what the cluster may do", "compute.instances.delete")
		for _, week := range []bool{false, true} {
			p.REST(http.MethodDelete, role, "")
			if week {
				p.Cloud.ExpireDeletedRoles(harness.ProjectID)
			}
			if p.Converge(); !attaches(t, driver, "pvc-1", worker) {
				t.Error("the driver has not got its role back")
			}
		}
	})
	p.Step("where pools are forbidden, the control plane's account serves", func(t *testing.T, p *harness.Project) {
		p.Edit("outside_disks", "addon_workload_identity = false\noutside_disks")
		p.Converge()
		if all := strings.Join(p.Cloud.Inventory(""), "\n"); strings.Contains(all, "workloadIdentityPools") ||
			!attaches(t, memberOf(t, p, "demo--control-plane@"), "pvc-1", worker) {
			t.Errorf("the roles have not moved:\n%s", all)
		}
		p.Cloud.SetConstraint(harness.ProjectID, "iam.workloadIdentityPoolProviders", true)
		p.Edit("addon_workload_identity = false", "")
		p.Fails("plan").Says("iam.workloadIdentityPoolProviders", "addon_workload_identity")
	})
	p.Run("destroy", "--auto-approve")
	isDisk := func(line string) bool { return strings.Contains(line, "/disks/") }
	if after := slices.DeleteFunc(p.Cloud.Inventory(""), isDisk); !slices.Equal(after, before) {
		t.Errorf("there was %q, and there is %q", before, after)
	}
}

// grant adds a binding to a policy of the sandbox.
func grant(t *testing.T, p *harness.Project, on, role, member string) {
	type binding struct {
		Role    string   `json:"role"`
		Members []string `json:"members"`
	}
	var policy struct {
		Bindings []binding `json:"bindings"`
	}
	bucket := strings.HasPrefix(on, "/storage/")
	key := strings.Contains(on, "/cryptoKeys/") || strings.Contains(on, "/secrets/")
	switch {
	case bucket:
		harness.Must(t, json.Unmarshal(p.REST(http.MethodGet, on+"/iam", ""), &policy))
	case key:
		harness.Must(t, json.Unmarshal(p.REST(http.MethodGet, on+":getIamPolicy", ""), &policy))
	default:
		harness.Must(t, json.Unmarshal(p.REST(http.MethodPost, on+":getIamPolicy", ""), &policy))
	}
	policy.Bindings = append(policy.Bindings, binding{role, []string{member}})
	body, err := json.Marshal(policy)
	if harness.Must(t, err); bucket {
		p.REST(http.MethodPut, on+"/iam", string(body))
	} else {
		p.REST(http.MethodPost, on+":setIamPolicy", `{"policy": `+string(body)+`}`)
	}
}

// The roles and the APIs are read from the page that users read, and are granted only where it says.
func TestAClustersLifeWithTheRolesOfThePermissionsPage(t *testing.T) {
	const (
		operator, reader = "user:operator@example.com", "user:reader@example.com"
		signer           = "/v1/projects/vault/serviceAccounts/signer@vault.iam.gserviceaccount.com"
		project, ring    = "/v1/projects/demo-project", "/v1/projects/vault/locations/us-central1/keyRings"
	)
	p := newProject(t, sandbox.BootProcess)
	for _, bucket := range []string{"states", "backups", "assets"} {
		harness.Must(t, p.Cloud.CreateBucket("elsewhere", bucket))
	}
	p.REST(http.MethodPost, ring+"?keyRingId=ring", "{}")
	p.REST(http.MethodPost, ring+"/ring/cryptoKeys?cryptoKeyId=key", `{"purpose": "ENCRYPT_DECRYPT"}`)
	p.REST(http.MethodPost, "/v1/projects/vault/serviceAccounts", `{"accountId": "signer"}`)
	p.REST(http.MethodPost, "/v1/projects/vault/secrets?secretId=token", `{"replication": {"automatic": {}}}`)
	places := map[string]string{
		"Any spec": project, "control_plane": project, `state "gcs"`: "/storage/v1/b/states",
		"backup": "/storage/v1/b/backups", "kms_key, wherever it is": ring + "/ring/cryptoKeys/key",
		"api_dns_zone": "/v1/projects/names", "identity, with bucket": "/storage/v1/b/assets",
		"identity, to see its bucket's policy": "/v1/projects/elsewhere",
		"A secret of another project":          "/v1/projects/vault/secrets/token",
		"identity, with impersonate":           signer,
		"artifact_registry_projects":           "/v1/projects/images",
	}
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs/reference/permissions.md"))
	harness.Must(t, err)
	for _, api := range []string{"compute", "iam", "secretmanager", "cloudresourcemanager", "cloudkms", "orgpolicy"} {
		p.Cloud.SetEnabled(harness.ProjectID, api+".googleapis.com", false)
	}
	var rows [][]string
	bare := strings.NewReplacer("`", "", " | ", "|", "| ", "|", " |", "|")
	for line := range strings.Lines(bare.Replace(string(page))) {
		if cells := strings.Split(line, "|"); len(cells) == 7 && places[cells[1]] != "" {
			rows = append(rows, cells)
			p.Cloud.SetEnabled(strings.Split(places[cells[1]], "/")[3], cells[2], true)
		}
	}
	for _, cells := range rows {
		for member, role := range map[string]string{reader: cells[4], operator: cells[5]} {
			if role != "" {
				grant(t, p, places[cells[1]], role, member)
			}
		}
	}
	before := p.Cloud.Inventory("")
	p.Spec(harness.Cluster, `
state "gcs" { bucket = "states" }

nodes { artifact_registry_projects = ["images"] }

control_plane {
  api_access   = ["203.0.113.0/24"]
  api_dns_name = "api.example.com"
  api_dns_zone = "projects/names/managedZones/example"
  readers      = ["`+reader+`"]
  backup { bucket = "backups" }
}

node_pool "workers" {
  size = 1
}

identity "web" {
  namespace = "default"
  grant {
    bucket = "assets"
    role   = "roles/storage.objectViewer"
  }
  grant {
    secret = "projects/vault/secrets/token"
    role   = "roles/secretmanager.secretAccessor"
  }
  grant {
    kms_key = "`+strings.TrimPrefix(ring, "/v1/")+`/ring/cryptoKeys/key"
    role    = "roles/cloudkms.cryptoKeyEncrypterDecrypter"
  }
}

identity "signer" {
  namespace   = "default"
  impersonate = "signer@vault.iam.gserviceaccount.com"
}`)
	operates, reads := p.As(operator), p.As(reader)
	reads.Run("plan").Omits("not checked: this identity lacks")
	operates.Converge()
	p.Edit("size = 1", "size = 1\nmachine_type = \"e2-standard-4\"")
	reads.Run("plan", "--out=plan.json").Omits("lacks", "preflight")
	operates.Run("apply", "plan.json")
	operates.Run("backup")
	reads.NoChanges()
	reads.Run("drift").Omits("lacks")
	reads.Fails("destroy", "--auto-approve")
	operates.Run("destroy", "--auto-approve", "--delete-backups")
	if after := p.Cloud.Inventory(""); !slices.Equal(after, before) {
		t.Errorf("there was %q, and there is %q", before, after)
	}
}

func TestAKillAtEachWriteOfARoleLeavesNothingBehind(t *testing.T) {
	p := newProject(t, sandbox.BootNone)
	before := p.Cloud.Inventory("")
	p.Spec(harness.Cluster, autoscaled)
	apply := []string{"apply", "--auto-approve", "--target=gce_iam_member.pd_csi_driver"}
	for _, finish := range []bool{false, true} {
		p.KillAt(cloud.Fault{Method: "POST", Path: "/roles(/.*:undelete)?$"}, apply...)
		if finish {
			p.KillAt(cloud.Fault{Method: "POST", Path: "/demo-project:setIamPolicy", Skip: 1}, apply...)
			p.Run(apply...)
			p.NoChanges(apply[2:]...)
			p.KillAt(cloud.Fault{Method: "DELETE", Path: "/roles/"}, "destroy", "--auto-approve")
		}
		p.Run("destroy", "--auto-approve")
		if after := p.Cloud.Inventory(""); !slices.Equal(after, before) {
			t.Fatalf("there was %q, and there is %q", before, after)
		}
	}
}

func TestRecoveryFindsTheBroadGrantsOfAClusterFromBeforeCustomRoles(t *testing.T) {
	const account, broad = "demo--control-plane@demo-project.iam.gserviceaccount.com", "roles/compute.instanceAdmin.v1"
	p := newProject(t, sandbox.BootNone)
	before := p.Cloud.Inventory("")
	p.Spec(harness.Cluster, autoscaled)
	p.Run("apply", "--auto-approve", "--target=gce_service_account.control_plane", "--target=gce_network.main")
	grant(t, p, "/v1/projects/demo-project", broad, "serviceAccount:"+account)
	p.LoseState()
	p.Run("state", "recover").Omits("former")
	p.Run("plan").Says(`- gce_iam_member.cluster.former["instanceAdmin.v1"]`)
	p.Run("destroy", "--auto-approve")
	if after := p.Cloud.Inventory(""); !slices.Equal(after, before) {
		t.Fatalf("there was %q, and there is %q", before, after)
	}
}
