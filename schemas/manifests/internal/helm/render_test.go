package helm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
)

func chartOf(files map[string]string) *Chart {
	c := &Chart{files: []archive.BufferedFile{
		{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}")},
	}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		c.files = append(c.files, archive.BufferedFile{Name: name, Data: []byte(files[name])})
	}
	return c
}

func render(template string, draws *Draws, values ...string) (string, Output, error) {
	out, err := chartOf(map[string]string{"templates/a.yaml": template, "templates/NOTES.txt": "notes"}).
		Render(Input{
			KubeVersion: "1.34.3", Draws: draws, Values: values, Validate: true,
			Fields: func(Call) []string { return nil },
		})
	var texts []string
	for _, doc := range out.Documents {
		texts = append(texts, doc.YAML)
	}
	return strings.TrimSpace(strings.Join(texts, "|")), out, err
}

func TestTemplatesGiveTheSameEverywhere(t *testing.T) {
	values := []string{"{m: {c: 3, a: 1}, gone: 1}", `{"m": {"b": 2}, "gone": null}`}
	for template, want := range map[string]string{
		`{{ keys .Values.m }} {{ values .Values.m }}`:                     "[a b c] [1 2 3]",
		`{{ empty .Values.gone }} {{ .Capabilities.KubeVersion.Minor }}`:  "true 34",
		`{{ toDate "2006-01-02" "2020-02-03" | date "Jan 2 15:04 MST" }}`: "Feb 3 00:00 UTC",
		`{{ getHostByName "localhost" }}.`:                                ".",
		`{{ seq 3 }} {{ until 2 }} {{ repeat 2 "ab" }}`:                   "1 2 3 [0 1] abab",
	} {
		if got, _, err := render(template, &Draws{}, values...); got != want || err != nil {
			t.Errorf("%s gives %q, %v", template, got, err)
		}
	}
}

func TestWhatIsDrawnComesBackFromTheStore(t *testing.T) {
	for _, call := range []string{
		`randAlphaNum 20`, `randAscii 20`, `randNumeric 20`, `randBytes 20`, `randInt 0 2000000000`, `uuidv4`, `now`,
		`shuffle "abcdefghijklmnopqrstuvwxyz"`, `htpasswd "ann" "x"`, `encryptAES "key" "text"`,
		`genPrivateKey "ecdsa"`,
		`genSignedCertWithKey "a" nil nil 1 (genCAWithKey "ca" 1 (genPrivateKey "ecdsa")) (genPrivateKey "ecdsa")`,
	} {
		template := "{{ " + call + " | toJson | b64enc }}"
		first, out, err := render(template, &Draws{})
		if err != nil {
			t.Fatalf("%s: %v", call, err)
		}
		if again, _, _ := render("{{ $_ := randAlpha 3 }}"+template, &Draws{Stored: out.Drawn}); again != first {
			t.Errorf("%s has changed, though it is stored", call)
		}
		seen := map[string]bool{first: true}
		for standIn := range 3 {
			other, _, err := render(template, &Draws{StandIn: standIn})
			if seen[other] || err != nil {
				t.Errorf("%s gives %q again with the stand-in %d, or %v", call, other, standIn, err)
			}
			seen[other] = true
		}
	}
}

func TestAVastResultIsRefusedBeforeItIsMade(t *testing.T) {
	for template, want := range map[string]string{
		`{{ until 2000000000 }}`:                   "larger than",
		`{{ untilStep 0 2000000000 1 }}`:           "larger than",
		`{{ seq 2000000000 }}`:                     "larger than",
		`{{ indent 2000000000 "a" }}`:              "larger than",
		`{{ randAlpha 2000000000 }}`:               "length is not from",
		`{{ randAlpha "a" }}`:                      "is a string, not a int",
		`{{ range 2000 }}{{ uuidv4 }}{{ end }}`:    "more than 1000 values",
		`{{ buildCustomCert "not base64" "..." }}`: "not base64",
	} {
		if _, _, err := render(template, &Draws{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", template, err)
		}
	}
}

func TestEachChartsSchemaChecksItsOwnValues(t *testing.T) {
	out, err := chartOf(map[string]string{
		"values.schema.json":           `{"properties": {"a": {"$ref": "file:///etc/passwd"}}}`,
		"charts/db/Chart.yaml":         "{apiVersion: v2, name: db, version: 1.0.0}",
		"charts/db/values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
	}).Render(Input{KubeVersion: "1.34.3", Validate: true, Values: []string{"db: {size: large}"}})
	if got := fmt.Sprint(out.Schema); err != nil || !strings.Contains(got, "{db.size got string, want integer}") ||
		!strings.Contains(got, "it lies outside the chart") {
		t.Errorf("got %s, %v", got, err)
	}
}
