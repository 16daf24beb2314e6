package kubernetes

import (
	"fmt"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// dataHeld describes the data that is lost when the object is deleted, or returns "".
func dataHeld(live *liveObject) string {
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

// The kinds whose deletion can lose data.
const (
	claimType    = "PersistentVolumeClaim"
	volumeType   = "PersistentVolume"
	snapshotType = "VolumeSnapshot.snapshot.storage.k8s.io"
)

// effects returns a function that predicts the side effects of a change. For most objects it returns nil, so that they
// need not stay in memory.
func effects(live *liveObject, observed schemas.Map) func(schemas.Attrs) schemas.Effects {
	if !isSystemObject(live) && replicasIn(live.Object) == nil {
		return nil
	}
	return func(wanted schemas.Attrs) (effects schemas.Effects) {
		switch manifest := kinds.ManifestOf(wanted); {
		case manifest == nil && isSystemObject(live):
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

// claimsLostByScaling returns the PersistentVolumeClaims that a StatefulSet deletes when the wanted manifest scales it
// down.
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
	if !schemas.Is[schemas.Int](replicasIn(wanted)) || schemas.Equal(replicasIn(observed), replicasIn(wanted)) {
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
