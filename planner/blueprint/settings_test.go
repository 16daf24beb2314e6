package blueprint_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const (
	firstMachine = `gce_instance.cluster.control_plane["0"]`
	keyRing      = "projects/demo-project/locations/us-central1/keyRings/r/cryptoKeys/"
)

func encryption(key string, readKeys ...string) string {
	quoted := ""
	for _, readKey := range readKeys {
		quoted += fmt.Sprintf("%q,", keyRing+readKey)
	}
	const block = "encryption {\nkms_plugin_image = \"example.test/kms:1\"\nkms_key = %q\nread_kms_keys = [%s]\n}\n"
	return fmt.Sprintf(block, keyRing+key, quoted)
}

const controlPlaneSettings = `
api_dns_name              = "api.example.test"
api_extra_names           = ["*.other.test", "198.51.100.7"]
cluster_signing_duration  = "30d"
logs_handler              = true
image_repository          = "example.test/k8s"
feature_gates             = { ImageVolume = true }
audit {
  backends = ["log", "webhook"]
  log { max_size = 7 }
  webhook {
    url          = "https://audit.example.test"
    token_secret = "projects/demo-project/secrets/audit/versions/1"
  }
}
admission { enable = ["EventRateLimit"] }
pod_security {
  audit   = "restricted"
  version = "v1.34"
}
oidc {
  issuer_url      = "https://id.example.test"
  client_id       = "kubernetes"
  groups_claim    = "groups"
  required_claims = { team = "blue", site = "lisbon" }
}
backup {
  bucket = "demo-etcd"
  every  = "15m"
}
extra_flags { api_server = { audit-log-maxage = 3 } }
`

func TestControlPlaneSettingsReachTheMachines(t *testing.T) {
	t.Parallel()
	const gpus = "node_pool \"ml\" {\nsize = 1\nmachine_type = \"n1-standard-8\"\n" +
		"accelerator { type = \"nvidia-tesla-t4\" }\n}"
	desired := build(t, cluster("demo", "a", controlPlaneSettings+encryption("new", "old"))+gpus, nil)
	machines := metadata(t, desired)
	for key, parts := range map[string][]string{
		"kubeadm-config": {
			`name: audit-log-maxage value: "3" - name: audit-log-maxbackup`, `name: audit-log-maxsize value: "7"`,
			"name: cluster-signing-duration value: 720h0m0s", "name: feature-gates value: ImageVolume=true",
			"value: EventRateLimit,ExtendedResourceToleration,NodeRestriction", "name: enable-logs-handler",
			"value: site=lisbon - name: oidc-required-claim value: team=blue", "name: oidc-groups-claim",
			"hostPath: /var/run/kmsplugin", "imageRepository: example.test/k8s",
		},
		"kubelet-config":     {"ImageVolume: true"},
		"file-admission":     {"audit: restricted audit-version: v1.34", "name: EventRateLimit"},
		"file-audit-webhook": {"server: https://audit.example.test", "tokenFile: /etc/kubernetes/config/audit-token"},
		"file-encryption":    {"providers: - kms:", "5s - secretbox:", "@' - kms:"},
		"file-kms-plugin":    {"--key-uri=" + keyRing + "new", "--key-uri=" + keyRing + "old", "--healthz-port=8083"},
		"kube-env": {
			"AUDIT_TOKEN_SECRET: 'projects/demo-project/secrets/audit/versions/1'", "BACKUP_BUCKET: 'demo-etcd'",
			"BACKUP_EVERY: '900'", keyRing + "old",
		},
	} {
		holdsAll(t, key, machines["demo--control-plane-0"][key], parts...)
	}
	holdsAll(t, "the pool", fmt.Sprint(machines["demo-ml"]), "ImageVolume: true",
		"IMAGE_REPOSITORY: 'example.test/k8s'")

	serving := resource(t, desired, `pki_certificate.cluster.apiserver["0"]`).Attrs
	holdsAll(t, "the certificate", fmt.Sprint(serving.Texts("dns_names"), serving.Texts("ip_addresses")),
		"api.example.test *.other.test]", "198.51.100.7]")

	grant := resource(t, desired, fmt.Sprintf("gce_iam_member.cluster.kms_key[%q]", keyRing+"old"))
	holdsAll(t, "what the grant holds", grant.Holds, "read_kms_keys")
	needs := resource(t, desired, firstMachine).DependsOn
	for _, want := range []string{"cluster.kms_key", "cluster.audit_token", "cluster.backup"} {
		if !slices.ContainsFunc(needs, func(a schemas.Address) bool { return a.Name == want }) {
			t.Errorf("the machine does not wait for the grant %s", want)
		}
	}
}

func TestWeakerSettingsAreRisks(t *testing.T) {
	t.Parallel()
	const oidc = "oidc {\nissuer_url = \"https://id.example.test\"\nclient_id = \"k\"\ngroups_claim = \"g\"\n%s\n}"
	const policy = `{ apiVersion = "audit.k8s.io/v1", kind = "Policy", rules = [{ level = "Request" }] }`
	records := recordsOf(t, build(t, cluster("demo", "a", encryption("a", "b")), nil))
	for _, test := range [][2]string{
		{"audit {}\n" + fmt.Sprintf(oidc, ""), ""},
		{`pod_security { enforce = "privileged" }`, "pod-security"},
		{`pod_security { exempt_users = ["ann"] }`, "pod-security"},
		{"audit { policy = yamlencode(" + policy + ") }", "audit-secrets"},
		{fmt.Sprintf(oidc, `groups_prefix = ""`), "oidc-prefix"},
		{"replicas = 3\n" + encryption("b", "a"), ""},
		{"replicas = 3\n" + encryption("c", "a"), "encryption-key"},
	} {
		var codes []string
		for _, risk := range resource(t, build(t, cluster("demo", "a", test[0]), records), firstMachine).Risks {
			codes = append(codes, risk.Code)
		}
		if got := strings.Join(codes, " "); got != test[1] {
			t.Errorf("%s has the risks %q, want %q", test[0], got, test[1])
		}
	}
}

func TestComputedSizesStayUntilTheSpecSetsThem(t *testing.T) {
	t.Parallel()
	sized := func(nodes int, settings string, records []schemas.Record) (string, *schemas.Desired) {
		pool := fmt.Sprintf("node_pool \"a\" {\nautoscaling {\nmin = 0\nmax = %d\n}\n}", nodes)
		desired := build(t, cluster("demo", "a", settings)+pool, records)
		machine, disk := all[kinds.Instance](t, desired)[0], all[kinds.Disk](t, desired)[0]
		return fmt.Sprint(machine.MachineType, " ", machine.BootDiskGB, " ", disk.SizeGB), desired
	}
	small, smallCluster := sized(3, "", nil)
	large, largeCluster := sized(501, "", nil)
	if !strings.HasPrefix(large, "e2-standard-32 100 ") || small == large {
		t.Fatalf("got %s for 3 nodes and %s for 501", small, large)
	}
	if got, desired := sized(3, "", recordsOf(t, largeCluster)); got != large || desired.Notes != nil {
		t.Errorf("with fewer nodes: got %s and the notes %q", got, desired.Notes)
	}
	got, desired := sized(501, "", recordsOf(t, smallCluster))
	if holdsAll(t, "the notes", fmt.Sprint(desired.Notes), "machine_type to e2-standard-32"); got != small {
		t.Errorf("with more nodes: got %s, want %s", got, small)
	}
	if got, _ := sized(3, "etcd_disk_size = 400", recordsOf(t, largeCluster)); got != "e2-standard-32 100 400" {
		t.Errorf("with a size in the spec: got %s", got)
	}
}

func TestAddonsGetTheirGrantsAndKnowThePools(t *testing.T) {
	t.Parallel()
	desired := build(t, cluster("demo", "ab", "")+`
addon "cluster_autoscaler" {}
addon "logging" { destination = "cloud_logging" }
node_pool "w" {
  taints         = ["dedicated=w:NoSchedule"]
  kubelet_config = { kubeReserved = { memory = "2Gi" } }
  kubelet_flags  = { eviction-hard = "memory.available<200Mi" }
  autoscaling {
    min = 0
    max = 1
  }
}`, nil)
	holdsAll(t, "the pool's kube-env", metadata(t, desired)["demo-w"]["kube-env"],
		"AUTOSCALER_ENV_VARS", "memory=2Gi", "memory.available=200Mi", "dedicated=w:NoSchedule")
	holdsAll(t, "the grants", fmt.Sprint(all[kinds.Grant](t, desired)),
		"roles/logging.logWriter serviceAccount:gce_service_account.worker/email")

	deployment := `kubernetes_object.cluster_autoscaler["Deployment/kube-system/cluster-autoscaler"]`
	autoscaler := fmt.Sprint(applied(t, desired, resource(t, desired, deployment)))
	if !strings.Contains(autoscaler, "us-central1-a") || strings.Contains(autoscaler, "us-central1-b") {
		t.Errorf("want only the group that may have a machine in %s", autoscaler)
	}
}

func TestASharedNetworkIsReadAndItsHostGrantsAreARisk(t *testing.T) {
	t.Parallel()
	desired := build(t, cluster("demo", "a", "")+`
network {
  project    = "host-project"
  name       = "vpc"
  subnetwork = "team"
  node_cidr  = "10.40.0.0/20"
  pod_cidr   = "10.64.0.0/14"
}`, nil)
	if len(all[kinds.Network](t, desired))+len(all[kinds.Subnetwork](t, desired)) > 0 {
		t.Error("Slipway would make the host's network")
	}
	admin := resource(t, desired, `gce_iam_member.cluster.host["host-project/roles/compute.securityAdmin"]`)
	holdsAll(t, "the risks", fmt.Sprint(admin.Risks), "host-firewalls")
}

func TestObjectsWaitForWhatTheyNeed(t *testing.T) {
	t.Parallel()
	desired := build(t, cluster("demo", "a", "")+`
manifest "app" {
  yaml = <<-EOT
    {apiVersion: v1, kind: Namespace, metadata: {name: app}}
    ---
    {apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: app}}
    ---
    {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: app}}
    ---
    {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a}}
    ---
    {apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}
    ---
    {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
     spec: {group: example.com, scope: Cluster, names: {kind: Widget, plural: widgets}}}
  EOT
}`, nil)
	address := func(key string) schemas.Address {
		return schemas.Address{Type: kinds.ObjectKind.Type, Name: "app", Key: key}
	}
	settings, workloads := schemas.Group("manifest.app/settings"), schemas.Group("manifest.app/workloads")
	onNodes := []schemas.Address{
		address("Namespace/app"), schemas.Group("pools"), schemas.Group("node-support"), settings,
	}
	for key, want := range map[string]schemas.Place{
		"Namespace/app":                    {Groups: []schemas.Address{settings}},
		"Pod/app/a":                        {DependsOn: onNodes, Groups: []schemas.Address{workloads}},
		"Job/app/a":                        {DependsOn: onNodes},
		"ValidatingWebhookConfiguration/a": {DependsOn: []schemas.Address{settings, workloads}},
		"Widget/a": {
			DependsOn: []schemas.Address{address("CustomResourceDefinition/widgets.example.com"), settings},
		},
	} {
		got := resource(t, desired, address(key).String())
		if !slices.Equal(got.DependsOn, want.DependsOn) || !slices.Equal(got.Groups, want.Groups) {
			t.Errorf("%s waits for %v, and is in %v", key, got.DependsOn, got.Groups)
		}
	}
}

func TestWhatCannotBeBuiltIsAnError(t *testing.T) {
	t.Parallel()
	const manifest = `manifest "m" { yaml = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}" }`
	for blocks, want := range map[string]string{
		"node_pool \"w\" {\nsize = 1\nlifecycle { ignore_changes = all }\n}": "changes to this cannot be ignored",
		manifest + "\nimport {\nto = manifest.m\nid = \"Namespace/b\"\n}":    "which manifest.m does not hold",
	} {
		_, diags := blueprint.Build(mustLoad(t, cluster("demo", "a", "")+blocks), nil)
		holdsAll(t, "the errors", diags.Error(), want)
	}
}
