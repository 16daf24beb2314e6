package kubernetes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func dependant(name string, owners ...schemas.Attrs) kinds.Object {
	var references []string
	for i, owner := range owners {
		references = append(references,
			fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, name: %s, uid: %s, controller: %t}`,
				kinds.IdentityOf(owner).Name, owner["uid"], i == 0))
	}
	return parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, ownerReferences: [%s]}}`, name,
		strings.Join(references, ","))
}

func describeCascade(cascade schemas.Cascade) (lines []string) {
	for _, c := range cascade.Casualties {
		lines = append(lines, kinds.ParseIdentity(c.ID).Name+" "+string(c.Origin))
	}
	return lines
}

func TestDependantsGoWithTheirLastOwner(t *testing.T) {
	r := newRig(t)
	owner, other := r.apply(nil, configMap("owner", "")), r.apply(nil, configMap("other-owner", ""))
	child := r.apply(nil, dependant("declared", owner))
	r.createByHand(dependant("by-hand", child))
	r.createAs("operator", dependant("generated", owner))
	r.createByHand(dependant("of-both", owner, other))

	want := []string{"by-hand other", "declared slipway", "generated controller"}
	if got := describeCascade(r.cascadeOf(owner)); !slices.Equal(got, want) {
		t.Errorf("alone it takes %q, want %q", got, want)
	}
	want = append(want, "of-both other")
	if got := describeCascade(r.Cascades(t.Context(), []schemas.Attrs{owner, other})[0]); !slices.Equal(got, want) {
		t.Errorf("with the other owner it takes %q, want %q", got, want)
	}
}

func TestADeletionRechecksItsCascade(t *testing.T) {
	r := newRig(t)
	record := r.apply(nil, namespace("late-comers"))
	planned := r.cascadeOf(record)
	late := parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: late-comers}}`)
	r.createByHand(late)
	r.fails(r.removeAsPlanned(record, planned), "ConfigMap/late-comers/late", "plan again")
	if r.live(namespace("late-comers")).terminating() {
		t.Error("it was deleted all the same")
	}
}

func TestAStatefulSetsClaims(t *testing.T) {
	r := newRig(t)
	set := func(replicas int) kinds.Object {
		return parse(
			`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
				spec: {replicas: %d, podManagementPolicy: Parallel,
			persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete},
			selector: {matchLabels: {a: db}},
			template: {metadata: {labels: {a: db}}, spec: {containers: [{name: main, image: db}]}},
			volumeClaimTemplates: [{metadata: {name: data},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`, replicas)
	}
	record := r.apply(nil, set(2))
	r.eventually("both claims among the losses", func() bool {
		return r.losses(record) == "PersistentVolumeClaim/default/data-db-0 PersistentVolumeClaim/default/data-db-1"
	})
	for replicas, want := range []string{"data-db-0 data-db-1 ", "data-db-1 ", "", ""} {
		var got string
		for _, claim := range r.see(record).Effects(schemas.Encode(set(replicas))).Deletes {
			got += kinds.IdentityOf(claim).Name + " "
		}
		if got != want {
			t.Errorf("scaling to %d loses %q, want %q", replicas, got, want)
		}
	}
	r.must(r.remove(record))
}

func TestWhatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	record := newRig(t).apply(nil, namespace("unread"))
	config := rest.CopyConfig(admin)
	config.Impersonate.UserName = "nobody"
	r := rigFor(t, config)
	if cascade := r.cascadeOf(record); !strings.Contains(cascade.Unread, "forbidden") {
		t.Errorf("an identity that may not look gets %+v", cascade)
	}
	r.options.Reader = func() bool { return true }
	if cascade := r.cascadeOf(record); cascade.Unread != "" || cascade.Skipped == "" {
		t.Errorf("a reader gets %+v", cascade)
	}
}

func TestConcurrentDeletionsShareAScan(t *testing.T) {
	hand, records := newRig(t), make([]schemas.Attrs, 4*parallelReads)
	for i := range records {
		records[i] = hand.apply(nil, configMap(fmt.Sprint("together-", i), ""))
	}
	var scans atomic.Int32
	r := rigFor(t, intercepted(func(request *http.Request) error {
		if strings.HasSuffix(request.URL.Path, "/pods") {
			scans.Add(1)
		}
		return nil
	}))
	inParallel(len(records), func(i int) {
		if err := r.removeAsPlanned(records[i], schemas.Cascade{}); err != nil {
			t.Error(err)
		}
	})
	if n := int(scans.Load()); n == 0 || n > len(records)/3 {
		t.Errorf("%d deletions looked %d times", len(records), n)
	}
}
