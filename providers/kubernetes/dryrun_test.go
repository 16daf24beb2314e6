package kubernetes

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func creating(object kinds.Object) schemas.Step {
	return schemas.Step{Action: schemas.Create, After: schemas.Encode(object)}
}

func TestADryRunFindsRefusalsAndWritesNothing(t *testing.T) {
	r := newRig(t)
	record := r.apply(nil, configMap("rehearsed", "a: b"))
	fine := configMap("never-made", "a: b")
	const inNewNamespace = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: to-come}, data: {%s}}`
	errs := r.DryRun(t.Context(), []schemas.Step{
		creating(fine), creating(parse(inNewNamespace, "a: b")), creating(widget("to-come.example.com/v1", "a")),
		{Action: schemas.Update, Before: record, After: schemas.Encode(configMap("rehearsed", "a: c"))},
		{Action: schemas.Update, Before: record, After: schemas.Encode(configMap("rehearsed", `"a b": c`))},
		creating(parse(inNewNamespace, `"a b": c`)),
	})
	for _, err := range errs[:4] {
		r.must(err)
	}
	for _, err := range errs[4:] {
		r.fails(err, "a valid config key")
	}
	if r.shows(record, configMap("rehearsed", "a: b")); r.live(fine) != nil {
		t.Error("the dry run made an object")
	}
}

func TestADenialThatThePlanMayResolveIsNoRefusal(t *testing.T) {
	r := newRig(t)
	pod := creating(
		parse(
			`{apiVersion: v1, kind: Pod, metadata: {name: urgent},
				spec: {priorityClassName: to-come, containers: [{name: a, image: a}]}}`))
	r.eventually("a denial", func() bool {
		err := r.DryRun(t.Context(), []schemas.Step{pod})[0]
		return err != nil && strings.Contains(err.Error(), "no PriorityClass")
	})
	class := creating(
		parse(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: to-come}, value: 1}`))
	r.must(r.DryRun(t.Context(), []schemas.Step{pod, class})[0])
}

func TestNothingIsDeletedForAReplacementThatWouldBeRefused(t *testing.T) {
	r := newRig(t)
	// The server gives other tests random ports from 30086 up.
	const service = `{apiVersion: v1, kind: Service, metadata: {name: replaced},
		spec: {type: NodePort, clusterIP: %s, ports: [{port: 80, nodePort: 30009}]}}`
	old := parse(service, "10.96.0.90")
	record := r.apply(nil, old)
	replace := func(address string) error {
		_, err := r.Apply(t.Context(),
			schemas.Step{Action: schemas.Delete, Before: record, After: schemas.Encode(parse(service, address))})
		return err
	}
	r.fails(replace("192.0.2.1"), "left as it is", "192.0.2.1")
	r.shows(record, old)
	r.must(replace("10.96.0.91"))
	if r.live(old) != nil {
		t.Error("a valid replacement did not delete it")
	}
}

func TestAReplacementDoesNotClashWithItsPredecessor(t *testing.T) {
	r := newRig(t)
	const class = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual},
		globalDefault: true, value: %d}`
	record := r.apply(nil, parse(class, 0))
	_, err := r.Apply(t.Context(),
		schemas.Step{Action: schemas.Delete, Before: record, After: schemas.Encode(parse(class, 1))})
	r.must(err)
}
