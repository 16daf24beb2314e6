package kubernetes

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func job(name, settings, behaviour string) kinds.Object {
	return within("1m", parse(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0,
		template: {metadata: {annotations: {sandbox.slipway.dev/run-for: 1s, %s}}, spec: {restartPolicy: Never,
			containers: [{name: main, image: task, envFrom: [{secretRef: {name: job-login, optional: true}}]}]}}, %s}}`,
		name, behaviour, settings))
}

func TestAJobThatCompletedAndWasCollectedIsDone(t *testing.T) {
	r := newRig(t)
	wanted := job("collected", "ttlSecondsAfterFinished: 0", "")
	record := r.apply(nil, wanted)
	if record.Text("outcome") != kinds.JobComplete {
		t.Fatalf("apply returned at the outcome %v", record["outcome"])
	}
	r.eventually("the Job collected", func() bool { return r.live(wanted) == nil })
	r.shows(record, wanted)

	record = r.apply(record, within("2m", wanted))
	if r.live(wanted) != nil {
		t.Error("a new timeout ran it again")
	}
	if again := r.apply(record, job("collected", "ttlSecondsAfterFinished: 1", "")); again["uid"] == record["uid"] {
		t.Error("a new manifest did not run it again")
	}
}

func TestAJobThatFailsShowsItsLogAndFailsAgain(t *testing.T) {
	r := newRig(t)
	r.createByHand(secret("job-login", "stringData: {PASSWORD: "+marker+"}"))
	wanted := job("failing", "",
		`sandbox.slipway.dev/exit-code: "3", sandbox.slipway.dev/log: "connecting with `+marker+`\nno such table"`)
	var record schemas.Attrs
	for range 2 {
		var err error
		record, err = r.try(record, wanted)
		r.fails(err, "the Job failed", "connecting with "+schemas.SecretText, "no such table")
		r.hides(err)
	}
	seen := r.Observe(t.Context(), []schemas.Query{{Attrs: record, Recorded: true, Wanted: schemas.Encode(wanted)}})[0]
	if !strings.Contains(seen.Unready, "failed") {
		t.Errorf("the plan would say %q", seen.Unready)
	}
	r.deleteByHand(wanted)
	r.eventually("it counted as gone", func() bool { return !r.see(record).Exists })
}

func TestAJobThatRunsTooLongIsNotComplete(t *testing.T) {
	r := newRig(t)
	wanted := within("500ms", job("slow", "", ""))
	annotations := wanted.Manifest.Map("spec", "template", "metadata", "annotations")
	annotations["sandbox.slipway.dev/run-for"] = schemas.String("1h")
	record, err := r.try(nil, wanted)
	r.fails(err, "not complete after 500ms")
	r.must(r.remove(record))
}
