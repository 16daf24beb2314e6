// Package formats holds files that released versions wrote, and tests that they still open whole. A fixture is never
// made anew: a new format gets a folder of its own.
//
// testdata/1 is of examples/small and a little more. The plan rolls the pool, and its apply was killed in the rollout.
// The tests load no spec, so what a spec renders can change.
package formats

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/planner/saved"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// tree is a JSON object, read without any of the product's types.
type tree = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse[T any](data []byte) (document T) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&document)
	return must(document, err)
}

// additions ignores the fields that only a later version writes.
var additions = cmp.FilterPath(func(path cmp.Path) bool {
	frozen, _ := path.Last().Values()
	_, inMap := path.Last().(cmp.MapIndex)
	return inMap && !frozen.IsValid()
}, cmp.Ignore())

func byKey(records []tree) map[string]tree {
	keyed := map[string]tree{}
	for _, record := range records {
		key := record["address"].(string)
		if record["retired"] == true {
			key += record["id"].(string)
		}
		keyed[key] = record
	}
	return keyed
}

type snapshot struct {
	Serial         int
	Owner, Outputs tree
	Project        string
	Records        []tree
}

// frozenState reads the fixture without the product's code, to say what format 1 means.
func frozenState() (s snapshot, records map[string]tree) {
	s = parse[snapshot](must(os.ReadFile("testdata/1/state/state.json")))
	records, s.Records = byKey(s.Records), nil
	for line := range bytes.Lines(must(os.ReadFile("testdata/1/state/journal"))) {
		for _, entry := range parse[struct {
			Entries []struct {
				Put  []tree
				Drop []struct{ Address, Retired string }
			}
		}](line[len("checksum "):]).Entries {
			s.Serial++
			for _, key := range entry.Drop {
				delete(records, key.Address+key.Retired)
			}
			for key, record := range byKey(entry.Put) {
				records[key] = record
			}
		}
	}
	return s, records
}

func TestAStateOfFormat1OpensWhole(t *testing.T) {
	folder := state.Folder(t.TempDir())
	if err := os.CopyFS(string(folder), os.DirFS("testdata/1/state")); err != nil {
		t.Fatal(err)
	}
	want, wantRecords := frozenState()
	for _, when := range []string{"with its journal", "once that is folded"} {
		read := must(folder.Read(t.Context()))
		got := parse[snapshot](must(json.Marshal(read)))
		records := byKey(got.Records)
		got.Records = nil
		diff := cmp.Diff(want, got, additions) + cmp.Diff(wantRecords, records, additions)
		if diff != "" || len(records) != len(wantRecords) {
			t.Fatalf("%s, it has %d of %d records (-frozen +read):\n%s", when, len(records), len(wantRecords), diff)
		}
		if plan := must(saved.Decode(must(os.ReadFile("testdata/1/plan.json")))); read.Plans.Open != plan.ID {
			t.Errorf("%s, the saved plan that is under way is %q, not %q", when, read.Plans.Open, plan.ID)
		}
		if err := must(folder.Open(t.Context(), "apply")).Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheRecordsOfFormat1StillMeanTheirObjects(t *testing.T) {
	read := must(state.Folder("testdata/1/state").Read(t.Context()))
	observed := planner.Observed{}
	for _, record := range read.Records {
		kind := kinds.Lookup(record.Address.Type)
		if kind == nil {
			t.Fatalf("the type of %s is not known", record.Address)
		}
		for name := range record.Attrs {
			if !slices.ContainsFunc(kind.Attributes, func(a schemas.Attribute) bool { return a.Name == name }) {
				t.Errorf("the attribute %s of %s is not known", name, record.Address)
			}
		}
		if id, err := kind.ID(read.Project, record.Attrs); err != nil || id != record.ID {
			t.Errorf("%s would now be %q and not %q: %v", record.Address, id, record.ID, err)
		}
		observed[schemas.Object{Type: kind.Type, ID: record.ID}] = schemas.Observation{
			Exists: true, Ours: true, Attrs: record.Attrs,
		}
	}
	maker := must(cluster.New(&schemas.Desired{Project: read.Project}, read.Records, read.Outputs,
		cluster.Options{Options: planner.Options{Destroy: true}}))
	plan := must(maker.Plan(observed))
	if going := plan.Count(schemas.Delete) + plan.Count(schemas.Forget); going != len(read.Records) || going < 100 {
		t.Errorf("a destroy takes %d of %d records", going, len(read.Records))
	}
	err := plan.Refusal()
	if err == nil || !strings.Contains(err.Error(), "gce_instance.bastion, because prevent_destroy") {
		t.Errorf("the protected machine is not: %v", err)
	}
}

func TestASavedPlanOfFormat1OpensWhole(t *testing.T) {
	frozen := must(os.ReadFile("testdata/1/plan.json"))
	file := must(saved.Decode(frozen))
	want, got := parse[tree](frozen), parse[tree](must(file.Encode()))
	for _, document := range []tree{want, got} {
		delete(document["slipway"].(tree)["saved"].(tree), "format")
	}
	if diff := cmp.Diff(want, got, additions); diff != "" {
		t.Errorf("(-frozen +read):\n%s", diff)
	}
	var text strings.Builder
	if err := file.Text(&text, report.Style{}); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{
		"gce_firewall.web", "8443", "tier=batch", "will replace 2 machines", schemas.SecretText,
	} {
		if !strings.Contains(text.String(), part) {
			t.Errorf("%q is not shown in:\n%s", part, &text)
		}
	}
}
