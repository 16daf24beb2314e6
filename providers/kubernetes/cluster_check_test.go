package kubernetes

import (
	"errors"
	"maps"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestABorrowedClusterMustBeTheRecordedOne(t *testing.T) {
	borrowing := func(recorded ...schemas.Attrs) *rig {
		r := newRig(t)
		r.options.Borrowed, r.options.Recorded = true, recorded
		return r
	}
	record := borrowing().apply(nil, configMap("pinned", "a: b"))
	if record.Text("cluster_uid") != string(newRig(t).live(namespace("kube-system")).uid()) {
		t.Fatalf("the record is %v", record)
	}
	elsewhere, unpinned := maps.Clone(record), maps.Clone(record)
	elsewhere["cluster_uid"] = schemas.String("another")
	delete(unpinned, "cluster_uid") // as an earlier release wrote it
	unpinnedElsewhere := schemas.Encode(configMap("not-here", ""))
	unpinnedElsewhere["uid"] = schemas.String("another")

	for _, c := range []struct {
		record  schemas.Attrs
		refused bool
	}{{record, false}, {unpinned, false}, {elsewhere, true}, {unpinnedElsewhere, true}} {
		r := borrowing(c.record)
		_, err := r.try(nil, configMap("pinned", "a: b"))
		seen := r.Observe(t.Context(), []schemas.Query{{Attrs: c.record}})[0]
		if errors.Is(seen.Err, kinds.ErrOtherCluster) != c.refused || (err != nil) != c.refused {
			t.Errorf("with the record %v a read gives %v, and a write %v", c.record, seen.Err, err)
		}
	}
}
