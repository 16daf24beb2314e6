package kubernetes

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// intercepted is the admin's connection with a hook before each request, which may fail it.
func intercepted(hook func(*http.Request) error) *rest.Config {
	config := rest.CopyConfig(admin)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if err := hook(request); err != nil {
				return nil, err
			}
			return next.RoundTrip(request)
		})
	})
	return config
}

func TestLifecycle(t *testing.T) {
	r := newRig(t)
	first := configMap("lifecycle", "a: x, b: z")
	if r.see(schemas.Encode(first)).Exists {
		t.Fatal("it exists before it is made")
	}
	record := r.apply(nil, first)
	if again := r.apply(nil, first); again["uid"] != record["uid"] {
		t.Error("a repeated create made another object")
	}
	record = r.apply(record, configMap("lifecycle", "a: w"))
	if data := r.json(r.live(first).Object["data"]); data != `{"a":"w"}` {
		t.Errorf("the update left %s", data)
	}
	r.must(r.remove(record))
	r.must(r.remove(record))
	if r.see(record).Exists {
		t.Error("it exists after its deletion")
	}
}

func TestDefaultsGoWithTheFieldThatCausedThem(t *testing.T) {
	r := newRig(t)
	record := r.apply(nil,
		workload("Deployment", "leftovers", `serviceAccountName: old, containers: [{name: main, image: web}]`))
	wanted := workload("Deployment", "leftovers", `containers: [{name: main, image: web}]`)
	wanted.Manifest.Map("spec")["strategy"] = schemas.Map{"type": schemas.String("Recreate")}
	record = r.apply(record, wanted)
	if account := r.live(wanted).Object.Text("spec", "template", "spec", "serviceAccountName"); account != "" {
		t.Errorf("the pods still run as %q", account)
	}
	r.apply(record, workload("Deployment", "leftovers", `containers: [{name: main, image: web}]`))
}

func TestBadManifestsFailAtOnce(t *testing.T) {
	r := newRig(t)
	r.limits.kind = 0
	start := time.Now()
	for manifest, want := range map[string]string{
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}, dta: {}}`:               "dta",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}, data: {a: 1}}`:          "data.a",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: bad, namespace: nowhere}}`:    "add the Namespace",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "secret:bad"}}`:               "not sensitive",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "a/b"}}`:                      "may not contain",
		`{apiVersion: v1, kind: ConfigMap}`:                                               "metadata.name",
		`{apiVersion: v1, kind: Secret, metadata: {name: bad}, stringData: {port: 5432}}`: "stringData.port",
		`{apiVersion: apps/v1, kind: Deploymnt, metadata: {name: bad}}`:                   "check apiVersion and kind",
	} {
		_, err := r.try(nil, parse("%s", manifest))
		r.fails(err, want)
	}
	if took := time.Since(start); took > 30*time.Second {
		t.Errorf("refusals were retried for %s", took)
	}
}

func TestOthersObjectsAreLeftAlone(t *testing.T) {
	r := newRig(t)
	theirs, ours := configMap("stranger", "a: theirs"), configMap("stranger", "a: ours")
	record := r.apply(nil, ours)
	other := newRig(t)
	other.options.Owner.UID = "demo-2"
	_, err := other.try(nil, theirs)
	r.fails(err, "another Slipway state")

	r.deleteByHand(ours)
	r.createByHand(theirs)
	for _, before := range []schemas.Attrs{nil, record} {
		_, err := r.try(before, ours)
		r.fails(err, "ConfigMap/default/stranger already exists")
	}
	if seen := r.see(record); !seen.Exists || seen.Ours {
		t.Errorf("exists is %t and ours is %t", seen.Exists, seen.Ours)
	}
	r.must(r.remove(record))
	if live := r.live(theirs); live == nil || live.Object.Text("data", "a") != "theirs" {
		t.Errorf("the stranger is now %v", live)
	}
}

func TestAnObjectThatAppearsJustBeforeTheWriteIsLeftAlone(t *testing.T) {
	for _, method := range []string{"create", "update", "delete"} {
		t.Run(method, func(t *testing.T) {
			hand := newRig(t)
			theirs, ours := configMap("race-"+method, "a: theirs"), configMap("race-"+method, "a: ours")
			var record schemas.Attrs
			if method != "create" {
				record = hand.apply(nil, ours)
			}
			var once sync.Once
			r := rigFor(t, intercepted(func(request *http.Request) error {
				if request.Method != http.MethodGet {
					once.Do(func() {
						if record != nil {
							hand.deleteByHand(ours)
						}
						hand.createByHand(theirs)
					})
				}
				return nil
			}))
			if method == "delete" {
				r.must(r.remove(record))
			} else if _, err := r.try(record, ours); err == nil {
				t.Error("the write went through")
			}
			if live := r.live(theirs); live == nil || live.Object.Text("data", "a") != "theirs" {
				t.Errorf("the stranger is now %v", live)
			}
		})
	}
}

func TestRecordedObjectIsOursWithoutItsMark(t *testing.T) {
	r := newRig(t)
	wanted := configMap("unmarked", "a: b")
	record := r.apply(nil, wanted)
	r.patchByHand(wanted, `metadata: {annotations: null}`)
	r.shows(record, wanted)
	r.apply(record, configMap("unmarked", "a: c"))
}

func TestBrokenConnectionsAreRetried(t *testing.T) {
	var writes atomic.Int32
	r := rigFor(t, intercepted(func(request *http.Request) error {
		if request.Method == http.MethodPatch && writes.Add(1) < 3 {
			return errors.New("connection lost")
		}
		return nil
	}))
	r.apply(nil, configMap("retried", "a: b"))
}

func TestWebhookThatIsNotUpIsAwaitedForABoundedTime(t *testing.T) {
	r := newRig(t)
	hook := r.apply(nil, parse(
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: down},
		webhooks: [{name: down.example.com, sideEffects: None, admissionReviewVersions: [v1],
		objectSelector: {matchLabels: {hooked: "yes"}},
			clientConfig: {service: {namespace: default, name: no-such-service}},
			rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]}]}`))
	hooked := parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: hooked, labels: {hooked: "yes"}}}`)
	r.limits.transient = 200 * time.Millisecond
	r.eventually("the webhook's failure", func() bool {
		_, err := r.try(nil, hooked)
		return err != nil && strings.Contains(err.Error(), "failed calling webhook")
	})
	r.limits.transient = time.Minute
	removed := make(chan error)
	time.AfterFunc(300*time.Millisecond, func() { removed <- r.remove(hook) })
	_, err := r.try(nil, hooked)
	r.must(errors.Join(err, <-removed))
}

func TestWaitsUntilReadyOrSaysWhyNot(t *testing.T) {
	r := newRig(t)
	const pod = `%s containers: [{name: main, image: %q}]`
	good := within("1m", workload("Deployment", "awaited", fmt.Sprintf(pod, "", "web:1")))
	record := r.apply(nil, good)
	if status := r.live(good).Object.Map("status"); status.Int("readyReplicas") != 1 {
		t.Errorf("apply returned at the status %v", status)
	}
	for want, spec := range map[string]string{
		"ImagePullBackOff":                  fmt.Sprintf(pod, "", "web:missing"),
		"didn't match Pod's node affinity":  fmt.Sprintf(pod, "nodeSelector: {no: where},", "web:1"),
		`serviceaccount "nobody" not found`: fmt.Sprintf(pod, "serviceAccountName: nobody,", "web:1"),
	} {
		r.eventually(want, func() bool {
			attrs, err := r.try(record, within("500ms", workload("Deployment", "awaited", spec)))
			r.fails(err, "not ready after 500ms")
			if attrs["uid"] != record["uid"] {
				t.Fatalf("a time-out returned %v", attrs)
			}
			return strings.Contains(err.Error(), want)
		})
		r.apply(record, good)
	}
}

func TestWhatOnlyOthersCanMakeReadyIsNotAwaited(t *testing.T) {
	r := newRig(t)
	r.apply(nil,
		within("5s",
			parse(
				`{apiVersion: v1, kind: Service, metadata: {name: balanced},
					spec: {type: LoadBalancer, ports: [{port: 80}]}}`)))
	r.apply(nil, parse(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late},
		provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}`))
	claim := r.apply(nil, within("5s", parse(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: late},
		spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)))
	if r.see(claim).Holds == "" {
		t.Error("a claim holds nothing")
	}
}

func TestDeleteNamesTheFinalizersThatItWaitsFor(t *testing.T) {
	r := newRig(t)
	wanted := within("300ms", configMap("held", "a: b"))
	record := r.apply(nil, wanted)
	r.patchByHand(wanted, `metadata: {finalizers: [example.com/keep]}`)
	r.fails(r.remove(record), "not gone after 300ms", "example.com/keep")
	if note := r.see(record).Note; !strings.Contains(note, "being deleted") {
		t.Errorf("the note is %q", note)
	}
	r.patchByHand(wanted, `metadata: {finalizers: null}`)
	r.must(r.remove(record))
}

func TestReplacementIsForcedJustWhenTheServerRefusesTheChange(t *testing.T) {
	const (
		service = `{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {ports: [{port: 80}], %s}}`
		secret  = `{apiVersion: v1, kind: Secret, metadata: {name: NAME}, %s}`
		class   = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAME}, provisioner: a.b/c, %s}`
		binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: NAME},
			roleRef: {kind: ClusterRole, %s}}`
		pod = `template: {metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: c, image: web}]}}`
		set = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: NAME}, spec: {replicas: 0, ` +
			pod + `, selector: {matchLabels: %s}}`
		job = `{apiVersion: batch/v1, kind: Job, metadata: {name: NAME},
			spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: %s}}`
	)
	r := newRig(t)
	for i, c := range [][3]string{
		{service, "clusterIP: 10.96.0.77", "clusterIP: 10.96.0.78"},
		{service, "clusterIP: 10.96.0.79", ""},
		{service, "", "clusterIP: None"},
		{service, "", "type: NodePort"},
		{secret, "", "type: Opaque"},
		{secret, "", "type: example.com/other"},
		{secret, "stringData: {a: b}", "stringData: {a: c}, immutable: true"},
		{secret, "stringData: {a: b}, immutable: true", "stringData: {a: c}, immutable: true"},
		{secret, "immutable: true", "immutable: false"},
		{class, "parameters: {a: b}", "parameters: {a: c}"},
		{class, "parameters: {}", "reclaimPolicy: Delete, allowVolumeExpansion: true"},
		{binding, "name: view", "name: edit"},
		{binding, "name: view", "name: view, apiGroup: rbac.authorization.k8s.io"},
		{set, "{a: b}}", "{c: d}}"},
		{set, "{a: b}}", "{a: b}}, minReadySeconds: 3"},
		{set, "{a: b}}", "{a: b}}, volumeClaimTemplates: [{metadata: {name: d}, " +
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}]"},
		{job, "a}]}}", "b}]}}"},
		{job, "a}]}}", "a}]}}, parallelism: 2, completions: 1"},
	} {
		format := strings.Replace(c[0], "NAME", fmt.Sprint("forced-", i), 1)
		record, after := r.apply(nil, parse(format, c[1])), parse(format, c[2])
		forced := kinds.ObjectKind.Forces(r.see(record).Attrs, schemas.Encode(after))
		if _, err := r.try(record, after); apierrors.IsInvalid(err) != (len(forced) > 0) {
			t.Errorf("%q to %q forces %v, and the server says: %v", c[1], c[2], forced, err)
		}
	}
}

func TestAServiceTakesBackTheAddressThatACutOffCreateLeft(t *testing.T) {
	r := newRig(t)
	r.createByHand(parse(`{apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 10.96.0.88},
		spec: {parentRef: {group: "", resource: services, namespace: default, name: fixed}}}`))
	const service = `{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: default},
		spec: {clusterIP: 10.96.0.88, ports: [{port: 53}]}}`
	_, err := r.try(nil, parse(service, "another"))
	r.fails(err, "already allocated")
	r.apply(nil, parse(service, "fixed"))
}
