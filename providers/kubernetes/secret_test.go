package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const marker = "MARKER-hunter2"

func (r *rig) hides(values ...any) {
	r.Helper()
	for _, value := range values {
		shown := fmt.Sprintf("%s %+v", r.json(value), value)
		if strings.Contains(shown, marker) || strings.Contains(shown, encode(marker)[:16]) {
			r.Errorf("a secret shows in %s", shown)
		}
	}
}

func secret(name, body string) kinds.Object {
	return parse(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, %s}`, name, body)
}

func TestSecretDataIsComparedInMemory(t *testing.T) {
	r := newRig(t)
	wanted := secret("login",
		fmt.Sprintf(`stringData: {password: %s, empty: ""}, data: {raw: "%s\n"}`, marker, encode(marker)))
	record := r.apply(nil, wanted)

	r.patchByHand(wanted, fmt.Sprintf(`{stringData: {password: %s-2, theirs: x}, data: {raw: null}}`, marker))
	r.shows(record,
		secret("login", fmt.Sprintf(`stringData: {password: %s-2, empty: ""}, data: {theirs: eA==}`, marker)))
	r.hides(record, r.see(record))

	r.patchAs("rotator", wanted, `stringData: {rotated: x}`)
	r.apply(r.apply(record, wanted), secret("login", `stringData: {user: ann}`))
	if data := r.json(r.live(wanted).Object["data"]); data != `{"rotated":"eA==","user":"YW5u"}` {
		t.Errorf("the Secret holds %s, want only our new key and the controller's", data)
	}
	r.hides(r.see(record))
}

func TestSensitiveValuesStayHiddenWhereverTheyMove(t *testing.T) {
	r := newRig(t)
	const pod = `containers: [{name: main, image: web, args: [--key, "secret:%s"],
		env: [{name: E, value: "secret:"}%s]}]`
	wanted := workload("Deployment", "sensitive", fmt.Sprintf(pod, marker, ""))
	record := r.apply(nil, wanted)

	// A step that state never heard of adds a secret where the record has none.
	r.apply(record,
		workload("Deployment", "sensitive", fmt.Sprintf(pod, marker, `, {name: K, value: "secret:`+marker+`"}`)))
	r.patchByHand(wanted, `[{op: add, path: /spec/template/spec/containers/0/args/0, value: --verbose}]`)
	seen := r.see(record)
	if schemas.Equal(seen.Attrs["manifest"], wanted.Manifest) {
		t.Error("the edits do not show")
	}
	r.hides(record, seen)
}

func TestRefusalsAndWarningsDoNotQuoteSecrets(t *testing.T) {
	r := newRig(t)
	_, err := r.try(nil,
		parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: quoted, labels: {a: "secret:%s \"x\"\n"}}}`, marker))
	r.fails(err, "metadata.labels", schemas.SecretText)
	r.hides(err, errors.Unwrap(err))

	_, err = r.try(nil, secret("quoted", "data: {key: "+marker+"}"))
	r.fails(err, "data.key is not base64")
	r.hides(err)

	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: quoted},
		spec: {containers: [{name: c, image: web, args: ["secret:%s"]}]}}`
	_, err = r.try(r.apply(nil, parse(pod, marker)), parse(pod, "another"))
	r.fails(err, "pod updates may not change")
	r.hides(err)

	r.apply(nil, parse(
		`{apiVersion: v1, kind: Service, metadata: {name: warned}, spec: {externalIPs: [192.0.2.9], clusterIP: None}}`))
	if len(r.warnings) == 0 {
		t.Error("the server's warning was lost")
	}
}

func TestBootstrapTokenComesFromTheSecretStore(t *testing.T) {
	r := newRig(t)
	r.options.ReadSecret = func(_ context.Context, version string) ([]byte, error) {
		if version != "v1" {
			return nil, errors.New("no such version")
		}
		return []byte("abcdef." + marker), nil
	}
	wanted := secret("token", `stringData: {token-id: abcdef}`)
	wanted.TokenVersion = "v1"
	record := r.apply(nil, wanted)
	for _, edit := range []string{`stringData: {token-secret: ` + marker + `-2}`, `data: {token-secret: null}`} {
		if got := r.live(wanted).Object.Text("data", tokenKey); got != encode(marker) {
			t.Fatalf("token-secret is %q", got)
		}
		r.patchByHand(wanted, edit)
		seen := r.see(record)
		if schemas.Equal(seen.Attrs["manifest"], wanted.Manifest) {
			t.Errorf("%s does not show", edit)
		}
		r.hides(record, seen)
		r.apply(record, wanted)
	}
	record["token_version"] = schemas.String("lost")
	if note := r.see(record).Note; !strings.Contains(note, "not checked") {
		t.Errorf("an unreadable token gives the note %q", note)
	}
}

func TestNothingButItsNamesShowsOfASecret(t *testing.T) {
	r := newRig(t)
	wanted := parse(
		`{apiVersion: v1, kind: Secret, metadata: {name: annotated, annotations: {copy: %s}}, stringData: {a: b}}`,
		marker)
	record := r.apply(nil, wanted)
	r.patchByHand(wanted, `metadata: {annotations: {backup: `+marker+`, `+kinds.LastApplied+`: `+marker+`}}`)
	seen := r.see(record)
	if schemas.Equal(seen.Attrs["manifest"], wanted.Manifest) {
		t.Error("the new annotation does not show")
	}
	r.hides(record, seen)
	r.apply(record, wanted)
	annotations := r.live(wanted).metadataMap("annotations")
	if annotations["backup"]+annotations[kinds.LastApplied] != "" {
		t.Error("a copy of a value stays in the annotations")
	}
}
