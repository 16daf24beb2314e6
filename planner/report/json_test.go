package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func jsonText(t *testing.T, plan *planner.Plan) string {
	t.Helper()
	var out strings.Builder
	check(t, NewReview(plan, "demo", "0.1.0").JSON(&out))
	return out.String()
}

func parse(t *testing.T, plan *planner.Plan) (parsed tfjson.Plan) {
	t.Helper()
	check(t, json.Unmarshal([]byte(jsonText(t, plan)), &parsed))
	return parsed
}

func TestTerraformsReaderSeesEveryChange(t *testing.T) {
	parsed := parse(t, editedCluster())
	var got []string
	for _, c := range append(parsed.ResourceDrift, parsed.ResourceChanges[:9]...) {
		got = append(got, strings.TrimSpace(fmt.Sprint(c.Address, c.Change.Actions, c.Change.ReplacePaths,
			c.ActionReason, c.PreviousAddress)))
	}
	if diff := cmp.Diff([]string{
		"gce_firewall.web[update] []",
		"gce_disk.etcd[delete] []",
		"gce_network.main[no-op] []",
		"gce_disk.etcd[delete create] [[size_gb]]replace_because_cannot_update",
		"gce_instance.control_plane.a[update] []",
		"gce_firewall.web[create delete] [[name]]",
		"pki_certificate.ci[delete create] []",
		"gce_firewall.ssh[no-op] []gce_firewall.shell",
		`kubernetes_object.app["Pod/app"][update] []`,
		"gce_instance.old[delete] []",
		`kubernetes_object.old["Service/a"][forget] []`,
	}, got); diff != "" {
		t.Error(diff)
	}
	planned := parsed.PlannedValues
	if len(planned.RootModule.Resources) != 7 ||
		len(planned.Outputs) != 2 || planned.Outputs["size"].Value == nil || len(parsed.OutputChanges) != 3 {
		t.Errorf("planned %d resources and the outputs %v", len(planned.RootModule.Resources), planned.Outputs)
	}
	first := jsonText(t, editedCluster())
	wantParts(t, first, `"slipway":{"block":"control_plane","reason":"size_gb cannot shrink","loses":"etcd's data"}`,
		`"restarts":true,"notes":["the API is down meanwhile"]`, `"text":"it runs an old image"`, `"index":"Pod/app"`)
	if first != jsonText(t, editedCluster()) {
		t.Error("two renderings differ")
	}
}

func TestUnknownAndSecretLeavesAreFlagged(t *testing.T) {
	c := create("b", "web", kinds.Firewall{Name: "web"})
	c.AfterID, c.After["description"], c.After["source_ranges"] = "", schemas.NewSecret(str("hunter2")), list{
		str("a"), schemas.WithGaps("b"),
	}
	plan := planOf(c)
	plan.Outputs = []planner.OutputChange{{Name: "o", Action: schemas.Create, After: schemas.NewSecret(str("hunter2"))}}
	wantParts(t, jsonText(t, plan),
		`"before":null,"after":{"description":null,"name":"web","priority":0,"source_ranges":["a",null]}`,
		`"after_unknown":{"id":true,"source_ranges":[false,true],"uid":true}`,
		`"before_sensitive":false,"after_sensitive":{"description":true,"source_ranges":[false,false]}`,
		`"outputs":{"o":{"sensitive":true}}`)
}

func TestJSONKeepsTextExactly(t *testing.T) {
	const description = "\u202e\x7f\U000e0041<é>\n"
	after := parse(t, planOf(create("b", "web",
		kinds.Firewall{Name: "web", Description: description}))).ResourceChanges[0].Change.After.(map[string]any)
	if after["description"] != description || after["id"] != "projects/p/global/firewalls/web" {
		t.Errorf("got %q", after)
	}
}
