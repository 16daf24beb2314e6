package kinds_test

import (
	"encoding/json"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestNewObjectNormalizesACopyOfTheManifest(t *testing.T) {
	parse := func(text string) (manifest schemas.Map) {
		if err := json.Unmarshal([]byte(text), &manifest); err != nil {
			t.Fatal(err)
		}
		return manifest
	}
	crds := []schemas.Map{
		parse(`{"spec": {"group": "a.io", "names": {"kind": "Local"}, "scope": "Namespaced"}}`),
		parse(`{"spec": {"group": "a.io", "names": {"kind": "Global"}, "scope": "Cluster"}}`),
	}
	for _, c := range [][2]string{
		{
			`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "uid": "1", "creationTimestamp": null}, "status": {}}`,
			`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "namespace": "default"}}`,
		},
		{`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"namespace": "x"}}`, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {}}`},
		{`{"apiVersion": "a.io/v1", "kind": "Local", "metadata": {}}`, `{"apiVersion": "a.io/v1", "kind": "Local", "metadata": {"namespace": "default"}}`},
		{`{"apiVersion": "a.io/v1", "kind": "Global", "metadata": {"namespace": "x"}}`, `{"apiVersion": "a.io/v1", "kind": "Global", "metadata": {}}`},
		{`{"apiVersion": "b.io/v1", "kind": "Local", "metadata": {}}`, `{"apiVersion": "b.io/v1", "kind": "Local", "metadata": {}}`},
		{
			`{"apiVersion": "v1", "kind": "Secret", "data": {"a": "Yg=="}, "stringData": {"c": "d"}}`,
			`{"apiVersion": "v1", "kind": "Secret", "data": {"a": "(sensitive value)"}, "stringData": {"c": "(sensitive value)"}}`,
		},
		{
			`{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "aggregationRule": {}, "rules": []}`,
			`{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "aggregationRule": {}}`,
		},
	} {
		manifest := parse(c[0])
		got, err := json.Marshal(kinds.NewObject(manifest, crds).Manifest)
		if err != nil || !schemas.Equal(parse(string(got)), parse(c[1])) {
			t.Errorf("got %s (error: %v), want %s", got, err, c[1])
		}
		if !schemas.Equal(manifest, parse(c[0])) {
			t.Errorf("%s was changed to %v", c[0], manifest)
		}
	}
}
