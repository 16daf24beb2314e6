package report

import (
	_ "embed"
	"encoding/base64"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

type (
	object = schemas.Map
	list   = schemas.List
	str    = schemas.String
)

var update = flag.Bool("update", false, "rewrite the golden files")

//go:embed testdata/ca.crt
var caPEM string

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		check(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	check(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs (-want +got):\n%s", name, diff)
	}
}

func text(t *testing.T, plan *planner.Plan, style Style) string {
	t.Helper()
	var out strings.Builder
	check(t, NewReview(plan, "demo", "0.1.0").Text(&out, style))
	return out.String()
}

func planOf(changes ...*planner.Change) *planner.Plan { return &planner.Plan{Changes: changes} }

func create(block, name string, config schemas.Config) *planner.Change {
	kind := kinds.Of(config)
	c := &planner.Change{
		Address: schemas.Address{Type: kind.Type, Name: name}, Kind: kind, Block: block,
		Action: schemas.Create, After: schemas.Encode(config), AfterID: config.ID("p"),
	}
	if o, ok := config.(kinds.Object); ok {
		c.Address.Key = o.Identity().Key()
	}
	for _, attribute := range kind.Attributes {
		if attribute.Computed && c.After[attribute.Name] == nil {
			c.After[attribute.Name] = schemas.Unknown{}
		}
	}
	return c
}

// edit changes some attributes of an object that exists. A nil removes one.
func edit(action schemas.Action, block, name string, config schemas.Config, edits schemas.Attrs) *planner.Change {
	c := create(block, name, config)
	c.Action, c.Before, c.BeforeID = action, schemas.Encode(config), c.AfterID
	if removes(c) {
		c.After, c.AfterID = nil, ""
		return c
	}
	if action != schemas.Replace {
		c.After = maps.Clone(c.Before)
	}
	maps.Copy(c.After, edits)
	maps.DeleteFunc(c.After, func(_ string, v schemas.Value) bool { return v == nil })
	return c
}

func manifest(kind, name string, fields object) object {
	return union(fields, object{"apiVersion": str("v1"), "kind": str(kind), "metadata": object{"name": str(name)}})
}

var (
	web = kinds.Firewall{
		Name: "demo-web", Direction: "INGRESS", Priority: 1000, SourceRanges: []string{"198.51.100.0/24"},
		TargetTags: []string{"demo-workers"}, Allow: []kinds.Traffic{{Protocol: "tcp", Ports: []string{"80", "443"}}},
	}
	ci = kinds.Certificate{
		CommonName: "ci", Organizations: []string{"deployers"}, DNSNames: []string{"ci.test"},
		Usages:   []string{"client"},
		Validity: "2160h", Issuer: "projects/p/secrets/ca/versions/1",
	}
)

func kubeEnv(version, endpoint string) string {
	return "A: '1'\nB: '2'\nC: '3'\nCA_CERT: '" +
		base64.StdEncoding.EncodeToString([]byte(caPEM)) + "'\nCLUSTER_NAME: 'demo'\n" +
		"KUBERNETES_VERSION: '" + version + "'\nAPI_ENDPOINT: '" + endpoint + ":6443'\nROLE: 'worker'\n"
}

func newCluster() *planner.Plan {
	const account = "serviceAccount:demo-nodes@p.iam.gserviceaccount.com"
	template := create("node_pool.workers", "workers", kinds.InstanceTemplate{
		NamePrefix: "demo-workers", Machine: kinds.Machine{MachineType: "e2-standard-4"},
	})
	template.AfterID = ""
	template.After["metadata"] = object{
		"startup-script": str("#!/bin/sh\nboot\n"), "kube-env": schemas.WithGaps(kubeEnv("v1.34.3", schemas.Gap)),
	}
	plan := planOf(
		create("control_plane", "ca", kinds.Certificate{CommonName: "kubernetes", Validity: "87600h"}),
		create("network", "main", kinds.Network{Name: "demo"}),
		create("network", "main", kinds.Subnetwork{
			Name: "demo", Range: "10.0.0.0/20", SecondaryRanges: map[string]string{"pods": "10.4.0.0/14"},
		}),
		create("control_plane", "cluster.internal",
			kinds.Firewall{Name: "demo-all", SourceTags: []string{"demo"}, Allow: []kinds.Traffic{{Protocol: "all"}}}),
		create("control_plane", "api", kinds.ForwardingRule{Name: "demo-api", Ports: []string{"6443"}}),
		create("control_plane", "etcd",
			kinds.Disk{Name: "demo-etcd", Zone: "us-central1-a", Type: "pd-ssd", SizeGB: 20}),
		create("control_plane", "ca", kinds.Secret{Name: "demo-ca", Readers: []string{account}}),
		create("node_pool.workers", "logs", kinds.Grant{Role: "roles/logging.logWriter", Principal: account}),
		template,
		create("node_pool.workers", "workers",
			kinds.ManagedGroup{Name: "demo-workers-a", Zone: "us-central1-a", Autoscaled: true, MaxSize: 5}),
		create("firewall.web", "web", web),
		create("certificate.ci", "ci", ci),
		create("addon.coredns", "coredns", kinds.Object{Manifest: manifest("Service", "kube-dns", nil)}),
		create("manifest.settings", "settings",
			kinds.Object{Timeout: "5m", Manifest: manifest("ConfigMap", "settings", object{
				"data": object{
					"ca.crt": str(caPEM), "endpoint": schemas.Unknown{}, "port": str("80"),
					"password": schemas.NewSecret(str("hunter2")),
				},
			})}),
	)
	plan.Outputs = []planner.OutputChange{
		{Name: "ca", Action: schemas.Create, After: str(caPEM)},
		{Name: "endpoint", Action: schemas.Create, After: schemas.Unknown{}},
	}
	return plan
}

func pod(image string) object {
	return manifest("Pod", "app", object{"spec": object{"containers": list{
		object{"name": str("app"), "image": str(image), "args": list{str("--port=80"), str("serve")}},
	}}})
}

func editedCluster() *planner.Plan {
	machine := kinds.Instance{Name: "demo-cp", Machine: kinds.Machine{
		MachineType: "e2-small", Metadata: map[string]string{"kube-env": kubeEnv("v1.34.3", "10.0.0.2"), "same": "x"},
	}}
	resized := edit(schemas.Update, "control_plane", "control_plane.a", machine, schemas.Attrs{
		"machine_type": str("e2-medium"), "labels": object{"team": str("ops")},
		"metadata": object{"kube-env": schemas.WithGaps(kubeEnv("v1.34.4", schemas.Gap)), "same": str("x")},
	})
	resized.Restarts, resized.Notes = true, []string{"the API is down meanwhile"}
	disk := edit(schemas.Replace, "control_plane", "etcd", kinds.Disk{Name: "demo-etcd", SizeGB: 20},
		schemas.Attrs{"size_gb": schemas.Int(10)})
	disk.ReplacePaths, disk.Cause = [][]string{{"size_gb"}}, planner.CannotUpdate
	disk.Reason, disk.Loses = "size_gb cannot shrink", "etcd's data"
	renamed := edit(schemas.Replace, "firewall.web", "web", web,
		schemas.Attrs{"name": str("web"), "target_tags": nil, "source_ranges": list{str("0.0.0.0/0")}})
	renamed.ReplacePaths, renamed.CreateFirst, renamed.Reason = [][]string{{"name"}}, true,
		"name cannot change in place"
	issued := ci
	issued.CertPEM, issued.NotAfter = caPEM, "2030-04-01T00:00:00Z"
	renewed := edit(schemas.Replace, "certificate.ci", "ci", issued,
		schemas.Attrs{"cert_pem": schemas.Unknown{}, "not_after": schemas.Unknown{}})
	renewed.Reason = "--replace asks for it"
	moved := edit(schemas.NoOp, "firewall.ssh", "ssh", kinds.Firewall{Name: "demo-shell"}, nil)
	moved.MovedFrom = schemas.Address{Type: "gce_firewall", Name: "shell"}
	plan := planOf(
		edit(schemas.NoOp, "network", "main", kinds.Network{Name: "demo"}, nil), disk, resized, renamed, renewed, moved,
		edit(schemas.Update, "manifest.app", "app", kinds.Object{Manifest: pod("app:1")},
			schemas.Attrs{"manifest": pod("app:2")}),
		edit(schemas.Delete, "instance.old", "old", machine, nil),
	)
	for _, name := range []string{"a", "b", "c", "d"} {
		plan.Changes = append(plan.Changes,
			edit(schemas.Forget, "addon.old", "old", kinds.Object{Manifest: manifest("Service", name, nil)}, nil))
	}
	plan.Drift = []planner.Drift{
		{
			Address: renamed.Address, Kind: renamed.Kind, ID: "id", Recorded: renamed.Before,
			Live: union(renamed.Before, object{"disabled": schemas.Bool(true)}),
		},
		{Address: disk.Address, Kind: disk.Kind, ID: "id", Recorded: disk.Before},
	}
	plan.Outputs = []planner.OutputChange{
		{Name: "gone", Action: schemas.Delete, Before: str("x")},
		{Name: "same", Action: schemas.NoOp, Before: str("x"), After: str("x")},
		{Name: "size", Action: schemas.Update, Before: schemas.Int(2), After: schemas.Int(0)},
	}
	plan.Notes = []planner.Note{{Address: resized.Address, Text: "it runs an old image"}}
	return plan
}
