package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func objectChange(t *testing.T, before, after string) *planner.Change {
	t.Helper()
	c := &planner.Change{Kind: kinds.ObjectKind, Block: "manifest.app", Action: schemas.Update}
	for text, attrs := range map[string]*schemas.Attrs{before: &c.Before, after: &c.After} {
		if text != "" {
			manifest, err := schemas.ParseJSON([]byte(text))
			check(t, err)
			*attrs = schemas.Attrs{manifestAttr: manifest}
			c.Address = schemas.Address{Type: c.Kind.Type, Name: "app", Key: kinds.IdentityOf(*attrs).Key()}
		}
	}
	if before == "" {
		c.Action = schemas.Create
	} else if after == "" {
		c.Action = schemas.Delete
	}
	return c
}

func TestBulkIsFoldedButNeverADeletionARiskOrAPort(t *testing.T) {
	const configMap = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "%v"}, "data": {"a": "content"}}`
	plan := &planner.Plan{Changes: []*planner.Change{
		objectChange(t, fmt.Sprintf(configMap, "old"), ""),
		objectChange(t, "", `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "door"},
			"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}}`),
		objectChange(t, "", `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "root"},
			"spec": {"hostPID": true}}`),
	}}
	for i := range maxListedObjects + 1 {
		if plan.Changes = append(plan.Changes, objectChange(t, "", fmt.Sprintf(configMap, i))); i == maxFullObjects {
			if got := text(t, plan, Style{}); !strings.Contains(got, `["ConfigMap/7"]`) ||
				strings.Contains(got, "content") {
				t.Errorf("want a line for each object in:\n%s", got)
			}
		}
	}
	var markdown strings.Builder
	check(t, NewReview(plan, "demo", "").Markdown(&markdown, CommentSize, false))
	for _, got := range []string{text(t, plan, Style{}), markdown.String()} {
		wantParts(t, got, `["ConfigMap/old"]`, "NodePort on port 80:30080", `["Pod/root"]`, "201 more: 201 ConfigMap")
		if strings.Contains(got, "ConfigMap/7") {
			t.Errorf("nothing is folded in:\n%s", got)
		}
	}
	if got := strings.Count(text(t, plan, Style{Verbose: true}), "a: content"); got != maxListedObjects+2 {
		t.Errorf("the full plan has %d objects whole", got)
	}
}

func TestASchemaShowsOnlyWhatChangesInIt(t *testing.T) {
	const crd = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": {"name": "a"}, "spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": {
		"properties": {"spec": {"properties": {"same": {"type": "untouched"}, %s}}}}}}]}}`
	before := fmt.Sprintf(crd, `"gone": {"items": {"properties": {"inner": {}}}},
		"size": {"type": "string"}, "text": {"description": "a"}`)
	after := fmt.Sprintf(crd, `"fresh": {}, "size": {"type": "integer"}, "text": {"description": "b"}`)
	got := text(t,
		&planner.Plan{Changes: []*planner.Change{objectChange(t, before, after), objectChange(t, "", after)}}, Style{})
	wantParts(t, strings.Join(strings.Fields(got), " "), "added: + - spec.fresh +", "changed: + - spec.size +",
		"removed: + - spec.gone +", "reworded: 1", "fields: 5")
	if strings.Contains(got, "untouched") {
		t.Errorf("the schema is printed in:\n%s", got)
	}
}
