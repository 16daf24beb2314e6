package blueprint

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// snapshotKeys returns what a snapshot taken now needs: secret versions, and keys of Cloud KMS.
func (b *builder) snapshotKeys(rings ...keyring) (keys []string) {
	for _, key := range slices.Concat(rings...) {
		keys = append(keys, key.attr("version"))
	}
	return append(keys, b.ControlPlane.Encryption.KMSKeys()...)
}

// grantBackups lets the members write their snapshots, and delete the old ones.
func (b *builder) grantBackups() []schemas.Address {
	cp := b.ControlPlane
	if cp.Backup == nil {
		return nil
	}
	return []schemas.Address{b.add(cp.Block, own+"backup", "", kinds.BucketGrant{
		Bucket: cp.Backup.Bucket, Role: "roles/storage.objectUser", Member: member(b.memberAccount), Region: b.Cluster.Region,
	}).Address}
}
