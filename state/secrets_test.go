package state

import (
	"errors"
	"reflect"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
)

var password = schemas.NewSecret(schemas.String("hunter2"))

func TestAUsersTextThatReadsLikeASecretComesBackAsText(t *testing.T) {
	const text = schemas.String("(sensitive value)")
	values := func(a, b schemas.Value) schemas.Attrs {
		return schemas.Attrs{
			"a": a, "b": b, "map": schemas.Map{"list": schemas.List{a, b, schemas.Map{"a": a, "b": b}}},
		}
	}
	// The retired record has a secret wherever the current one has text, so a path must tell the two apart.
	records := func(secret schemas.Value) []schemas.Record {
		current, retired := rule("a"), rule("a")
		current.Attrs = values(text, secret)
		retired.Attrs, retired.Retired = values(secret, text), true
		return []schemas.Record{current, retired}
	}
	verify := func(source string, got *Snapshot) {
		t.Helper()
		if want := records(schemas.Secret{}); !reflect.DeepEqual(got.Records, want) {
			t.Errorf("%s mixes up text and secrets in the records %v", source, got.Records)
		}
		if want := values(text, schemas.Secret{}); !reflect.DeepEqual(got.Outputs, want) {
			t.Errorf("%s mixes up text and secrets in the outputs %v", source, got.Outputs)
		}
	}

	dir := t.TempDir()
	store := open(t, dir)
	check(t, errors.Join(store.Write(records(password), nil), store.SetOutputs(values(text, password))))
	verify("the open store", store.Snapshot())
	verify("the journal", read(t, dir))
	check(t, store.Close())
	if _, left := files(t, dir)[journalFile]; left {
		t.Fatal("the journal was not folded into the snapshot")
	}
	verify("the snapshot", read(t, dir))
}

func TestAStateWithNoSuchTextKeepsItsStoredForm(t *testing.T) {
	const wantJournal = `c0002b3e {"format":2,"serial":1,"entries":[{"put":[{"address":"gce_firewall.a","id":"id-a",` +
		`"attributes":{"data":["(sensitive value)"],"priority":9007199254740993},"block":""}]}]}` + "\n"
	const wantSnapshot = `{
  "format": 2,
  "checksum": "788d5dc1",
  "serial": 2,
  "records": [
    {
      "address": "gce_firewall.a",
      "id": "id-a",
      "attributes": {
        "data": [
          "(sensitive value)"
        ],
        "priority": 9007199254740993
      },
      "block": ""
    }
  ],
  "outputs": {
    "password": "(sensitive value)"
  }
}
`
	dir, record := t.TempDir(), rule("a")
	record.Attrs["data"] = schemas.List{password}
	store := open(t, dir)
	check(t, store.Write([]schemas.Record{record}, nil))
	same(t, files(t, dir)[journalFile], wantJournal)
	check(t, errors.Join(store.SetOutputs(schemas.Attrs{"password": password}), store.Close()))
	same(t, files(t, dir)[snapshotFile], wantSnapshot)
}
