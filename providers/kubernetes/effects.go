package kubernetes

import (
	"fmt"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// holds names the data that goes with the object itself.
func holds(live *liveObject) string {
	switch kind := live.groupKind(); {
	case kind == claimType:
		return "the data on its volume"
	case kind == volumeType && live.Object.Text("spec", "persistentVolumeReclaimPolicy") == "Delete":
		return "the data on its disk"
	case kind == snapshotType:
		return "the data in the snapshot"
	}
	return ""
}

// The kinds that stand for data.
const (
	claimType    = "PersistentVolumeClaim"
	volumeType   = "PersistentVolume"
	snapshotType = "VolumeSnapshot.snapshot.storage.k8s.io"
)

// effects returns nil for most objects, so that they need not stay in memory.
func effects(live *liveObject, observed schemas.Map) func(schemas.Attrs) schemas.Effects {
	if !native(live) && replicasIn(live.Object) == nil {
		return nil
	}
	return func(wanted schemas.Attrs) (effects schemas.Effects) {
		switch manifest := kinds.ManifestOf(wanted); {
		case manifest == nil && native(live):
			effects.Note = releaseEffect(live)
		case manifest == nil:
		case replicasIn(observed) != nil && replicasIn(manifest) == nil:
			effects.Note = "it keeps the replicas that it has, until an autoscaler or a person sets another number"
			fallthrough
		default:
			effects.Deletes = claimsLostByScaling(live, observed, manifest)
		}
		return effects
	}
}

// claimsLostByScaling returns the claims that a StatefulSet deletes along with the pods that it no longer wants.
func claimsLostByScaling(live *liveObject, observed, wanted schemas.Map) (claims []schemas.Attrs) {
	if live.groupKind() != "StatefulSet.apps" {
		return nil
	}
	wanted = schemas.Reveal(wanted).(schemas.Map)
	if wanted.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") != "Delete" {
		return nil
	}
	first, count := ordinals(live.Object)
	start, kept := ordinals(wanted)
	if _, stated := replicasIn(wanted).(schemas.Int); !stated || schemas.Equal(replicasIn(observed), replicasIn(wanted)) {
		kept = count
	}
	for ordinal := first; ordinal < first+count; ordinal++ {
		for _, template := range live.Object.Items("spec", "volumeClaimTemplates") {
			if ordinal < start || ordinal >= start+kept {
				name := fmt.Sprintf("%s-%s-%d", template.Text("metadata", "name"), live.name(), ordinal)
				claim := kinds.Object{Manifest: bareManifest("v1", claimType, live.namespace(), name)}
				claims = append(claims, schemas.Encode(claim))
			}
		}
	}
	return claims
}

func ordinals(set schemas.Map) (start, count int64) {
	return set.Int("spec", "ordinals", "start"), set.Int("spec", "replicas")
}
